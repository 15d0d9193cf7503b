"""From what the search found to choices, rejections and notes in plain words."""

import statistics

from radtune.catalog.knobs import knob_table
from radtune.tuning.confirm import Confirmed
from radtune.tuning.contest import Pick
from radtune.tuning.course import Course
from radtune.tuning.evidence import MARGIN, spread
from radtune.tuning.pinning import pin_notes, pins_held
from radtune.tuning.results import Choice, Rejection, Trial, Why

_NOISY = 0.1


def choices(course: Course, confirmed: Confirmed, library: str) -> list[Choice]:
    return [_choice(course, pick, confirmed, library) for pick in confirmed.lineup.picks.values()]


def rejections(course: Course, library: str) -> list[Rejection]:
    labels = {site.id: site.label for site in (*course.sites.values(), *course.hopeless)}

    def rejection(trial: Trial) -> Rejection:
        setting = trial.setting | {
            k: v for k, v in trial.process.items() if course.bench.terms.start.get(k) != v
        }
        words = knob_table().describe(setting, library) if setting or trial.stage else "the combined winner"
        subject = labels.get(trial.site, "The workflow")
        return Rejection(trial.stage, setting, f"{subject} with {words} was rejected: {trial.problem}.")

    return [rejection(trial) for trial in course.bench.trials.values() if trial.problem]


def notes(course: Course, confirmed: Confirmed, library: str) -> list[str]:
    bench, process = course.bench, confirmed.lineup.process
    spreads = [spread(trial.seconds) for trial in bench.trials.values() if len(trial.seconds) > 4]
    tuned_models = {site.model for site in course.sites.values()}
    cases = [
        (process, f"In the launcher: {knob_table().describe(process, library)}."),
        ("tiles" in bench.own_fallbacks, "Left alone, ComfyUI runs out of memory here and decodes in tiles."),
        (
            "attention" in bench.own_fallbacks,
            "Your attention back end fails at times, and ComfyUI uses PyTorch's instead.",
        ),
        (bench.logbook.resumed, "An interrupted run was resumed."),
        (
            confirmed.unconfirmed,
            "Some settings looked faster, but not on the whole workflow, so nothing changes.",
        ),
        (
            bench.ran_out_of_time,
            "The time ran out before every setting was tried. A larger budget tries more.",
        ),
        (
            bench.was_busy or (spreads and statistics.median(spreads) > _NOISY),
            "This PC was busy with something else, so small gains could not be told from noise.",
        ),
        *(
            (
                site.model not in tuned_models,
                f"{site.label} has no setting that is known to work, and is left alone.",
            )
            for site in course.hopeless
        ),
        *(
            (
                not reference.independent,
                f"The image of {course.sites[key].label} could not be checked: there was none to compare "
                "with.",
            )
            for key, reference in course.references.items()
        ),
    ]
    pins = pin_notes(bench, process, list(confirmed.lineup.picks.values()), library)
    return [*pins, *(note for applies, note in cases if applies)]


def _choice(course: Course, pick: Pick, confirmed: Confirmed, library: str) -> Choice:
    bench, site, calls = course.bench, pick.site, course.calls(pick.site)

    def times(trial: Trial) -> list[float]:
        known = trial.seconds or [trial.first_seconds or 0]
        return [] if trial.problem else [seconds * calls for seconds in known]

    old = bench.trial(site, bench.terms.start, site.brief(site.setting))
    timed = [t for t in bench.at(site) if t.setting == pick.setting and not t.problem] or [old]
    new = max(timed, key=lambda t: (len(t.seconds) > 1, t.process == confirmed.lineup.process))
    before, after = times(old), times(old if old.setting == pick.setting and not old.problem else new)
    own_is_wrong = bench.trial(site, bench.terms.start, {}).problem is not None
    why: Why = "correctness" if own_is_wrong else "speed" if pick.setting else "default"
    words = knob_table().describe(pick.setting, library)
    if not before:
        sentence = f"{words}, because the present setting does not work"
    elif old.setting == pick.setting:
        sentence = f"{words} stays; nothing right was measurably faster"
    elif (ratio := statistics.median(before) / statistics.median(after)) >= MARGIN:
        sentence = f"{ratio:.2f} times as fast with {words}"
    elif pins_held(bench.terms.restrictions, {}, [pick]):
        sentence = f"{words}, to follow your pin, at {ratio:.2f} times the speed"
    else:
        sentence = (
            f"{words} is the best once the wait at each new size counts"
            if bench.terms.miopen
            else f"slightly faster with {words}"
        )
    return Choice(
        stage=site.stage,
        site=site.id,
        label=site.label,
        calls=calls,
        setting=pick.setting,
        why=why,
        before=before,
        after=after,
        sentence=f"{site.label}: {sentence}.",
    )
