"""Shown while a ComfyUI that Radtune started is running."""

from radtune.gui.bar import Bar
from radtune.gui.launching import Launching
from radtune.gui.widgets import Card, Column, button, heading, label, row
from radtune.gui.words import tr


class LaunchCard(Card):
    def __init__(self, comfyui: Launching) -> None:
        self._comfyui = comfyui
        self._status, self._detail, self._bar = heading(""), label(quiet=True), Bar()
        self._detail.setWordWrap(False)
        self._bar.setAccessibleName(tr("ComfyUI is starting"))
        stop = button(tr("Sto&p ComfyUI"), comfyui.stop)
        super().__init__(row(Column(self._status, self._detail, spacing=2), stop, stretch=0), self._bar)
        comfyui.changed.connect(self._follow)
        self._describe()
        if not comfyui.running:
            self.hide()

    def _follow(self) -> None:
        self._describe()
        self.setVisible(self._comfyui.running)

    def _describe(self) -> None:
        progress, ready = self._comfyui.progress, self._comfyui.address is not None
        self._status.setText(progress.message)
        self._detail.setText(progress.detail or (tr("Closing Radtune stops it.") if ready else ""))
        self._bar.setHidden(ready)
