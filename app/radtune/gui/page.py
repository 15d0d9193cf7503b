"""What a page is given, and what it has to supply."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Protocol

from PySide6.QtWidgets import QWidget

from radtune.gui.widgets import Column
from radtune.gui.words import tr

if TYPE_CHECKING:  # The engine is imported only once the window is on screen.
    from radtune.core.progress import Job, Progress
    from radtune.gui.answers import Answers
    from radtune.gui.launching import Launching

Place = Literal[
    "pc", "where", "review", "install", "tune", "done", "home", "tuning", "doctor", "history", "settings"
]


class Shell(Protocol):
    @property
    def answers(self) -> Answers: ...

    @property
    def busy(self) -> bool: ...

    @property
    def failure(self) -> Exception | None:
        """What is being shown above the page, if that is a failure."""

    @property
    def comfyui(self) -> Launching: ...

    def work[T](self, task: Callable[[Job], T], then: Callable[[T], Any], *, looking: bool = False) -> None:
        """Run task off the window's thread, then hand its value over. The shell shows progress and errors.

        Work that is only looking is short and changes nothing, so leaving or closing drops it unasked.
        """

    def refresh(self) -> None:
        """Ask the page again for its action."""

    def advance(self) -> None:
        """To the wizard's next step, or from a tab to the home page."""

    def go(self, place: Place, start: Callable[[Any], object] | None = None) -> None:
        """Start, if given, is called with the new page in place of its enter."""

    def visit(self, page: Page, start: Callable[[], object] | None = None) -> None:
        """A detour, from which Back returns to the present page as it is now."""

    def leave(self) -> None:
        """End the detour."""

    def tell(self, *news: QWidget) -> None:
        """Show these above the page, until it is left or does more than look."""

    def fail(self, error: Exception) -> None: ...
    def close(self) -> bool: ...


class Page(Column):
    step = ""
    title = ""
    intro = ""
    optional = False
    usable_while_busy = False  # Otherwise the shell disables the page during work.

    def __init__(self, shell: Shell) -> None:
        super().__init__(spacing=12)
        self.shell = shell

    @property
    def answers(self) -> Answers:
        return self.shell.answers

    def enter(self) -> None:
        """Called each time the page is reached."""

    def resume(self) -> None:
        """Called when a detour from this page ends."""

    def action(self) -> str | None:
        """The main button's text, or None while there is nothing for it to do."""
        return tr("Next")

    def act(self) -> None:
        self.shell.advance()

    def alternative(self) -> tuple[str, Callable[[], object]] | None:
        """A second button, beside the main one."""
        return None

    def progressed(self, progress: Progress) -> None:
        """Each report of this page's work, for a page that shows more than the shell's bar."""

    def stopped(self) -> None:
        """This page's work failed or was cancelled. The shell says why."""
