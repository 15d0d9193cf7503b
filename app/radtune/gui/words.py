"""The window's words go through Qt's translation system.

Write tr("Took {seconds} s").format(seconds=3): a literal, and never inside an f-string, where
pyside6-lupdate does not look.
"""

from pathlib import Path

from PySide6.QtCore import QCoreApplication, QDateTime, QLibraryInfo, QLocale, Qt, QTranslator

from radtune.catalog.resources import RESOURCES


def tr(text: str) -> str:
    return QCoreApplication.translate("", text)  # The context that lupdate gives a bare tr().


def local_time(stored: str) -> str:
    moment = QDateTime.fromString(stored, Qt.DateFormat.ISODate).toLocalTime()
    return QLocale().toString(moment, tr("d MMMM yyyy, HH:mm"))


def load_translation(
    app: QCoreApplication, locale: QLocale, folder: Path = RESOURCES / "translations"
) -> list[QTranslator]:
    """Qt's own words follow only if ours exist, so that the window is never in two languages."""
    loaded = []
    qt_folder = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    for name, place in (("radtune", str(folder)), ("qtbase", qt_folder)):
        translator = QTranslator(app)
        if not translator.load(locale, name, "_", place):
            break
        app.installTranslator(translator)
        loaded.append(translator)
    return loaded
