"""The reference image beside the tuned one, or beside a rejected one."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QWidget

from radtune.gui import theme
from radtune.gui.widgets import Card, Column, heading, label, marked, row
from radtune.gui.words import tr
from radtune.tuning.previews import Pair, Previews
from radtune.tuning.results import Result

_LARGE, _SMALL = 200, 140


class Picture(QWidget):
    def __init__(self, image: QImage, name: str, side: int) -> None:
        super().__init__()
        self.image = image
        self.setAccessibleName(name)
        self.setFixedSize(image.size().scaled(QSize(side, side), Qt.AspectRatioMode.KeepAspectRatio))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.rect(), self.image)
            painter.setPen(theme.ink(self.palette(), 70))  # A black image has to show on a dark page.
            painter.drawRect(QRectF(self.rect()).adjusted(0, 0, -1, -1))


def tuned_pictures(result: Result, previews: Previews) -> list[QWidget]:
    # A decode is the picture that the user knows. A sampling step is a blur, and an upscale one tile.
    numbers = sorted(previews.tuned, key=lambda number: result.choices[number].stage != "vae_decode")
    if not numbers:
        return []
    stage, shown = QComboBox(), Column()
    stage.setAccessibleName(tr("Stage whose images are shown"))
    stage.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    stage.addItems([result.choices[number].label for number in numbers])

    def show(index: int) -> None:
        shown.fill([_side_by_side(previews.tuned[numbers[index]], tr("Tuned"), _LARGE)])

    stage.currentIndexChanged.connect(show)
    show(0)
    about = [tr("The reference is made in the plainest way, from the same input. The two should look alike.")]
    if "built-in" in result.workload:
        about.append(tr("Radtune's test models draw only patterns, so noise here is normal."))
    words = Column(heading(tr("Is it still the same image?")), label(" ".join(about)), stage)
    words.box.addStretch()
    return [Card(row(words, shown, stretch=0))]


def rejected_pictures(result: Result, previews: Previews) -> QWidget:
    cards = []
    for number, rejection in enumerate(result.rejected):
        reason = Column(marked("error", label(rejection.sentence)))
        reason.box.addStretch()
        pair = previews.rejected.get(number)
        cards.append(
            Card(row(reason, _side_by_side(pair, tr("Rejected"), _SMALL), stretch=0) if pair else reason)
        )
    return Column(*cards)


def _side_by_side(pair: Pair, title: str, side: int) -> QWidget:
    parts = []
    for name, data in ((tr("Reference"), pair.reference), (title, pair.image)):
        if data and not (image := QImage.fromData(data)).isNull():
            picture = Picture(image, tr("{kind} image").format(kind=name), side)
            parts.append(Column(picture, label(name, quiet=True), spacing=2))
    return row(*parts)
