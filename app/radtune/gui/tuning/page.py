"""Ask what to measure, measure it, show before and after, and apply. Earlier runs can be applied again."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtWidgets import QFileDialog, QScrollArea, QWidget

from radtune.core.progress import Job, Progress
from radtune.gui.page import Page, Shell
from radtune.gui.tuning.comparison_view import comparison_view, rivals_view
from radtune.gui.tuning.consent_form import ConsentForm
from radtune.gui.tuning.form import Kind, TuningForm, full_run, recommended
from radtune.gui.tuning.live import LiveView
from radtune.gui.tuning.past_runs import past_runs
from radtune.gui.tuning.result_view import result_view
from radtune.gui.widgets import Notice, label, notices
from radtune.gui.words import tr
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import Setup, examine
from radtune.tuning import comparison, tuner
from radtune.tuning.outlook import Outlook, Review, outlook_of, review_of
from radtune.tuning.restrictions import Restrictions
from radtune.tuning.results import Result
from radtune.tuning.task import Task
from radtune.tuning.unfinished import unfinished_task
from radtune.tuning.workflow import ConsentRequiredError


class TuningPage(Page):
    optional = True

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        self.step, self.title = tr("Tune"), tr("Find the fastest settings")
        self.intro = tr("A setting that changes the image is thrown out before its speed counts.")
        self._action: tuple[Callable[[], str], Callable[[], None]] | None = None
        self._running: tuple[LiveView, Callable[[], None]] | None = None  # And the way back to its form.
        self._workflow: Path | None = None  # One that the user has chosen.

    def enter(self) -> None:
        self._look(None, self._ask)

    def resume(self) -> None:
        if not self._action:  # The detour dropped its first look.
            self.enter()

    def action(self) -> str | None:
        if self._action:
            return self._action[0]()
        return None if self.shell.busy else tr("Try again")

    def act(self) -> None:
        (self._action[1] if self._action else self.enter)()

    def use_workflow(self, path: Path) -> None:
        self._look(path, lambda outlook: self._ask(outlook, Kind.OWN))

    def start_recheck(self) -> None:
        """With nothing to re-check, the form offers a full run."""

        def start(outlook: Outlook) -> None:
            if outlook.recheck:
                self._tune(outlook, outlook.recheck, Kind.RECHECK)
            else:
                self._ask(outlook)

        self._look(None, start)

    def compare_with(self, other: Path) -> None:
        folder = self.answers.folder
        assert folder
        self._peek(
            lambda _: comparison.compare(folder, other),
            lambda found: self._show(comparison_view(found), lambda: tr("Back to tuning"), self.enter),
        )

    def progressed(self, progress: Progress) -> None:
        if self._running:
            self._running[0].show_progress(progress)

    def stopped(self) -> None:
        if self._running:
            self._running[1]()

    def _show(self, parts: list[QWidget], action: Callable[[], str], act: Callable[[], None]) -> None:
        self._action, self._running, self.usable_while_busy = (action, act), None, False
        self.fill(parts)
        _scroll_to_top(self)

    def _peek[T](self, task: Callable[[Job], T], then: Callable[[T], object]) -> None:
        self.shell.work(task, then, looking=True)

    def _examine(self, job: Job) -> Setup:
        assert self.answers.folder and self.answers.machine
        return examine(self.answers.folder, self.answers.machine, Request(), job)

    def _look(self, path: Path | None, then: Callable[[Outlook], object]) -> None:
        def arrive(outlook: Outlook) -> None:
            self._workflow = path
            then(outlook)

        self._peek(lambda job: outlook_of(self._examine(job), path), arrive)

    def _ask(self, outlook: Outlook, kind: Kind | None = None, start: Task | None = None) -> TuningForm:
        kind = recommended(outlook) if kind is None else kind
        form = TuningForm(
            outlook, start or outlook.usual_task, kind, lambda: self._choose_file(outlook.output)
        )
        form.kinds.idToggled.connect(lambda *_: self.shell.refresh())
        parts: list[QWidget] = [*past_runs(outlook.standing, self._open_run, self._choose_rival), form]
        parts += notices(outlook.standing.unreadable)
        if changed := outlook.standing.changed:
            text = tr("Changed since the last tuning: {changes}.").format(changes="; ".join(changed))
            parts.insert(0, Notice("warning", text))
        actions = {Kind.RESUME: tr("Resume tuning"), Kind.RECHECK: tr("Start re-check")}
        self._show(
            parts,
            lambda: actions.get(form.kind, tr("Start tuning")),
            lambda: self._tune(outlook, form.task(), form.kind),
        )
        return form

    def _tune(self, outlook: Outlook, task: Task, kind: Kind) -> None:
        def measure(job: Job) -> Review | ConsentRequiredError:
            try:
                result = tuner.tune(self._examine(job), task, job, live.tried.emit)
            except ConsentRequiredError as error:
                if set(error.node_types) & set(task.denied_nodes):
                    raise
                return error
            return review_of(self._examine(job), result)

        def show_outcome(outcome: Review | ConsentRequiredError) -> None:
            if isinstance(outcome, Review):
                self._review(outcome)
            else:
                self._ask_consent(outlook, task, kind, outcome.node_types)

        def ask_again() -> None:
            now = replace(outlook, unfinished=unfinished_task(outlook.root))
            again = full_run(now) if kind == Kind.RESUME else kind
            self._ask(now, Kind.RESUME if now.unfinished == task else again, task)
            if now.unfinished != task:
                advice = tr("Your ComfyUI is unchanged. Try again, or choose something else to measure.")
                self.box.insertWidget(0, label(advice))

        live = LiveView()
        self._show([live], lambda: tr("Start tuning"), ask_again)
        self._running, self.usable_while_busy = (live, ask_again), True  # Its table can be scrolled.
        self.shell.work(measure, show_outcome)

    def _ask_consent(self, outlook: Outlook, task: Task, kind: Kind, node_types: list[str]) -> None:
        form = ConsentForm(node_types, self.shell.refresh, is_optional=bool(task.other_tasks))

        def can_start() -> bool:
            return bool(task.other_tasks) or form.allowed_nodes == node_types

        def act() -> None:
            if can_start():
                self._tune(outlook, task.record_consent(form.allowed_nodes, node_types), kind)
            else:
                self._ask(outlook, Kind.BUILT_IN, task)

        self._show([form], lambda: tr("Start tuning") if can_start() else tr("Choose another workload"), act)

    def _open_run(self, run: Result) -> None:
        self._peek(lambda job: review_of(self._examine(job), run), self._review)

    def _review(self, review: Review) -> None:
        action = tr("Apply") if review.newest or review.in_use else tr("Restore this run")
        self._show(
            result_view(review, self.enter, self._restrict),
            lambda: action if review.proposal.plan.steps else tr("Done"),
            lambda: self._apply(review),
        )

    def _apply(self, review: Review) -> None:
        def finish(_: object) -> None:
            self.answers.applied, self.answers.result = review.proposal, review.result
            self.shell.advance()

        if review.is_stale():
            self._open_run(review.result)
        else:
            self.shell.work(lambda job: carry_out(review.proposal, job, probe=False), finish)

    def _restrict(self, restrictions: Restrictions) -> None:
        def ask(outlook: Outlook) -> None:
            start = replace(outlook.usual_task, restrictions=restrictions)
            self._ask(outlook, full_run(outlook), start).open_knobs()

        self._look(self._workflow, ask)

    def _choose_file(self, folder: Path) -> None:
        kinds = tr("Workflows (*.png *.json)")
        if name := QFileDialog.getOpenFileName(self, tr("Choose a workflow"), str(folder), kinds)[0]:
            self.use_workflow(Path(name))

    def _choose_rival(self) -> None:
        def browse() -> None:
            if name := QFileDialog.getExistingDirectory(self, tr("Choose the other install")):
                self.compare_with(Path(name))

        def show(found: list[Path]) -> None:
            self._show(
                rivals_view(found, self.compare_with, browse), lambda: tr("Back to tuning"), self.enter
            )

        folder = self.answers.folder
        assert folder
        self._peek(lambda _: comparison.other_tuned_installs(folder), show)


def _scroll_to_top(widget: QWidget | None) -> None:
    while widget and not isinstance(widget, QScrollArea):
        widget = widget.parentWidget()
    if isinstance(widget, QScrollArea):
        widget.verticalScrollBar().setValue(0)
