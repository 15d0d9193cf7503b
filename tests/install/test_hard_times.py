"""Each of these ends in a clear message, with nothing lost."""

import errno
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from radtune.catalog.files import File
from radtune.comfy.install import locate
from radtune.core.errors import CancelledError
from radtune.core.files import data_folder_for
from radtune.core.processes import Child
from radtune.core.progress import Job
from radtune.setup.choices import Request
from radtune.setup.sources import sources_for
from support.depot import MAIN
from support.standins import WINDOWS, snapshot, write


@pytest.fixture
def before(install, depot, root):
    """An install with a model in it, and an update waiting."""
    install("--no-shortcut")
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", {"requirements.txt": "einops>=0.9", "main.py": MAIN + "# newer"})
    return snapshot(write(root, {"models/checkpoints/mine.safetensors": "precious"}))


@pytest.fixture
def update(radtune, depot, root):
    return lambda code=0: radtune("update", root, "--yes", *depot.options, code=code)


def test_a_disk_that_fills_up_midway(before, update, root, monkeypatch):
    write_bytes = Path.write_bytes

    def full(path, content):
        if content.endswith(b"# newer"):
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    assert "The disk is full" in update(code=1)["error"]
    assert snapshot(root) == before


def test_a_file_that_another_program_holds(before, update, root, monkeypatch):
    replace = Path.replace

    def locked(path, target):
        if path == root / "main.py":
            raise PermissionError(errno.EACCES, "in use", str(path))
        return replace(path, target)

    if not WINDOWS:  # There, an open file really cannot be renamed.
        monkeypatch.setattr(Path, "replace", locked)
    with (root / "main.py").open("rb"):
        assert "main.py: it is read-only, or open in another program" in update(code=1)["error"]
    assert snapshot(root) == before


def test_a_running_comfyui_is_left_alone(before, update, radtune, root):
    ready = threading.Event()
    with Child([locate(root).python, "-B", "main.py"], {"RUN_FOR": "600"}, root, lambda _: ready.set()):
        assert ready.wait(60)
        errors = [update(code=1), radtune("undo", root, "--yes", code=1), radtune("launch", root, code=1)]
    assert all("is running" in answer["error"] for answer in errors)
    assert snapshot(root) == before


def test_two_radtunes_at_once_make_one_whole_install(depot, radtune, root):
    argv = [sys.executable, "-m", "radtune", "setup", root, "--route", "cpu", "--yes", *depot.options]
    runs = [
        subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in range(2)
    ]
    endings = sorted(
        (run.communicate()[0].splitlines()[-1] for run in runs), key=lambda line: 'tune "' in line
    )
    assert "Another Radtune" in endings[0] or "Review again" in endings[0], endings
    assert [change["finished"] for change in radtune("history", root)["changes"]] == [True]
    radtune("launch", root, "--no-browser")


def test_a_moved_install_still_starts_updates_and_goes_back(before, radtune, depot, root, tmp_path):
    moved = Path(shutil.move(root, tmp_path / "Jörg 李" / "ComfyUI"))
    radtune("launch", moved, "--no-browser")
    constraints = radtune("setup", moved, "--yes")["env"]["PIP_CONSTRAINT"]
    assert constraints == (moved / ".radtune/constraints.txt").as_uri()
    radtune("update", moved, "--yes", *depot.options)
    for _ in range(3):
        assert radtune("undo", moved, "--yes")["kept_edits"] == []
    assert [name for name, digest in snapshot(moved).items() if digest] == [
        "models/checkpoints/mine.safetensors"
    ]


def test_a_user_whose_name_is_not_ascii(install, monkeypatch, tmp_path):
    for name in ("RADTUNE_HOME", "TEMP", "TMPDIR"):
        monkeypatch.setenv(name, str(write(tmp_path / "Jörg 李" / name, {"a": ""})))
    assert install()["probe"]


def test_a_connection_that_stalls_or_drops_is_taken_up_again(depot, monkeypatch):
    monkeypatch.setattr("radtune.changes.transfer._TIMEOUT_SECONDS", 0.2)
    depot.mirror.files["a.zip"], depot.mirror.faults = b"0123456789", [("stall", 3), ("cut", 3)]
    assert (
        sources_for(Request()).fetch(File(f"{depot.mirror.url}/a.zip"), Job()).read_bytes() == b"0123456789"
    )
    assert [part for _, part in depot.mirror.requests] == [None, "bytes=3-", "bytes=6-"]


def test_cancel_does_not_wait_for_a_stalled_connection(depot, monkeypatch):
    monkeypatch.setattr("radtune.changes.transfer._TIMEOUT_SECONDS", None)
    depot.mirror.files["a.zip"], depot.mirror.faults = b"0123456789", [("stall", 3)]
    job = Job(lambda _: job.cancel())
    with pytest.raises(CancelledError):
        sources_for(Request()).fetch(File(f"{depot.mirror.url}/a.zip"), job)


@pytest.mark.parametrize(
    ("content", "cause"), [("{\0\0", "not in the expected form"), ('{"format": 99}', "newer Radtune")]
)
def test_a_state_file_that_is_corrupt_or_newer_is_named_and_kept(before, update, root, content, cause):
    for name in (".radtune/choices.json", ".radtune/journal/0001/entry.json"):
        good = (root / name).read_bytes()
        spoiled = snapshot(write(root, {name: content}))
        error = update(code=2)["error"]
        assert (str(root / name) in error, cause in error, snapshot(root)) == (True, True, spoiled)
        write(root, {name: good})
    write(data_folder_for(root), {"last-good.json": content})
    assert update()["probe"]
