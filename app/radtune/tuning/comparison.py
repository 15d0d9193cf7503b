"""Two installs, each with its tuned settings, on one workload."""

import statistics
from pathlib import Path

from msgspec import Struct

from radtune.catalog.tuning import STAGE_NAMES, Stage
from radtune.comfy.discover import find_installs
from radtune.comfy.install import locate
from radtune.core.errors import BadInputError
from radtune.setup.preferences import known_installs
from radtune.tuning.evidence import MARGIN
from radtune.tuning.figures import WHOLE
from radtune.tuning.results import Result
from radtune.tuning.store import get_workload_key, has_results, past_results


class Entrant(Struct, frozen=True):
    name: str
    folder: Path
    run: str
    versions: dict[str, str]


class Row(Struct, frozen=True):
    label: str
    seconds: tuple[list[float], list[float]]


class Comparison(Struct, frozen=True, kw_only=True):
    installs: tuple[Entrant, Entrant]
    workload: str
    rows: list[Row]  # The first one decides.
    faster: int | None  # A position in installs, or None if the difference is within the noise.
    ratio: float
    verdict: str
    notes: list[str]


def compare(one: Path, other: Path) -> Comparison:
    """Their newest runs on a workload that both have run."""
    roots = locate(one).root, locate(other).root
    if roots[0].resolve() == roots[1].resolve():
        raise BadInputError("Both are the same install. Choose two different ones.")
    runs = _common_runs(*roots)
    names = _names(roots, runs)
    rows, notes = _rows(runs)
    times = rows[0].seconds
    quick, slow = sorted((0, 1), key=lambda side: statistics.median(times[side]))
    ratio = statistics.median(times[slow]) / statistics.median(times[quick])
    clear = ratio >= MARGIN and max(times[quick]) < min(times[slow])
    cards = [run.versions.get("GPU", "the processor") for run in runs]
    if cards[0] != cards[1]:
        notes.append(f"They ran on different hardware: {cards[0]} and {cards[1]}.")
    first, second = (Entrant(names[i], roots[i], runs[i].id, runs[i].versions) for i in (0, 1))
    return Comparison(
        installs=(first, second),
        workload=runs[0].workload,
        rows=rows,
        faster=quick if clear else None,
        ratio=round(ratio, 3),
        verdict=f"{names[quick]} is {ratio:.2f} times as fast as {names[slow]}."
        if clear
        else f"There is no measurable difference between {names[0]} and {names[1]}.",
        notes=notes,
    )


def other_tuned_installs(folder: Path) -> list[Path]:
    roots = {root.resolve(): root for root in (*known_installs(), *(one.root for one in find_installs()))}
    roots.pop(locate(folder).root.resolve(), None)
    return [root for root in roots.values() if root.is_dir() and has_results(root)]


def _common_runs(one: Path, other: Path) -> tuple[Result, Result]:
    ours, theirs = _runs_by_workload(one), _runs_by_workload(other)
    if shared := [(run, theirs[workload]) for workload, run in ours.items() if workload in theirs]:
        return max(shared, key=lambda pair: max(run.time for run in pair))
    first, second = (max(runs.values(), key=lambda run: run.time).workload for runs in (ours, theirs))
    raise BadInputError(
        f"These cannot be compared, because they were tuned on different workloads: {one} on {first}, and "
        f"{other} on {'another workflow' if first == second else second}. "
        "Tune both on the same workflow file, or on the built-in workload with the same search time."
    )


def _runs_by_workload(root: Path) -> dict[str, Result]:
    if runs := {get_workload_key(root, run): run for run in past_results(root)}:
        return runs
    raise BadInputError(f"{root} has not been tuned yet, so there is nothing to compare. Tune it first.")


def _names(roots: tuple[Path, Path], runs: tuple[Result, Result]) -> list[str]:
    """The shortest names that tell them apart."""
    routes = ["ZLUDA" if "ZLUDA" in run.versions else "ROCm" if "HIP" in run.versions else "" for run in runs]
    choices = (routes, [root.name for root in roots], [str(root) for root in roots])
    return next(names for names in choices if all(names) and names[0] != names[1])


def _rows(runs: tuple[Result, Result]) -> tuple[list[Row], list[str]]:
    rows, notes = list[Row](), list[str]()
    for stage, name in STAGE_NAMES.items():
        ours, theirs = (_stage_times(run, stage) for run in runs)
        if len(ours) != len(theirs):
            notes.append(f"{name} was not measured alike in both, so it is left out of the stages.")
        elif ours:
            rows.append(Row(name, (_total(ours), _total(theirs))))
    whole = _whole(runs[0]), _whole(runs[1])
    if all(whole):
        return [Row(WHOLE, whole), *rows], notes
    if not rows:
        raise BadInputError("These runs have no measured stage in common, so they cannot be compared.")
    totals = _total([row.seconds[0] for row in rows]), _total([row.seconds[1] for row in rows])
    return [Row("All these stages", totals), *rows], notes


def _stage_times(run: Result, stage: Stage) -> list[list[float]]:
    return [choice.after for choice in run.choices if choice.stage == stage and choice.after]


def _whole(run: Result) -> list[float]:
    """A run that found nothing to change never timed the whole. One that was not confirmed keeps the old."""
    kept = run.before if run.before and run.speedup == 1 else run.after
    return kept.seconds if kept else []


def _total(parts: list[list[float]]) -> list[float]:
    """The best, typical and worst sum."""
    return [sum(map(pick, parts)) for pick in (min, statistics.median, max)]
