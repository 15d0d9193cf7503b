"""The questions before a tuning run."""

from collections.abc import Callable
from enum import IntEnum

from msgspec.structs import replace
from PySide6.QtWidgets import QButtonGroup, QComboBox, QToolButton

from radtune.catalog.tuning import tuning_table
from radtune.gui.buttons import Tick
from radtune.gui.tuning.knob_form import KnobForm
from radtune.gui.widgets import Card, Column, button, fold, heading, label, option, row
from radtune.gui.words import tr
from radtune.tuning.outlook import Outlook
from radtune.tuning.restrictions import Restrictions
from radtune.tuning.task import Task


class Kind(IntEnum):
    OWN = 0
    BUILT_IN = 1
    RECHECK = 2
    RESUME = 3


class TuningForm(Column):
    def __init__(self, outlook: Outlook, start: Task, kind: Kind, choose_file: Callable[[], None]) -> None:
        """Start has the answers to begin with."""
        super().__init__(spacing=12)
        self._outlook, self.kinds = outlook, QButtonGroup(self)
        options = [option(self.kinds, number, *words) for number, words in _offers(outlook).items()]
        self.kinds.button(kind).setChecked(True)
        choose = button(tr("Choose a &workflow..."), choose_file)
        hint = tr("An image that ComfyUI made will do: its workflow is inside it.")
        workload = Card(
            heading(tr("What to measure")), *options, row(choose, label(hint, quiet=True), stretch=1)
        )

        self._sizes, self._budget = QComboBox(), QComboBox()
        self._sizes.setAccessibleName(tr("Image sizes"))
        self._sizes.addItem(tr("I mostly make one size"), "one")
        self._sizes.addItem(tr("I make many different sizes"), "many")
        self._sizes.setCurrentIndex(self._sizes.findData(start.sizes))
        self._budget.setAccessibleName(tr("How long to search"))
        words = {
            "quick": tr("Quick: search for about {minutes} minutes"),
            "standard": tr("Standard: search for about {minutes} minutes"),
            "thorough": tr("Thorough: search for about {minutes} minutes"),
        }
        budgets = tuning_table().budgets
        for name, seconds in budgets.items():
            self._budget.addItem(words[name].format(minutes=round(seconds / 60)), seconds)
        distances = [abs(seconds - start.budget) for seconds in budgets.values()]
        self._budget.setCurrentIndex(distances.index(min(distances)))
        self._experiments = Tick(tr("Also measure WGP mode off, an &experiment for RDNA cards"))
        self._experiments.setChecked(start.experiments)
        self._knobs = KnobForm(outlook.knobs, outlook.library, start.restrictions)
        about = label(tr("A pinned value is used even if it is slower, but never if its image is wrong."))
        self._expert = fold(
            tr("For experts: pin or exclude a knob"), Column(about, self._knobs, self._experiments)
        )
        self._experiments.setVisible("wgp" in outlook.knobs)
        self._questions = Column(row(self._budget, self._sizes), self._expert)
        self.fill([workload, self._questions, label(_advice(outlook), quiet=True)])
        self.kinds.idToggled.connect(self._show_questions)
        self._show_questions()
        if start.restrictions != Restrictions():  # They must not apply unseen.
            self.open_knobs()

    @property
    def kind(self) -> Kind:
        return Kind(self.kinds.checkedId())

    def open_knobs(self) -> None:
        for toggle in self._expert.findChildren(QToolButton):
            toggle.setChecked(True)

    def task(self) -> Task:
        settled = {Kind.RECHECK: self._outlook.recheck, Kind.RESUME: self._outlook.unfinished}
        workflow = self._outlook.workflow
        if workflow and workflow.custom:  # Never preselected, so selecting it is the user's choice.
            workflow = replace(workflow, is_chosen=True)
        return settled.get(self.kind) or Task(
            budget=self._budget.currentData(),
            workflow=workflow if self.kind == Kind.OWN else None,
            sizes=self._sizes.currentData(),
            experiments=self._experiments.isChecked(),
            restrictions=self._knobs.restrictions(),
        )

    def _show_questions(self) -> None:
        self._questions.setVisible(self.kind in (Kind.OWN, Kind.BUILT_IN))


def full_run(outlook: Outlook) -> Kind:
    """A workflow with custom nodes is preselected only if the user chose its file."""
    workflow = outlook.workflow
    return Kind.OWN if workflow and (workflow.is_chosen or not workflow.custom) else Kind.BUILT_IN


def recommended(outlook: Outlook) -> Kind:
    if outlook.unfinished:
        return Kind.RESUME
    return Kind.RECHECK if outlook.recheck and outlook.standing.changed else full_run(outlook)


def _offers(outlook: Outlook) -> dict[Kind, tuple[str, str]]:
    offers = {}
    if task := outlook.unfinished:
        subject = task.workflow.source.name if task.workflow else tr("the built-in workload")
        details = tr("It was measuring {workload}. The races that it finished are not run again.")
        offers[Kind.RESUME] = (
            tr("Carry on with the tuning that was interrupted"),
            details.format(workload=subject),
        )
    if outlook.recheck:
        details = tr("Tests the earlier winners against their nearest rivals, on each workload:")
        offers[Kind.RECHECK] = tr("Quick re-check"), "\n".join([details, *outlook.recheck_workloads])
    if outlook.workflow:
        lines = [*outlook.workflow.summary, tr("It runs several times, and saves no image in your folders.")]
        offers[Kind.OWN] = tr("My own workflow"), "\n".join(lines)
    disk = max(s.scratch_gib for s in tuning_table().suites if s.gpu == (outlook.route != "cpu"))
    details = tr(
        "Radtune makes its own test models, of up to {size} GB, and deletes them afterwards. "
        "Nothing is downloaded."
    ).format(size=disk)
    return offers | {Kind.BUILT_IN: (tr("A built-in workload"), details)}


def _advice(outlook: Outlook) -> str:
    advice = tr("Close games and ComfyUI first. Nothing changes until you apply the result.")
    slow_start = tr("A first run on ZLUDA can take half an hour more.")
    return f"{advice} {slow_start}" if outlook.route == "zluda" else advice
