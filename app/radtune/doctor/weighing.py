"""From an observation to its findings: each cause once, and root causes first."""

import collections
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from radtune.catalog import causes
from radtune.catalog.causes import UNKNOWN_FAILURE
from radtune.catalog.stack import Stack
from radtune.core.findings import Finding
from radtune.doctor.checks import check_install, check_pc
from radtune.doctor.log_verdict import MAX_EVIDENCE, SEVERITIES
from radtune.doctor.observation import Observation, ProbeFacts
from radtune.machine.detect import Machine

_SHOWN_CHANGES = 20
_PROBE_FAILED = "probe-failed"
# The probe cannot pass while one of these holds.
_SEEN_BY_PROBE = {
    "antivirus-removed-zluda",
    "gpu-not-supported-by-runtime",
    "hip-runtime-mismatch",
    "hip-sdk-not-found",
    "igpu-selected",
    "rocblas-arch-missing",
    "rocblas-library-mismatch",
    "stale-visible-devices",
    "wrong-torch-build",
    "zluda-dlls-not-patched",
    "zluda-driver-mismatch",
    "zluda-not-injected",
}


def weigh(seen: Observation, machine: Machine, stack: Stack) -> list[Finding]:
    facts = seen.install
    present = [*seen.read, *(check_install(machine, facts) if facts else ())]
    if seen.checks_pc:
        present += check_pc(machine, facts, stack)
    probed = _unexplained(_probed(seen.probe, machine) if seen.probe else [], present)
    findings = _once_each(present, [*probed, *_unexplained(_logged(seen), [*present, *probed])])
    if facts and facts.changes:
        more = len(facts.changes) - _SHOWN_CHANGES
        listed = [*facts.changes[:_SHOWN_CHANGES], *[f"and {more} more"] * (more > 0)]
        message = "This has changed since the install last passed its test."
        fix = "If ComfyUI has stopped working, the cause is probably among these."
        findings.append(Finding("changed-since-good", "info", message, "\n".join(listed), fix))
    return sorted(findings, key=_order)


def _order(finding: Finding) -> tuple[int, int]:
    # An install that cannot be read at all comes before anything in it.
    first = finding.id in ("change-interrupted", "comfyui-not-found", "install-broken")
    return SEVERITIES.index(finding.severity), -1 if first else causes.rank(finding.id)


def _is_cause(id: str) -> bool:
    return causes.rank(id) < len(causes.all_causes())


def explained_by(id: str) -> tuple[str, ...]:
    consequences = causes.cause(id).explains if _is_cause(id) else ()
    return (*consequences, _PROBE_FAILED) if _SEEN_BY_PROBE & {id, *consequences} else consequences


def _unexplained(findings: Iterable[Finding], roots: list[Finding]) -> list[Finding]:
    explained = {id for root in roots if root.severity == "error" for id in explained_by(root.id)}
    return [finding for finding in findings if finding.id not in explained]


def _probed(probe: ProbeFacts, machine: Machine) -> list[Finding]:
    if not probe.failure:
        return []
    findings = probe.verdict.findings if probe.verdict else []
    named = [f for f in findings if f.severity != "info" and f.id != UNKNOWN_FAILURE]
    if probe.answer and probe.answer.integrated and any(gpu.integrated is False for gpu in machine.gpus):
        return [causes.finding("igpu-selected", probe.failure)]
    if any(finding.severity == "error" for finding in named):
        return named
    fix = "If this began after a change by Radtune, undo it. When you ask for help, include the bundle."
    return [*named, Finding(_PROBE_FAILED, "error", probe.failure, probe.output[-MAX_EVIDENCE:], fix)]


def _logged(seen: Observation) -> Iterator[Finding]:
    if not (log := seen.log):
        return
    on_gpu = seen.install is not None and seen.install.route != "cpu"
    works_now = log.overtaken and on_gpu and seen.probe is not None and not seen.probe.failure
    for finding in log.verdict.findings:
        if finding.id in log.fixed:
            continue
        if works_now and finding.id in _SEEN_BY_PROBE and finding.severity != "info":
            message = f"The test passes now, so this is probably over: {finding.message}"
            yield replace(finding, severity="info", message=message)
        else:
            yield finding
    if log.fixed:
        message = "The log was written before Radtune's fix, so what that dealt with is left out."
        yield Finding("log-before-fix", "info", message, log.name, "Start ComfyUI to see whether it worked.")


def _once_each(present: list[Finding], reported: list[Finding]) -> list[Finding]:
    """What was seen in the install is more exact than a log's sentence, so its words are kept."""
    groups = collections.defaultdict(list)
    for position, finding in enumerate([*present, *reported]):
        groups[finding.id if _is_cause(finding.id) else position].append(finding)
    merged = []
    for group in groups.values():
        current = [finding for finding in group if finding.severity != "info"] or group
        worded = [finding for finding in current if finding in present] or current[:1]
        merged.append(
            Finding(
                group[0].id,
                min((finding.severity for finding in group), key=SEVERITIES.index),
                " ".join(dict.fromkeys(finding.message for finding in worded)),
                "\n".join(dict.fromkeys(f.evidence for f in current if f.evidence))[:MAX_EVIDENCE],
                " ".join(dict.fromkeys(finding.fix for finding in worded if finding.fix)),
            )
        )
    return merged
