"""The combined winner against the present settings: end to end, in a fresh process, and after a reload."""

from collections.abc import Container

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import Setting, knob_table
from radtune.core.errors import RadtuneError
from radtune.tuning.contest import Pick
from radtune.tuning.course import Course, Lineup
from radtune.tuning.duel import Side, duel
from radtune.tuning.evidence import MIN_ROUNDS, claim
from radtune.tuning.pinning import pins_held
from radtune.tuning.records import Run, key_of
from radtune.tuning.results import Trial
from radtune.tuning.search import Found

SAME_IMAGE_DECIBELS = 40


class Confirmed(Struct, frozen=True):
    lineup: Lineup
    was_broken: bool = False
    before: Trial | None = None
    after: Trial | None = None
    decibels: float | None = None
    unconfirmed: bool = False  # Gains in the stages did not show in the whole.

    @property
    def speedup(self) -> float:
        if self.before and self.after and not self.unconfirmed:
            return claim(self.before.seconds, self.after.seconds)
        return 1.0


def confirm(course: Course, found: Found, *, brisk: bool) -> Confirmed:
    """Brisk is for a re-check. It leaves out what an earlier run has shown, or what only costs a start."""
    bench, winner = course.bench, found.winner
    present = _present(course, winner)
    bench.pace.close_search()
    bench.pace.begin("Confirming the winner in a fresh ComfyUI")
    while not (brisk and _same(winner, present)) and (less_lossy := _too_lossy(course, winner)):
        winner = less_lossy
    winner = _without_idle_knobs(course, winner)
    broken = _is_wrong(course, present) or any(
        winner.process.get(k) != present.process.get(k) for k in found.needed
    )
    old = Side(bench.terms.present, course.side(Lineup(bench.terms.start, present.picks)).search_cost)
    if not broken and not _same(winner, present):
        if not brisk:
            bench.lab.stop()
        bench.run_whole(old.config, old.trial, keep_as="present")
        broken = not old.time(bench, 0 if winner.process == present.process else MIN_ROUNDS)
    unconfirmed = Confirmed(present)
    while broken or not _same(winner, present):
        bench.lab.stop()
        new = course.side(winner)
        decibels = bench.run_whole(new.config, new.trial, against=None if broken else "present").decibels
        faster = not broken and not new.trial.problem and duel(bench, old, new)
        if not (faster or broken) and _adds_a_pin(course, winner, present):  # It needs times, and no lead.
            faster = new.time(bench, MIN_ROUNDS) and old.time(bench, MIN_ROUNDS)
        broken = broken or old.trial.problem is not None
        if faster or broken or new.trial.problem:
            checked = (
                course.verify(winner) if new.time(bench, 1) else replace(winner, problem=new.trial.problem)
            )
            if checked == winner:
                return Confirmed(winner, broken, None if broken else old.trial, new.trial, decibels)
            winner = _retreat(course, checked, found.needed) if checked.problem else checked
            broken = broken or _is_wrong(course, present)
        else:
            unconfirmed = Confirmed(present, before=old.trial, after=new.trial, unconfirmed=True)
            if (plainer := _with_present_process(course, winner, found.needed)) == winner:
                break
            winner = plainer
        old = Side(old.config, old.search_cost)
    return unconfirmed


def _present(course: Course, winner: Lineup) -> Lineup:
    picks = {
        key: replace(pick, line=[pick.site.brief(pick.site.setting)]) for key, pick in winner.picks.items()
    }
    return Lineup(course.bench.terms.present.process, picks)


def _is_wrong(course: Course, present: Lineup) -> bool:
    bench = course.bench
    return any(
        bench.trial(pick.site, bench.terms.start, pick.setting).problem for pick in present.picks.values()
    )


def _adds_a_pin(course: Course, winner: Lineup, present: Lineup) -> bool:
    restrictions = course.bench.terms.restrictions
    new, old = (pins_held(restrictions, one.process, one.picks.values()) for one in (winner, present))
    return bool(new - old)


def _same(one: Lineup, other: Lineup) -> bool:
    return one.process == other.process and all(
        pick.setting == other.picks[key].setting for key, pick in one.picks.items()
    )


def _without_idle_knobs(course: Course, winner: Lineup) -> Lineup:
    """The search may begin in another find mode than the user's, which means nothing with MIOpen off."""
    if any(pick.uses_library for pick in winner.picks.values()):
        return winner
    return _mixed(winner, course.bench.terms.present.process, kept=winner.process.keys() - _miopen_knobs())


def _with_present_process(course: Course, winner: Lineup, needed: tuple[str, ...]) -> Lineup:
    """The stages' choices were made for MIOpen's knobs, so those stay."""
    return _mixed(winner, course.bench.terms.present.process, kept={*needed, *_miopen_knobs()})


def _mixed(winner: Lineup, present: Setting, kept: Container[str]) -> Lineup:
    ours = {knob: value for knob, value in winner.process.items() if knob in kept}
    return Lineup(present | ours, winner.picks)


def _miopen_knobs() -> set[str]:
    return {knob.name for knob in knob_table().process if knob.miopen}


def _too_lossy(course: Course, winner: Lineup) -> Lineup | None:
    """A lineup with one lossy choice less, if together they change the final image too much.

    Any change to the sampler's rounding moves the image too, so they are judged on their own.
    """
    bench = course.bench

    def trials(pick: Pick) -> list[Trial]:
        return [trial for trial in bench.at(pick.site) if trial.lossy and trial.setting == pick.setting]

    def exact(pick: Pick) -> Pick:
        while trials(pick) and len(pick.line) > 1:
            pick = replace(pick, line=pick.line[:-1])
        return pick

    lossless = replace(winner, picks={key: exact(pick) for key, pick in winner.picks.items()})
    # Every later stage magnifies an error, so the earliest goes first.
    first = next((key for key, pick in winner.picks.items() if pick != lossless.picks[key]), None)
    if first is None:
        return None
    failure = bench.run_whole(course.config(lossless), Trial(), keep_as="lossless").problem
    run = (
        Run(problem=failure)
        if failure
        else bench.run_whole(course.config(winner), Trial(), against="lossless")
    )
    if (run.decibels or 0) >= SAME_IMAGE_DECIBELS:
        return None
    for trial in trials(winner.picks[first]):
        trial.problem = run.problem or (
            "there is no final image to judge it by"
            if run.decibels is None
            else f"the final image changes too much ({run.decibels:.0f} dB)"
        )
    return replace(winner, picks=winner.picks | {first: lossless.picks[first]})


def _retreat(course: Course, failed: Lineup, needed: tuple[str, ...]) -> Lineup:
    """After a failure that no one site explains: drop the process knobs first, and then every speed
    choice.
    """
    course.bench.trials[key_of("confirmation", failed.process)] = Trial(
        process=failed.process, problem=failed.problem
    )
    if (plainer := _with_present_process(course, failed, needed)).process != failed.process:
        return plainer
    picks = {key: replace(pick, line=pick.line[:1]) for key, pick in failed.picks.items()}
    if picks == failed.picks:
        raise RadtuneError(f"The workflow fails even with the safest settings: {failed.problem}.")
    return _without_idle_knobs(course, Lineup(failed.process, picks))
