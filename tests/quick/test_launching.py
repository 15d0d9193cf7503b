"""Child processes, a full disk, moved installs and unusable paths."""

import errno
import io
import shutil
import sys
from pathlib import Path

import pytest

from radtune.comfy.install import locate
from radtune.core import processes
from radtune.core.progress import Job
from radtune.setup import launching
from support import standins
from support.standins import WINDOWS, write

VERBOSE_MAIN = """
import os, pathlib, sys, time
for index in range(5):
    print("line", index, flush=True)
    time.sleep(0.05)
pathlib.Path("finished").touch()
sys.exit(int(os.environ.get("EXIT_WITH", 0)))
"""


@pytest.fixture
def root(radtune, tmp_path):
    root = write(standins.install(tmp_path / "ComfyUI"), {"main.py": VERBOSE_MAIN})
    radtune("setup", root, "--route", "cpu", "--yes", "--no-probe")
    return root


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(params=["open", "write"])
def full_disk(request, monkeypatch):
    open_file = Path.open

    class FullFile(io.BytesIO):
        write = raise_disk_full

    def open_on_full_disk(path, mode="r", *args, **kwargs):
        if path.name == "launch.log" and "w" in mode:
            return FullFile() if request.param == "write" else raise_disk_full()
        return open_file(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_on_full_disk)


def test_comfyui_keeps_running_on_a_full_disk(root, full_disk):
    lines, progress = [], []
    launching.launch(locate(root), Job(progress.append), browser=False, echo=lines.append)
    assert (root / "finished").exists()
    assert (sum("The disk is full" in line for line in lines), lines[-1]) == (1, "line 4")
    assert "The disk is full" in progress[-1].detail  # The window shows this.


def test_a_failed_launch_on_a_full_disk_reports_both(root, full_disk, radtune, monkeypatch):
    monkeypatch.setenv("EXIT_WITH", "3")
    error = radtune("launch", root, "--no-browser", code=1)["error"]
    assert ("exit code 3" in error, "The disk is full" in error) == (True, True)


def test_comfyui_keeps_running_when_stdout_is_on_a_full_disk(root):
    launching.launch(locate(root), Job(), browser=False, echo=raise_disk_full)
    assert launching.launch_log(root).read_text().splitlines()[-1] == "line 4"


def test_a_restart_does_not_wait_for_a_hang_at_exit(root, radtune, monkeypatch):
    main = """
import os, pathlib, time
if not os.path.exists("restarted"):
    pathlib.Path("restarted").touch()
    pathlib.Path(os.environ["__COMFY_CLI_SESSION__"] + ".reboot").touch()
    time.sleep(20)
    pathlib.Path("waited").touch()
"""
    monkeypatch.setattr(launching, "_RESTART_TIMEOUT_SECONDS", 0.1, raising=False)
    radtune("launch", write(root, {"main.py": main}), "--no-browser")
    assert [(root / name).exists() for name in ("restarted", "waited")] == [True, False]


def test_an_answer_survives_a_long_crash_dump_at_exit():
    program = "print('tag 1'); print('frame\\n' * 1000); raise SystemExit(3)"
    assert processes.run([sys.executable, "-c", program], 60, answer_tag="tag ").tagged("tag ") == "1"


@pytest.mark.parametrize(("source", "destination"), [("a b", "c d"), ("a b", "c"), ("a", "c d")])
def test_the_doctor_fixes_the_constraints_of_a_moved_install(radtune, tmp_path, source, destination):
    root = write(standins.install(tmp_path / source), {".radtune/constraints.txt": ""})
    radtune("setup", root, "--route", "cpu", "--yes", "--no-probe")
    moved = Path(shutil.move(root, tmp_path / destination))
    assert "install-moved" in radtune("doctor", moved, "--no-probe", code=None)["fixable"]
    radtune("doctor", moved, "--no-probe", "--fix", "--yes", code=None)
    path, env = moved / ".radtune/constraints.txt", radtune("launcher", locate(moved).launcher)["env"]
    assert {env["PIP_CONSTRAINT"], env["UV_CONSTRAINT"]} == {path.as_uri() if " " in str(path) else str(path)}
    assert "install-moved" not in str(radtune("doctor", moved, "--no-probe", code=None)["findings"])


def test_a_chosen_python_inside_the_install_follows_a_move(radtune, root, tmp_path):
    radtune("setup", root, "--python", locate(root).python, "--yes", "--no-probe")
    moved = shutil.move(root, tmp_path / "moved")
    assert radtune("setup", moved, "--yes", "--no-probe")["steps"] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["setup", "BAD"],
        *(["setup", "ROOT", f"--{name}", "BAD"] for name in ("python", "models-from", "extension", "mirror")),
        ["tune", "ROOT", "--workflow", "BAD"],
        ["bundle", "--output", "BAD"],
    ],
    ids=" ".join,
)
def test_a_path_with_a_line_break_is_refused(radtune, tmp_path, arguments):
    paths = {"ROOT": tmp_path, "BAD": tmp_path / "a\nb"}
    assert "line break" in radtune(*(paths.get(word, word) for word in arguments), code=2)["error"]


@pytest.mark.skipif(WINDOWS, reason="cmd.exe has no empty variables")
def test_an_empty_variable_is_reported_as_set(radtune, tmp_path):
    launcher = write(tmp_path, {"a.sh": 'export A=""\nunset B\npython main.py\n'}) / "a.sh"
    answer = radtune("launcher", launcher)
    assert (answer["env"], answer["unset"]) == ({"A": ""}, ["B"])
