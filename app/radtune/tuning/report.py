"""A result as Markdown for a bug report. It is built from figures and Radtune's own words alone."""

import re
from collections.abc import Iterable

from radtune import __version__
from radtune.catalog.knobs import knob_table
from radtune.catalog.tuning import STAGE_NAMES
from radtune.core.progress import format_bytes
from radtune.tuning.results import Result, Trial, describe_times

# ComfyUI's own error text can hold a path, a file name or a prompt, so only its kind is told.
_SHAREABLE = re.compile(
    r"^its image is wrong.*|^it gave .*|^it (ran out of memory and )?silently .*|"
    r"wrong after a reload|"
    r"(it changes the image|the final image changes) too much \([\w ,]+\)|"
    r"the PC went down|Radtune was killed|"
    r"ended with exit code -?\d+|did not finish within \d+ seconds|out of memory|unable to find an engine|"
    r"\b(HIPBLAS|CUBLAS|CUDNN)_STATUS_[A-Z_]+|miopenStatus[A-Za-z]+"
)


def markdown(result: Result) -> str:
    labels = {choice.site: choice.label for choice in result.choices if choice.site}
    whole = [
        (f"Whole workflow, {side}", t)
        for side, t in (("before", result.before), ("after", result.after))
        if t
    ]
    trials = [
        (labels.get(t.site) or (STAGE_NAMES[t.stage] if t.stage else "Whole workflow"), t)
        for t in result.trials
    ]
    lines = [
        f"## Radtune {__version__}, run of {result.time[:10]}",
        "",
        result.headline,
        "",
        *(f"- {name}: {_cell(value)}" for name, value in result.versions.items()),
        f"- Workload: {result.workload}, {'mostly one size' if result.sizes == 'one' else 'many sizes'}",
        *([f"- Final image against the earlier one: {result.decibels:.0f} dB"] if result.decibels else []),
        *(f"- {sentence}" for sentence in (*(choice.sentence for choice in result.choices), *result.notes)),
        "",
        _row(["Stage", "Setting", "First ever", "After a restart", "Warm", "Peak VRAM", "Rejected"]),
        _row(["---"] * 7),
        *(_trial_row(label, trial, result.library) for label, trial in (*whole, *trials)),
    ]
    return "\n".join([*lines, ""])


def _trial_row(label: str, trial: Trial, library: str) -> str:
    setting = trial.setting | trial.process
    cause = _SHAREABLE.search(trial.problem or "")
    return _row(
        [
            label,
            knob_table().describe(setting, library) if setting or trial.stage else "",
            *(
                f"{seconds:.2f} s" if seconds else ""
                for seconds in (trial.first_seconds, trial.restart_seconds)
            ),
            describe_times(trial.seconds) if trial.seconds else "",
            format_bytes(trial.peak_bytes) if trial.peak_bytes else "",
            cause[0] if cause else "an error" if trial.problem else "",
        ]
    )


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(text: str) -> str:
    return re.sub(r"[|<>\[\]`*\\]", r"\\\g<0>", " ".join(text.split()))
