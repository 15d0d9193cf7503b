"""The search: every site's stage knobs, then one process knob after another on top of the winners."""

import functools
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import ProcessKnob, Value, knob_table
from radtune.comfy.server import ServerLostError
from radtune.core.errors import RadtuneError
from radtune.tuning.course import Course, Lineup
from radtune.tuning.process_search import ProcessSearch
from radtune.tuning.records import key_of
from radtune.tuning.stage_search import race_sites, settled_once
from radtune.tuning.workflow import WorkflowError

_CALLS_PER_SITE, _RUNS_PER_PROCESS, _CLOSING_RUNS, _START_SECONDS = 20, 4, 10, 20  # For estimates only.


class Found(Struct, frozen=True):
    winner: Lineup
    needed: tuple[str, ...] = ()  # Process knobs without which the image is wrong.


def explore(course: Course) -> Found:
    bench, terms = course.bench, course.bench.terms
    surveyed, needed = _survey(course)
    plan_time(course, terms.candidates)
    bench.state(surveyed.process)
    bench.lab.reload()  # So that every race is also the check after a reload.
    best = race_sites(course, surveyed, knob_table().stage)
    processes = ProcessSearch(course)
    for knob, value in terms.candidates:
        if bench.pace.spare < 0 and not best.problem and knob.name not in terms.restrictions.pinned:
            bench.ran_out_of_time = True
        elif rival := settled_once(
            course,
            key_of(best.process, knob.name, value.name),
            functools.partial(processes.challenge, best, knob, value),
        ):
            needed += [knob.name] * bool(best.problem)
            best = rival
    if best.problem:
        raise RadtuneError(
            f"After its models are reloaded, ComfyUI gives no right image with any setting: {best.problem}."
        )
    return Found(best, tuple(needed))


def plan_time(course: Course, candidates: Sequence[tuple[ProcessKnob, Value]]) -> None:
    usage = course.usage
    if not course.sites:
        raise _nothing_to_tune(course)
    whole = course.bench.workflow_seconds = course.run_seconds
    steps = {key: _CALLS_PER_SITE * usage[key].seconds / usage[key].calls for key in course.sites}
    steps |= {key_of(k.name, v.name): _START_SECONDS + _RUNS_PER_PROCESS * whole for k, v in candidates}
    course.bench.pace.plan(steps, 2 * _START_SECONDS + _CLOSING_RUNS * whole)


def _survey(course: Course) -> tuple[Lineup, list[str]]:
    """If the present launch cannot finish one run, each thing that can be switched off is, in turn."""
    bench, start, failures = course.bench, course.bench.terms.start, list[RadtuneError]()
    remedies = [{k.name: v.name} for k, v in bench.terms.candidates if v.name == "off" and v.flag]
    for remedy in [{}, *(remedy for remedy in remedies if start | remedy != start)]:
        bench.terms = replace(bench.terms, start=start | remedy)
        try:
            surveyed = course.survey(start | remedy, lambda contest, site: contest.check(site.setting))
        except ServerLostError as error:
            failures.append(error)
            continue
        if surveyed.picks or not course.hopeless:
            return surveyed, list(remedy)
        failures.append(_nothing_to_tune(course))
    raise failures[0]


def _nothing_to_tune(course: Course) -> RadtuneError:
    if causes := [trial.problem for trial in course.bench.trials.values() if trial.problem]:
        return RadtuneError(f"ComfyUI gave no right image with any setting: {causes[0]}.")
    return WorkflowError("This workflow has no sampling, VAE decode or upscaling that Radtune can tune.")
