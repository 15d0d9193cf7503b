"""Time every feature through the command line and the window, at the usual size and at ten times that.

    .venv/bin/python tests/timings.py [--rounds N] [--only JOURNEY]

Tuning runs a real ComfyUI on the CPU. The rest use stand-ins on loopback, so they time Radtune alone.
"""

import argparse
import collections
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import cpu_comfyui
from radtune.comfy.install import locate
from radtune.gui import dialogs
from radtune.gui.app import start_qt
from radtune.machine.evidence import Evidence
from radtune.setup import preferences
from support import grown, standins
from support.depot import Depot
from support.mirror import Mirror
from support.real_comfyui import add_models, picture
from support.repositories import Repositories
from support.standins import write_json
from support.window_fixtures import recorded_pc
from support.wizard import Driver, pretended_pc

SCALES, FRONTS = (1, 10), ("command line", "window")


class Stopwatch:
    """Each step of a journey is given for both fronts, and taken through one."""

    def __init__(self, in_window):
        self.in_window, self.ui = in_window, None
        self.seconds, self.stalls = {}, {}

    def open(self, folder=None):
        self.close()
        self.ui = Driver(folder) if self.in_window else None

    def close(self):
        if self.ui:
            self.ui.quit()

    def click(self, *buttons):
        if self.ui:
            self.ui.click(*buttons)

    def time(self, feature, args, in_window, code=0):
        began = time.perf_counter()
        if self.ui:
            self.ui.forget_stalls()
            self.click(*in_window) if isinstance(in_window, list) else in_window(self.ui)
            assert not self.ui.window.failure, self.ui.window.failure
            self.stalls[feature] = self.ui.longest_stall
        else:
            done = subprocess.run([sys.executable, "-m", "radtune", *args], capture_output=True, text=True)
            assert done.returncode == code, done.stdout + done.stderr
        self.seconds[feature] = time.perf_counter() - began


def daily_use(watch, work, depot, scale):
    root, report = work / "ComfyUI", work / "report.zip"
    with (
        pretended_pc(Evidence(os="linux"), root),
        mock.patch.object(dialogs, "choose_new_file", return_value=report),
        mock.patch.object(dialogs, "ask", return_value=True),
    ):
        watch.open()
        watch.time("New install", ["setup", root, "--route", "cpu", "--yes"], ["Next", "Next", "Install"])
        grown.add_files(root, scale, picture())
        grown.add_past(root, scale)
        lines = "".join(f'set "SETTING_{number}=%~dp0{number}"\r\n' for number in range(200 * scale))
        launcher = standins.write(work, {"old.bat": f"{lines}python main.py --lowvram\r\n"}) / "old.bat"
        watch.open(root)
        watch.click("Settings")
        watch.time("Status, or Home with its health check", ["status", root], ["Home"])
        watch.time("History", ["history", root], ["History"])
        watch.time("An earlier tuning run", ["report", root], ["Tuning"])
        watch.time("Doctor", ["doctor", root, "--no-probe"], ["Doctor"], code=1)
        watch.time("Bundle", ["bundle", root, "--no-probe", "-o", report], ["Make a report", "Save as"])
        watch.time("Explain a launcher", ["launcher", launcher], lambda ui: ui.drop(launcher))
        depot.release("0.34.0")
        watch.click("Home")
        watch.time("Update", ["update", root, "--yes"], ["Update ComfyUI", "Update"])
        watch.click("History")
        watch.time("Undo", ["undo", root, "--yes"], ["Undo"])
        watch.click("Home")
        watch.time("Launch", ["launch", root], launch)
        watch.close()


def launch(ui):
    ui.click("Launch ComfyUI", wait=False)
    ui.until(lambda: not ui.window.comfyui.running)


def kernel_pack(watch, work, depot, scale):
    root = standins.zluda_install(work / "ComfyUI-Zluda")
    grown.add_files(root, scale, picture())
    standins.write(work / "pack", standins.pack_files("gfx1031", "") | grown.kernel_files(50 * scale))
    subprocess.run(["7z", "a", "pack.7z", "pack"], cwd=work, check=True, capture_output=True)
    depot.mirror.files[standins.PACK_1031] = (work / "pack.7z").read_bytes()
    preferences.change_preferences(catalog=str(depot.catalog))
    with pretended_pc(recorded_pc(work, os="windows"), work / "New", [locate(root)]):
        machine = ["--machine", work / "pc.json"]
        watch.open()
        watch.time("Detect", ["detect", root, *machine], ["Is this wrong", "Look again"])
        clicks = ["Next", "Next", "For experts", "Test it", "Set up"]
        watch.time("Set up ZLUDA's kernels", ["setup", root, "--yes", "--no-probe", *machine], clicks)
        watch.close()


def tuning(watch, work, depot, scale):
    root = cpu_comfyui.make_install(work / "ComfyUI")
    add_models(root)
    grown.add_files(root, scale, picture())
    subprocess.run(
        [sys.executable, "-m", "radtune", "setup", root, "--route", "cpu", "--yes"],
        check=True,
        capture_output=True,
    )
    watch.open(root)
    watch.click("Tuning")
    workflow = write_json(work / "workflow.json", picture())
    arguments = ["tune", root, "--workflow", workflow, "--yes", "--apply"]
    watch.time("Tune", arguments, ["My own workflow", "Start tuning", "Apply"])
    watch.close()


@contextlib.contextmanager
def clean_slate():
    with tempfile.TemporaryDirectory() as name, Mirror() as mirror, Repositories(Path(name, "git")) as git:
        depot = Depot(mirror, git, Path(name))
        places = {"RADTUNE_HOME": str(Path(name, "home")), "XDG_DESKTOP_DIR": name}
        with mock.patch.dict(os.environ, places | depot.variables):
            preferences.change_preferences(catalog=str(depot.catalog), index=depot.index, open_browser=False)
            yield Path(name), depot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="daily_use, kernel_pack or tuning")
    options = parser.parse_args()
    os.environ.update(QT_QPA_PLATFORM="offscreen", NO_PROXY="127.0.0.1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # As on a user's PC.
    _app, columns = start_qt(), list(itertools.product(FRONTS, SCALES))
    seconds, stalls = collections.defaultdict(lambda: collections.defaultdict(list)), collections.Counter()
    for journey in (j for j in (kernel_pack, daily_use, tuning) if options.only in j.__name__):
        for front, scale in columns * (1 if journey is tuning else options.rounds):
            with clean_slate() as (work, depot):
                journey(watch := Stopwatch(front == "window"), work, depot, scale)
            for feature, taken in watch.seconds.items():
                seconds[feature][front, scale].append(taken)
            stalls |= collections.Counter(watch.stalls)
    print("|  |", *(f"{front}, {scale}x |" for front, scale in columns), "longest stall |")
    for feature, times in seconds.items():
        medians = (f"{statistics.median(times[column]):.2f} s |" for column in columns)
        print(f"| {feature} |", *medians, f"{stalls[feature] * 1000:.0f} ms |")


if __name__ == "__main__":
    main()
