"""After a change: the earlier winner against its nearest rivals."""

import math

from msgspec.structs import replace

from radtune.catalog.knobs import Setting
from radtune.comfy.server import PromptError, ServerLostError
from radtune.tuning.contest import Contest, Pick
from radtune.tuning.course import Course
from radtune.tuning.process_search import prepare
from radtune.tuning.records import Config, Site
from radtune.tuning.results import Result
from radtune.tuning.search import Found, plan_time


def recheck(course: Course, previous: Result) -> Found:
    process = course.bench.terms.start

    def settle(contest: Contest, site: Site) -> Pick | None:
        winner, rivals = _old_field(previous, site)
        pick = contest.check(winner)
        if pick is None:
            return None
        old, safe = (course.bench.trial(site, process, setting) for setting in (pick.setting, pick.line[0]))
        if (old.first_seconds or 0) > 2 * (safe.first_seconds or math.inf):
            # It may have collapsed, or be compiling. As a rival it costs one more call to find out.
            pick, rivals = replace(pick, line=pick.line[:1]), [pick.setting]
        return contest.defend(pick, rivals)

    try:
        if process != course.bench.terms.present.process:
            prepare(course, Config(process, previous.config.rules))
        winner = course.survey(process, settle)
    except (PromptError, ServerLostError) as error:
        error.message += " The earlier settings no longer run, so tune afresh instead of re-checking."
        raise
    plan_time(course, [])
    return Found(winner, previous.always)


def _old_field(previous: Result, site: Site) -> tuple[Setting, list[Setting]]:
    """The winner and its rivals: ComfyUI's own, the runner-up, and the other state of the library."""
    choices = [choice for choice in previous.choices if choice.stage == site.stage]
    choice = min(choices, key=lambda choice: choice.site != site.id, default=None)
    winner = site.brief(choice.setting) if choice else {}
    others = [
        trial
        for trial in previous.trials
        if choice
        and trial.site == choice.site
        and trial.seconds
        and not trial.problem
        and trial.setting not in (winner, {})
    ]
    nearest = [min(others, key=lambda trial: trial.median).setting] if others else []
    flipped = {"library": "off" if site.full(winner).get("library") == "on" else "on"}
    return winner, [site.brief(setting) for setting in ({}, *nearest, winner | flipped)]
