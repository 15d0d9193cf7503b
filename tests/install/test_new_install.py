import json
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
import uv

from radtune.changes import repository
from radtune.comfy.install import locate
from radtune.comfy.packages import installed_packages
from radtune.setup.last_good import last_good
from support.depot import comfyui_files
from support.standins import WINDOWS, archive, snapshot, write


def whole_downloads(mirror, prefix):
    return [name for name, part in mirror.requests if name.rpartition("/")[2].startswith(prefix) and not part]


def test_an_empty_folder_becomes_a_tested_install_and_undo_empties_it(install, radtune, depot, root, desktop):
    depot.release("0.100.0")
    newest = depot.release("0.100.1")
    depot.repositories.commit("comfyui", comfyui_files("0.100.1", {"unreleased.py": ""}))

    answer = install()

    assert (answer["probe"]["device"], "--enable-manager" in answer["args"]) == ("processor", True)
    assert (repository.head(root / ".git"), last_good(root).commit) == (newest, newest)
    assert installed_packages(root / "venv").keys() >= {
        "pip",
        "torch",
        "torchsde",
        "comfyui-manager",
        "pygit2",
    }
    assert len(whole_downloads(depot.mirror, "torch-")) == 1
    assert [path.stem for path in Path(desktop).iterdir()] == ["ComfyUI"]
    before = snapshot(root)
    assert install()["steps"] == []
    assert snapshot(root) == before
    radtune("undo", root, "--yes")
    assert (root.exists(), list(Path(desktop).iterdir())) == (False, [])


def test_native_rocm_gets_the_cards_own_wheels_and_no_other_torch(install, depot, root, radeon_pc):
    answer = install("--machine", radeon_pc, route="rocm")
    packages = installed_packages(root / "venv")
    assert packages["torch"] == packages["amd-torch-device-gfx1031"] == "2.13.0+rocm10.0.0"
    assert whole_downloads(depot.mirror, "torch-") == ["rocm/torch-2.13.0+rocm10.0.0-py3-none-any.whl"]
    assert (answer["probe"]["device"], answer["env"]["HIP_VISIBLE_DEVICES"]) == ("AMD Radeon RX 6700 XT", "1")


def test_an_index_without_the_cards_kernels_is_refused(install, root, radeon_pc):
    error = install("--machine", radeon_pc, "--gfx", "gfx1100", route="rocm", code=1)["error"]
    assert ("no PyTorch kernels for your card" in error, root.exists()) == (True, False)


def test_after_a_failed_probe_nothing_is_left_and_nothing_is_downloaded_again(
    install, depot, root, radeon_pc, monkeypatch
):
    monkeypatch.setenv("STANDIN_TORCH", "wrong")
    assert "gave wrong numbers" in install("--machine", radeon_pc, route="rocm", code=1)["error"]
    assert not root.exists()
    monkeypatch.delenv("STANDIN_TORCH")
    depot.mirror.requests.clear()
    install("--machine", radeon_pc, route="rocm")
    assert [name for name in whole_downloads(depot.mirror, "") if name.endswith(".whl")] == []


@pytest.mark.parametrize("program", ["pip", "uv"])
def test_a_custom_node_cannot_replace_torch_or_numpy(install, depot, root, program):
    env = {**os.environ, **install()["env"], "PIP_CONFIG_FILE": os.devnull}
    depot.publish("pypi", "greedy", "1.0", requires=["numpy<2"])
    depot.publish("pypi", "modest", "1.0", requires=["numpy"])
    python = locate(root).python
    command = [sys.executable, "-m", "pip", "--python", python, "install"]
    if program == "uv":
        command = [uv.find_uv_bin(), "pip", "install", "--no-cache", "--python", python]
    for name in ("greedy", "modest"):
        subprocess.run([*command, name, "--index-url", depot.index], env=env, capture_output=True)
    packages = installed_packages(root / "venv")
    assert (packages["numpy"], "greedy" in packages, "modest" in packages) == ("2.3.0", False, True)


