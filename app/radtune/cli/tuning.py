"""Commands that measure, and that show or restore what was measured."""

import statistics
from argparse import Namespace

import msgspec
from msgspec.structs import replace

from radtune.catalog.tuning import tuning_table
from radtune.cli.console import Console
from radtune.cli.review import get_consent, plan_keys, review
from radtune.comfy.install import locate
from radtune.comfy.server import PromptError
from radtune.core.errors import BadInputError
from radtune.core.untrusted import printable
from radtune.machine.detect import detect
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import Setup, examine
from radtune.setup.planner import propose
from radtune.tuning import comparison, tuner
from radtune.tuning.places import places_of
from radtune.tuning.policy import propose_result
from radtune.tuning.report import markdown
from radtune.tuning.restrictions import parse_restrictions
from radtune.tuning.results import Result, describe_times
from radtune.tuning.rule_changes import RULES_REMOVED
from radtune.tuning.standing import changes_since, standing_of
from radtune.tuning.store import describe_workload, find_result
from radtune.tuning.task import Task, plan_recheck
from radtune.tuning.unfinished import unfinished_task
from radtune.tuning.workflow import (
    ConsentRequiredError,
    Workflow,
    WorkflowError,
    open_workflow,
    recent_workflow,
)

_BAR_WIDTH = 30


def tune(options: Namespace, console: Console) -> object:
    found = examine(options.folder, detect(), Request(), console.job)
    result = _measure(found, options, console)
    _show_result(result, console)
    proposal = propose_result(found, result)
    applied = options.apply and not options.dry_run
    if options.apply or options.dry_run:
        review(proposal, console)
    else:
        console.say(
            f'Nothing was changed. To use these choices: radtune restore "{options.folder}" {result.id}'
        )
    if applied:
        # --apply agrees to our own files, but not to a change in the user's settings or a loss of rules.
        removes_rules = any(finding.id == RULES_REMOVED for finding in proposal.findings)
        get_consent(proposal, console, given=options.yes or not (proposal.notes or removes_rules))
        carry_out(proposal, console.job, probe=False)
        console.say(f"Applied. Start ComfyUI with {found.install.launcher}")
    return {
        **msgspec.structs.asdict(result),
        "run": result.id,
        "find_mode": proposal.command.env.get("MIOPEN_FIND_MODE")
        if "find_mode" in result.config.process
        else None,
        **plan_keys(proposal, applied=applied),
    }


def restore(options: Namespace, console: Console) -> object:
    found = examine(options.folder, detect(), Request(), console.job)
    result = find_result(found.install.root, options.run)
    proposal = propose_result(found, result)
    console.say(f"Run {result.id}: {result.headline}")
    if changed := changes_since(result, found.versions):
        console.say(
            f"Changed since: {'; '.join(changed)}. Its speed choices may stay paused until a re-check."
        )
    review(proposal, console)
    if not options.dry_run:
        get_consent(proposal, console, given=options.yes)
        carry_out(proposal, console.job, probe=False)
    return {"run": result.id, "changed": changed, **plan_keys(proposal, applied=not options.dry_run)}


def report(options: Namespace, console: Console) -> object:
    text = markdown(find_result(locate(options.folder).root, options.run))
    console.say(text)
    return {"markdown": text}


def compare(options: Namespace, console: Console) -> object:
    found = comparison.compare(options.folder, options.other)
    for install in found.installs:
        console.say(f"{install.name}: run {install.run} of {install.folder}")
    console.say(f"Both on {found.workload}, with their tuned settings:")
    _show_bars([(row.label, *row.seconds) for row in found.rows], [i.name for i in found.installs], console)
    for line in (*found.notes, found.verdict):
        console.say(line)
    return found


def status(options: Namespace, console: Console) -> object:
    found = examine(options.folder, detect(), Request(), console.job)
    standing = standing_of(found)
    now = standing.versions
    result = next(reversed(standing.runs), None)
    pending = [step.summary for step in propose(found).plan.steps]
    console.say(f"{found.install.root}: {', '.join(f'{name} {value}' for name, value in now.items())}")
    console.say("Set-up has changes to make." if pending else "Set-up is up to date.")
    console.say(f"Last benchmark, {result.time}: {result.headline}" if result else "Not benchmarked yet.")
    for run in standing.source_runs:
        suffix = ", which needs a re-check" if run in standing.stale_runs else ""
        console.say(f"In use: {describe_workload(found.install.root, run)}{suffix}")
    if standing.changed:
        console.say(f"Changed since: {'; '.join(standing.changed)}. Tune again with --recheck.")
    console.show_findings(standing.unreadable)
    return {
        "route": found.target.route,
        "versions": now,
        "pending": pending,
        "changed": standing.changed,
        "result": result,
        "applied_run": standing.applied and standing.applied.id,
        "source_runs": [run.id for run in standing.source_runs],
        "stale_runs": [run.id for run in standing.stale_runs],
        "findings": standing.unreadable,
    }


