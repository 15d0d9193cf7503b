"""Start Qt and show the window."""

import ctypes
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QIcon, QPalette
from PySide6.QtWidgets import QApplication

from radtune import __version__
from radtune.catalog.resources import RESOURCES
from radtune.gui import theme
from radtune.gui.words import load_translation

_SECONDS_FOR_DROPPED_JOBS = 2
_SMALLEST_POINTS = 10  # Windows gives programs 9, but writes its own Settings larger.


def start_qt() -> QApplication:
    if sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        QApplication.setDesktopSettingsAware(False)  # Wine 8 lacks what Qt reads them from, and Qt aborts.
    app = QApplication(sys.argv[:1])
    app.setApplicationName("Radtune")
    app.setApplicationVersion(__version__)
    app.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
    if app.style().name() == "windowsvista":
        app.setStyle("Fusion")  # Windows 10's own style has no dark mode.
    font = app.font()
    font.setPointSizeF(max(font.pointSizeF(), _SMALLEST_POINTS))
    app.setFont(font)
    _follow_colours(app)
    app.styleHints().colorSchemeChanged.connect(lambda: _follow_colours(app))
    load_translation(app, QLocale.system())
    return app


def open_window(folder: Path | None) -> int:
    app = start_qt()
    sys.excepthook = _report_crash
    from radtune.gui.window import Window  # After the translation, since pages name themselves on import.

    window = Window(folder)
    window.show()
    code = app.exec()
    from radtune.gui.worker import wait_for_dropped_jobs

    wait_for_dropped_jobs(_SECONDS_FOR_DROPPED_JOBS)
    return code


def _follow_colours(app: QApplication) -> None:
    scheme = app.styleHints().colorScheme()
    app.setPalette(QPalette())
    if scheme == Qt.ColorScheme.Unknown and sys.platform == "win32":
        return  # A high-contrast theme, whose colours the user depends on.
    dark = scheme == Qt.ColorScheme.Dark
    palette = theme.plain_palette(dark=dark)
    if app.style().name() != "fusion":  # The system's colours stay, but for its faint text.
        quiet, palette = palette.placeholderText(), QPalette()
        palette.setBrush(QPalette.ColorRole.PlaceholderText, quiet)
    app.setPalette(palette)


def _report_crash(_kind: type[BaseException], error: BaseException, _trace: TracebackType | None) -> None:
    from radtune.gui.crash_dialog import report_crash

    report_crash(error)
