"""A launcher or an extra_model_paths.yaml that is a symlink stays one, and its target is not lost."""

import shutil

import pytest

from support import standins
from support.standins import WINDOWS, snapshot, write

pytestmark = pytest.mark.skipif(WINDOWS, reason="Symbolic links are unreliable under Wine.")
LAUNCHER = "comfyui-user.bat"
SCRIPT = "set MY_VARIABLE=1\r\nmy-backup.exe\r\nvenv\\Scripts\\python.exe main.py --lowvram\r\n"


@pytest.fixture
def root(tmp_path):
    return standins.install(tmp_path / "first" / "ComfyUI", windows=True)


@pytest.fixture
def other_root(tmp_path):
    return standins.install(tmp_path / "second" / "ComfyUI", windows=True)


@pytest.fixture
def run_setup(radtune):
    def run(root, *options, code=0):
        return radtune("setup", root, "--route", "cpu", "--yes", "--no-probe", *options, code=code)

    return run


@pytest.mark.parametrize("directory", ["scripts", "first/ComfyUI/scripts", "."])
def test_a_launcher_is_written_through_its_symlink(run_setup, radtune, root, tmp_path, directory):
    target = write(tmp_path / directory, {"start.bat": SCRIPT}) / "start.bat"
    (root / LAUNCHER).symlink_to(target)
    before = snapshot(tmp_path)
    answer = run_setup(root)
    assert (root / LAUNCHER).is_symlink()
    assert ("Radtune launcher" in target.read_text(), "MY_VARIABLE" in target.read_text()) == (True, True)
    assert str(target) in str(answer["findings"])
    assert (root / "comfyui-user.before-radtune.bat").read_bytes() == SCRIPT.encode()
    assert run_setup(root)["steps"] == []
    radtune("undo", root, "--yes")
    assert ((root / LAUNCHER).is_symlink(), snapshot(tmp_path)) == (True, before)


@pytest.mark.parametrize(
    ("name", "expected_error"), [(LAUNCHER, "another install"), ("missing.bat", "not an existing file")]
)
def test_a_launcher_symlink_that_cannot_be_followed_blocks_setup(
    run_setup, root, other_root, tmp_path, name, expected_error
):
    (root / LAUNCHER).symlink_to(write(other_root, {LAUNCHER: SCRIPT}) / name)
    before = snapshot(tmp_path)
    assert expected_error in run_setup(root, code=2)["error"]
    assert ((root / LAUNCHER).is_symlink(), snapshot(tmp_path)) == (True, before)


def test_undo_in_a_copy_keeps_the_target_of_a_launcher_symlink(run_setup, radtune, root, tmp_path):
    target = write(tmp_path, {"start.bat": SCRIPT}) / "start.bat"
    (root / LAUNCHER).symlink_to(target)
    run_setup(root)
    radtune("undo", shutil.copytree(root, tmp_path / "copy", symlinks=True), "--yes")
    assert "Radtune launcher" in target.read_text()


def test_undo_keeps_a_symlink_that_was_created_after_the_change(run_setup, radtune, root, tmp_path):
    run_setup(root)
    (root / LAUNCHER).symlink_to((root / LAUNCHER).rename(tmp_path / "start.bat"))
    kept = root / "comfyui-user.edited.bat"
    assert radtune("undo", root, "--yes")["kept_edits"] == [str(kept)]
    assert kept.readlink() == tmp_path / "start.bat"


def test_undo_keeps_another_installs_section_in_shared_model_paths(
    run_setup, radtune, root, other_root, tmp_path
):
    target = write(tmp_path, {"shared.yaml": "a:\n  vae: x\n"}) / "shared.yaml"
    for index, directory in enumerate((root, other_root)):
        (directory / "extra_model_paths.yaml").symlink_to(target)
        answer = run_setup(directory, "--models-from", write(tmp_path / f"models{index}", {"loras/a": ""}))
        assert str(target) in str(answer["steps"])
    expected = target.read_text()
    radtune("undo", root, "--yes")
    assert target.read_text() == expected
