"""Which result is in use, and what has changed under it."""

from msgspec import Struct

from radtune.core.findings import Finding
from radtune.setup.examine import Setup
from radtune.tuning.node_files import is_node_outdated
from radtune.tuning.places import places_of
from radtune.tuning.policy import load_policy
from radtune.tuning.provenance import find_source_runs
from radtune.tuning.results import Result
from radtune.tuning.store import load_results, run_ids


class Standing(Struct, frozen=True):
    runs: list[Result]  # Oldest first.
    applied: Result | None  # The run that wrote the installed policy.
    source_runs: list[Result]  # One for each workload with rules in that policy, oldest first.
    versions: dict[str, str]  # As they are now.
    unreadable: list[Finding]  # Records that are skipped.
    is_applied_unreadable: bool  # The policy, or the result that wrote it, is among those.
    is_node_outdated: bool = False

    @property
    def recheck_runs(self) -> list[Result]:
        """The runs that a re-check covers."""
        return self.source_runs or self.runs[-1:]

    @property
    def basis(self) -> Result | None:
        """The run whose launcher settings a re-check starts from."""
        return next(reversed(self.recheck_runs), None)

    @property
    def stale_runs(self) -> list[Result]:
        return [run for run in self.source_runs if changes_since(run, self.versions)]

    @property
    def changed(self) -> list[str]:
        changes = dict.fromkeys(c for run in self.recheck_runs for c in changes_since(run, self.versions))
        return [*changes, *["Radtune's node has an update"] * self.is_node_outdated]


def standing_of(setup: Setup) -> Standing:
    root = setup.install.root
    (runs, unreadable_results), (policy, unreadable_policy) = (
        load_results(root),
        load_policy(places_of(setup)),
    )
    applied = next((run for run in runs if policy and run.id == policy.run), None)
    is_result_unreadable = policy is not None and applied is None and policy.run in run_ids(root)
    return Standing(
        runs=runs,
        applied=applied,
        source_runs=find_source_runs(root, policy.rules, runs, policy.run) if policy else [],
        versions=setup.versions,
        unreadable=[*unreadable_policy, *unreadable_results],
        is_applied_unreadable=bool(unreadable_policy) or is_result_unreadable,
        is_node_outdated=is_node_outdated(places_of(setup).node),
    )


def changes_since(result: Result, now: dict[str, str]) -> list[str]:
    then = result.versions
    return [
        f"{name} {then.get(name, 'none')} to {now.get(name, 'none')}"
        for name in then | now
        if then.get(name) != now.get(name)
    ]
