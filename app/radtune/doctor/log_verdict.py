"""From a log to its findings: causes, not their consequences, and the latest run before earlier ones."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog import causes
from radtune.catalog.causes import UNKNOWN_FAILURE, Cause, Severity
from radtune.core.findings import Finding
from radtune.doctor.log_conditions import CONDITIONS, Known, Sighting
from radtune.doctor.log_details import read_details
from radtune.doctor.log_failures import Failure, last_failure, pasted_error
from radtune.doctor.log_runs import Run, split_runs, survived
from radtune.doctor.log_scan import scan
from radtune.doctor.log_text import clean_blocks

__all__ = ["Known", "Verdict", "judge_log"]

MAX_EVIDENCE = 4000
SEVERITIES = ("error", "warning", "info")
_HISTORY = "ComfyUI has been started again or got past this, so it may be over:"
_ROOT_MAY_FOLLOW_BY = 50_000  # Characters. Further on, it is another story.
_NOTHING_KNOWN = Known()
_ABOUT_THE_GPU = re.compile(r"igpu-|rocblas-|hipblaslt-|wheel-arch-|triton-arch-")


class Verdict(Struct, frozen=True):
    findings: list[Finding]
    details: dict[str, dict[str, str]]  # By cause id: what its fix needs.


class _Clue(Struct, frozen=True):
    cause: Cause
    severity: Severity
    seen: Sighting
    weak: bool = False
    history: bool = False


def judge_log(source: Path | str | bytes, known: Known = _NOTHING_KNOWN) -> Verdict:
    """Judge a log file, or pasted text. A cause that is history comes back as info, without details."""
    clues: list[_Clue] = []
    failure: Failure | None = None
    for run in split_runs(scan(clean_blocks(source))):
        own = [weighed for clue in _clues(run, known) if (weighed := _weighed(clue))]
        own_failure = last_failure(run) or (None if own else pasted_error(run))
        # A start that has said nothing yet leaves the verdict on the one before it standing.
        if run.all("ready") or own_failure or any(clue.severity == "error" for clue in own):
            clues = [clue if clue.cause.lasting and not run.started else _as_history(clue) for clue in clues]
            failure = own_failure
        clues += own

    current = [clue for clue in clues if not clue.history]
    if any(clue.severity == "error" and not clue.weak for clue in current):
        current = [clue for clue in current if not clue.weak]
    named = {clue.cause.id for clue in current}
    current = _roots([_escalated(clue, current, failure) for clue in current])
    past = _roots([clue for clue in clues if clue.history and clue.cause.id not in named])

    findings = [_finding(group) for group in _by_cause(current + past)]
    if failure and not any(_accounts_for(clue, failure) for clue in current):
        findings.append(causes.finding(UNKNOWN_FAILURE, failure.evidence[:MAX_EVIDENCE]))
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), causes.rank(finding.id)))
    details = {group[0].cause.id: found for group in _by_cause(current) if (found := _details(group))}
    return Verdict(findings, details)


def _clues(run: Run, known: Known) -> Iterator[_Clue]:
    def sightings(messages: tuple[str, ...]) -> list[Sighting]:
        return [Sighting(hit, run, known) for hit in run.scan.of(messages) if run.holds(hit)]

    for cause in causes.all_causes():
        kinds: list[tuple[tuple[str, ...], Severity, bool]] = [
            (cause.says, cause.severity, False),
            (cause.warns, "warning", False),
            (cause.hints, cause.severity, True),
        ]
        for messages, severity, weak in kinds:
            yield from (_Clue(cause, severity, s, weak) for s in sightings(messages) if _can_occur(cause, s))
    for shared in causes.cause_table().shared:
        yield from filter(None, (_chosen(shared, seen) for seen in sightings(shared.says)))


def _chosen(shared: causes.SharedMessage, seen: Sighting) -> _Clue | None:
    for choice in shared.choices:
        if choice.when and not CONDITIONS[choice.when](seen):
            continue
        if not choice.cause:
            return None
        if _can_occur(cause := causes.cause(choice.cause), seen):
            return _Clue(cause, choice.severity or cause.severity, seen)
    return None


def _can_occur(cause: Cause, seen: Sighting) -> bool:
    return not cause.routes or seen.route is None or seen.route in cause.routes


def _weighed(clue: _Clue) -> _Clue | None:
    """A message is no error if ComfyUI started all the same, or only a custom node's import met it."""
    hit, run = clue.seen.hit, clue.seen.run
    if clue.severity == "info" or not (hit.in_node_import or survived(run, hit)):
        return clue
    if clue.cause.survivable or clue.severity == "warning":
        return replace(clue, severity="warning")
    return None if hit.in_node_import else _as_history(clue)


