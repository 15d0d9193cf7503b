"""Journeys through the real window that need no package installer."""

import zipfile
from unittest import mock

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QComboBox, QLabel

from radtune.changes import journal
from radtune.changes.entries import history, is_interrupted
from radtune.comfy.install import locate
from radtune.gui import dialogs
from radtune.setup import preferences
from support import standins
from support.standins import PACK_1031, SAMPLES, archive, pack_files, snapshot
from support.window_fixtures import recorded_pc

WITHOUT_TESTING = ("For experts", "Test it afterwards")


@pytest.fixture
def zluda(tmp_path, mirror, pc):
    pc.return_value = recorded_pc(tmp_path, os="windows")
    root = standins.zluda_install(tmp_path / "ComfyUI-Zluda")
    pc.found.append(locate(root))
    mirror.files[PACK_1031] = archive(pack_files("gfx1031"))
    catalog = standins.catalog_for(mirror, tmp_path / "catalog.json")
    preferences.change_preferences(catalog=str(catalog), mirror=mirror.url)
    return root


@pytest.fixture
def at_review(zluda, open_window):
    ui = open_window()
    ui.click("Next", "Next", *WITHOUT_TESTING)
    return ui


@pytest.fixture
def at_home(zluda, radtune, open_window):
    radtune("setup", zluda, "--yes", "--no-probe")
    return open_window()


@pytest.fixture
def downloading(at_review, zluda, mirror, monkeypatch):
    monkeypatch.setattr("radtune.changes.transfer.RETRY_WAITS", (600,))
    before, mirror.faults = snapshot(zluda), [503]
    at_review.click("Set up", wait=False)
    at_review.sees("Trying again")
    return at_review, before


def test_adopting_an_install_through_a_failed_download(at_review, zluda, mirror, open_window):
    assert "Download rocBLAS kernels" in at_review.text
    mirror.faults = [404]
    at_review.click("Set up")
    assert "404 Not Found. Everything was left as it was." in at_review.text
    at_review.click("Make a report", "Back")
    assert "404 Not Found" in at_review.text
    at_review.click("Try again", "Next", "Skip")
    assert "double-click comfyui-user.bat" in at_review.text
    assert (zluda / ".radtune/overlay/rocblas/rocblas.dll").is_file()
    later = open_window().text
    assert "ComfyUI runs on it with ZLUDA" in later
    assert "not finished" not in later


def test_cancel_leaves_the_install_as_it_was(downloading, zluda):
    ui, before = downloading
    assert not ui.drop(zluda)
    ui.press(Qt.Key.Key_Return)
    assert not ui.window.stopping
    ui.click("Cancel")
    assert "Cancelled." in ui.text
    assert snapshot(zluda) == before


def test_closing_asks_first_and_the_next_start_offers_to_go_on(downloading, zluda, open_window):
    ui, before = downloading
    with ui.answering("Keep going"):
        ui.window.close()
    with ui.answering("Keep going"):
        ui.press(Qt.Key.Key_Escape)
    assert ui.window.isVisible()
    assert not ui.window.stopping
    ui.close_in_the_middle()
    assert snapshot(zluda) == before
    later = open_window()
    later.click("Go on with it", *WITHOUT_TESTING, "Set up")
    assert "ComfyUI is set up" in later.text


def test_a_set_up_cut_off_by_a_power_cut_is_taken_back_and_made_again(at_review, zluda, open_window):
    with mock.patch.object(journal, "move", side_effect=OSError), mock.patch.object(journal, "_revert"):
        at_review.click("Set up")
    assert is_interrupted(zluda)
    later = open_window()
    later.click("Go on with it")
    assert is_interrupted(zluda)
    assert "Taking it back restores the files" in later.text
    later.click("Take it back", *WITHOUT_TESTING, "Set up")
    assert [entry.finished for entry in history(zluda)] == [True]


def test_going_back_keeps_the_answers_and_makes_a_new_plan(at_review):
    at_review.click("Your PC", "AMD Radeon(TM) Graphics", "Next", "Back")
    assert at_review.button("AMD Radeon(TM) Graphics").isChecked()
    at_review.click("Next", "Next")
    assert "(gfx1036, HIP 6.2)" in at_review.text


def test_a_launcher_edited_during_the_review_is_reviewed_again(at_review, zluda):
    standins.write(zluda, {"comfyui-user.bat": "python main.py --port 1"})
    at_review.click("Set up")
    assert "Keep your present launcher" in at_review.text
    assert (zluda / "comfyui-user.bat").read_text() == "python main.py --port 1"


