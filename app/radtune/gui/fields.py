"""A line to type into, under its caption."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from radtune.gui.widgets import Column, button, label, row
from radtune.gui.words import tr


class Field(Column):
    def __init__(
        self, caption: str, text: str = "", hint: str = "", browse: Callable[[], Path | None] | None = None
    ) -> None:
        self.edit = QLineEdit(text)
        self.edit.setPlaceholderText(hint)
        self.edit.setAccessibleName(caption.replace("&", ""))
        self.edit.setAccessibleDescription(hint)
        self.edit.setMinimumHeight(self.edit.fontMetrics().height() + 15)
        self.edit.setTextMargins(4, 0, 4, 0)
        self.caption = label(caption)
        self.caption.setBuddy(self.edit)
        parts: list[QWidget] = [self.edit]
        if browse:
            name = tr("Browse for: {what}").format(what=self.edit.accessibleName())
            parts.append(button(tr("Browse..."), lambda: self.edit.setText(str(browse() or self.text)), name))
        self.line = row(*parts, stretch=0)
        super().__init__(self.caption, self.line, spacing=4)

    @property
    def text(self) -> str:
        return self.edit.text().strip().strip('"')  # Explorer's "Copy as path" adds the quotes.

    @property
    def path(self) -> Path | None:
        return Path(self.text) if self.text else None
