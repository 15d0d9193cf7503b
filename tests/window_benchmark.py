"""How soon the window is on screen, and the longest that its event loop stalls during long work.

    .venv/bin/python tests/window_benchmark.py [--rounds N]

Exits with 1 if a target is missed. Qt draws off screen, unless QT_QPA_PLATFORM says otherwise. The download
comes from loopback. The tuner runs on replayed times: it never waits for ComfyUI, and so competes with the
window for the interpreter all the time.
"""

import argparse
import collections
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from PySide6.QtCore import QEventLoop, Qt, QTimer

from radtune.comfy.install import locate
from radtune.gui.app import start_qt
from radtune.setup import preferences
from support import grown, standins
from support.replayed_install import ReplayedInstall
from support.standins import PACK_1031
from support.window_fixtures import recorded_pc
from support.wizard import Driver, pretended_pc

START_RATIO, STALL_SECONDS = 1.5, 0.1
KERNELS, PADDING_BYTES = 490, 2**25
# Both programs print a line once their first paint is over, by the same means.
WATCH = """
import os
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QWidget
class Watch(QObject):
    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            watched.removeEventFilter(self)
            QTimer.singleShot(0, lambda: (print(flush=True), os._exit(0)))
        return False
watch, show = Watch(), QWidget.show
def watched_show(widget):
    if widget.windowTitle() == "Radtune":
        widget.installEventFilter(watch)
    show(widget)
QWidget.show = watched_show
"""
PROGRAMS = {
    "empty PySide6 window": "app = QApplication([]); w = QWidget(windowTitle='Radtune'); w.resize(960, 640)\n"
    "w.show(); app.exec()",
    "Radtune": "from radtune.cli.main import main; main([])",
}
SERVER = """
import http.server
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def first_paints(rounds):
    seconds = collections.defaultdict(list)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(rounds + 1):
        for name, program in PROGRAMS.items():
            began = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, "-c", WATCH + program], stdout=subprocess.PIPE, env=env
            ) as run:
                assert run.stdout.readline()
                seconds[name].append(time.perf_counter() - began)
    return {name: times[1:] for name, times in seconds.items()}  # The first round compiles.


def stalls_during(ui, button):
    """The longest gap between the event loop's turns, by what the window said it was doing."""
    longest, loop, last = collections.defaultdict(float), QEventLoop(), [time.perf_counter()]

    def tick():
        doing, now = ui.window.progress.status, time.perf_counter()
        longest[doing], last[0] = max(longest[doing], now - last[0]), now
        if not ui.window.busy:
            QTimer.singleShot(100, loop.quit)  # Showing the result counts too.

    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer, timeout=tick)
    pressed = ui.button(button)
    last[0] = time.perf_counter()
    timer.start()
    QTimer.singleShot(0, pressed.click)
    loop.exec()
    timer.stop()
    assert not ui.window.failure, ui.window.failure
    return longest


@contextlib.contextmanager
def served_pack(folder):
    """From another process, as a real server would be. Yields its address and its bytes."""
    files = grown.kernel_files(KERNELS) | {"library/big": random.Random(1).randbytes(PADDING_BYTES)}
    pack = standins.archive(standins.pack_files("gfx1031", "") | files)
    standins.write(folder, {PACK_1031: pack})
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=folder, **quiet) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}", pack
        finally:
            server.kill()


def set_up(work, address, pack):
    root = standins.zluda_install(work / "ComfyUI-Zluda")
    catalog = standins.catalog_for(SimpleNamespace(files={PACK_1031: pack}), work / "catalog.json")
    preferences.change_preferences(catalog=str(catalog), mirror=address)
    with pretended_pc(recorded_pc(work, os="windows"), work / "New", [locate(root)]):
        ui = Driver()
        ui.click("Next", "Next", "For experts", "Test it")
        longest = stalls_during(ui, "Set up")
        ui.quit()
    return {
        part: max(seconds for doing, seconds in longest.items() if doing.startswith(start))
        for part, start in (("download", "Download"), ("extraction", "Unpack"), ("whole set-up", ""))
    }


def tune(work):
    with ReplayedInstall(work).replaying() as install, pretended_pc(install.machine.evidence, work / "New"):
        ui = Driver(install.root)
        ui.click("Next", "Next", "For experts", "Test it", "Set up", "Next")
        longest = stalls_during(ui, "Start tuning")
        ui.quit()
    return {"tune": max(longest.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["NO_PROXY"] = "127.0.0.1"
    stalls = collections.defaultdict(list)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.environ["RADTUNE_HOME"] = name
        paints = first_paints(rounds * 4)
        _app = start_qt()
        with served_pack(Path(name, "served")) as (address, pack):
            for _ in range(rounds):
                work = Path(tempfile.mkdtemp(dir=name))
                os.environ["RADTUNE_HOME"] = str(work)  # An empty cache.
                for part, seconds in (set_up(work, address, pack) | tune(work)).items():
                    stalls[part].append(seconds)

    for program, seconds in paints.items():
        spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
        print(f"First paint, {program}: {statistics.median(seconds):.3f} s ({spread})")
    empty, ours = map(statistics.median, paints.values())
    unpacked = KERNELS * grown.KERNEL_BYTES + PADDING_BYTES
    print(f"Ratio {ours / empty:.2f} (target {START_RATIO})")
    print(f"Pack: {len(pack) / 2**20:.0f} MB, {unpacked / 2**20:.0f} MB unpacked")
    for part, seconds in stalls.items():
        print(f"Longest stall, {part}: {max(seconds) * 1000:.0f} ms (target {STALL_SECONDS * 1000:.0f})")
    return ours / empty > START_RATIO or max(map(max, stalls.values())) > STALL_SECONDS


if __name__ == "__main__":
    sys.exit(main())
