"""Render every page of the window and its main states, light and dark.

    .venv/bin/python tests/screenshots.py FOLDER [--size 1280x680] [--scale 1.5] [--only JOURNEY]

The window and the engine are real. The PC is a recorded one, the downloads are stand-ins on loopback, and
the tuning times are made up.
"""

import argparse
import contextlib
import os
import tempfile
import threading
from pathlib import Path
from unittest import mock

from msgspec.structs import replace
from PySide6.QtGui import QFont, QFontDatabase
from PySide6.QtWidgets import QApplication

from radtune.comfy.install import locate
from radtune.gui import theme
from radtune.gui.app import start_qt
from radtune.machine.evidence import Evidence
from radtune.setup import preferences
from support import standins, tuning_states
from support.depot import Depot
from support.mirror import Mirror
from support.replayed_install import make_graph
from support.repositories import Repositories
from support.standins import SAMPLES, WINDOWS
from support.window_fixtures import recorded_pc
from support.wizard import Driver, pretended_pc


@contextlib.contextmanager
def window_on(evidence, work, installs=(), **options):
    with pretended_pc(evidence, work / "ComfyUI", installs):
        driver = Driver(**options)
        try:
            yield driver
        finally:
            driver.quit()


def first_run(work, depot):
    pc, go_on = recorded_pc(work), threading.Event()
    with (
        mock.patch("radtune.gui.places.opens_on_home", lambda _: not go_on.wait()),
        window_on(pc, work, wait=False) as ui,
    ):
        ui.sees("Looking at this PC")
        yield "opening", ui
        go_on.set()
    with window_on(pc, work) as ui:
        yield "pc", ui
        ui.click("Next")
        yield "where-empty", ui
        ui.click("More options")
        yield "where-options", ui
        ui.click("Next")
        yield "review", ui
        depot.mirror.faults = [404] * 50
        ui.click("Install")
        yield "install-failed", ui
        depot.mirror.faults = []
        ui.click("Try again", wait=False)
        ui.sees("Installing PyTorch")
        yield "install-working", ui
        ui.wait()
        yield "install-done", ui
        ui.click("Next", "Skip")
        yield "done", ui
        with mock.patch.dict(os.environ, RUN_FOR="600"):
            ui.click("Launch ComfyUI")
            ui.sees("is running at")
        yield "home-running", ui
        ui.click("Stop ComfyUI")
        ui.sees("Launch ComfyUI")
        yield "home-untuned", ui
        ui.click("Update ComfyUI")
        yield "update-empty", ui
        depot.release("0.34.0")
        ui.click("Back", "Update ComfyUI")
        yield "update-review", ui
        ui.click("Update")
        yield "update-done", ui
        ui.click("History")
        yield "history", ui
        ui.click("Settings")
        yield "settings", ui
        ui.click("Flags and variables")
        ui.fill_in("New flag", "--lowvram")
        ui.click("Add")
        yield "own-settings", ui
        ui.click("Review")
        yield "own-settings-review", ui
        ui.click("Doctor")
        yield "doctor-empty", ui
        with mock.patch.dict(os.environ, STANDIN_TORCH="crash"):
            ui.click("Home", "Launch ComfyUI")
            ui.sees("stopped with an error")
            ui.wait()
        yield "doctor-failed-launch", ui
        ui.click("Make a report")
        yield "report", ui


def other_pcs(work, depot):
    with window_on(Evidence(), work) as ui:
        yield "pc-no-card", ui
    with window_on(recorded_pc(work, os="windows", hip_sdks=[]), work) as ui:
        ui.click("Next", "More options", "ZLUDA", "Next")
        yield "review-sdk-missing", ui


