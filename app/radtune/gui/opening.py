"""What is on screen while the engine loads and the PC is looked at."""

import functools
import gc
from pathlib import Path
from typing import TYPE_CHECKING

from radtune.gui.page import Page, Shell
from radtune.gui.words import tr

if TYPE_CHECKING:
    from radtune.core.progress import Job
    from radtune.machine.detect import Machine


class OpeningPage(Page):
    title = tr("Welcome to Radtune")
    intro = tr("Radtune gets ComfyUI running on your graphics card, and then makes it faster.")

    def __init__(self, shell: Shell, folder: Path | None) -> None:
        super().__init__(shell)
        self._folder, self._failed = folder, False

    def enter(self) -> None:
        self._failed = False
        self.shell.work(self._load, self._open, looking=True)

    def action(self) -> str | None:
        return tr("Try again") if self._failed else None

    def act(self) -> None:
        self.enter()

    def stopped(self) -> None:
        self._failed = True

    def _load(self, job: Job) -> tuple[Machine, bool]:
        job.report(tr("Looking at this PC"))
        from concurrent.futures import ThreadPoolExecutor

        from radtune.machine.detect import detect

        with ThreadPoolExecutor(1) as pool:  # Detection mostly waits for the driver.
            machine = pool.submit(detect)
            _load_engine()
            from radtune.gui.places import opens_on_home

            return machine.result(), opens_on_home(self._folder)

    def _open(self, found: tuple[Machine, bool]) -> None:
        from radtune.gui.places import offer_to_go_on

        self.answers.machine, at_home = found
        self.answers.folder = self._folder
        self.shell.go("home" if at_home else "pc")
        offer_to_go_on(self.shell)


@functools.cache
def _load_engine() -> None:
    import truststore

    truststore.inject_into_ssl()  # The entry point leaves this to us, as it would delay the first paint.
    import radtune.gui.places  # noqa: F401

    gc.freeze()  # Otherwise each full collection walks all of that again, and the window stutters.
