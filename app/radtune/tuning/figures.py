"""A result's numbers, arranged for showing: by stage, and by trial."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import Setting, knob_table
from radtune.catalog.tuning import STAGE_NAMES
from radtune.tuning.records import key_of
from radtune.tuning.results import Choice, Result, Trial

WHOLE = "Whole workflow"


class Figures(Struct, frozen=True):
    seconds: list[float]  # Warm, for one workflow. Empty if it gave no right image.
    first_seconds: float | None = None  # Of one call of a stage, or one run of the whole.
    peak_bytes: int | None = None


class StageFigures(Struct, frozen=True):
    label: str
    before: Figures
    after: Figures
    sentence: str = ""  # The choice, without the label. The whole workflow has none.


class TrialRow(Struct, frozen=True):
    label: str
    setting: Setting  # Without what the whole search started from.
    words: str
    trial: Trial
    chosen: bool = False

    @property
    def key(self) -> str:
        return key_of(self.trial.site, self.trial.process, self.trial.setting)


Watcher = Callable[[TrialRow], None]


def stage_figures(result: Result) -> list[StageFigures]:
    stages = [
        StageFigures(
            choice.label,
            _figures(choice.before, _trial_behind(choice.before, choice, result)),
            _figures(choice.after, _trial_behind(choice.after, choice, result)),
            choice.sentence.removeprefix(f"{choice.label}: "),
        )
        for choice in result.choices
    ]
    if result.before and result.after and result.speedup != 1:
        before, after = (_figures(trial.seconds, trial) for trial in (result.before, result.after))
        return [StageFigures(WHOLE, before, after), *stages]
    return stages


def trial_rows(result: Result) -> list[TrialRow]:
    labels = {choice.site: choice.label for choice in result.choices if choice.site}
    winners = [_trial_behind(choice.after, choice, result) for choice in result.choices]
    start = result.trials[0].process if result.trials else {}
    places = [(trial.stage, trial.site) for trial in result.trials]
    return [
        replace(
            trial_row(labels.get(trial.site, ""), trial, start, result.library),
            chosen=any(trial is winner for winner in winners),
        )
        for trial in sorted(result.trials, key=lambda trial: places.index((trial.stage, trial.site)))
    ]


def trial_row(label: str, trial: Trial, start: Setting, library: str) -> TrialRow:
    """It holds a copy, since a running search goes on changing the trial."""
    setting = trial.setting | {knob: v for knob, v in trial.process.items() if start.get(knob) != v}
    return TrialRow(
        label or (STAGE_NAMES[trial.stage] if trial.stage else WHOLE),
        setting,
        knob_table().describe(setting, library) if setting or trial.stage else "the stages' choices together",
        replace(trial, seconds=list(trial.seconds)),
    )


def _trial_behind(seconds: list[float], choice: Choice, result: Result) -> Trial | None:
    """A choice keeps its trials' times and not their names, so it is by the times that they are found."""
    for trial in result.trials:
        times = [time * choice.calls for time in trial.seconds or [trial.first_seconds or 0]]
        if (trial.stage, trial.site) == (choice.stage, choice.site) and times == seconds:
            return trial
    return None


def _figures(seconds: list[float], trial: Trial | None) -> Figures:
    if trial is None:
        return Figures(seconds)
    return Figures(seconds, trial.first_seconds or trial.restart_seconds, trial.peak_bytes)
