"""What a tuning run is asked to measure."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.tuning import Sizes, tuning_table
from radtune.core.errors import BadInputError
from radtune.setup.examine import Setup
from radtune.tuning.restrictions import Restrictions
from radtune.tuning.results import Result
from radtune.tuning.standing import Standing
from radtune.tuning.store import load_kept_workflow
from radtune.tuning.workflow import Workflow


class Task(Struct, frozen=True, kw_only=True):
    budget: float
    workflow: Workflow | None = None
    sizes: Sizes = "one"
    experiments: bool = False
    restrictions: Restrictions = Restrictions()
    denied_nodes: tuple[str, ...] = ()  # Node types that the user was asked about and did not allow.
    # The remaining fields are for a re-check.
    previous: Result | None = None
    other_tasks: tuple[Task, ...] = ()  # One for each other applied workload. They run first.
    skipped_runs: dict[str, str] = {}  # By run id, why its workflow cannot be opened.
    is_stale: bool = False  # A version has changed, so rules that are not measured again are paused.

    @property
    def steps(self) -> tuple[Task, ...]:
        return (*self.other_tasks, self)

    def record_consent(self, allowed: Collection[str], denied: Collection[str] = ()) -> Task:
        """Add the user's answers about node types to every workflow of the task."""
        return replace(
            self,
            workflow=self.workflow and self.workflow.allow_nodes(allowed),
            denied_nodes=tuple(sorted({*self.denied_nodes, *denied} - set(allowed))),
            other_tasks=tuple(task.record_consent(allowed, denied) for task in self.other_tasks),
        )


def plan_recheck(setup: Setup, standing: Standing) -> Task:
    """A task for every applied workload, or with none applied, for the newest run."""
    basis = standing.basis
    if basis is None:
        raise BadInputError("This install has not been tuned yet, so there is nothing to re-check.")
    tasks, skipped_runs = [], {}
    for run in standing.recheck_runs:
        try:
            tasks.append(_plan_step(setup.install.root, setup.install.code, run, basis))
        except BadInputError as error:
            skipped_runs[run.id] = error.message
    if not tasks:
        raise BadInputError(f"{skipped_runs[basis.id]} Tune afresh instead of re-checking.")
    *other_tasks, last = tasks
    return replace(
        last, other_tasks=tuple(other_tasks), skipped_runs=skipped_runs, is_stale=bool(standing.changed)
    )


def _plan_step(root: Path, code: Path, run: Result, basis: Result) -> Task:
    """The launcher is shared, so every step starts from the process settings of `basis`."""
    config = replace(run.config, process=basis.config.process)
    return Task(
        budget=run.budget or tuning_table().budgets["quick"],
        workflow=load_kept_workflow(root, run, code),
        sizes=run.sizes,
        restrictions=run.restrictions,
        previous=replace(run, config=config, always=basis.always),
    )
