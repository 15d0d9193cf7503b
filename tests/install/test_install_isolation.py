"""Editing or undoing one install does not modify another."""

import json
import shutil
from pathlib import Path

import pytest

from support.standins import WINDOWS, snapshot, write_json


@pytest.fixture
def install_in(radtune, depot):
    return lambda root: radtune("setup", root, "--yes", "--route", "cpu", "--no-probe", *depot.options)


def find_module(root, name):
    return next(root.glob(f"venv/**/site-packages/{name}/__init__.py"))


def test_an_edited_package_affects_neither_another_install_nor_a_later_one(install_in, tmp_path):
    first, second, later = (tmp_path / name for name in ("first", "second", "later"))
    install_in(first)
    install_in(second)
    original = find_module(first, "einops").read_text()
    find_module(first, "einops").write_text("raise ImportError")
    install_in(later)
    assert [find_module(root, "einops").read_text() for root in (second, later)] == [original] * 2
    assert [path for path in first.rglob("*") if path.is_file() and path.lstat().st_nlink > 1] == []


def test_an_edit_after_an_update_does_not_reach_the_environment_that_undo_restores(
    install_in, radtune, depot, root
):
    install_in(root)
    original = find_module(root, "numpy").read_text()
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", {"requirements.txt": "einops>=0.9"})
    radtune("update", root, "--yes", *depot.options)
    find_module(root, "numpy").write_text("raise ImportError")
    radtune("undo", root, "--yes")
    assert find_module(root, "numpy").read_text() == original


@pytest.mark.parametrize("has_recorded_root", [True, False])
def test_undo_in_a_copy_keeps_the_originals_shortcut(
    install_in, radtune, root, desktop, tmp_path, has_recorded_root
):
    install_in(root)
    if not has_recorded_root:  # As the first release wrote it.
        path = root / ".radtune/journal/0001/entry.json"
        write_json(path, {key: value for key, value in json.loads(path.read_text()).items() if key != "root"})
    shortcuts = snapshot(Path(desktop))
    copy = shutil.copytree(root, tmp_path / "copy", symlinks=True)
    radtune("undo", copy, "--yes")
    assert (snapshot(Path(desktop)), len(shortcuts), (copy / "main.py").exists()) == (shortcuts, 1, False)
    radtune("undo", root, "--yes")
    assert snapshot(Path(desktop)) == {}


def test_undo_keeps_another_installs_shortcut_of_the_same_name(install_in, radtune, root, desktop, tmp_path):
    install_in(root)
    next(Path(desktop).iterdir()).unlink()
    install_in(tmp_path / "second")
    shortcuts = snapshot(Path(desktop))
    radtune("undo", root, "--yes")
    assert snapshot(Path(desktop)) == shortcuts


@pytest.mark.skipif(WINDOWS, reason="Symbolic links are unreliable under Wine.")
def test_undo_does_not_follow_links_into_another_install(install_in, radtune, root, tmp_path):
    other = tmp_path / "other"
    install_in(root)
    install_in(other)
    for name in ("models", "custom_nodes"):
        shutil.rmtree(root / name)
        (root / name).symlink_to(other / name)
    before = snapshot(other)
    radtune("undo", root, "--yes")
    assert (snapshot(other), (root / "main.py").exists()) == (before, False)
