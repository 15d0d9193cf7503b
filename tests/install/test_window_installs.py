"""Installing, launching and updating through the real window, with real uv."""

import shutil
import threading
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import Qt

from radtune.changes.entries import history
from radtune.core.progress import Job
from radtune.setup import preferences
from support.standins import snapshot


@pytest.fixture(autouse=True)
def browser(depot, monkeypatch):
    preferences.change_preferences(catalog=str(depot.catalog), index=depot.index)
    monkeypatch.setattr("webbrowser.open", (opened := []).append)
    return opened


@pytest.fixture
def at_home(install, open_window):
    install(route="rocm")
    return open_window()


@pytest.fixture
def held_index(depot, monkeypatch):
    """Once armed, the index takes a request and keeps it waiting."""
    armed, asked, released = threading.Event(), threading.Event(), threading.Event()
    answer = depot.mirror.RequestHandlerClass.do_GET

    def hold(handler):
        if armed.is_set():
            asked.set()
            released.wait()
        answer(handler)

    monkeypatch.setattr(depot.mirror.RequestHandlerClass, "do_GET", hold)
    yield armed, asked
    released.set()


def comfyui_processes():
    return [child for child in psutil.Process().children(recursive=True) if "main.py" in str(child.cmdline())]


def stop_both_ways(ui, button, held_index):
    armed, asked = held_index
    armed.set()
    for stop in (lambda: ui.click("Cancel"), ui.close_in_the_middle):
        asked.clear()
        if ui.window.primary.text() == "Try again" and button != "Install":  # That leads to a new review.
            ui.click("Try again")
        ui.window.primary.click()
        ui.until(asked.is_set)
        stop()
        yield
    armed.clear()


def test_four_clicks_from_the_first_page_to_a_running_comfyui(open_window, browser, monkeypatch):
    monkeypatch.setenv("RUN_FOR", "600")
    ui = open_window()
    ui.click("Next", "Next")
    assert all(
        words in ui.text for words in ("RX 6700 XT with native ROCm", "GB to download", "no admin rights")
    )
    ui.click("Install")
    assert "The test passed on: AMD Radeon RX 6700 XT" in ui.text
    ui.click("Launch ComfyUI now")
    ui.sees("ComfyUI is running at")
    assert (ui.clicks, browser) == (4, ["http://127.0.0.1:8188"])

    ui.click("History")  # The window is free meanwhile.
    assert "Install ComfyUI, with its Manager" in ui.text
    ui.click("Home", "Stop ComfyUI")
    ui.sees("Launch ComfyUI")
    assert not comfyui_processes()
    ui.press(Qt.Key.Key_Return)  # The button that had the focus is gone.
    ui.sees("ComfyUI is running at")
    ui.close_in_the_middle()
    assert not comfyui_processes()


def test_enter_alone_installs(open_window, tmp_path):
    ui = open_window()
    for _ in range(4):
        ui.press(Qt.Key.Key_Return)
        ui.wait()
    assert [entry.title for entry in history(tmp_path / "New")] == ["Install"]
    assert ui.window.focusWidget().text() == "Start tuning"


def test_cancelling_and_closing_an_install_then_going_on(open_window, held_index, desktop, tmp_path):
    ui = open_window()
    ui.click("Next", "More options", "Put a shortcut", "Next")
    for _ in stop_both_ways(ui, "Install", held_index):
        assert not (tmp_path / "New").exists()
    later = open_window()
    later.click("Go on with it", "Install")
    assert "ComfyUI is installed" in later.text
    assert not list(Path(desktop).iterdir())


def test_cancelling_and_closing_an_update_then_making_it(at_home, depot, root, held_index, open_window):
    depot.publish("pypi", "newcomer", "1.0")
    depot.release("0.34.0", {"requirements.txt": "torch\neinops\nnewcomer\n"})
    before = snapshot(root)
    at_home.click("Update ComfyUI")
    for _ in stop_both_ways(at_home, "Update", held_index):
        assert snapshot(root) == before
    later = open_window()
    later.click("Update ComfyUI", "Update")
    assert "ComfyUI 0.34.0" in later.text


def test_a_failed_launch_opens_the_doctor_whose_fix_can_be_stopped(at_home, root, held_index, open_window):
    for folder in list(root.glob("venv/**/site-packages/einops*")):
        shutil.rmtree(folder)
    preferences.clear_cache(Job())
    at_home.click("Launch ComfyUI")
    at_home.sees("ComfyUI stopped with an error")
    at_home.wait()
    assert "ComfyUI needs a package" in at_home.text
    before = snapshot(root)
    at_home.click("Fix...")
    for _ in stop_both_ways(at_home, "Fix it", held_index):
        assert snapshot(root) == before
    later = open_window()
    assert "Needs fixing" in later.text
    later.click("Open the Doctor", "Fix...", "Fix it")
    assert "Fixed, and checked again" in later.text


def test_cancelling_and_closing_the_doctors_test(at_home, root, tmp_path):
    (torch,) = root.glob("venv/**/site-packages/torch/__init__.py")
    begun = tmp_path / "begun"
    torch.unlink()
    torch.write_text(f"import os, time; open({str(begun)!r}, 'w').write(str(os.getpid())); time.sleep(600)")
    for stop in (lambda: at_home.click("Cancel"), at_home.close_in_the_middle):
        begun.write_text("")
        at_home.click("Doctor")
        at_home.click("Test the graphics card", wait=False)
        at_home.until(begun.read_text)
        stop()
        assert not psutil.pid_exists(int(begun.read_text()))
