import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from radtune.changes import journal
from radtune.changes.locks import locked
from radtune.changes.plan import WriteFile, WriteFolder, plan_of
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job
from support.standins import WINDOWS, comfyui_code, snapshot, write


class PowerCut(BaseException):
    pass


@pytest.fixture
def root(tmp_path):
    return write(tmp_path, {"launcher.bat": "old", "node/old.py": "old", "models/mine": "precious"})


def change(root, content=b"new"):
    steps = [
        WriteFile(root / "launcher.bat", content, "replace a file"),
        WriteFolder(root / "node", {"new.py": content}, "replace a folder"),
        WriteFile(root / "a/b/c", content, "add a file"),
    ]
    return plan_of("Change", root, steps)


def cut_power_at(move_number, monkeypatch):
    """From this move on, nothing more happens: not even the clean-up."""
    move, count = journal.move, itertools.count()

    def failing(source, destination):
        if next(count) >= move_number:
            monkeypatch.setattr(journal, "_revert", raise_power_cut)
            raise PowerCut
        move(source, destination)

    def raise_power_cut(*_):
        raise PowerCut

    monkeypatch.setattr(journal, "move", failing)


@pytest.mark.parametrize("move_number", range(5))
@pytest.mark.parametrize("during", ["apply", "undo"])
def test_a_power_cut_at_any_point_is_recovered_from(root, monkeypatch, move_number, during):
    before = snapshot(root)
    if during == "undo":
        journal.apply(change(root), Job())
    with monkeypatch.context() as patch:
        cut_power_at(move_number, patch)
        with pytest.raises(PowerCut):
            journal.undo(root) if during == "undo" else journal.apply(change(root), Job())
    journal.recover(root)
    assert snapshot(root) == before


def test_changes_are_undone_newest_first(root):
    states = []
    for content in (b"one", b"two"):
        states.append(snapshot(root))
        journal.apply(change(root, content), Job())
    for state in reversed(states):
        journal.undo(root)
        assert snapshot(root) == state
    assert journal.undo(root) is None


def test_undo_keeps_what_the_user_edited_since_but_not_caches(root):
    journal.apply(change(root), Job())
    write(root, {"launcher.bat": "my edit", "node/__pycache__/new.pyc": "", "node/.cache/checked.json": ""})
    assert journal.undo(root).kept_edits == [root / "launcher.edited.bat"]
    assert [(root / name).read_text() for name in ("launcher.bat", "launcher.edited.bat")] == [
        "old",
        "my edit",
    ]


def test_a_second_radtune_is_turned_away(root):
    holding, done = threading.Event(), threading.Event()

    def hold():
        with locked(root):
            holding.set()
            done.wait(10)

    with ThreadPoolExecutor() as pool:
        pool.submit(hold)
        holding.wait(10)
        with pytest.raises(RadtuneError, match="Another Radtune"):
            journal.apply(change(root), Job())
        done.set()


def test_undo_refuses_a_change_other_than_the_reviewed_one(root):
    journal.apply(change(root, b"one"), Job())
    reviewed = journal.preview_undo(root).entry
    journal.apply(change(root, b"two"), Job())
    with pytest.raises(RadtuneError, match="Review again"):
        journal.undo(root, reviewed)
    assert (root / "launcher.bat").read_text() == "two"


def test_a_named_external_file_is_restored_after_a_move_but_not_from_a_copy(tmp_path):
    root = write(tmp_path / "install", {"main.py": ""})
    external = write(tmp_path / "shared", {"paths.yaml": "old"}) / "paths.yaml"
    journal.apply(plan_of("Change", root, [WriteFile(external, b"new", "replace a file")]), Job())
    undone = journal.undo(shutil.copytree(root, tmp_path / "copy"))
    assert external.read_text() == "new"
    assert [path.read_text() for path in undone.backup_directory.iterdir()] == ["old"]
    journal.undo(root.rename(tmp_path / "moved"))
    assert external.read_text() == "old"


@pytest.mark.skipif(WINDOWS, reason="Symbolic links are unreliable under Wine.")
def test_a_change_made_through_a_link_into_another_install_is_undone(tmp_path):
    root, other = write(tmp_path / "install", {"main.py": ""}), comfyui_code(tmp_path / "other")
    (root / "custom_nodes").symlink_to(other / "custom_nodes")
    before = snapshot(other)
    journal.apply(
        plan_of("Change", root, [WriteFolder(root / "custom_nodes/node", {"a.py": b""}, "")]), Job()
    )
    journal.undo(root)
    assert snapshot(other) == before
