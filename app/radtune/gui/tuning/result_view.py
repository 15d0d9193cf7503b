"""One run: what it gained, what it chose and threw out, and what applying it does."""

from collections.abc import Callable

from msgspec.structs import replace
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from radtune.gui.plan_view import plan_view
from radtune.gui.tuning import wording
from radtune.gui.tuning.bars import Bars, longest_of
from radtune.gui.tuning.pictures import rejected_pictures, tuned_pictures
from radtune.gui.tuning.trial_table import TrialTable, details_of
from radtune.gui.widgets import Card, Column, Notice, button, heading, label, late_fold, notices, row
from radtune.gui.words import tr
from radtune.tuning.figures import StageFigures, stage_figures, trial_rows
from radtune.tuning.outlook import Review
from radtune.tuning.report import markdown
from radtune.tuning.restrictions import Restrictions
from radtune.tuning.results import Result
from radtune.tuning.rule_changes import RULES_REMOVED


def result_view(
    review: Review, back: Callable[[], None], restrict: Callable[[Restrictions], None]
) -> list[QWidget]:
    result = review.result
    parts = [_summary(review, back), *(Notice("warning", text) for text in result.warnings)]
    # Apply is always visible, so what it removes must not need scrolling.
    removals = [finding for finding in review.proposal.findings if finding.id == RULES_REMOVED]
    proposal = replace(review.proposal, findings=[f for f in review.proposal.findings if f not in removals])
    parts += notices(removals)
    if review.changed:
        text = tr("Changed since this run: {changes}. Its speed choices may stay paused until a re-check.")
        parts.append(Notice("warning", text.format(changes="; ".join(review.changed))))
    parts += [_stages(result), *tuned_pictures(result, review.previews)]
    if result.notes:
        parts.append(Notice("info", "\n".join(result.notes)))
    if result.rejected:
        title = tr("Rejected settings ({count})").format(count=len(result.rejected))
        is_the_news = result.was_broken
        parts.append(late_fold(title, lambda: rejected_pictures(result, review.previews), opened=is_the_news))
    parts.append(late_fold(tr("For experts: all trials"), lambda: _trials(result, restrict)))
    return [*parts, heading(tr("What changes if you use this result")), *plan_view(proposal)]


def _summary(review: Review, back: Callable[[], None]) -> QWidget:
    result = review.result

    def copy() -> None:
        QGuiApplication.clipboard().setText(markdown(result))
        copied.setText(tr("Copied. It holds no names, prompts or images."))

    state = tr("Measured on {date}. In use.") if review.in_use else tr("Measured on {date}. Not in use yet.")
    copied = label(quiet=True)
    return Column(
        label(result.headline, scale=1.3, bold=True),
        label(state.format(date=wording.when(result)), quiet=True),
        row(button(tr("&Other runs"), back), button(tr("&Copy for a bug report"), copy), copied, stretch=2),
        spacing=4,
    )


def _stages(result: Result) -> QWidget:
    stages = stage_figures(result)
    longest = longest_of(side.seconds for stage in stages for side in (stage.before, stage.after))
    legend = tr("Time for one image: shorter is better. In brackets, the best and the worst run.")
    return Card(*(_stage(stage, longest) for stage in stages), label(legend, quiet=True), spacing=12)


def _stage(stage: StageFigures, longest: float) -> QWidget:
    before, after = stage.before, stage.after
    parts: list[QWidget] = [label(stage.label, bold=True)]
    if stage.sentence:
        parts.append(label(stage.sentence))
    parts.append(
        Bars(stage.label, [(tr("Before"), before.seconds), (tr("After"), after.seconds)], longest, 1)
    )
    first = tr("First call: {change}.") if stage.sentence else tr("First image: {change}.")
    costs = [
        text.format(change=change)
        for text, change in (
            (first, _change(wording.duration(before.first_seconds), wording.duration(after.first_seconds))),
            (
                tr("Peak VRAM: {change}."),
                _change(*map(wording.memory, (before.peak_bytes, after.peak_bytes))),
            ),
        )
        if change
    ]
    return Column(*parts, *([label(" ".join(costs), quiet=True)] if costs else []), spacing=2)


def _change(before: str, after: str) -> str:
    if before and after and before != after:
        return tr("{before} before, {after} after").format(before=before, after=after)
    return after


def _trials(result: Result, restrict: Callable[[Restrictions], None]) -> QWidget:
    table, old = TrialTable(trial_rows(result)), result.restrictions
    details = label(tr("A stage's times are for one call. Choose a line to see more."), quiet=True)

    def pin() -> None:
        if chosen := table.selected:
            restrict(old.with_pins(chosen.setting))

    def select() -> None:
        if chosen := table.selected:
            details.setText(details_of(chosen))
            pin_button.setEnabled(bool(chosen.setting) and not chosen.trial.problem)

    pin_button = button(tr("&Pin this setting..."), pin)
    pin_button.setEnabled(False)
    table.currentCellChanged.connect(select)
    return Column(
        table, details, row(pin_button, button(tr("Pin or e&xclude a knob..."), lambda: restrict(old)))
    )
