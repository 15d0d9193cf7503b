"""The map of the window: the wizard's steps, the tabs, and detours from either."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radtune.comfy.install import locate
from radtune.core.errors import BadInputError
from radtune.gui.page import Page, Place, Shell
from radtune.gui.pages.doctor import DoctorPage
from radtune.gui.pages.done import DonePage
from radtune.gui.pages.history import HistoryPage
from radtune.gui.pages.home import HomePage
from radtune.gui.pages.install import InstallPage
from radtune.gui.pages.pc import PcPage
from radtune.gui.pages.review import ReviewPage
from radtune.gui.pages.settings import SettingsPage
from radtune.gui.pages.where import WherePage
from radtune.gui.sidebar import Entry
from radtune.gui.tuning.page import TuningPage
from radtune.gui.widgets import Notice, button
from radtune.gui.words import tr
from radtune.setup.choices import Request
from radtune.setup.own_settings import own_lines
from radtune.setup.preferences import known_installs, remember_install
from radtune.setup.unfinished import note_ended, unfinished_setup

if TYPE_CHECKING:
    from radtune.gui.window import Window

STEPS: dict[Place, tuple[str, type[Page]]] = {
    "pc": (tr("Your PC"), PcPage),
    "where": (tr("ComfyUI"), WherePage),
    "review": (tr("Review"), ReviewPage),
    "install": (tr("Install"), InstallPage),
    "tune": (tr("Tune"), TuningPage),
    "done": (tr("Done"), DonePage),
}
TABS: dict[Place, tuple[str, type[Page]]] = {
    "home": (tr("Home"), HomePage),
    "tuning": (tr("Tuning"), TuningPage),
    "doctor": (tr("Doctor"), DoctorPage),
    "history": (tr("History"), HistoryPage),
    "settings": (tr("Settings"), SettingsPage),
}


def opens_on_home(folder: Path | None) -> bool:
    installs = known_installs()
    if folder is None:
        return bool(installs)
    with contextlib.suppress(BadInputError):  # The wizard says what is wrong with it.
        if own_lines(install := locate(folder)) is not None:
            remember_install(install.root)
            return True
    return False


def offer_to_go_on(shell: Shell) -> None:
    def go_on() -> None:
        shell.answers.folder, shell.answers.request = folder, request
        shell.go("review")

    def forget() -> None:
        note_ended()
        shell.tell()

    if unfinished := unfinished_setup():
        folder, request = unfinished
        text = tr("Setting up ComfyUI in {folder} was not finished. What was downloaded is still there.")
        actions = [button(tr("&Go on with it"), go_on), button(tr("&Forget it"), forget)]
        shell.tell(Notice("warning", text.format(folder=folder), actions=actions))


class Navigator:
    def __init__(self, window: Window) -> None:
        self._window = window
        self.place: Place = "pc"
        self._trail = [window.page]
        self._failures: list[Exception | None] = []  # What each waiting page was showing.
        self._has_home = False

    @property
    def in_wizard(self) -> bool:
        return self.place in STEPS

    @property
    def can_go_back(self) -> bool:
        return len(self._trail) > 1 or (self.in_wizard and (self.place != "pc" or self._has_home))

    def go(self, place: Place, start: Callable[[Any], object] | None = None) -> None:
        answers, installs = self._window.answers, known_installs()
        self._has_home = bool(installs)
        if place in TABS:  # What the wizard was told applies to one set-up only.
            answers.folder, answers.request, answers.result = next(iter(installs), None), Request(), None
            if not installs:
                place, start = "pc", None
        page = (STEPS | TABS)[place][1](self._window)
        self.place, self._trail, self._failures = place, [page], []
        self._show(functools.partial(start, page) if start else page.enter)

    def advance(self) -> None:
        steps = list(STEPS)
        self.go(steps[steps.index(self.place) + 1] if self.place in steps[:-1] else "home")

    def visit(self, page: Page, start: Callable[[], object] | None = None) -> None:
        self._trail.append(page)
        self._failures.append(self._window.failure)
        self._show(start or page.enter)

    def back(self) -> None:
        if len(self._trail) > 1:
            self._trail.pop()
            failure = self._failures.pop()
            self._show(self._trail[-1].resume)
            if failure and not self._window.busy:
                self._window.fail(failure)
        else:
            earlier = [step for step in self._steps_behind() if step != "install"]
            self.go(earlier[-1] if earlier else "home")

    def entries(self) -> tuple[list[Entry], list[Entry]]:
        """For the top of the sidebar, and for its foot."""
        if not self.in_wizard:
            tabs = [self._entry(tab, tab, self.go) for tab in TABS]
            return tabs[:-1], tabs[-1:]
        behind, skipped = self._steps_behind(), None if self._window.answers.result else "tune"
        steps = [
            self._entry(
                step, "waiting" if step == skipped else "good", None if step == "install" else self.go
            )  # Only a review starts that.
            if step in behind
            else self._entry(step, "current" if step == self.place else "waiting", None)
            for step in STEPS
        ]
        home = [self._entry("home", "home", self.go)] if self._has_home else []
        return steps, [*home, *(self._entry(tab, tab, self._look_in) for tab in ("doctor", "settings"))]

    def _entry(self, place: Place, picture: str, go: Callable[[Place], object] | None) -> Entry:
        text = (STEPS | TABS)[place][0]
        visited = [tab for page in self._trail[1:] for tab in TABS if isinstance(page, TABS[tab][1])]
        usable = functools.partial(go, place) if go and not self._window.engaged else None
        return Entry(text, picture, place == (visited[-1] if visited else self.place), usable)

    def _look_in(self, tab: Place) -> None:
        page = TABS[tab][1](self._window)
        self._trail, self._failures = [self._trail[0], page], self._failures[:1] or [self._window.failure]
        self._show(page.enter)

    def _steps_behind(self) -> list[Place]:
        return list(STEPS)[: list(STEPS).index(self.place)]

    def _show(self, start: Callable[[], object]) -> None:
        self._window.show_pages(self._trail)
        start()
        self._window.refresh()
