"""The installed rules that applying a result removes or replaces, as findings for the review."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from radtune.catalog.knobs import knob_table
from radtune.catalog.tuning import STAGE_NAMES
from radtune.core.findings import Finding
from radtune.tuning.provenance import index_sources, supersedes
from radtune.tuning.records import Rule
from radtune.tuning.results import Result
from radtune.tuning.store import describe_workload, past_results

RULES_REMOVED, RULES_REPLACED = "rules-removed", "rules-replaced"


def describe_rule_changes(
    root: Path, installed_rules: tuple[Rule, ...], applied_id: str | None, result: Result
) -> Iterator[Finding]:
    """One finding for each earlier run and kind of change."""
    sources = index_sources(past_results(root), applied_id)
    changes = defaultdict[tuple[str, str], list[str]](list)
    for old in installed_rules:
        if any(_is_kept(old, new) for new in result.config.rules):
            continue
        run, label = sources.get(old, (None, STAGE_NAMES[old.stage]))
        origin = describe_workload(root, run) if run else "a run whose result is missing"
        text = f"{label} with {knob_table().describe(old.setting, result.library)}"
        if new := next((rule for rule in result.config.rules if rule.model and supersedes(rule, old)), None):
            replacement = knob_table().describe(new.setting, result.library)
            changes[RULES_REPLACED, origin].append(f"{text}, now with {replacement}")
        else:
            changes[RULES_REMOVED, origin].append(text)
    for (finding_id, origin), texts in changes.items():
        message = f"the settings measured on {origin}: {'; '.join(texts)}."
        if finding_id == RULES_REMOVED:
            fix = "Tune on that workload again to get them back."
            yield Finding(finding_id, "warning", f"This result removes {message}", fix=fix)
        else:
            yield Finding(finding_id, "info", f"This result replaces {message}")


def _is_kept(old: Rule, new: Rule) -> bool:
    """A rule that only loses its `model` still applies, after a check on first use."""
    same_model = old.model == new.model or "" in (old.model, new.model)
    fields = ("stage", "architecture", "size", "setting", "safe")
    return same_model and all(getattr(old, name) == getattr(new, name) for name in fields)
