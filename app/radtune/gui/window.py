"""Which page is shown, what its buttons say, and what closing the window means."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QPaintEvent

from radtune.gui.opening import OpeningPage
from radtune.gui.page import Page, Place
from radtune.gui.words import tr
from radtune.gui.workbench import Workbench

if TYPE_CHECKING:
    from radtune.gui.answers import Answers
    from radtune.gui.launching import Launching
    from radtune.gui.places import Navigator


class Window(Workbench):
    """It paints before anything of the engine is imported. Hence the imports inside its methods."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.opened = self._painted = self._closing = False
        self.back.clicked.connect(lambda: self.navigator.back())
        self.other.clicked.connect(self._take_alternative)
        self.primary.clicked.connect(lambda: self.page.act())
        self.page = OpeningPage(self, folder)
        self.show_pages([self.page])
        self.sidebar.show_entries([], [])

    @functools.cached_property
    def answers(self) -> Answers:
        from radtune.gui.answers import Answers

        return Answers()

    @functools.cached_property
    def navigator(self) -> Navigator:
        from radtune.gui.places import Navigator

        self.opened = True
        return Navigator(self)

    @functools.cached_property
    def comfyui(self) -> Launching:
        from radtune.gui.launching import Launching

        return Launching(self)

    def go(self, place: Place, start: Callable[[Any], object] | None = None) -> None:
        if not (self._closing or self.engaged):
            self.navigator.go(place, start)

    def advance(self) -> None:
        if not self._closing:
            self.navigator.advance()

    def visit(self, page: Page, start: Callable[[], object] | None = None) -> None:
        if not self.engaged:
            self.navigator.visit(page, start)

    def leave(self) -> None:
        self.navigator.back()

    def fail(self, error: Exception) -> None:
        from radtune.gui.problems import problem_notice

        self.tell(problem_notice(error, self))
        self.failure = error

    def show_pages(self, trail: list[Page]) -> None:
        """The last is shown. The others wait for their detours to end."""
        self.drop_look()
        self.page = trail[-1]
        self.tell()
        self.pages.fill(trail)
        for page in trail:
            page.setVisible(page is self.page)
        self.scroller.ensureVisible(0, 0)
        self.setFocus()
        self.announce(self.page.title)
        self.refresh()

    def refresh(self) -> None:
        if self._closing:
            self.drop_look()
            if self.busy and not self.stopping:
                self.stop_work()
            if not (self.busy or self.comfyui.running):
                QTimer.singleShot(0, self, self.close)
        page, free = self.page, not self.busy or (self.page.usable_while_busy and not self.engaged)
        action, other = page.action(), self._alternative()
        self.title.setText(page.title)
        self.intro.setText(page.intro)
        page.setEnabled(page.usable_while_busy or not self.busy)
        self.primary.setText(action or "")
        self.primary.setVisible(action is not None and not self.engaged)
        self.primary.setEnabled(action is not None and free)
        self.other.setText(other[0] if other else "")
        self.other.setVisible(other is not None and not self.engaged)
        self.cancel.setVisible(self.engaged)
        self.cancel.setEnabled(not self.stopping)
        self.back.setVisible(self.opened and self.navigator.can_go_back)
        self.back.setEnabled(not self.engaged)
        if self.opened:
            self.sidebar.show_entries(*self.navigator.entries())
        if self.focusWidget() in (None, self) and self.primary.isEnabled():
            self.primary.setFocus()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._painted:
            self._painted = True
            QTimer.singleShot(0, self, self.page.enter)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif not self.engaged:
            if self.back.isVisible():
                self.back.click()
        elif not self.stopping and self._agrees_to_stop(tr("Stop the work?"), tr("&Stop")):
            self.stop_work()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.opened and not self.engaged and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        from radtune.gui.drops import open_dropped

        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, Explorer would delete the original.
        event.accept()
        open_dropped(next(Path(u.toLocalFile()) for u in event.mimeData().urls() if u.isLocalFile()), self)

    def closeEvent(self, event: QCloseEvent) -> None:
        def occupied() -> bool:
            return self.engaged or (self.opened and self.comfyui.running)

        if occupied() and not self._closing:
            self._closing = self._agrees_to_stop(tr("Stop and close Radtune?"), tr("&Stop and close"))
            if not self._closing:
                event.ignore()
                return
            self.stop_work()
            self.comfyui.stop()
        self.drop_look()
        event.setAccepted(not occupied())  # Otherwise it closes once the job has put things back.

    def _agrees_to_stop(self, question: str, yes: str) -> bool:
        from radtune.gui.dialogs import ask

        consequence = (
            tr("Whatever was half done is put back. Downloads are kept, so you can go on later.")
            if self.engaged
            else tr("ComfyUI stops too, and so does any image that it is making.")
        )
        return ask(self, question, consequence, yes, tr("&Keep going"))

    def _alternative(self) -> tuple[str, Callable[[], object]] | None:
        skippable = self.page.optional and self.navigator.in_wizard
        return self.page.alternative() or ((tr("&Skip"), self.advance) if skippable else None)

    def _take_alternative(self) -> None:
        if other := self._alternative():
            other[1]()
