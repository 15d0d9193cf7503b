"""Changes on a disk that is full, on two drives, and under a virus scanner."""

import errno
import re
import shutil
from pathlib import Path

import pytest

from radtune.changes import journal
from radtune.changes.plan import WriteFile, WriteFolder, plan_of
from radtune.changes.uv import run_uv
from radtune.core.errors import RadtuneError
from radtune.core.processes import Outcome
from radtune.core.progress import Job
from radtune.setup.environment import environment_of
from support.standins import WINDOWS, snapshot, write

FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, {"nodes/one.txt": "precious", "nodes/two/a.txt": "precious"})


def change(root):
    return [
        WriteFile(root / "nodes/one.txt", b"new", "a file"),
        WriteFolder(root / "nodes/two", {"b.txt": b"new"}, "a folder"),
    ]


def refuse_renames(monkeypatch, refusal):
    replace = Path.replace

    def checked(source, target):
        if error := refusal(source, target):
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", checked)
    monkeypatch.setattr("os.rename", lambda source, target: checked(Path(source), Path(target)))


@pytest.fixture
def two_drives(root, monkeypatch):
    def refusal(*paths):
        crosses = len({path.is_relative_to(root / "nodes") for path in paths}) > 1
        return crosses and OSError(errno.EXDEV, "Another drive")

    refuse_renames(monkeypatch, refusal)


def test_a_change_on_another_drive_is_made_and_undone(root, two_drives):
    before = snapshot(root)
    journal.apply(plan_of("Change", root, change(root)), Job())
    assert sorted(path.name for path in (root / "nodes").rglob("*")) == ["b.txt", "one.txt", "two"]
    journal.undo(root)
    assert snapshot(root) == before


@pytest.mark.parametrize("step", [0, 1])
def test_half_a_copy_to_a_full_drive_never_replaces_the_original(root, two_drives, monkeypatch, step):
    before, copyfile = snapshot(root), shutil.copyfile

    def half(source, target, **options):
        if "old" not in Path(target).parts:
            return copyfile(source, target, **options)
        Path(target).write_text("prec")
        raise FULL

    monkeypatch.setattr(shutil, "copyfile", half)
    if WINDOWS:  # Where shutil would copy without copyfile.
        monkeypatch.delattr("_winapi.CopyFile2")
    with pytest.raises(RadtuneError, match="The disk is full"):
        journal.apply(plan_of("Change", root, [change(root)[step]]), Job())
    assert snapshot(root) == before


def test_undo_needs_no_free_space(root, monkeypatch):
    def full(_):
        raise FULL

    before = snapshot(root)
    journal.apply(plan_of("Change", root, change(root)), Job())
    monkeypatch.setattr("os.fsync", full)
    journal.undo(root)
    assert snapshot(root) == before


def test_a_scanner_may_hold_a_new_folder_for_twenty_seconds(root, monkeypatch):
    waited = []
    monkeypatch.setattr("time.sleep", waited.append)
    refuse_renames(monkeypatch, lambda source, _: source.is_dir() and sum(waited) < 20 and PermissionError())
    journal.apply(plan_of("Change", root, change(root)), Job())
    assert (root / "nodes/two/b.txt").is_file()


def test_a_roll_back_that_is_blocked_says_so_and_keeps_the_cause(root, monkeypatch):
    before = snapshot(root)
    with monkeypatch.context() as patch:

        def verify():
            patch.setattr("time.sleep", lambda _: None)
            refuse_renames(patch, lambda *_: PermissionError())
            raise RadtuneError("The test failed.")

        with pytest.raises(RadtuneError) as caught:
            journal.apply(plan_of("Change", root, change(root)), Job(), verify)
    assert re.fullmatch(r"The test failed\..*not be taken back.*run undo\.", caught.value.message)
    journal.undo(root)
    assert snapshot(root) == before


def test_an_environment_that_is_the_install_itself_is_not_swapped(root):
    with pytest.raises(RadtuneError, match="shares its folder"):
        environment_of(write(root, {"pyvenv.cfg": ""}) / "Scripts" / "python.exe", root)


def test_uvs_last_cause_is_not_lost_when_it_is_a_full_disk(monkeypatch):
    output = f"error: Failed to install\n  cause: {'long/' * 99}: (os error {112 if WINDOWS else 28})"
    monkeypatch.setattr("radtune.core.processes.run", lambda *_: Outcome(2, output))
    with pytest.raises(RadtuneError, match="The disk is full"):
        run_uv("Installing", [], Job())
