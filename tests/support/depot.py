"""All that a new install downloads, on loopback: indexes, repositories and archives, in the real layouts.

The catalogue is the real one with other addresses. The wheels and ComfyUI are stand-ins, and uv is real.
"""

import hashlib
import json
import os
import re
import sys
from pathlib import Path

from packaging.requirements import Requirement

from radtune.catalog.resources import RESOURCES
from support.standins import CLI_ARGS, PACK_1031, archive, pack_files, write_json

MAIN = """
import json, os, pathlib, sys, time
import einops, torch
from comfy.cli_args import parser
args = parser.parse_args()
if args.listen == "127.0.0.1" and args.port:
    import http.server, socketserver
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(int(os.environ.get("HTTP_STATUS", 200)))
            self.end_headers()
            self.wfile.write(b'{"system": {}}')
    socketserver.TCPServer((args.listen, int(args.port)), Handler).serve_forever()
elif not args.quick_test_for_ci:
    print("To see the GUI go to: http://0.0.0.0:8188", flush=True)
    time.sleep(float(os.environ.get("RUN_FOR", 0)))
    sys.exit(int(os.environ.get("EXIT_WITH", 0)))
"""
_SWITCHES = ("quick-test-for-ci", "disable-all-custom-nodes", "disable-auto-launch", "enable-manager")
_CUDA_LIBRARIES = "nvrtc64_112_0 cublas64_11 cublasLt64_11 cusparse64_11 cufft64_10 cufftw64_10 cudnn64_9"
_ZLUDA_LIBRARIES = "zluda_redirect nvcuda nvml nccl nvrtc cublas cusparse cufft cufftw"
_ON_PYPI = {
    "pip": ["25.0"],
    "einops": ["0.8.0"],
    "numpy": ["1.26.4", "2.3.0"],
    "transformers": ["4.51.3"],
    "safetensors": ["0.5.3"],
    "onnxruntime": ["1.20.0"],
    "pygit2": ["1.18.0"],
    "comfyui_manager": ["4.2.2"],
}


def comfyui_files(version, changes=None):
    return {
        "main.py": MAIN,
        "comfy/cli_args.py": CLI_ARGS
        + "".join(f'parser.add_argument("--{name}", action="store_true")\n' for name in _SWITCHES),
        "comfyui_version.py": f'__version__ = "{version}"',
        "requirements.txt": "torch\ntorchvision\ntorchaudio\ntorchsde\nnumpy>=1.25.0\neinops\n",
        "manager_requirements.txt": "comfyui_manager==4.2.2",
        "models/checkpoints/put_checkpoints_here": "",
        "custom_nodes/example_node.py.example": "",
        **(changes or {}),
    }


