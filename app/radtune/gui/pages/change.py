"""Any change outside the wizard: reviewed, carried out, and then back to where it was asked for."""

from collections.abc import Callable
from typing import Any, NamedTuple

from radtune.core.errors import CancelledError
from radtune.core.progress import Job, Progress
from radtune.gui.checklist import Checklist
from radtune.gui.page import Page, Shell
from radtune.gui.plan_view import steps_and_remarks
from radtune.gui.review_parts import cost_lines
from radtune.gui.widgets import Card, Notice, notices, tick
from radtune.gui.words import tr
from radtune.setup.planner import Proposal
from radtune.setup.probe import TESTING


class Change(NamedTuple):
    proposal: Proposal
    run: Callable[[Job], Any]
    tested: bool = False
    run_despite_checks: Callable[[Job], Any] | None = None


class Wording(NamedTuple):
    title: str
    action: str
    needless: str  # For a plan with no steps.


class ChangePage(Page):
    intro = tr("Nothing changes until you agree.")
    usable_while_busy = True

    def __init__(
        self, shell: Shell, wording: Wording, propose: Callable[[Job], Change], done: Callable[[Any], object]
    ) -> None:
        super().__init__(shell)
        self.title, self._wording, self._propose, self._done = wording.title, wording, propose, done
        self._change: Change | None = None
        self._checklist: Checklist | None = None
        self._despite = False

    def enter(self) -> None:
        self._change, self._checklist, self._despite = None, None, False
        self.intro = ChangePage.intro
        self.fill([])
        self.shell.work(self._propose, self._show, looking=True)

    def action(self) -> str | None:
        if self._change is None or self._checklist:
            return None if self.shell.busy else tr("Try again")
        if not self._change.proposal.plan.steps:
            return tr("Done")
        return tr("Check again") if self._is_blocked(self._change) else self._wording.action

    def act(self) -> None:
        change = self._change
        if change and not change.proposal.plan.steps:
            self.shell.leave()
        elif change is None or self._checklist or self._is_blocked(change) or change.proposal.is_stale():
            self.enter()
        else:
            steps = dict.fromkeys(step.summary for step in change.proposal.plan.steps)
            self._checklist, self.intro = Checklist([*steps, *[TESTING] * change.tested]), ""
            self.fill([self._checklist])
            self.shell.work((self._despite and change.run_despite_checks) or change.run, self._finish)

    def progressed(self, progress: Progress) -> None:
        if self._checklist:
            self._checklist.follow(progress.message)

    def stopped(self) -> None:
        if self._checklist:
            self._checklist.take_back(failed=not isinstance(self.shell.failure, CancelledError))

    def _is_blocked(self, change: Change) -> bool:
        return bool(change.proposal.blockers) and not self._despite

    def _show(self, change: Change) -> None:
        self._change, proposal = change, change.proposal
        if not proposal.plan.steps:
            self.intro = ""
            self.fill([Notice("good", self._wording.needless)])
            return
        costs = Card(*cost_lines(proposal, tested=change.tested))
        parts = [*notices(proposal.blockers), costs, *steps_and_remarks(proposal)]
        if proposal.blockers and change.run_despite_checks:
            parts.append(tick(tr("Go on &although a check found an error"), False, self._waive))
        self.fill(parts)

    def _waive(self, waived: bool) -> None:
        self._despite = waived
        self.shell.refresh()

    def _finish(self, value: object) -> None:
        self.shell.leave()
        self._done(value)
