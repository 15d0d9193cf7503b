"""Which stored run each installed rule was measured in.

A policy holds the rules of its own run, and those that the run carried over from earlier ones.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from radtune.tuning.records import Rule
from radtune.tuning.results import Result
from radtune.tuning.store import get_workload_key


def get_measured_rules(run: Result) -> tuple[Rule, ...]:
    """The rules that `run` measured itself, in the order of its choices."""
    return run.config.rules[: len(run.choices)]


def pause_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Keep only what a correct image needs, to be checked again on first use."""
    return tuple(replace(rule, setting=rule.safe, model="") for rule in rules if rule.safe)


def supersedes(new: Rule, old: Rule) -> bool:
    if new.stage != old.stage:
        return False
    is_same_model = old.architecture == new.architecture and old.model in ("", new.model)
    return not old.architecture or (is_same_model and new.size / 2 < old.size < 2 * new.size)


def index_sources(runs: Sequence[Result], applied_id: str | None) -> dict[Rule, tuple[Result, str]]:
    """Map each form that a measured rule can take in a policy to its newest run and its stage's label.

    Runs after `applied_id` cannot have contributed to that policy.
    """
    return {
        form: (run, choice.label)
        for run in runs
        if applied_id is None or run.id <= applied_id
        for rule, choice in zip(get_measured_rules(run), run.choices, strict=False)
        for form in (rule, replace(rule, model=""), *pause_rules([rule]))
    }


def find_source_runs(
    root: Path, rules: Iterable[Rule], runs: Sequence[Result], applied_id: str | None
) -> list[Result]:
    """The newest run of each workload that has a rule in `rules`, oldest first."""
    sources = index_sources(runs, applied_id)
    source_ids = {applied_id, *(sources[rule][0].id for rule in rules if rule in sources)}
    by_workload = {get_workload_key(root, run): run for run in runs if run.id in source_ids}
    return sorted(by_workload.values(), key=lambda run: run.id)
