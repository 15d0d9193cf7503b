"""The few things asked outside a page: a yes or no, and a path."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget


def ask(parent: QWidget, question: str, consequence: str, yes: str, no: str) -> bool:
    """The buttons say what they do, and Enter and Esc both take the safe one."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "Radtune", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{question}\n\n{consequence}")  # The informative text would be taken for HTML.
    agree = box.addButton(yes, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.exec()
    box.deleteLater()
    return box.clickedButton() is agree


def choose_folder(parent: QWidget, title: str) -> Path | None:
    return _path(QFileDialog.getExistingDirectory(parent, title))


def choose_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    return _path(QFileDialog.getOpenFileName(parent, title, "", kinds)[0])


def choose_new_file(parent: QWidget, title: str, suggestion: Path, kinds: str) -> Path | None:
    return _path(QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)[0])


def reveal(place: Path | str) -> None:
    """A folder in Explorer, or an address in the browser."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(place) if isinstance(place, Path) else QUrl(place))


def _path(name: str) -> Path | None:
    return Path(name) if name else None
