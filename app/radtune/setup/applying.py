"""Carry a proposal out, and test the result. If the test fails, the change is taken back."""

import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.changes import journal
from radtune.changes.locks import locked
from radtune.comfy.running import require_stopped
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.setup import last_good
from radtune.setup.planner import Proposal
from radtune.setup.preferences import remember_install
from radtune.setup.probe import Probe, run_probe
from radtune.setup.sdk_copy import copied_into_sdk
from radtune.setup.start_check import check_start
from radtune.setup.vacancy import is_vacant


class Outcome(Struct):
    final: Proposal  # Looked at again, where the plan changed ComfyUI or its packages.
    probe: Probe | None = None


def carry_out(proposal: Proposal, job: Job, *, probe: bool, despite_checks: bool = False) -> Outcome:
    setup, outcome = proposal.setup, Outcome(proposal)
    _require_ready(proposal, despite_checks=despite_checks)

    def verify() -> None:
        if proposal.settle:
            outcome.final = proposal.settle(job)
        if probe and setup.install.runs_here:
            outcome.probe = _test(
                outcome.final, job, new=bool(proposal.routes), start=proposal.needs_start_check
            )

    with contextlib.ExitStack() as sdk_change:
        if setup.sdk_pack and setup.target.sdk:
            sdk_change.enter_context(copied_into_sdk(setup.sdk_pack, Path(setup.target.sdk.path), job))
        journal.apply(proposal.plan, job, verify, precondition=lambda: _require_current(proposal))
    _record_outcome(outcome)
    return outcome


def verify_existing_install(proposal: Proposal, job: Job, *, probe: bool) -> None:
    """Run the closing test on the install as it is, without applying `proposal.plan`."""
    outcome = Outcome(proposal)
    if probe and proposal.setup.install.runs_here:
        with locked(proposal.plan.root):
            outcome.probe = _test(proposal, job, new=False, start=True)
    _record_outcome(outcome)


def _record_outcome(outcome: Outcome) -> None:
    with contextlib.suppress(OSError):  # The change stands, so this must not report it as failed.
        remember_install(outcome.final.setup.install.root)
        if outcome.probe:
            last_good.remember(outcome.final.setup)


def _test(proposal: Proposal, job: Job, *, new: bool, start: bool) -> Probe:
    setup, command = proposal.setup, proposal.command
    limit = routes.route(setup.target.route).first_run_limit_seconds
    if not new:  # In a new install, what Python compiles now speeds up the first real start.
        command = replace(command, interpreter=(*command.interpreter, "-B"))
    probe = run_probe(command, setup, limit, job)
    if start:
        check_start(command, setup.runtime.flags, limit, job)
    return probe


def require_unblocked(proposal: Proposal) -> None:
    if blockers := proposal.blockers:
        raise BadInputError(" ".join([*(finding.text for finding in blockers), "Nothing was changed."]))


def _require_ready(proposal: Proposal, *, despite_checks: bool) -> None:
    install = proposal.setup.install
    if not despite_checks:
        require_unblocked(proposal)
    if proposal.routes and not install.runs_here:
        raise BadInputError("An install for another operating system can be planned here, but not made.")
    require_stopped(install.code)
    _require_current(proposal)


def _require_current(proposal: Proposal) -> None:
    install = proposal.setup.install
    if proposal.is_stale() or (proposal.routes and not is_vacant(install.root)):
        raise BadInputError(f"{install.root} changed after this review was made. Review again.")