def test_a_dropped_folder_without_comfyui_is_named_in_plain_text(open_window, tmp_path):
    full = standins.write(tmp_path / "a&b &lt;", {"holiday.jpg": ""})
    ui = open_window()
    ui.drop(full)
    assert f"There is no ComfyUI in {full}" in ui.text
    assert ui.window.page.folder.path == full / "ComfyUI"
    assert {label.textFormat() for label in ui.shown(QLabel) if label.text()} == {Qt.TextFormat.PlainText}
    ui.fill_in("Folder", "somewhere")
    ui.click("Next")
    assert "whole path" in ui.text


def test_the_wizard_notices_the_sdk_by_itself(open_window, pc, tmp_path, monkeypatch):
    monkeypatch.setattr("radtune.gui.sdk_watch.MILLISECONDS_BETWEEN_LOOKS", 5)
    monkeypatch.setattr("radtune.setup.fresh.find_python", lambda *_: None)
    monkeypatch.setattr(dialogs, "reveal", (opened := []).append)
    pc.return_value = recorded_pc(tmp_path, os="windows", hip_sdks=[])
    ui = open_window()
    ui.click("Next", "More options", "ZLUDA", "Next", "Open AMD's page")
    assert "amd.com" in opened[0]
    assert ui.window.primary.text() == "Check again"
    pc.return_value = recorded_pc(tmp_path, os="windows")
    ui.sees("Download rocBLAS kernels")
    ui.until(lambda: not ui.window.busy and "AMD's page" not in ui.text, 60)


def test_own_flags_are_reviewed_and_undo_warns_of_later_edits(at_home, zluda):
    launcher = zluda / "comfyui-user.bat"
    before = launcher.read_bytes()
    at_home.click("Settings", "Flags and variables")
    at_home.fill_in("New flag", "MY_KEY = a&b")
    at_home.click("Add")
    at_home.fill_in("New flag", "--lowvram")
    at_home.click("Review")
    assert launcher.read_bytes() == before
    at_home.click("Save")
    assert b'set "MY_KEY=a&b"' in launcher.read_bytes()
    assert b"%COMMANDLINE_ARGS% --lowvram" in launcher.read_bytes()

    launcher.write_bytes(launcher.read_bytes() + b"rem mine\r\n")
    at_home.click("History")
    with at_home.answering("Undo") as asked:
        at_home.click("Undo")
    assert f"kept under another name: {launcher}" in asked[0]
    assert launcher.read_bytes() == before


def test_from_a_pasted_log_to_a_fix(at_home, zluda):
    QApplication.clipboard().setText((SAMPLES / "logs/rocm-black-image.log").read_text("utf-8"))
    before = (zluda / "comfyui-user.bat").read_bytes()
    at_home.click("Doctor", "Paste a log")
    assert "Let Radtune fix this" in at_home.text
    at_home.click("Fix...", "Fix it")
    assert "Fixed, and checked again" in at_home.text
    assert "Let Radtune fix this" not in at_home.text
    assert history(zluda)[-1].title == "Doctor's fix"
    assert (zluda / "comfyui-user.bat").read_bytes() != before


def test_a_report_is_seen_first_saved_without_a_file_and_opened_again(at_home, tmp_path, monkeypatch):
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "report.zip")
    at_home.click("Doctor", "Make a report")
    page = at_home.window.page
    (launcher,) = page.files.findItems("launcher.txt", Qt.MatchFlag.MatchExactly)
    page.files.setCurrentItem(launcher)
    assert "Radtune launcher" in page.preview.toPlainText()
    launcher.setCheckState(Qt.CheckState.Unchecked)
    page.files.setCurrentRow(0)
    at_home.click("Copy for a bug report", "Save as a zip file")
    with zipfile.ZipFile(tmp_path / "report.zip") as saved:
        assert "launcher.txt" not in saved.namelist()
        assert (
            saved.read("summary.md").decode() == QApplication.clipboard().text() == page.preview.toPlainText()
        )
    at_home.drop(tmp_path / "report.zip")
    assert "From a bundle" in at_home.text


def test_switching_installs_and_forgetting_one_that_is_gone(at_home, zluda, tmp_path):
    preferences.change_preferences(installs=(str(zluda), str(tmp_path / "unplugged")))
    at_home.click("Home")
    at_home.shown(QComboBox)[0].setFocus()
    at_home.press(Qt.Key.Key_Down)
    at_home.sees(f"no longer in {tmp_path / 'unplugged'}")
    at_home.click("More", "Remove from this list")
    assert preferences.known_installs() == [zluda]
    assert "runs on it with ZLUDA" in at_home.text


def test_a_long_history_is_laid_out_a_few_entries_at_a_time(at_home, zluda):
    entry = (SAMPLES / "format-1/entry.json").read_bytes()
    standins.write(zluda, {f".radtune/journal/{number}/entry.json": entry for number in range(2, 26)})
    at_home.click("History", "Show more (15 left)", "Show more (5 left)")
    assert "Download rocBLAS kernels" in at_home.text
    assert "Show more" not in at_home.text
