"""What there is to choose from before a run, and to look at after one."""

import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.catalog.tuning import tuning_table
from radtune.core.errors import BadInputError
from radtune.setup.examine import Setup
from radtune.setup.planner import Proposal
from radtune.tuning.places import Places, places_of
from radtune.tuning.policy import Policy, installed_policy, propose_result
from radtune.tuning.previews import Previews, load_previews
from radtune.tuning.restrictions import knob_values
from radtune.tuning.results import Result
from radtune.tuning.standing import Standing, changes_since, standing_of
from radtune.tuning.store import describe_workload
from radtune.tuning.task import Task, plan_recheck
from radtune.tuning.unfinished import unfinished_task
from radtune.tuning.workflow import Workflow, open_workflow, recent_workflow


class Outlook(Struct, frozen=True, kw_only=True):
    root: Path
    output: Path
    route: routes.RouteName
    library: str
    knobs: dict[str, tuple[str, ...]]
    standing: Standing
    workflow: Workflow | None
    recheck: Task | None
    recheck_workloads: list[str]
    unfinished: Task | None

    @property
    def usual_task(self) -> Task:
        """A new run starts from the last one's answers, so that it drops no pin unasked."""
        task, basis = Task(budget=tuning_table().budgets["standard"]), self.standing.basis
        return replace(task, sizes=basis.sizes, restrictions=basis.restrictions) if basis else task


class Review(Struct, frozen=True, kw_only=True):
    result: Result
    previews: Previews
    proposal: Proposal
    changed: list[str]  # Since it was measured.
    newest: bool
    in_use: bool
    places: Places
    policy: Policy | None  # As installed when the proposal named the rules that it removes.

    def is_stale(self) -> bool:
        return self.proposal.is_stale() or installed_policy(self.places) != self.policy


def outlook_of(setup: Setup, workflow: Path | None) -> Outlook:
    """With no workflow named, that of the newest image is offered."""
    install, route = setup.install, setup.target.route
    standing, output, recheck = standing_of(setup), places_of(setup).output, None
    with contextlib.suppress(BadInputError):  # Nothing can be re-checked; a full run is still on offer.
        recheck = plan_recheck(setup, standing)
    return Outlook(
        root=install.root,
        output=output,
        route=route,
        library=standing.basis.library if standing.basis else routes.route(route).convolution_library,
        knobs=knob_values(route),
        standing=standing,
        workflow=open_workflow(workflow, install.code) if workflow else recent_workflow(output, install.code),
        recheck=recheck,
        recheck_workloads=[describe_workload(install.root, run) for run in standing.recheck_runs],
        unfinished=unfinished_task(install.root),
    )


def review_of(setup: Setup, result: Result) -> Review:
    standing, places = standing_of(setup), places_of(setup)
    return Review(
        places=places,
        policy=installed_policy(places),
        result=result,
        previews=load_previews(setup.install.root, result),
        proposal=propose_result(setup, result),
        changed=changes_since(result, setup.versions),
        newest=all(run.time <= result.time for run in standing.runs),
        in_use=standing.applied is not None and standing.applied.id == result.id,
    )
