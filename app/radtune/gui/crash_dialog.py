"""What the user sees when an exception reaches the top of the window's own thread."""

from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QVBoxLayout

from radtune.core.crash_log import fault_message, record_fault
from radtune.gui.widgets import Notice, text_box
from radtune.gui.window import Window
from radtune.gui.words import tr


class CrashDialog(QDialog):
    def __init__(self, details: str, *, offer_report: bool) -> None:
        super().__init__(QApplication.activeWindow())
        self.setWindowTitle(tr("Radtune: unexpected error"))
        self.setMinimumWidth(640)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy = buttons.addButton(tr("&Copy details"), QDialogButtonBox.ButtonRole.ActionRole)
        self.copy.clicked.connect(lambda: QApplication.clipboard().setText(details))
        if offer_report:
            buttons.addButton(tr("&Make a report..."), QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        box = QVBoxLayout(self)
        for part in (Notice("error", fault_message()), text_box(details, tr("Details")), buttons):
            box.addWidget(part)


def report_crash(error: BaseException) -> None:
    details = record_fault(error)
    # A fault in painting comes back at every repaint, and one dialog is enough.
    if isinstance(QApplication.activeModalWidget(), CrashDialog):
        return
    windows = (w for w in QApplication.topLevelWidgets() if isinstance(w, Window) and w.isVisible())
    window = next((window for window in windows if not window.engaged), None)
    if CrashDialog(details, offer_report=window is not None).exec() and window:
        from radtune.gui.pages.report import ReportPage

        window.visit(ReportPage(window, error=details))
