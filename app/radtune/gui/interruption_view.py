"""The review of an interrupted change, and the action that resolves it."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from radtune.core.progress import Job
from radtune.gui.page import Shell
from radtune.gui.widgets import Notice
from radtune.gui.words import tr
from radtune.setup.interruption import Interruption, resume_change, roll_back_change
from radtune.setup.unfinished import note_ended, unfinished_setup


def create_interruption_notice(interruption: Interruption) -> QWidget:
    rollback = None if interruption.is_resumable else interruption.rollback
    return Notice(
        "warning", interruption.description, "\n".join(rollback.describe_items()) if rollback else ""
    )


def get_action_text(interruption: Interruption) -> str:
    return tr("Keep it and test it") if interruption.is_resumable else tr("Take it back")


def resolve_interruption(interruption: Interruption, shell: Shell, reload_page: Callable[[], object]) -> None:
    machine, request = shell.answers.machine, shell.answers.request
    assert machine

    def run_action(job: Job) -> str:
        if not interruption.is_resumable:
            job.report(tr("Taking the change back"))
            undone = roll_back_change(interruption)
            return undone.sentence if undone else tr("There was nothing to undo.")
        resume_change(interruption, machine, request, job, probe=True)
        if (unfinished := unfinished_setup()) and unfinished[0] == interruption.root:
            note_ended()
        return tr("The interrupted change was kept.")

    def show_result(message: str) -> None:
        reload_page()
        shell.tell(Notice("good", message))

    shell.work(run_action, show_result)
