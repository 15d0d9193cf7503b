import shutil
import subprocess
import sys

import pytest

from radtune.comfy.discover import find_installs
from radtune.comfy.install import locate
from support import standins
from support.standins import comfyui_code, gaming_pc, snapshot, write, write_json


def test_every_kind_is_found_and_named(tmp_path):
    layouts = {
        "ComfyUI": ("ComfyUI/venv/Scripts/python.exe", "git"),
        "AI/ComfyUI-Zluda": ("AI/ComfyUI-Zluda/venv/Scripts/python.exe", "zluda-fork"),
        "comfyui-rocm": ("comfyui-rocm/python_env/python.exe", "comfyui-rocm"),
        "ComfyUI_windows_portable/ComfyUI": (
            "ComfyUI_windows_portable/python_embeded/python.exe",
            "portable",
        ),
        "ComfyUI-Installs/Mine/ComfyUI": (
            "ComfyUI-Installs/Mine/ComfyUI/.venv/Scripts/python.exe",
            "desktop",
        ),
        "StabilityMatrix/Data/Packages/X": (
            "StabilityMatrix/Data/Packages/X/venv/bin/python",
            "stability-matrix",
        ),
    }
    for code, (python, _) in layouts.items():
        comfyui_code(tmp_path / code)
        write(tmp_path, {python: ""})
    write(
        tmp_path,
        {"AI/ComfyUI-Zluda/comfy/customzluda/zluda.py": "", "StabilityMatrix/Data/settings.json": ""},
    )
    found = find_installs([tmp_path, tmp_path / "missing"])
    assert sorted((i.code, i.python, i.kind) for i in found) == sorted(
        (tmp_path / code, tmp_path / python, kind) for code, (python, kind) in layouts.items()
    )
    portable = tmp_path / "ComfyUI_windows_portable"
    assert locate(portable / "ComfyUI").launcher == portable / "comfyui-user.bat"


def test_the_first_comfy_desktop_keeps_code_and_files_apart(radtune, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    comfyui_code(tmp_path / "Programs/ComfyUI/resources/ComfyUI")
    base = standins.install(tmp_path / "Documents", env=".venv")
    (base / "main.py").unlink()
    answer = radtune("setup", base, "--dry-run")
    assert base.samefile(answer["args"][answer["args"].index("--base-directory") + 1])
    assert "Comfy Desktop starts ComfyUI itself" in answer["findings"][-1]["message"]


def test_stability_matrix_users_get_the_settings_to_paste(radtune, tmp_path):
    root = standins.zluda_install(write(tmp_path, {"settings.json": "{}"}) / "Packages" / "ComfyUI-Zluda")
    machine = write_json(tmp_path / "machine.json", gaming_pc())
    (finding,) = radtune("setup", root, "--dry-run", "--machine", machine)["findings"]
    assert finding["id"] == "launcher-ignored"
    assert "DISABLE_ADDMM_CUDA_LT=1" in finding["evidence"].splitlines()
    assert "Arguments: --use-quad-cross-attention" in finding["evidence"]


@pytest.mark.parametrize(
    ("torch", "machine", "route"),
    [
        ({"torch": "2.13.0+rocm10.0.0", "hip": "7.14"}, gaming_pc(), "rocm"),
        (
            {"torch": "2.9.1+cu130", "cuda": "13.0"},
            {"adapters": [{"Name": "NVIDIA GeForce RTX 4090"}]},
            "cuda",
        ),
        ({"torch": "2.9.1+cu130", "cuda": "13.0"}, gaming_pc(), "cpu"),
    ],
)
def test_an_install_reports_its_python_torch_route_and_flags(radtune, tmp_path, torch, machine, route):
    root = standins.install(tmp_path / "ComfyUI", **torch)
    (found,) = radtune("detect", root, "--machine", write_json(tmp_path / "m.json", machine))["installs"]
    assert (found["route"], found["torch"], found["comfyui_version"]) == (route, torch["torch"], "0.33.0")
    assert found["python_version"] == ".".join(map(str, sys.version_info[:3]))
    assert "--use-quad-cross-attention" in found["flags"]


def remove_python(root):
    python = locate(root).python
    python.unlink()
    python.write_text("not a program")


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda root: (root / "main.py").unlink(), [], "is not a ComfyUI folder"),
        (lambda root: shutil.rmtree(root / "venv"), [], "No Python environment"),
        (remove_python, [], "does not run"),
        (lambda root: shutil.rmtree(next(root.glob("venv/**/torch"))), [], "has no PyTorch"),
        (lambda root: None, ["--route", "rocm"], "needs an AMD GPU"),
        (lambda root: None, ["--route", "zluda"], "needs an AMD GPU"),
        (lambda root: None, ["--gpu", "3"], "not an AMD GPU"),
        (lambda root: None, ["--gfx", "6700"], "not a target"),
        (lambda root: write(root, {".radtune/choices.json": '{"format": 9}'}), [], "newer Radtune"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(radtune, tmp_path, damage, options, cause):
    root = standins.install(tmp_path / "ComfyUI")
    damage(root)
    before = snapshot(root)
    machine = write_json(tmp_path / "machine.json", {})
    assert cause in radtune("setup", root, "--yes", "--machine", machine, *options, code=2)["error"]
    assert snapshot(root) == before


def test_a_torch_that_does_not_import_takes_the_change_back(radtune, tmp_path):
    root = standins.install(tmp_path / "ComfyUI")
    next(root.glob("venv/**/torch/__init__.py")).write_text("raise OSError('c10.dll is missing')")
    before = snapshot(root)
    error = radtune("setup", root, "--yes", code=1)["error"]
    assert "c10.dll is missing" in error
    assert "left as it was" in error
    assert snapshot(root) == before


def test_nothing_changes_without_a_yes(radtune, tmp_path, monkeypatch):
    root = standins.install(tmp_path / "ComfyUI")
    before = snapshot(root)
    for answer, code in (("", 2), ("n\n", 1)):
        monkeypatch.setattr("sys.stdin.readline", lambda answer=answer: answer)
        radtune("setup", root, code=code)
    assert snapshot(root) == before


def test_a_running_comfyui_is_noticed(radtune, tmp_path):
    root = write(standins.install(tmp_path / "ComfyUI"), {"main.py": "print(flush=True); input()"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([locate(root).python, "main.py"], cwd=root, **pipes) as comfyui:
        comfyui.stdout.readline()
        assert "is running" in radtune("setup", root, "--yes", "--no-probe", code=1)["error"]
    assert not locate(root).launcher.exists()
