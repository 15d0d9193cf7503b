"""Use the real window as a person would: by what it shows."""

import contextlib
import time
from unittest import mock

from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QLineEdit, QMessageBox

from radtune.core.errors import RadtuneError
from radtune.gui.window import Window
from radtune.gui.worker import wait_for_dropped_jobs

_PATIENCE_SECONDS = 900


@contextlib.contextmanager
def pretended_pc(evidence, new_folder, installs=()):
    """Yields a stand-in for looking at the PC, whose return_value can be changed."""
    with (
        mock.patch("radtune.machine.detect.observe", return_value=evidence) as observe,
        mock.patch("radtune.machine.detect.find_sdks", lambda: observe.return_value.hip_sdks),
        mock.patch("radtune.setup.whereabouts.find_installs", lambda: list(installs)),
        mock.patch(
            "radtune.setup.whereabouts.suggested_folder", lambda at=None: at / "ComfyUI" if at else new_folder
        ),
    ):
        yield observe


class Driver:
    def __init__(self, folder=None, *, wait=True):
        self.window, self.clicks, self.expects_faults = Window(folder), 0, False
        self.window.show()
        self.forget_stalls()
        self._timer = QTimer(self.window, interval=5, timeout=self._tick)
        self._timer.start()
        if wait:
            self.until(lambda: self.window.opened)
            self.wait()

    def forget_stalls(self):
        self.longest_stall, self._last_tick = 0.0, time.monotonic()

    def _tick(self):
        now = time.monotonic()
        self.longest_stall, self._last_tick = max(self.longest_stall, now - self._last_tick), now

    def until(self, reached, seconds=_PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while not reached():
            assert time.monotonic() < deadline, self.text
            self._turn()
            time.sleep(0.002)

    def wait(self):
        self.until(lambda: not self.window.busy)
        failure = self.window.failure
        if failure and not (self.expects_faults or isinstance(failure, RadtuneError | OSError)):
            raise failure

    def sees(self, words):
        self.until(lambda: words in self.text, 300)

    def shown(self, kind):
        for _ in range(2):  # Nested layouts take a round each.
            self._turn()
        return [widget for widget in self.window.findChildren(kind) if widget.isVisible()]

    @property
    def text(self):
        return "\n".join(widget.text() for kind in (QLabel, QAbstractButton) for widget in self.shown(kind))

    def button(self, text):
        usable = [(b.text().replace("&", ""), b) for b in self.shown(QAbstractButton) if b.isEnabled()]
        found = [b for name, b in usable if name == text] or [
            b for name, b in usable if name.startswith(text)
        ]
        assert len(found) == 1, f"{len(found)} buttons say {text}:\n{self.text}"
        return found[0]

    def click(self, *texts, wait=True):
        for text in texts:
            button, self.clicks = self.button(text), self.clicks + 1
            QTest.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))
            if wait:
                self.wait()

    def press(self, key):
        self._turn()
        QTest.keyClick(self.window.focusWidget() or self.window, key)

    def fill_in(self, caption, text):
        (field,) = [f for f in self.shown(QLineEdit) if f.accessibleName().startswith(caption)]
        field.setText(str(text))

    def drop(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path)])
        how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        entering = QDragEnterEvent(QPointF(300, 300), *how)
        QApplication.sendEvent(self.window, entering)
        if entering.isAccepted():
            QApplication.sendEvent(self.window, QDropEvent(QPointF(300, 300), *how))
            self.wait()
        return entering.isAccepted()

    @contextlib.contextmanager
    def answering(self, text, seen=lambda box: None):
        """Yields a list that receives the question."""
        asked = []

        def answer():
            if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
                asked.append(box.text())
                seen(box)
                next(
                    (b for b in box.buttons() if b.text().replace("&", "") == text), box.defaultButton()
                ).click()

        timer = QTimer(interval=5, timeout=answer)
        timer.start()
        try:
            yield asked
        finally:
            timer.stop()
        assert asked, "Nothing was asked."

    def close_in_the_middle(self):
        with self.answering("Stop and close"):
            self.window.close()
        self.until(lambda: not self.window.isVisible(), 120)

    def quit(self):
        window = self.window
        window.stop_work()
        if window.opened:
            window.comfyui.stop()
        self.until(lambda: not (window.busy or (window.opened and window.comfyui.running)))
        window.close()
        wait_for_dropped_jobs(60)
        window.deleteLater()
        self._turn()

    def _turn(self):
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
