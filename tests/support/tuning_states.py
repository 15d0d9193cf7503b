"""The tuning page's main states, for screenshots. The tuner is real; its times and images are made up.

with ReplayedInstall(folder).replaying() as install:
    page = ...  # The window's TuningPage, with install.root and install.machine in its answers.
    for name, subject in states(page, install):
        ...  # Scroll to subject, and take the picture.
"""

import threading
import time

from PySide6.QtWidgets import QApplication, QToolButton

from radtune.comfy.server import PromptError
from radtune.gui.tuning.trial_table import TrialTable
from radtune.tuning.store import find_result
from support.replayed_install import ReplayedInstall

__all__ = ["ReplayedInstall", "states"]


def settle(page, until=None):
    deadline = time.monotonic() + 120
    while not (until() if until else not page.shell.busy):
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.002)
    for _ in range(3):  # Nested layouts take a round each.
        QApplication.processEvents()


def unfold(page, title, *, opened=True):
    (toggle,) = [b for b in page.findChildren(QToolButton) if b.isVisible() and title in b.text()]
    toggle.setChecked(opened)
    settle(page)
    return toggle.parentWidget()


def states(page, install):
    """Yields each state's name, and the widget that it is about."""
    settle(page)
    yield "form", page
    yield "knobs", unfold(page, "pin or exclude")

    def fail(site, job):
        raise PromptError("ComfyUI could not run the workflow: HIP out of memory.")

    install.meddle = fail
    page.act()
    settle(page)
    yield "failed", page

    reached, go_on = threading.Event(), threading.Event()

    def pause(site, job):
        if site.stage == "upscale" and len(install.lab.tried) > 12 and not reached.is_set():
            reached.set()
            go_on.wait(120)

    install.meddle = pause
    page.act()
    try:
        settle(page, reached.is_set)
        yield "working", page
    finally:
        go_on.set()
    settle(page)
    yield "result", page
    yield "rejected", unfold(page, "Rejected settings")
    unfold(page, "Rejected settings", opened=False)
    trials = unfold(page, "all trials")
    trials.findChild(TrialTable).selectRow(1)
    yield "trials", trials
    page.enter()
    settle(page)
    yield "tuned-before", page
    page.compare_with(install.zluda_twin(find_result(install.root, None)))
    settle(page)
    yield "comparison", page
