import json
import os
import shutil
import subprocess

import psutil
import pytest

import cpu_comfyui
from generate_picture import launched
from support import standins, windows_pc
from support.real_comfyui import Watched, add_models
from support.standins import PACK_1031, archive, pack_files, snapshot, write
from support.windows_pc import CARD_VRAM, STANDINS, wait_until

# In place of torch: records what the process was started with.
SPY = """
import ctypes, json, os, pathlib, time
folder = ctypes.create_unicode_buffer(1000)
ctypes.windll.kernel32.GetDllDirectoryW(1000, folder)
seen = {"env": dict(os.environ), "dll_directory": folder.value, "pid": os.getpid()}
seen["console_shown"] = bool(ctypes.windll.user32.IsWindowVisible(ctypes.windll.kernel32.GetConsoleWindow()))
pathlib.Path("spy.part").write_text(json.dumps(seen))
os.replace("spy.part", "spy.json")
time.sleep(600)
"""


def amd_gpus(answer):
    keys = ("name", "gfx", "integrated", "vram_bytes", "driver", "hip_index")
    return {tuple(gpu[key] for key in keys) for gpu in answer["gpus"] if gpu["vendor"] == "amd"}


@pytest.mark.parametrize("library", ["amdhip64_6.dll", "amdhip64.dll"])
def test_the_registry_and_hip_together_name_the_card(frozen, adapters, library):
    with windows_pc.driver_library(library):
        answer = frozen("detect", HIP_VISIBLE_DEVICES="1")
    assert amd_gpus(answer) == {
        ("AMD Radeon RX 6700 XT", "gfx1031", False, CARD_VRAM, "32.0.21045.1020", 1),
        ("AMD Radeon(TM) Graphics", "gfx1036", True, 2**29, "32.0.21045.1021", 0),
    }
    assert (answer["gpus"][answer["selected"]]["gfx"], answer["findings"]) == ("gfx1031", [])


@pytest.mark.parametrize(("fault", "evidence"), [("crash", "access violation"), ("hang", "did not answer")])
def test_a_broken_hip_library_is_a_finding_and_the_pci_id_answers(frozen, radeon, fault, evidence):
    answer = frozen("detect", STANDIN_HIP=fault)
    card = answer["gpus"][answer["selected"]]
    assert (card["gfx"], card["vram_bytes"], card["hip_index"]) == ("gfx1031", CARD_VRAM, None)
    (finding,) = answer["findings"]
    assert (finding["id"], evidence in finding["evidence"]) == ("gpu-detection-failed", True)


def start_with_cmd(launcher, extra):
    """Returns what main.py was given, less the variables that it would have had anyway."""

    def run(command):
        done = subprocess.run(f'cmd /d /s /c "{command}"', input=b"\r\n", capture_output=True, env=inherited)
        assert done.returncode == 7, done.stdout + done.stderr
        return json.loads(launcher.with_name("seen.json").read_text())

    inherited = {
        **os.environ,
        "EXIT_WITH": "7",
        "CUDA_VISIBLE_DEVICES": "9",
        "COMMANDLINE_ARGS": "--another-ui",
    }
    plain = run(f'"{launcher.parent / "venv/Scripts/python.exe"}" "{launcher.with_name("main.py")}"')["env"]
    seen = run(f'"{launcher}" {extra}')
    assert launcher.parent.samefile(seen["cwd"])
    changed = {
        name: seen["env"].get(name)
        for name in {*plain, *seen["env"]}
        if plain.get(name) != seen["env"].get(name)
    }
    return seen["args"], {name: value for name, value in changed.items() if not name.endswith("_ARGS")}