def test_comfyui_can_come_from_an_archive_and_be_updated_later(install, radtune, depot, root, tmp_path):
    files = {f"ComfyUI-0.32.0/{name}": text for name, text in comfyui_files("0.32.0").items()}
    install("--comfyui", write(tmp_path, {"mine.zip": archive(files, "zip")}) / "mine.zip")
    assert "0.32.0" in (root / "comfyui_version.py").read_text()
    radtune("update", root, "--yes", *depot.options)
    assert "0.33.0" in (root / "comfyui_version.py").read_text()


def test_another_installs_models_are_shared_and_survive_undo(install, radtune, root, tmp_path):
    other = write(tmp_path / "old #1, 100% mine", {"models/checkpoints/a.safetensors": "precious"})
    install("--models-from", other)
    assert json.dumps(str(other / "models" / "checkpoints")) in (root / "extra_model_paths.yaml").read_text()
    write(root, {"output/picture.png": "mine", "models/checkpoints/b.safetensors": "mine"})
    radtune("undo", root, "--yes")
    kept = {name for name, digest in snapshot(root).items() if digest}
    assert kept == {"output/picture.png", "models/checkpoints/b.safetensors"}
    assert (other / "models/checkpoints/a.safetensors").read_text() == "precious"
    assert install()["probe"]


def test_a_folder_with_other_files_is_refused_before_any_download(install, depot, root):
    write(root, {"thesis.docx": "mine"})
    assert "needs an empty folder" in install(code=2)["error"]
    assert depot.mirror.requests == []


def test_without_a_python_one_is_downloaded_into_the_install_and_moves_with_it(
    install, radtune, depot, root, tmp_path, monkeypatch
):
    home, version = Path(sys.base_prefix).resolve(), sys.version_info
    stdlib = Path(sysconfig.get_path("stdlib")).resolve()
    skipped = {"site-packages", "test", "__pycache__", "idlelib"}
    parts = [Path(sys._base_executable).resolve(), stdlib]
    parts += [*home.glob("*.dll"), home / "DLLs", *home.glob("Library/bin/*.dll")] if WINDOWS else []
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz", compresslevel=0, dereference=True) as packed:
        for part in parts:
            name = (
                f"DLLs/{part.name}"
                if part.parent.name == "bin" and WINDOWS
                else part.relative_to(home).as_posix()
            )
            packed.add(
                part,
                f"python/{name}",
                filter=lambda m: None if Path(m.name).name in skipped or m.name.endswith(".a") else m,
            )
    depot.mirror.files["python.tar.gz"] = tmp_path / "python.tar.gz"
    listed = json.loads(
        subprocess.check_output(
            [uv.find_uv_bin(), "python", "list", "--only-installed", "--output-format=json", sys.executable]
        )
    )[0]
    build = {
        "name": "cpython",
        "arch": {"family": listed["arch"], "variant": None},
        "url": f"{depot.mirror.url}/python.tar.gz",
        **dict(zip(("major", "minor", "patch"), version, strict=False)),
        **{key: listed[key] for key in ("os", "libc")},
    }
    builds = write(tmp_path, {"builds.json": json.dumps({listed["key"]: build})}) / "builds.json"
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS_JSON_URL", builds.as_uri())
    monkeypatch.delenv("UV_PYTHON_INSTALL_MIRROR")
    monkeypatch.setattr("radtune.setup.base_python.installed_pythons", lambda *_: [])

    assert install()["steps"][0]["summary"] == f"Download Python {version.major}.{version.minor}"

    base = subprocess.check_output(
        [locate(root).python, "-c", "import sys; print(sys.base_prefix)"], text=True
    )
    assert Path(base.strip()).samefile(root / ".radtune/python")
    moved = root.rename(tmp_path / "moved")
    assert "has been moved, run set-up" in radtune("status", moved, code=2)["error"]
    assert radtune("setup", moved, "--yes")["probe"]
    assert radtune("setup", moved, "--yes")["steps"] == []


def test_launch_opens_the_browser_once_ready_and_keeps_the_log(install, radtune, root, monkeypatch):
    install()
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setenv("RUN_FOR", "1")
    log = Path(radtune("launch", root)["log"])
    assert (opened, "To see the GUI" in log.read_text()) == (["http://127.0.0.1:8188"], True)
    monkeypatch.setenv("STANDIN_TORCH", "crash")
    assert "WinError 126" in radtune("launch", root, code=1)["error"]
    assert len(opened) == 1