def _measure(found: Setup, options: Namespace, console: Console) -> Result:
    task = _task(found, options, console).record_consent(options.allow_node)
    task = task.record_consent(_get_resumed_consent(found, task))
    try:
        return _tune_with_consent(found, task, console)
    except (WorkflowError, PromptError) as error:
        if options.workflow or options.recheck or not task.workflow:
            if isinstance(error, ConsentRequiredError):
                flags = " ".join(f'--allow-node "{node_type}"' for node_type in error.node_types)
                error.message += f" To run them, add {flags}."
            raise
        # The user never named it, and its models or inputs may be long gone.
        console.say(f"{error.message} Using a built-in workload instead.")
        return tuner.tune(found, replace(task, workflow=None), console.job)


def _get_resumed_consent(found: Setup, task: Task) -> set[str]:
    """The node types that the user allowed in an interrupted run of the same workflows."""
    interrupted = unfinished_task(found.install.root)
    graphs = [step.workflow.graph for step in task.steps if step.workflow]
    workflows = [step.workflow for step in interrupted.steps if step.workflow] if interrupted else []
    if graphs != [workflow.graph for workflow in workflows]:
        return set()
    return {node_type for workflow in workflows for node_type in workflow.allowed_nodes}


def _tune_with_consent(found: Setup, task: Task, console: Console) -> Result:
    """Ask about each node type that the tuner refuses. --yes is no answer, and neither is piped input."""
    while True:
        try:
            return tuner.tune(found, task, console.job)
        except ConsentRequiredError as error:
            is_unchosen = task.previous is None and task.workflow and not task.workflow.is_chosen
            if is_unchosen or not console.interactive or set(error.node_types) & set(task.denied_nodes):
                raise
            console.say(error.message)
            try:
                allowed = [name for name in error.node_types if console.ask(f"Run {printable(name)}?")]
            except BadInputError:  # End of input. Windows reports NUL as a terminal.
                raise error from None
            if allowed != error.node_types and not task.other_tasks:
                raise
            task = task.record_consent(allowed, error.node_types)


def _task(found: Setup, options: Namespace, console: Console) -> Task:
    restrictions, standing = parse_restrictions(options.pin, options.exclude), standing_of(found)
    console.show_findings(standing.unreadable)
    if options.recheck and restrictions.fixed:
        raise BadInputError("A re-check keeps the earlier run's pins. To change them, leave out --recheck.")
    previous = standing.basis if options.recheck else None
    if options.recheck and not (previous and (options.workflow or options.builtin)):
        task = plan_recheck(found, standing)
        for run in standing.recheck_runs:
            console.say(f"Re-checking {describe_workload(found.install.root, run)}")
        other_tasks = tuple(replace(other, sizes=options.sizes or other.sizes) for other in task.other_tasks)
        return replace(task, sizes=options.sizes or task.sizes, other_tasks=other_tasks)
    budgets = tuning_table().budgets
    return Task(
        budget=budgets.get(options.budget, options.budget),
        workflow=None if options.builtin else _workflow(found, options, console),
        sizes=options.sizes or "one",
        experiments=options.experiments,
        restrictions=previous.restrictions if previous else restrictions,
        previous=previous,
    )


def _workflow(found: Setup, options: Namespace, console: Console) -> Workflow | None:
    code = found.install.code
    workflow = (
        open_workflow(options.workflow, code)
        if options.workflow
        else recent_workflow(places_of(found).output, code)
    )
    if workflow is None:
        return None
    console.say("Your workflow, which saves nothing while Radtune runs it:")
    console.say("\n".join(workflow.summary), indent=2)
    if options.workflow:
        # To name a file is to ask for it, but perhaps not for the code that it brings along.
        if workflow.custom and not options.yes:
            console.confirm("Run it?")
        return workflow
    if options.yes:
        if not workflow.custom:
            return workflow
        console.say("It has custom nodes and you did not choose it, so it is not run.")
    elif console.interactive and console.ask("Tune on it? With no, a built-in workload is used."):
        return replace(workflow, is_chosen=True)
    console.say("Using a built-in workload. --workflow FILE uses your own.")
    return None


def _show_result(result: Result, console: Console) -> None:
    _show_bars(result.bars, ["before", "after"], console)
    for line in (*result.sentences, result.headline):
        console.say(line)


def _show_bars(bars: list[tuple[str, list[float], list[float]]], sides: list[str], console: Console) -> None:
    longest = max(statistics.median(times) for _, *pair in bars for times in pair if times)
    width, side_width = max(len(label) for label, _, _ in bars) + 2, max(map(len, sides)) + 1
    for label, *pair in bars:
        for name, side, times in zip((label, ""), sides, pair, strict=True):
            bar = "#" * max(1, round(_BAR_WIDTH * statistics.median(times) / longest)) if times else ""
            console.say(f"{name:<{width}}{side:<{side_width}}{bar:<{_BAR_WIDTH}} {describe_times(times)}")