def test_cmd_runs_the_zluda_launcher_from_an_awkward_folder(frozen, radeon, mirror, tmp_path):
    root = standins.zluda_install(tmp_path / "AI & art (x86) !^" / "ComfyUI-Zluda")
    for name in ("zluda.exe", "nvcuda.dll"):
        shutil.copy(STANDINS / name, root / "zluda")
    write(
        root, {"comfyui-user.bat": 'set "MINE=a & b! 100%%"\npython main.py --output-directory "%~dp0my out"'}
    )
    sdks = write(tmp_path / "ROCm (AMD)", {"6.2/bin/rocblas.dll": "", "7.1/bin/rocblas.dll": ""})
    sdk_variables = {"HIP_PATH": f"{sdks}\\7.1\\", "HIP_PATH_62": f"{sdks}\\6.2\\"}
    mirror.files[PACK_1031] = archive(pack_files("gfx1031"))
    options = ["--mirror", mirror.url, "--catalog", standins.catalog_for(mirror, tmp_path / "catalog.json")]
    before = snapshot(root)

    assert frozen("detect", root)["installs"][0]["zluda_version"] == "3.9.5"
    answer = frozen("setup", root, "--yes", "--no-probe", *options, **sdk_variables)
    args, env = start_with_cmd(root / "comfyui-user.bat", '--port "81 88"')

    overlay = root / ".radtune/overlay/rocblas"
    assert env == {
        "THROUGH_ZLUDA": "1",
        "HIP_VISIBLE_DEVICES": "1",
        "CUDA_VISIBLE_DEVICES": None,
        "DISABLE_ADDMM_CUDA_LT": "1",
        "TORCH_BLAS_PREFER_HIPBLASLT": "0",
        "TORCH_BACKENDS_CUDNN_ENABLED": "0",
        "TRITON_OVERRIDE_ARCH": "gfx1031",
        "ZLUDA_COMGR_LOG_LEVEL": "1",
        "ZLUDA_NVRTC_LIB": str(standins.torch_lib(root) / "nvrtc_cuda.dll"),
        "HIP_PATH": f"{sdks}\\6.2\\",
        "PATH": f"{overlay};{sdks}\\6.2\\bin;{os.environ['PATH']}",
        "ROCBLAS_TENSILE_LIBPATH": str(overlay / "library"),
        "MINE": "a & b! 100%",
    }
    assert args[-4:] == ["--output-directory", str(root / "my out"), "--port", "81 88"]
    # What trials are started with is what cmd.exe gave.
    assert args[:-2] == answer["args"]
    assert {name: env[name] for name in answer["env"]} == answer["env"]
    (root / "seen.json").unlink()
    frozen("undo", root, "--yes")
    assert snapshot(root) == before


def test_cmd_runs_a_native_launcher_from_a_folder_with_accents(frozen, radeon, tmp_path):
    root = standins.install(tmp_path / "Größe & (co)", torch="2.13.0+rocm10.0.0", hip="7.14")
    frozen("setup", root, "--yes", "--no-probe")
    env = {"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": None}
    assert start_with_cmd(root / "comfyui-user.bat", "") == (["--auto-launch"], env)


def test_a_child_inherits_nothing_of_ours_and_dies_with_us(installed, tmp_path):
    root = standins.install(tmp_path / "ComfyUI")
    write(standins.torch_lib(root).parent, {"__init__.py": SPY})
    env = {**os.environ, "PYTHONPATH": "C:\\elsewhere"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [installed / "RadtuneWizard.exe", "setup", root, "--yes"], env=env, **pipes
    ) as radtune:
        try:
            wait_until((root / "spy.json").exists)
            seen = json.loads((root / "spy.json").read_text())
            assert psutil.pid_exists(seen["pid"])
        finally:
            radtune.kill()
    wait_until(lambda: not psutil.pid_exists(seen["pid"]), 20)
    assert (seen["dll_directory"], seen["console_shown"]) == ("", False)
    assert {name: value for name, value in seen["env"].items() if installed.name in value} == {}
    assert [name for name in seen["env"] if name.startswith(("_PYI", "PYTHONPATH", "QT_PLUGIN"))] == []


def test_it_tunes_a_real_comfyui_which_the_launcher_then_starts(frozen, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    comfyui = Watched(cpu_comfyui.make_install(tmp_path / "My Comfy (UI)"), monkeypatch)
    assert frozen("setup", comfyui.root, "--route", "cpu", "--yes")["probe"]["device"] == "processor"
    comfyui.spoil({"vae_decode on": "corner"})

    answer = frozen("tune", comfyui.root, "--budget", "1", "--apply")

    chosen = {choice["stage"]: [choice["setting"].get("library") != "off"] for choice in answer["choices"]}
    assert (len(chosen), chosen["vae_decode"], len(answer["rejected"])) == (3, [False], 1)
    add_models(comfyui.root)
    with launched(comfyui.root) as (client, _):
        comfyui.generate(client, 1, pixels=32)
        states, image = comfyui.generate(client, 2, pixels=32)
    assert (states, image.read_bytes()[:4]) == ({**chosen, "vae_encode": [False]}, b"\x89PNG")


def test_it_reads_the_workflow_in_an_image(frozen, tmp_path):
    image = standins.png(tmp_path / "image.png", workflow='{"nodes": []}')
    root = standins.install(tmp_path / "ComfyUI")
    assert "editor's format" in frozen("tune", root, "--workflow", image, code=2)["error"]
