"""The set-up plan, with what it will cost, before anything changes."""

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.gui import dialogs
from radtune.gui.interruption_view import create_interruption_notice, get_action_text, resolve_interruption
from radtune.gui.page import Page
from radtune.gui.plan_view import steps_and_remarks
from radtune.gui.review_parts import Waivers, cost_lines
from radtune.gui.sdk_watch import SdkWatch
from radtune.gui.widgets import Card, Column, Notice, button, heading, label, row
from radtune.gui.words import tr
from radtune.machine.detect import detect
from radtune.setup.entry import propose_setup
from radtune.setup.interruption import Interruption, find_interruption
from radtune.setup.planner import Proposal
from radtune.setup.sdk_choice import SDK_MISSING


class ReviewPage(Page):
    title = tr("Review")
    intro = tr("Nothing changes until you agree.")
    _proposal: Proposal | None = None
    _interruption: Interruption | None = None

    def enter(self, *, detecting: bool = False) -> None:
        folder, machine = self.answers.folder, self.answers.machine
        assert folder and machine
        request = self.answers.request

        def plan(job: Job) -> Proposal | Interruption:
            now = self.answers.machine = detect() if detecting else machine
            return find_interruption(folder) or propose_setup(folder, now, request, job)

        self._proposal = self._interruption = None
        self.fill([])
        self.shell.work(plan, self._show, looking=True)

    def resume(self) -> None:
        self.enter()  # The settings may name other sources now.

    def stopped(self) -> None:
        self._interruption = None  # It may be resolved although its test failed.
        self.fill([])

    def action(self) -> str | None:
        if self._interruption:
            return get_action_text(self._interruption)
        if self._proposal is None:
            return None if self.shell.busy else tr("Try again")
        if self._is_blocked():
            return tr("Check again")
        return (
            tr("Install")
            if self._proposal.routes
            else tr("Set up")
            if self._proposal.plan.steps
            else tr("Next")
        )

    def act(self) -> None:
        proposal = self._proposal
        if self._interruption:
            resolve_interruption(self._interruption, self.shell, self.enter)
        elif proposal is None or self._is_blocked():
            self.enter(detecting=True)
        elif proposal.is_stale():
            self.enter()
            self.shell.tell(
                Notice("info", tr("The launcher was changed meanwhile, so this is a new review."))
            )
        else:
            probe, despite = self._waivers.probe.isChecked(), self._waivers.despite.isChecked()
            self.shell.go(
                "install", lambda page: page.carry_out(proposal, probe=probe, despite_checks=despite)
            )

    def _is_blocked(self) -> bool:
        return bool(self._proposal and self._proposal.blockers and not self._waivers.despite.isChecked())

    def _show(self, proposal: Proposal | Interruption) -> None:
        if isinstance(proposal, Interruption):
            self._interruption = proposal
            self.fill([create_interruption_notice(proposal)])
            return
        self._proposal, self._waivers = proposal, Waivers(proposal)
        self._waivers.despite.toggled.connect(lambda: self.shell.refresh())
        self.fill(
            [
                *(self._blocker(finding, proposal) for finding in proposal.blockers),
                self._summary(proposal),
                heading(tr("What Radtune will do")),
                *steps_and_remarks(proposal),
                self._waivers,
            ]
        )

    def _summary(self, proposal: Proposal) -> QWidget:
        setup = proposal.setup
        reasons = [route.reason for route in proposal.routes if route.route == setup.target.route]
        place = tr("In {folder}").format(folder=setup.install.root)
        lines = Column(
            heading(setup.target.headline), *(label(t, quiet=True) for t in (*reasons, place)), spacing=2
        )
        parts = [lines, *cost_lines(proposal)]
        if overrides := setup.choices.overrides:
            chosen = label(tr("Your own choice: {choices}").format(choices=", ".join(overrides)))
            parts.append(row(chosen, button(tr("&Detect instead"), self._forget_choices), stretch=0))
        return Card(*parts)

    def _blocker(self, finding: Finding, proposal: Proposal) -> QWidget:
        if finding.id != SDK_MISSING:
            elsewhere = button(tr("Choose another &folder"), lambda: self.shell.go("where"))
            helps = finding.id in ("bad-install-path", "disk-full")
            return Notice("error", finding.text, finding.evidence, [elsewhere] if helps else [])
        page = proposal.setup.sources.catalog.stack.sdk_page
        text = "\n\n".join([finding.text, tr("Leave this window open: it notices when the SDK is there.")])
        notice = Notice(
            "warning", text, actions=[button(tr("&Open AMD's page"), lambda: dialogs.reveal(page))]
        )
        assert self.answers.machine
        SdkWatch(notice, self.answers.machine, lambda: self.enter(detecting=True))
        return notice

    def _forget_choices(self) -> None:
        forgotten = {"route": None, "gpu": None, "gfx": None, "python": None}
        self.answers.request = replace(self.answers.request, auto=True, **forgotten)
        self.enter()
