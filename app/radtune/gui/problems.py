"""A failure, told in place: what happened, and the ways on from there."""

from PySide6.QtWidgets import QWidget

from radtune.changes.transport import settings_path
from radtune.core.crash_log import fault_message, record_fault
from radtune.core.errors import CancelledError, RadtuneError, explain
from radtune.gui.page import Shell
from radtune.gui.pages.report import ReportPage
from radtune.gui.widgets import Notice, button
from radtune.gui.words import tr
from radtune.setup.preferences import reset_preferences


def problem_notice(error: Exception, shell: Shell) -> QWidget:
    def reset() -> None:
        reset_preferences()
        shell.tell(Notice("good", tr("The settings are back at their defaults.")))

    if isinstance(error, CancelledError):
        return Notice("info", error.message)
    if isinstance(error, OSError):
        error = explain(error)
    if not isinstance(error, RadtuneError):
        error = RadtuneError(fault_message(), record_fault(error))
    account = f"{error.message}\n{error.details}".strip()
    actions = [button(tr("&Make a report..."), lambda: shell.visit(ReportPage(shell, error=account)))]
    if error.message.startswith(str(settings_path())):
        actions.insert(0, button(tr("&Reset the settings"), reset))
    return Notice("error", error.message, error.details, actions)
