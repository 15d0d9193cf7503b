"""A fix: one reviewed plan for the chosen causes, journalled like any change, and then the check again."""

import contextlib
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes.plan import Plan, Step
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.diagnosis import Diagnosis, diagnose
from radtune.doctor.git_files import clear_for_git
from radtune.doctor.install_facts import GIT_SETTING, ROCM_HEADERS
from radtune.doctor.log_files import remember_fixed
from radtune.doctor.remedy import Remedy, Repair
from radtune.doctor.repairs import work_for
from radtune.doctor.weighing import explained_by, weigh
from radtune.launcher.amendment import Amendment
from radtune.setup import last_good
from radtune.setup.applying import carry_out
from radtune.setup.examine import Setup
from radtune.setup.planner import Proposal, propose
from radtune.setup.staging import staged

TITLE = "Doctor's fix"


class Fix(Struct, frozen=True):
    diagnosis: Diagnosis
    ids: list[str]
    proposal: Proposal

    @property
    def plan(self) -> Plan:
        return self.proposal.plan

    @property
    def notes(self) -> list[str]:
        return self.proposal.notes

    @property
    def findings(self) -> list[Finding]:
        """What to know before agreeing. An error blocks the fix."""
        return self.proposal.findings

    @property
    def size(self) -> str:
        return self.proposal.size


def propose_fix(diagnosis: Diagnosis, ids: Iterable[str], job: Job) -> Fix:
    """Changes nothing in the install."""
    chosen, patient, seen = list(dict.fromkeys(ids)), diagnosis.patient, diagnosis.observation
    if not (patient and seen.install):
        raise BadInputError("A fix needs the folder of a ComfyUI on this PC whose Python runs.")
    if (unfixable := [id for id in chosen if id not in diagnosis.remedies]) or not chosen:
        raise BadInputError(f"Radtune has no fix for {', '.join(unfixable) or 'this'} here.")
    job.report("Planning the fix")
    remedies = [diagnosis.remedies[id] for id in chosen]
    repairs = {repair for remedy in remedies for repair in remedy.repairs}
    meant = patient.as_meant(new_zluda="zluda" in repairs)
    if "plain-module" in repairs and meant.fork_module:
        meant = replace(meant, fork_module=meant.fork_module.with_name("zluda-default.py"))
    work = work_for(replace(meant, amendment=_amendment(meant, remedies, repairs)), repairs, job)

    last: list[Step] = []
    if "git-files" in repairs and "code" not in repairs:  # Changing the code keeps edits in the same way.
        last += clear_for_git(meant.install.code, seen.install.git_blockers)
    logged = seen.log.verdict.findings if seen.log else []
    known = {finding.id for finding in diagnosis.findings}
    # What the log shows only as a consequence would otherwise surface once its cause is gone.
    hidden = {finding.id for finding in logged} & {id for root in chosen for id in explained_by(root)} - known
    last.append(remember_fixed(meant.install.root, [*chosen, *sorted(hidden)], logged, diagnosis.given_log))
    if work.steps:
        proposal = staged(work.expected, TITLE, work.steps, afterwards=last, downloads=work.downloads)
    else:
        proposal = propose(work.expected, TITLE, tuple(last))
    _require_amended(proposal)
    # The diagnosis has said the rest already.
    findings = [*work.findings, *(finding for finding in proposal.findings if finding.id not in known)]
    notes = proposal.notes
    if not patient.existing or patient.existing.path != meant.install.launcher:
        notes = [*notes, f"From now on, start ComfyUI with {meant.install.launcher.name}, or from Radtune."]
    return Fix(diagnosis, chosen, replace(proposal, findings=findings, notes=notes, size=work.size))


def apply_fix(fix: Fix, job: Job) -> Diagnosis:
    """A fix that breaks a test that passed is taken back. Otherwise it stays, as one step towards a cure."""
    before, setup = fix.diagnosis, fix.proposal.setup
    carry_out(fix.proposal, job, probe=before.probe_passed)
    after = diagnose(
        setup.install.root,
        before.machine,
        setup.sources.request,
        job,
        log=before.given_log,
        probe=before.with_probe,
    )
    if after.probe_passed and after.setup and not after.errors:
        with contextlib.suppress(OSError):  # The fix stands, so this must not report it as failed.
            last_good.remember(after.setup)
        if facts := after.observation.install:  # Its changes are now part of the last good state.
            seen = replace(after.observation, install=replace(facts, changes=()))
            findings = weigh(seen, after.machine, setup.sources.catalog.stack)
            return replace(after, observation=seen, findings=findings)
    return after


def _amendment(meant: Setup, remedies: list[Remedy], repairs: set[Repair]) -> Amendment:
    variables = {name: value for remedy in remedies for name, value in remedy.variables.items()}
    install, flags = meant.install, meant.runtime.flags
    if "git-owner" in repairs:  # For this launcher only, where git's own advice changes the user's account.
        variables |= {
            GIT_SETTING: "1",
            "GIT_CONFIG_KEY_0": "safe.directory",
            "GIT_CONFIG_VALUE_0": install.code.as_posix(),
        }
    if "header-path" in repairs:
        variables["ROCM_PATH"] = install.spell(meant.runtime.torch.folder.parent / ROCM_HEADERS)
    add: list[tuple[str, ...]] = []
    for words in (words for remedy in remedies for words in remedy.add):
        if not any(flags.clash(words[0], earlier[0]) for earlier in add):
            add.append(words)
    return Amendment(variables, tuple(add), tuple(word for remedy in remedies for word in remedy.drop))


def _require_amended(proposal: Proposal) -> None:
    amendment, flags = proposal.setup.amendment, proposal.setup.runtime.flags
    wanted = [words[0] for words in amendment.add]
    left = [
        word
        for word in proposal.command.args
        if word.startswith("--") and word not in wanted and amendment.drops(word, flags)
    ]
    if left:
        raise BadInputError(
            f"Radtune cannot take {', '.join(left)} out of {proposal.setup.install.launcher.name} without "
            "changing what else that line does. Remove it in Notepad."
        )