class Depot:
    def __init__(self, mirror, repositories, folder):
        self.mirror, self.repositories, self._folder = mirror, repositories, folder
        self.raw = json.loads((RESOURCES / "catalog.json").read_bytes())
        self.index, stack = f"{mirror.url}/pypi/", self.raw["stack"]
        for name, versions in _ON_PYPI.items():
            for version in versions:
                self.publish("pypi", name, version)
        self.publish("pypi", "torchsde", "0.2.6", requires=["torch>=1.6", "numpy"])
        self.publish_torch("pypi", ["torch==2.14.1", "torchvision==0.29.1", "torchaudio==2.11.0"])
        self.release("0.33.0")
        modules = {
            f"comfy/{name}.py": f"# {name}"
            for name in ("zluda", "customzluda/zluda", "customzluda/zluda-default")
        }
        fork = repositories.commit("fork", comfyui_files("0.33.0", modules))
        recipes = {name: stack[name] for name in ("rocm", "cpu_windows", "cpu_linux")} | stack["zluda"]
        for name, recipe in recipes.items():
            pinned = "commit" in recipe["code"]
            recipe["code"] = {
                "url": repositories.url("fork" if pinned else "comfyui"),
                "commit": fork if pinned else None,
            }
            recipe["index"] = (
                self.index if name.startswith("cpu") else self.publish_torch(name, recipe["torch"])
            )
            recipe["pythons"] = [f"{sys.version_info.major}.{sys.version_info.minor}"]
            recipe["download_gb"] = recipe["disk_gb"] = 0.1
        mirror.files[PACK_1031] = archive(pack_files("gfx1031"))
        self.publish_zluda()

    @property
    def catalog(self):
        """Written afresh, with each hash pinned to what is served now."""
        raw, stack = self.raw, self.raw["stack"]
        for file in (*raw["packs"], *stack["zluda_builds"], stack["seven_zip"]):
            name = file["url"].rpartition("/")[2]
            digest = hashlib.sha256(self.mirror.files.get(name, b"")).hexdigest()
            file.update(url=f"{self.mirror.url}/{name}", sha256=digest, release=None)
        stack.update({name: f"{self.mirror.url}/{name}" for name in ("sdk_page", "vc_runtime")})
        return write_json(self._folder / "catalog.json", raw)

    @property
    def options(self):
        return ["--catalog", self.catalog, "--index", self.index]

    @property
    def variables(self):
        """Lets uv find this Python, and sends whatever a child asks of the internet nowhere."""
        nowhere = f"{self.mirror.url}/nowhere"
        path = os.pathsep.join([str(Path(sys._base_executable).parent), os.environ["PATH"]])
        return {
            "PATH": path,
            "HTTPS_PROXY": self.mirror.url,
            "UV_DEFAULT_INDEX": self.index,
            "UV_PYTHON_INSTALL_MIRROR": nowhere,
        }

    def release(self, version, changes=None):
        return self.repositories.commit("comfyui", comfyui_files(version, changes), f"v{version}")

    def publish(self, index, name, version, files=None, requires=()):
        module = name.replace("-", "_")
        about = f"{module}-{version}.dist-info"
        lines = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
        lines += [f"Requires-Dist: {line}" for line in requires]
        lines += [f"Provides-Extra: {extra}" for extra in re.findall(r'extra == "(.*)"', "\n".join(requires))]
        files = {
            **(files or {f"{module}/__init__.py": f"__version__ = {version!r}"}),
            f"{about}/METADATA": "\n".join(lines) + "\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{about}/RECORD"))
        return self.mirror.list_wheel(index, f"{module}-{version}-py3-none-any.whl", archive(files, "zip"))

    def publish_torch(self, index, pins):
        for pin in pins:
            wanted = Requirement(pin.replace("{gfx}", "x"))
            version, requires, files = next(iter(wanted.specifier)).version, ["numpy"], None
            if wanted.extras:
                device = f"amd-{wanted.name}-device-gfx1031"
                requires.append(f'{device}=={version}; extra == "device-gfx1031"')
                self.publish(
                    index, device, version, {f"{wanted.name}/.kpack/{wanted.name}_gfx1031.kpack": "kernels"}
                )
            if wanted.name == "torch":
                cuda, hip = ("11.8" if "+cu118" in version else None), ("7.14" if "rocm" in version else None)
                files = {
                    "torch/__init__.py": Path(__file__).with_name("standin_torch.py").read_bytes(),
                    "torch/version.py": f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = {hip!r}\n",
                    **{
                        f"torch/lib/{name}.dll": f"NVIDIA's {name}"
                        for name in _CUDA_LIBRARIES.split()
                        if cuda
                    },
                }
            url = self.publish(index, wanted.name, version, files, requires)
        return url

    def publish_zluda(self, programs=None):
        """Programs are files that really run, in place of the ones that only have the right names."""
        for build in self.raw["stack"]["zluda_builds"]:
            names = _ZLUDA_LIBRARIES + " cublasLt cudnn" * build.get("nightly", False)
            files = {f"{name}.dll": f"zluda's {name}" for name in names.split()}
            files |= {"zluda.exe": "zluda", **(programs or {})}
            folder = "" if build.get("nightly") else "zluda/"
            content = archive({folder + name: content for name, content in files.items()}, "zip")
            self.mirror.files[build["url"].rpartition("/")[2]] = content
