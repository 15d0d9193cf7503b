"""Stand-in PCs, installs and kernel packs, in the real layouts."""

import hashlib
import io
import json
import os
import sys
import venv
import zipfile
from pathlib import Path

import py7zr
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from radtune.catalog.resources import RESOURCES

WINDOWS = sys.platform == "win32"
CODE_PAGE = "oem" if WINDOWS else "cp1252"
SAMPLES = Path(__file__).parents[1] / "samples"
RX_6700_XT = {
    "Name": "AMD Radeon RX 6700 XT",
    "PNPDeviceID": "PCI\\VEN_1002&DEV_73DF&SUBSYS_2409148C&REV_C1",
    "DriverVersion": "32.0.21045.1000",
}
IGPU = {"Name": "AMD Radeon(TM) Graphics", "PNPDeviceID": "PCI\\VEN_1002&DEV_164E&SUBSYS_88771043&REV_C9"}
SDK_62 = {"path": "C:\\Program Files\\AMD\\ROCm\\6.2", "version": "6.2"}
PACK_1031 = "rocm.gfx1031.for.hip.sdk.6.2.4.littlewu.s.logic.7z"

CLI_ARGS = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--listen", type=str, nargs="?")
attention = parser.add_mutually_exclusive_group()
attention.add_argument("--use-quad-cross-attention", action="store_true")
attention.add_argument("--use-split-cross-attention", action="store_true")
attention.add_argument("--use-pytorch-cross-attention", action="store_true")
vram = parser.add_mutually_exclusive_group()
vram.add_argument("--cpu", action="store_true")
vram.add_argument("--lowvram", action="store_true")
parser.add_argument("--async-offload", nargs="?")
"""
CLI_ARGS += "".join(
    f'parser.add_argument("--{name}")\n'
    for name in ("port", "reserve-vram", "cuda-device", "output-directory", "base-directory", "database-url")
)
CLI_ARGS += "".join(
    f'parser.add_argument("--{name}", action="store_true")\n'
    for name in ("auto-launch", "disable-cuda-malloc", "disable-async-offload", "disable-pinned-memory")
)
# In place of ComfyUI: records how it was started.
RECORDER = """
import json, os, pathlib, sys
seen = {"args": sys.argv[1:], "env": dict(os.environ), "cwd": os.getcwd()}
pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps(seen))
sys.exit(int(os.environ.get("EXIT_WITH", 0)))
"""


def hipinfo(*devices):
    return "".join(
        f"{'-' * 80}\ndevice#       {index}\nName:         {name}\npciBusID:     {index + 3}\n"
        f"totalGlobalMem: {gib} GB\nisIntegrated: {int(integrated)}\ngcnArchName:  {arch}\n"
        "non-peers:    device#0\n"
        for index, (name, arch, integrated, gib) in enumerate(devices)
    )


def gaming_pc(**changes):
    """An RX 6700 XT beside a Ryzen's iGPU, which HIP lists first and with more memory."""
    devices = [(IGPU["Name"], "gfx1036", True, 12.2), (RX_6700_XT["Name"], "gfx1031", False, 11.98)]
    return {"adapters": [RX_6700_XT, IGPU], "hipinfo": hipinfo(*devices), "hip_sdks": [SDK_62], **changes}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def snapshot(root):
    return {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        if path.is_file()
        else None
        for path in root.rglob("*")
    }


def comfyui_code(root):
    files = {
        "main.py": RECORDER,
        "comfy/cli_args.py": CLI_ARGS,
        "comfyui_version.py": '__version__ = "0.33.0"',
    }
    return write(
        root, {**files, "models/checkpoints/mine.safetensors": "precious", "custom_nodes/other.py": ""}
    )


def install(root, *, windows=WINDOWS, torch="2.7.0+cpu", cuda=None, hip=None, env="venv"):
    """With a real Python where it can run here, and a torch that is only its version file."""
    comfyui_code(root)
    if windows == WINDOWS:
        venv.create(root / env, symlinks=not WINDOWS)
        packages = next((root / env).glob("**/site-packages"))
    else:
        write(root / env, {"Scripts/python.exe" if windows else "bin/python": ""})
        packages = root / env / ("Lib" if windows else "lib/python3.12") / "site-packages"
    version = f"__version__ = {torch!r}\ncuda: Optional[str] = {cuda!r}\nhip: Optional[str] = {hip!r}\n"
    write(packages, {"torch/__init__.py": "", "torch/version.py": version})
    return root


def zluda_install(root):
    """ComfyUI-Zluda as its installer leaves it."""
    install(root, windows=True, torch="2.7.0+cu118", cuda="11.8")
    shims = {
        name: f"zluda's {name}" for name in ("zluda.exe", "nvcuda.dll", "nccl.dll", "cublas.dll", "nvrtc.dll")
    }
    write(root / "zluda", shims)
    swapped = {"cublas64_11.dll": shims["cublas.dll"], "nvrtc64_112_0.dll": shims["nvrtc.dll"]}
    write(torch_lib(root), {**swapped, "nvrtc_cuda.dll": "NVIDIA's NVRTC", "cudnn64_9.dll": "NVIDIA's cuDNN"})
    modules = {
        "customzluda/zluda.py": "# triton",
        "customzluda/zluda-default.py": "# plain",
        "zluda.py": "# triton",
    }
    write(root / "comfy", modules)
    return root


def torch_lib(root):
    return root / "venv/Lib/site-packages/torch/lib"


def pack_files(gfx, folder="rocm gfx1031 for hip skd 6.2.4 (littlewu's logic)/", dll="rocblas.dll"):
    files = {
        f"library/TensileLibrary_lazy_{gfx}.dat": b"index",
        f"library/Kernels.so-000-{gfx}.hsaco": os.urandom(64),
    }
    return {
        folder + name: content
        for name, content in {**files, **({dll: b"MZ " + gfx.encode()} if dll else {})}.items()
    }


def archive(files, kind="7z"):
    buffer = io.BytesIO()
    with py7zr.SevenZipFile(buffer, "w") if kind == "7z" else zipfile.ZipFile(buffer, "w") as packer:
        for name, content in files.items():
            if kind == "7z":
                packer.writestr(content, "placeholder")
                packer.header.files_info.files[-1]["filename"] = name  # py7zr itself refuses bad names.
            else:
                packer.writestr(name, content)
    return buffer.getvalue()


def catalog_for(mirror, path):
    """The real catalogue, with every hash pinned to what the mirror has."""
    catalog = json.loads((RESOURCES / "catalog.json").read_bytes())
    for pack in catalog["packs"]:
        pack["sha256"] = hashlib.sha256(mirror.files.get(pack["url"].rpartition("/")[2], b"")).hexdigest()
    return write_json(path, catalog)


def png(path, *, zipped=False, **texts):
    info = PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=zipped)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (2, 2)).save(path, "PNG", pnginfo=info)
    return path