def _as_history(clue: _Clue) -> _Clue:
    return replace(clue, severity="info", history=True)


def _escalated(clue: _Clue, others: list[_Clue], failure: Failure | None) -> _Clue:
    """A warning is an error when it is why something failed."""
    if clue.severity != "warning" or clue.seen.hit.in_node_import:
        return clue
    errors = {other.cause.id for other in others if other.severity == "error"}
    if failure and not errors:
        errors.add(UNKNOWN_FAILURE)
    in_failure = failure is not None and clue.cause.id != "git-update-blocked" and _within(clue, failure)
    return replace(clue, severity="error") if in_failure or errors & set(clue.cause.explains) else clue


def _within(clue: _Clue, failure: Failure) -> bool:
    hit = clue.seen.hit
    if hit.at >= failure.at:
        return "promptexecutedin" not in hit.before[-(hit.at - failure.at + 1) :]
    # A compiler prints its complaint just before the traceback of whoever called it.
    leads_to_it = failure.at - hit.at < len(hit.event) + 100
    return leads_to_it and clue.cause.id.startswith("triton-") and "triton" in failure.evidence.lower()


def _roots(clues: list[_Clue]) -> list[_Clue]:
    def explained(clue: _Clue) -> bool:
        return any(
            clue.cause.id in other.cause.explains and (other.severity == "error" or clue.severity != "error")
            for other in clues
            if other.seen.hit.at < clue.seen.hit.at + _ROOT_MAY_FOLLOW_BY
        )

    return [clue for clue in clues if not explained(clue)]


def _accounts_for(clue: _Clue, failure: Failure) -> bool:
    if clue.severity != "error":
        return False
    hit, run = clue.seen.hit, clue.seen.run
    in_earlier_job = any(hit.at < job.at < failure.at for job in run.all("job_end"))
    return not in_earlier_job or UNKNOWN_FAILURE in clue.cause.explains or clue.cause.id == "gpu-hang"


def _by_cause(clues: list[_Clue]) -> list[list[_Clue]]:
    groups = collections.defaultdict(list)
    for clue in sorted(clues, key=lambda clue: clue.seen.hit.at):
        groups[clue.cause.id].append(clue)
    return list(groups.values())


def _finding(group: list[_Clue]) -> Finding:
    cause = group[0].cause
    lines = list(dict.fromkeys(clue.seen.hit.lines for clue in group))
    distinct = [line for line in lines if not any(line != other and line in other for other in lines)]
    finding = causes.finding(cause.id, "\n".join(distinct[-4:])[:MAX_EVIDENCE])
    if group[0].history and cause.severity != "info":
        finding = replace(finding, message=f"{_HISTORY} {finding.message}")
    return replace(finding, severity=min((clue.severity for clue in group), key=SEVERITIES.index))


def _details(group: list[_Clue]) -> dict[str, str]:
    details: dict[str, str] = {}
    for clue in group:
        details |= read_details(clue.cause, clue.seen.hit)
    if _ABOUT_THE_GPU.match(group[0].cause.id):
        named = [clue.seen.named_gfx for clue in reversed(group)] + [group[-1].seen.opened_gfx]
        if gfx := next(filter(None, named), None):
            details["gfx"] = gfx
    if group[0].cause.id == "stale-visible-devices" and (hit := group[-1].seen.run.last("visible_devices")):
        setting = re.search(r"(hip|cuda|rocr)(_visible_devices)=(-?\d)", hit.before[-4:] + hit.after[:30])
        if setting:
            details |= {"variable": (setting[1] + setting[2]).upper(), "value": setting[3]}
    return details
