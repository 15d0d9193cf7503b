"""An interrupted change is resolved only after a review, and a running one is never resolved."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from radtune.changes import journal
from radtune.changes.entries import history
from radtune.changes.plan import WriteFile, plan_of
from radtune.cli.main import main
from radtune.core.progress import Job
from radtune.setup import preferences
from support import killed
from support.standins import snapshot, write, write_json


def edit_entry(root, removed_keys=(), **changes):
    path = root / ".radtune/journal/0001/entry.json"
    entry = json.loads(path.read_text()) | changes
    write_json(path, {key: value for key, value in entry.items() if key not in removed_keys})


def get_file_digests(root):
    return {name: digest for name, digest in snapshot(root).items() if not name.startswith(".radtune")}


@pytest.fixture
def untested_install(depot, root):
    """A new install whose Radtune was killed during the closing test."""
    arguments = ["setup", root, "--route", "cpu", "--yes", *depot.options]
    argv = [sys.executable, killed.__file__, "closing-test", *map(str, arguments)]
    process = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL)
    assert process.returncode == killed.KILLED, process.stderr
    return root


def test_an_install_killed_in_its_closing_test_is_kept(untested_install, depot, radtune, monkeypatch, capsys):
    root, before = untested_install, snapshot(untested_install)
    for command in (["update"], ["setup"], ["update", "--yes", "--dry-run"]):
        monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
        exit_code = main([*command, str(root), *map(str, depot.options)])
        assert snapshot(root) == before
        assert (exit_code, "will keep it" in capsys.readouterr().out) == (1, True)

    files = get_file_digests(root)
    assert main(["update", str(root), "--yes", *map(str, depot.options)]) == 0
    output = capsys.readouterr()
    assert ("will keep it" in output.out, "Testing that ComfyUI starts" in output.err) == (True, True)
    assert (get_file_digests(root), [entry.finished for entry in history(root)]) == (files, [True])
    radtune("undo", root, "--yes")
    assert not root.exists()


def test_a_first_release_entry_is_kept_even_if_the_repeated_test_fails(untested_install, radtune, depot):
    root = write(untested_install, {"main.py": "import missing_module"})
    files = get_file_digests(root)
    edit_entry(root, removed_keys=("root", "steps_complete"))
    error = radtune("update", root, "--yes", *depot.options, code=None)["error"]
    assert (get_file_digests(root), "The change was kept" in error) == (files, True)


def test_a_partial_install_is_rolled_back_only_by_an_approved_setup(
    untested_install, install, radtune, depot, monkeypatch, capsys
):
    root = untested_install
    edit_entry(root, steps_complete=False)
    before = snapshot(root)
    error = radtune("update", root, "--yes", *depot.options, code=None)["error"]
    assert (snapshot(root), "nothing to update" in error) == (before, True)
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert main(["setup", str(root), *map(str, depot.options)]) == 2
    assert ("Remove venv" in capsys.readouterr().out, snapshot(root)) == (True, before)
    assert "was taken back" in install()["findings"][0]["message"]


def test_the_home_page_offers_to_keep_an_untested_install(untested_install, open_window):
    preferences.remember_install(untested_install)
    ui = open_window()
    assert "Nothing is removed" in ui.text
    ui.click("Keep it and test it")
    assert "The interrupted change was kept." in ui.text
    assert ui.window.primary.text() == "Launch ComfyUI"


def test_a_running_change_is_not_rolled_back_from_another_data_directory(
    install, depot, radtune, root, tmp_path, monkeypatch
):
    install("--no-probe")

    def run_second_radtune():
        monkeypatch.setenv("RADTUNE_HOME", str(tmp_path / "other-home"))
        for command in (["update", *depot.options], ["undo"]):
            answer = radtune(command[0], root / "comfy" / "..", "--yes", *command[1:], code=None)
            assert (root / "added.txt").exists()
            assert "Another Radtune" in answer["error"]
        findings = radtune("doctor", root, "--no-probe", code=None)["findings"]
        assert "change-interrupted" not in [finding["id"] for finding in findings]

    with ThreadPoolExecutor() as pool:
        plan = plan_of("Change", root, [WriteFile(root / "added.txt", b"new", "Add a file")])
        journal.apply(plan, Job(), lambda: pool.submit(run_second_radtune).result())
    assert [entry.finished for entry in history(root)] == [True, True]
