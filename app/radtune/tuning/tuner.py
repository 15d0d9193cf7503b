"""A tuning run from start to finish."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.catalog.knobs import ProcessKnob, Setting, Value, knob_table
from radtune.catalog.tuning import STAGE_NAMES, tuning_table
from radtune.changes.locks import locked
from radtune.comfy.running import require_stopped
from radtune.comfy.server import PromptError
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.files import data_folder_for
from radtune.core.progress import Job
from radtune.setup.examine import Setup
from radtune.setup.launch import connected
from radtune.setup.planner import propose
from radtune.tuning import wording, workloads
from radtune.tuning.bench import Bench, Terms
from radtune.tuning.candidates import process_candidates
from radtune.tuning.confirm import Confirmed, confirm
from radtune.tuning.course import Course
from radtune.tuning.figures import Watcher, trial_row
from radtune.tuning.lab import Lab
from radtune.tuning.logbook import Logbook
from radtune.tuning.merging import merge_results
from radtune.tuning.pace import Pace
from radtune.tuning.pinning import narrowed
from radtune.tuning.places import places_of
from radtune.tuning.policy import in_force, installed_policy
from radtune.tuning.previews import forget_drafts, keep_previews
from radtune.tuning.recheck import recheck
from radtune.tuning.records import Config, Description, key_of
from radtune.tuning.results import Result
from radtune.tuning.scratch import Scratch
from radtune.tuning.search import Found, explore
from radtune.tuning.store import allocate_run_time, keep_workflow, kept_folder, save_result
from radtune.tuning.task import Task
from radtune.tuning.unfinished import resumable
from radtune.tuning.workflow import ConsentRequiredError, WorkflowError

_NO_SEARCH = {"find_mode": "2"}


def tune(setup: Setup, task: Task, job: Job, watch: Watcher = lambda _: None) -> Result:
    """Measure every step of `task`, and return one result with the rules of all. The install is unchanged."""
    install = setup.install
    if not install.runs_here:
        raise BadInputError(
            f"{install.root} is an install for another operating system, so it cannot run here."
        )
    if setup.packs:
        raise BadInputError("This card's kernels are not installed yet. Run set-up first.")
    for step in task.steps:
        step.restrictions.require_known(setup.target.route)
    with locked(install.root):
        require_stopped(install.code)
        _require_consent(setup, task, job)
        results, skipped_runs, errors = list[Result](), dict(task.skipped_runs), list[RadtuneError]()
        for step in task.steps:
            try:
                with _open_lab(setup, step, job) as (lab, scratch):
                    result, logbook = _measure(setup, task, step, results, lab, scratch, job, watch)
                    lab.stop()  # Its kernel databases are complete once it has exited.
                    _keep(install.root, result, step, scratch)
                results.append(result)
            except (WorkflowError, PromptError) as error:
                if step.previous is None or _is_unanswered(error, task):
                    raise
                errors.append(error)
                skipped_runs[step.previous.id] = error.message
        if not results:
            raise errors[-1]
        merged = merge_results(results, skipped_runs, pause_others=task.is_stale)
        merged = replace(merged, always=_always(merged.config, merged.always, {}))
        save_result(install.root, merged)
        logbook.close()
    return merged


def run_search(bench: Bench, previous: Result | None) -> tuple[Course, Found, Confirmed]:
    course = Course(bench)
    found = recheck(course, previous) if previous else explore(course)
    return course, found, confirm(course, found, brisk=previous is not None)


@contextlib.contextmanager
def _open_lab(setup: Setup, task: Task, job: Job) -> Iterator[tuple[Lab, Scratch]]:
    job.report("Starting a private copy of ComfyUI")
    timeout_seconds = routes.route(setup.target.route).first_run_limit_seconds
    own_workflow, cold = task.workflow is not None, task.sizes == "many"
    with (
        Scratch(setup, places_of(setup), own_workflow=own_workflow, cold=cold) as scratch,
        Lab(scratch.command_for, timeout_seconds, job) as lab,
    ):
        yield lab, scratch


def _require_consent(setup: Setup, task: Task, job: Job) -> None:
    """Check the workflows of all steps first, so that no question interrupts a long re-check."""
    steps = [step for step in task.steps if step.workflow]
    if not (task.other_tasks and steps):
        return
    node_types = set[str]()
    with _open_lab(setup, steps[0], job) as (lab, _):
        lab.describe(setup.choices.tuned.lasting)
        for workflow in filter(None, (step.workflow for step in steps)):
            try:
                workloads.load_workflow(lab, workflow)
            except WorkflowError as error:  # Any other cause is recorded when its step runs.
                if isinstance(error, ConsentRequiredError) and _is_unanswered(error, task):
                    node_types.update(error.node_types)
    if node_types:
        raise ConsentRequiredError(node_types)


def _is_unanswered(error: RadtuneError, task: Task) -> bool:
    return isinstance(error, ConsentRequiredError) and set(error.node_types).isdisjoint(task.denied_nodes)


def _measure(
    setup: Setup,
    whole_task: Task,
    task: Task,
    earlier_results: Sequence[Result],
    lab: Lab,
    scratch: Scratch,
    job: Job,
    watch: Watcher,
) -> tuple[Result, Logbook]:
    """Measure `task`, one step of `whole_task`."""
    tuned = setup.choices.tuned
    likely = task.previous.config.process if task.previous else tuned.lasting
    found = lab.describe(likely)
    workload = (
        workloads.load_workflow(lab, task.workflow)
        if task.workflow
        else workloads.load_suite(lab, scratch, found, task.budget, job)
    )
    launch = propose(setup).command
    present = in_force(installed_policy(places_of(setup)), tuned, found.stamp, launch)
    terms = _terms(setup, task, scratch, found, present)
    inputs = key_of(
        lab.graph,
        launch.args,
        launch.env,
        msgspec.to_builtins(present),
        task.sizes,
        task.budget,
        bool(task.previous),
        msgspec.to_builtins(task.restrictions),
        setup.versions,
    )
    logbook = Logbook(
        data_folder_for(setup.install.root) / "logbook.json",
        key_of(found.stamp),
        hashlib.sha256(inputs.encode()).hexdigest(),
    )
    if not logbook.resumed:
        forget_drafts(setup.install.root)
        scratch.forget_kernels()
    if present.process == tuned.process:
        scratch.borrow_kernels(present.process)
    for earlier in earlier_results:  # Only the last result's kernels are installed.
        scratch.borrow_kernels(earlier.config.process, kept_folder(setup.install.root, earlier) / "kernels")
    bench = Bench(lab, logbook, Pace(task.budget, lab.now, job), terms)
    library = "MIOpen" if terms.miopen else routes.route(terms.route).convolution_library
    bench.watch = lambda label, trial: watch(trial_row(label, trial, bench.terms.start, library))
    with resumable(setup.install.root, whole_task):
        course, searched, confirmed = run_search(bench, task.previous)
    config = course.config(confirmed.lineup)
    unhooked = [
        f"{name} cannot be tuned in this ComfyUI." for s, name in STAGE_NAMES.items() if s not in found.stages
    ]
    return Result(
        time=allocate_run_time(setup.install.root),
        library=library,
        stamp=found.stamp,
        versions=setup.versions,
        workload=workload,
        sizes=task.sizes,
        budget=task.budget,
        restrictions=task.restrictions,
        speedup=round(confirmed.speedup, 3),
        before=confirmed.before,
        after=confirmed.after,
        decibels=confirmed.decibels,
        was_broken=confirmed.was_broken,
        config=config,
        always=_always(config, searched.needed, tuned.lasting),
        choices=wording.choices(course, confirmed, library),
        rejected=wording.rejections(course, library),
        notes=[*wording.notes(course, confirmed, library), *unhooked],
        trials=[t for t in bench.trials.values() if t.problem or t.seconds or t.first_seconds],
    ), logbook


def _terms(setup: Setup, task: Task, scratch: Scratch, found: Description, present: Config) -> Terms:
    table, miopen = tuning_table(), "miopen" in connected(setup.runtime, setup.target)
    slow = task.sizes == "one" and task.budget >= table.budgets["thorough"]
    command = scratch.command_for(present.process)
    candidates = process_candidates(setup, command, found, slow=slow, experiments=task.experiments)
    every = process_candidates(setup, command, found, slow=True, experiments=True)
    start: Setting = task.previous.config.process if task.previous else present.process
    library_in_use = found.library_on or any(rule.setting.get("library") == "on" for rule in present.rules)
    if miopen and not library_in_use:
        # It changes nothing as yet, and a search can take half an hour or reset the driver.
        start = _NO_SEARCH | start
    return Terms(
        route=setup.target.route,
        gpu=found.gpu,
        miopen=miopen,
        budget=task.budget,
        first_limit=routes.route(setup.target.route).first_run_limit_seconds,
        images_per_size=table.images_per_size[task.sizes],
        present=present,
        start=start,
        candidates=narrowed(task.restrictions, candidates, every, found.process),
        restrictions=task.restrictions,
    )


def _always(config: Config, needed: tuple[str, ...], lasting: Setting) -> tuple[str, ...]:
    """FAST outlasts the speed choices too: without it, MIOpen would search again, which can reset
    the driver.
    """
    needs_library = any(rule.safe.get("library") == "on" for rule in config.rules)

    def stays(knob: ProcessKnob, value: Value) -> bool:
        if knob.name in _NO_SEARCH:
            return needs_library or value.state == _NO_SEARCH[knob.name]
        return knob.name in needed or lasting.get(knob.name) == value.name

    return tuple(knob.name for knob, value in knob_table().chosen(config.process) if stays(knob, value))


def _keep(root: Path, result: Result, task: Task, scratch: Scratch) -> None:
    kept = kept_folder(root, result)
    if task.workflow:
        keep_workflow(root, result, task.workflow)
    scratch.keep_kernels(result.config.process, kept / "kernels")
    keep_previews(root, result)
    save_result(root, result)
    scratch.forget_kernels()
