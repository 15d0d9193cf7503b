import itertools
import shutil
import subprocess
import sys
from pathlib import Path

from radtune.changes.entries import history
from support import killed
from support.depot import MAIN
from support.standins import WINDOWS, snapshot, write

MOMENTS_APART = 7 if WINDOWS else 1  # Starting programs is slow there, under Wine most of all.


def kills(*args):
    """Run the command again and again, killed a moment later each time, until it gets through."""
    for moment in itertools.count(0, MOMENTS_APART):
        argv = [sys.executable, killed.__file__, str(moment), *map(str, args), "--yes"]
        done = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode == 0:
            assert moment > 10
            return
        assert done.returncode == killed.KILLED, done.stderr.decode(errors="replace")
        yield moment


def test_a_killed_install_is_undone_or_finished_by_the_next_run(install, radtune, depot, root, desktop):
    before = snapshot(write(root, {"models/checkpoints/mine.safetensors": "precious"}))
    for moment in kills("setup", root, "--route", "cpu", *depot.options):
        if moment % 4 == 3:
            assert install()["probe"], moment
        assert radtune("undo", root, "--yes")["kept_edits"] == [], moment
        assert (snapshot(root), list(Path(desktop).iterdir())) == (before, []), moment


def test_a_killed_update_leaves_the_old_install_to_the_byte(install, radtune, depot, root):
    install()
    before = snapshot(root)
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", {"requirements.txt": "einops>=0.9", "main.py": MAIN + "# newer", "a/new.py": ""})
    for moment in kills("update", root, *depot.options):
        install("--no-probe")
        if len(history(root)) == 2:  # Every step was applied, so the update was kept.
            assert (root / "main.py").read_text().endswith("# newer"), moment
            radtune("undo", root, "--yes")
        assert snapshot(root) == before, moment


def test_a_killed_undo_is_completed_by_the_next(install, radtune, root, tmp_path):
    before = snapshot(write(root, {"output/picture.png": "mine"}))
    install("--no-shortcut")
    shutil.copytree(root, tmp_path / "installed", symlinks=True)
    for moment in kills("undo", root):
        radtune("undo", root, "--yes")
        assert snapshot(root) == before, moment
        shutil.copytree(tmp_path / "installed", root, symlinks=True, dirs_exist_ok=True)
