"""Colours, worked out from the system's palette at each paint, so that they follow light and dark."""

from PySide6.QtGui import QColor, QPalette

# On light and on dark. Each has a contrast of 4.5 or more against its ground.
_STATUS = {
    "good": ("#0f7b0f", "#6ccb5f"),
    "info": ("#005fb8", "#60cdff"),
    "warning": ("#9d5d00", "#fcd34d"),
    "error": ("#c42b1c", "#ff99a4"),
}
QUIET_ALPHA = 175  # Qt's own 128 is too faint for text that has to be read.


def is_dark(palette: QPalette) -> bool:
    return palette.window().color().lightness() < 128


def status_colour(palette: QPalette, severity: str) -> QColor:
    return QColor(_STATUS[severity][is_dark(palette)])


def status_tint(palette: QPalette, severity: str) -> QColor:
    if severity == "warning" and not is_dark(palette):
        return QColor(255, 200, 0, 44)  # Its ink is a brown, which would make mud.
    return faded(status_colour(palette, severity), 24)


def faded(colour: QColor, alpha: int) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)


def ink(palette: QPalette, alpha: int = 255) -> QColor:
    return faded(palette.windowText().color(), alpha)


def ink_on(ground: QColor) -> QColor:
    brightness = 0.299 * ground.red() + 0.587 * ground.green() + 0.114 * ground.blue()
    return QColor("black" if brightness > 140 else "white")


def card_colour(palette: QPalette) -> QColor:
    return QColor(255, 255, 255, 14 if is_dark(palette) else 190)


def plain_palette(*, dark: bool) -> QPalette:
    """Windows 11's greys, for the Fusion style that stands in for it elsewhere."""
    role = QPalette.ColorRole
    window, face, field, text = (
        ("#202020", "#323232", "#2b2b2b", "#f3f3f3") if dark else ("#f3f3f3", "#fbfbfb", "#ffffff", "#1b1b1b")
    )
    palette, accent = QPalette(QColor(face), QColor(window)), QColor(_STATUS["info"][dark])
    for part, colour in (
        (role.Base, QColor(field)),
        (role.AlternateBase, QColor(window)),
        (role.Accent, accent),
        (role.Link, accent),
        (role.Highlight, accent),
        (role.HighlightedText, ink_on(accent)),
        (role.Mid, QColor("#707070" if dark else "#a8a8a8")),
    ):
        palette.setColor(part, colour)
    for part in (role.WindowText, role.Text, role.ButtonText, role.PlaceholderText):
        palette.setColor(part, faded(QColor(text), QUIET_ALPHA if part == role.PlaceholderText else 255))
        palette.setColor(QPalette.ColorGroup.Disabled, part, faded(QColor(text), 105))
    return palette
