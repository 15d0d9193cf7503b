"""One pass over the workflow that races stage knobs at every site."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from radtune.catalog.knobs import StageKnob
from radtune.tuning.contest import Contest, Pick
from radtune.tuning.course import Course, Lineup
from radtune.tuning.records import key_of
from radtune.tuning.results import Trial

_SLIGHT_SHARE = 0.02  # Of the time in all stages.


class _Settled(Struct, frozen=True):
    """What the logbook keeps of a finished race."""

    lineup: Lineup | None
    trials: dict[str, Trial]


def race_sites(course: Course, lineup: Lineup, knobs: Sequence[StageKnob]) -> Lineup:
    bench, usage = course.bench, course.usage
    total = sum(entry.seconds for entry in usage.values())
    leading = lineup.process == bench.terms.start

    def improve(contest: Contest, pick: Pick) -> Lineup | None:
        site = pick.site
        if leading:
            bench.pace.begin(f"Racing the settings of {site.label}", site.id)
        slight = usage[site.id].seconds < _SLIGHT_SHARE * total
        bench.await_calm()
        # Stage knobs gain the most, so they may use up what process knobs would get.
        until = (
            bench.pace.share(site.id, among=course.sites) if leading else bench.lab.now() + bench.pace.spare
        )
        better = contest.improve(pick, [k for k in knobs if k.name == "library" or not slight], until)
        return Lineup(lineup.process, {site.id: better}) if better else None

    def settle(contest: Contest, pick: Pick) -> Pick | None:
        key = key_of(lineup.process, pick.site.id, [knob.name for knob in knobs])
        settled = settled_once(course, key, lambda: improve(contest, pick))
        return settled.picks[pick.site.id] if settled else None

    return course.visit(lineup, settle)


def settled_once(course: Course, key: str, race: Callable[[], Lineup | None]) -> Lineup | None:
    """A race that an interrupted run finished is not held again."""

    def run() -> _Settled:
        before = {
            name: len(trial.seconds) for name, trial in course.bench.trials.items() if not trial.problem
        }
        lineup = race()
        return _Settled(
            lineup,
            {n: t for n, t in course.bench.trials.items() if t.problem or before.get(n) != len(t.seconds)},
        )

    settled = course.bench.logbook.recall(key, _Settled, run)
    course.bench.trials |= settled.trials
    return settled.lineup
