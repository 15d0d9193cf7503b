"""Carry the reviewed plan out, step by step."""

import functools
from collections.abc import Callable

from radtune.core.errors import CancelledError
from radtune.core.progress import Job, Progress
from radtune.gui.checklist import Checklist
from radtune.gui.page import Page
from radtune.gui.widgets import Notice, label
from radtune.gui.words import tr
from radtune.setup.applying import Outcome, carry_out
from radtune.setup.planner import Proposal
from radtune.setup.probe import TESTING
from radtune.setup.unfinished import note_begun, note_ended


class InstallPage(Page):
    title = tr("Setting ComfyUI up")
    usable_while_busy = True
    _done = False

    def carry_out(self, proposal: Proposal, *, probe: bool, despite_checks: bool) -> None:
        request = self.answers.request

        def run(job: Job) -> Outcome:
            note_begun(proposal.plan.root, request)
            outcome = carry_out(proposal, job, probe=probe, despite_checks=despite_checks)
            note_ended()
            return outcome

        self._proposal = proposal
        self._again = functools.partial(self.carry_out, proposal, probe=probe, despite_checks=despite_checks)
        self.title = tr("Installing ComfyUI") if proposal.routes else tr("Setting ComfyUI up")
        self.intro = tr("You can use your PC meanwhile. Radtune keeps it from going to sleep.")
        tested = probe and proposal.setup.install.runs_here
        steps = dict.fromkeys(step.summary for step in proposal.plan.steps)
        self._checklist = Checklist([*steps, *[TESTING] * tested])
        self.fill([self._checklist])
        self.shell.work(run, self._finish)

    def action(self) -> str:
        return tr("Next: make it faster") if self._done else tr("Try again")

    def act(self) -> None:
        if self._done:
            self.shell.advance()
        elif self._proposal.is_stale():
            self.shell.go("review")
        else:
            self._again()

    def alternative(self) -> tuple[str, Callable[[], object]] | None:
        def launch() -> None:
            self.shell.comfyui.start(self._proposal.plan.root)
            self.shell.go("home")

        return (tr("&Launch ComfyUI now"), launch) if self._done else None

    def progressed(self, progress: Progress) -> None:
        self._checklist.follow(progress.message)

    def stopped(self) -> None:
        self.title = tr("Set-up did not finish")
        self.intro = tr("What was downloaded is kept, so another try is quicker.")
        self._checklist.take_back(failed=not isinstance(self.shell.failure, CancelledError))

    def _finish(self, outcome: Outcome) -> None:
        self._done, self.answers.applied, self.answers.result = True, outcome.final, None
        self.answers.new_install = bool(self._proposal.routes)
        self.title = tr("ComfyUI is installed") if self._proposal.routes else tr("ComfyUI is set up")
        self.intro = f"{outcome.final.setup.target.headline}."
        self._checklist.finish()
        if outcome.probe:
            verdict = Notice("good", tr("The test passed on: {device}").format(device=outcome.probe.device))
        else:
            verdict = Notice("info", tr("It was not tested."))
        next_step = tr("Next, Radtune can measure which settings are fastest on this PC. That can also wait.")
        self.fill([verdict, self._checklist, label(next_step)])
