"""What real indexes, drivers and add-ons do, and a plain stand-in would not."""

import io
import json
import tarfile
import time
from pathlib import Path

from radtune.changes.transport import settings_path
from radtune.cli.main import main
from radtune.comfy.packages import installed_packages
from radtune.machine.detect import detect
from support.depot import MAIN
from support.standins import snapshot, write

SOURCE_PROJECT = """
[build-system]
requires = ["setuptools>=70.2.0"]
build-backend = "backend"
backend-path = ["."]
"""
RESTARTS_ONCE = """
import os, pathlib, sys
if (session := os.environ.get("__COMFY_CLI_SESSION__")) and not pathlib.Path("restarted").exists():
    for name in ("restarted", session + ".reboot"):
        open(name, "w").close()
    sys.exit(0)
"""


def signed(address):
    return address.replace("//", "//me:top%40secret@")


def test_a_private_index_gets_its_password_and_nothing_shows_or_stores_it(depot, root, capsys):
    depot.mirror.login = b"me:top@secret"
    places = ["--index", depot.index, "--torch-index", depot.index]
    assert (
        main(
            [
                "setup",
                str(root),
                "--yes",
                "--route=cpu",
                "--json",
                f"--catalog={depot.catalog}",
                *map(signed, places),
            ]
        )
        == 0
    )
    files = [path.read_bytes() for path in root.rglob("*") if path.suffix in (".json", ".sh", ".bat", ".txt")]
    assert "secret" not in f"{capsys.readouterr()} {files}"


def test_the_review_does_not_show_the_password_of_a_repository(install, depot):
    answer = json.dumps(install("--dry-run", "--comfyui", signed(depot.repositories.url("mine"))))
    assert (depot.repositories.url("mine") in answer, "secret" in answer) == (True, False)


def test_amds_index_needs_only_its_own_packages_and_rocm_is_built_from_source(
    install, depot, root, radeon_pc, radtune, monkeypatch
):
    mirror, version = depot.mirror, "2.11.0.2+rocm10.0.0"
    mirror.files["rocm/torchaudio/"] = b""
    depot.publish("rocm", "torchaudio", version, requires=["rocm[libraries]==10.0.0", "sympy", "Jinja2"])
    depot.publish("rocm", "rocm-sdk-libraries", "10.0.0")
    depot.publish("built", "rocm", "10.0.0", requires=['rocm-sdk-libraries==10.0.0; extra == "libraries"'])
    for index, name in (
        ("rocm", "setuptools"),
        ("pypi", "setuptools"),
        ("pypi", "sympy"),
        ("pypi", "jinja2"),
    ):
        depot.publish(index, name, "80.0")
    wheel = "rocm-10.0.0-py3-none-any.whl"
    source = {
        "pyproject.toml": SOURCE_PROJECT,
        "backend.py": "import shutil\n"
        f"def build_wheel(to, *_, **__): shutil.copy({wheel!r}, to); return {wheel!r}",
        wheel: mirror.files[f"built/{wheel}"],
    }
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as sdist:
        sdist.add(write(root.parent / "source", source), "rocm-10.0.0")
    mirror.files["rocm/rocm-10.0.0.tar.gz"] = packed.getvalue()
    mirror.files["rocm/rocm/"] = b'<a href="../rocm-10.0.0.tar.gz">rocm-10.0.0.tar.gz</a>'

    install("--machine", radeon_pc, route="rocm")

    assert installed_packages(root / "venv").keys() >= {"rocm", "rocm-sdk-libraries", "sympy", "jinja2"}
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", {"requirements.txt": "einops>=0.9"})
    monkeypatch.setattr("radtune.cli.changing.detect", lambda: detect(radeon_pc))
    assert radtune("update", root, "--yes", *depot.options)["probe"]


def test_a_runtime_update_brings_the_helpers_that_only_torchs_index_has(
    install, radtune, depot, root, radeon_pc, monkeypatch
):
    recipe = depot.raw["stack"]["rocm"]

    def publish(index, rocm):
        recipe["torch"] = [pin.replace("rocm10.0.0", rocm) for pin in recipe["torch"]]
        recipe["index"] = depot.publish_torch(index, recipe["torch"])
        depot.publish(index, "triton", f"3.8+{rocm}")
        depot.mirror.files[f"{index}/torchaudio/"] = b""
        version = recipe["torch"][2].partition("==")[2]
        depot.publish(index, "torchaudio", version, requires=[f"triton==3.8+{rocm}"])

    publish("first", "rocm10.0.0")
    install("--machine", radeon_pc, route="rocm")
    publish("second", "rocm10.1.0")
    monkeypatch.setattr("radtune.cli.changing.detect", lambda: detect(radeon_pc))
    radtune("update", root, "--yes", "--runtime", *depot.options)
    assert installed_packages(root / "venv")["triton"] == "3.8+rocm10.1.0"


def test_a_test_that_hangs_as_it_exits_is_not_waited_for(install, monkeypatch):
    monkeypatch.setenv("STANDIN_TORCH", "linger")
    monkeypatch.setattr("radtune.core.processes._SECONDS_TO_EXIT", 0.1)
    began = time.monotonic()
    assert install()["probe"]
    assert time.monotonic() - began < 500  # The route's own limit is 600.


def test_launch_carries_on_through_the_managers_restart(install, radtune, depot, root):
    depot.release("0.34.0", {"main.py": RESTARTS_ONCE + MAIN})
    install()
    log = Path(radtune("launch", root, "--no-browser")["log"])
    assert ((root / "restarted").exists(), "To see the GUI" in log.read_text()) == (True, True)


def test_a_guarded_desktop_costs_only_the_shortcut(install, desktop, monkeypatch):
    mkdir = Path.mkdir

    def guarded(path, *args, **options):
        if path.parent == Path(desktop):
            raise PermissionError
        mkdir(path, *args, **options)

    monkeypatch.setattr(Path, "mkdir", guarded)
    assert not any("shortcut" in step["summary"] for step in install("--dry-run")["steps"])


def test_damaged_settings_stop_the_install_and_say_the_way_out(install):
    write(settings_path().parent, {settings_path().name: "{"})
    error = install(code=2)["error"]
    assert (error.startswith(str(settings_path())), "Deleting it resets" in error) == (True, True)


def test_undoing_an_update_keeps_the_packages_that_a_node_added_and_says_so(
    install, radtune, depot, root, capsys
):
    install()
    before = snapshot(root / "venv")
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", {"requirements.txt": "einops>=0.9"})
    radtune("update", root, "--yes", *depot.options)
    write(next((root / "venv").rglob("site-packages")), {"added-1.0.dist-info/METADATA": ""})
    assert main(["undo", str(root), "--yes"]) == 0
    assert "may need its packages installed again" in " ".join(capsys.readouterr().out.split())
    assert (snapshot(root / "venv"), "added" in installed_packages(root / "venv.edited.disabled")) == (
        before,
        True,
    )
