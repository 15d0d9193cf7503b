"""For experts: each knob is searched, pinned to a value, or left out."""

from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from radtune.catalog.knobs import knob_table
from radtune.gui.widgets import label
from radtune.gui.words import tr
from radtune.tuning.restrictions import Restrictions

_SEARCHED, _EXCLUDED = range(2)


class KnobForm(QWidget):
    def __init__(self, knobs: dict[str, tuple[str, ...]], library: str, start: Restrictions) -> None:
        super().__init__()
        grid, titles = QGridLayout(self), _titles()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(12)
        self._boxes: dict[str, QComboBox] = {}
        for number, (knob, values) in enumerate(knobs.items()):
            box = self._boxes[knob] = QComboBox()
            box.setAccessibleName(titles.get(knob, knob))
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.addItems([tr("Find the fastest"), tr("Exclude: leave as it is")])
            for value in values:
                words = knob_table().describe({knob: value}, library)
                box.addItem(tr("Pin: {setting}").format(setting=words), value)
            pinned = box.findData(start.pinned[knob]) if knob in start.pinned else _SEARCHED
            box.setCurrentIndex(_EXCLUDED if knob in start.excluded else max(pinned, _SEARCHED))
            title = label(box.accessibleName())
            title.setWordWrap(False)
            title.setMinimumWidth(0)
            title.setBuddy(box)
            grid.addWidget(title, number // 2, number % 2 * 2)
            grid.addWidget(box, number // 2, number % 2 * 2 + 1)
            grid.setColumnStretch(number % 2 * 2 + 1, 1)

    def restrictions(self) -> Restrictions:
        return Restrictions(
            {knob: box.currentData() for knob, box in self._boxes.items() if box.currentIndex() > _EXCLUDED},
            tuple(sorted(knob for knob, box in self._boxes.items() if box.currentIndex() == _EXCLUDED)),
        )


def _titles() -> dict[str, str]:
    return {
        "library": tr("Convolution library"),
        "dtype": tr("Compute type"),
        "convolution": tr("Convolution method"),
        "attention": tr("Attention"),
        "layout": tr("Layout"),
        "immediate": tr("Immediate mode"),
        "tile": tr("VAE tiles"),
        "find_mode": tr("Find mode"),
        "blas": tr("Matrix products"),
        "nhwc": tr("NHWC"),
        "dynamic_vram": tr("Dynamic VRAM"),
        "pinned_memory": tr("Pinned memory"),
        "async_offload": tr("Async offload"),
        "tunableop": tr("TunableOp"),
        "wgp": tr("WGP mode"),
        "huge_pages": tr("Huge pages"),
        "threads": tr("Threads"),
    }