def adopting(work, depot):
    root = standins.zluda_install(work / "ComfyUI-Zluda")
    launcher = standins.write(
        root, {"comfyui-user.bat": "set HIP_VISIBLE_DEVICES=0\npython main.py --lowvram"}
    )
    with window_on(recorded_pc(work, os="windows"), work, [locate(root)]) as ui:
        ui.click("Next")
        yield "where-found", ui
        ui.click("Next")
        yield "review-existing", ui
        ui.drop(SAMPLES / "logs" / "zluda-numpy-2.log")
        yield "doctor-findings", ui
        ui.drop(launcher / "comfyui-user.bat")
        yield "doctor-launcher", ui
        ui.drop(root / "zluda" / "nothing.log")
        yield "doctor-failed", ui


def tuning(work, depot):
    with tuning_states.ReplayedInstall(work).replaying() as install:
        evidence = install.machine.evidence
        with window_on(evidence, work, folder=install.root) as ui:
            ui.click("Next", "Next", "For experts", "Test it", "Set up", "Next")
            for name, subject in tuning_states.states(ui.window.page, install):
                bar = ui.window.scroller.verticalScrollBar()
                ui.shown(type(bar))
                top = subject.mapTo(ui.window.scroller.widget(), subject.rect().topLeft()).y()
                bar.setValue(0 if subject is ui.window.page else top)
                yield f"tuning-{name}", ui
            ui.click("Back to tuning", "Start", "Apply")
            yield "done-tuned", ui
            ui.click("Finish")
            yield "home", ui
        adapters = (replace(evidence.adapters[0], driver="32.0.22001.1000"), *evidence.adapters[1:])
        with window_on(replace(evidence, adapters=adapters), work) as ui:
            yield "home-driver-changed", ui
            ui.drop(standins.write_json(work / "cat.json", make_graph("a", "Sampler & <b>preview")))
            ui.click("Start tuning")
            yield "tuning-consent", ui
            install.update_torch()
            ui.click("Run Sampler", "Start tuning")
            yield "tuning-removes-rules", ui
            install.root.rename(work / "moved")
            ui.click("Home")
            yield "home-empty", ui


def shoot(ui, path, size):
    ui.window.resize(*size)
    for shade in ("light", "dark"):
        QApplication.setPalette(theme.plain_palette(dark=shade == "dark"))
        for _ in range(3):
            QApplication.processEvents()
        ui.window.grab().save(f"{path}-{shade}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", default="960x640", type=lambda text: [int(n) for n in text.split("x")])
    parser.add_argument("--only", default="", help="first_run, other_pcs, adopting or tuning")
    parser.add_argument("--work", type=Path, help="an empty folder for the installs, whose path is shown")
    parser.add_argument("--scale", default="1", help="1.5 for 150%%")
    parser.add_argument("--style", default="Fusion", help="windows11, where Qt has it")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.environ["QT_QPA_PLATFORM"] = "windows" if WINDOWS else "offscreen"  # There, off screen has no fonts.
    os.environ["QT_SCALE_FACTOR"] = options.scale
    os.environ["NO_PROXY"] = "127.0.0.1"
    app = start_qt()
    app.setStyle(options.style)
    if "Segoe UI" not in QFontDatabase.families():
        app.setFont(QFont("Liberation Sans", 10))  # About as wide as Windows' own.
    for journey in (j for j in (first_run, other_pcs, adopting, tuning) if options.only in j.__name__):
        with (
            tempfile.TemporaryDirectory() as name,
            Mirror() as mirror,
            Repositories(Path(name, "git")) as git,
        ):
            depot = Depot(mirror, git, Path(name))
            places = dict.fromkeys(
                ("RADTUNE_HOME", "XDG_DESKTOP_DIR", "WIN_PD_OVERRIDE_DESKTOPDIRECTORY"), name
            )
            with mock.patch.dict(os.environ, places | depot.variables):
                preferences.change_preferences(
                    catalog=str(depot.catalog), index=depot.index, open_browser=False
                )
                for state, ui in journey(options.work or Path(name), depot):
                    shoot(ui, options.folder / state, options.size)
                    print(state, flush=True)


if __name__ == "__main__":
    main()
