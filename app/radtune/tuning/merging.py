"""Combine the steps of a re-check into the one result that is applied."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from radtune.catalog.knobs import knob_table
from radtune.tuning.provenance import get_measured_rules, pause_rules, supersedes
from radtune.tuning.records import Config
from radtune.tuning.results import Result


def merge_results(
    results: Sequence[Result], skipped_runs: Mapping[str, str], *, pause_others: bool
) -> Result:
    """The last of `results`, with the rules that the earlier ones measured.

    With `pause_others`, a carried-over rule that none of them measured loses its speed settings.
    """
    *earlier_results, last = results
    miopen_knobs = {knob.name for knob in knob_table().process if knob.miopen}
    process, rules = last.config.process, list(get_measured_rules(last))
    for result in reversed(earlier_results):
        # The last workload drops MIOpen's knobs if it runs without MIOpen, but this one may need them.
        required_knobs = miopen_knobs.union(result.always)
        process = {k: value for k, value in result.config.process.items() if k in required_knobs} | process
    for result in reversed(earlier_results):
        rules += [
            rule if result.config.process == process else replace(rule, model="")
            for rule in get_measured_rules(result)
            if not any(supersedes(new, rule) for new in rules)
        ]
    carried = last.config.rules[len(get_measured_rules(last)) :]
    others = [rule for rule in carried if not any(supersedes(new, rule) for new in rules)]
    return replace(
        last,
        config=Config(process, (*rules, *(pause_rules(others) if pause_others else others))),
        always=tuple(dict.fromkeys(knob for result in results for knob in result.always)),
        notes=[
            *last.notes,
            *(f"Also re-checked, as run {result.id}: {result.headline}" for result in earlier_results),
        ],
        skipped_runs=dict(skipped_runs),
    )
