"""Gather a bundle's files. Whatever cannot be read is noted, and the rest goes ahead."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from radtune import __version__
from radtune.comfy.install import Install, locate
from radtune.core.crash_log import log_path
from radtune.core.errors import CancelledError, RadtuneError
from radtune.core.processes import child_environment
from radtune.core.progress import Job
from radtune.doctor.bundle import inventory, past, records
from radtune.doctor.bundle.assumptions import Observed, judge_assumptions
from radtune.doctor.bundle.contents import Bundle
from radtune.doctor.bundle.privacy import KnownText, Output, filter_parts
from radtune.doctor.bundle.source_messages import NO_MESSAGES, load_source_messages
from radtune.doctor.bundle.summary import summarise
from radtune.doctor.bundle.surroundings import measure_capacity, path_traits, relevant_variables
from radtune.doctor.diagnosis import Diagnosis
from radtune.doctor.install_facts import NODE
from radtune.doctor.log_text import log_tail
from radtune.launcher.document import render
from radtune.launcher.read import known_args, read_launcher
from radtune.machine.detect import Machine
from radtune.setup.choices import choices_path, load_choices
from radtune.setup.examine import Setup, existing_launcher
from radtune.setup.launch import describe_launch
from radtune.setup.planner import propose
from radtune.tuning.places import places_of
from radtune.tuning.store import find_result

TAIL_BYTES = 192 * 2**10
_OWN_TAIL_BYTES = 32 * 2**10
_ERROR_CHARACTERS = 32_000


class _Gathering:
    def __init__(self, job: Job) -> None:
        self.parts: dict[str, Any] = {}  # Text, or a record that becomes JSON.
        self.gaps: list[str] = []
        self.source_directories: tuple[Path, Path, Path | None] | None = None  # Code, nodes and packages.
        self._job = job

    def attempt[T](self, what: str, read: Callable[..., T], *arguments: Any) -> T | None:
        self._job.report("Gathering the bundle", detail=what)
        try:
            return read(*arguments)
        except CancelledError:
            raise
        except Exception as error:  # A bundle is needed most when something unforeseen is broken.
            reason = error.message if isinstance(error, RadtuneError) else f"{type(error).__name__}: {error}"
            self.gaps.append(f"{what} could not be made. {reason}")
            return None

    def add(self, name: str, read: Callable[..., object], *arguments: Any) -> None:
        if part := self.attempt(name, read, *arguments):
            self.parts[name] = part

    def add_lines(self, name: str, read: Callable[..., Iterable[str]], *arguments: Any) -> None:
        self.add(name, lambda: "".join(f"{line}\n" for line in read(*arguments)))


def collect(diagnosis: Diagnosis, machine: Machine, job: Job, *, error: str = "") -> Bundle:
    """The error is the text of one that the user has just seen."""
    found, root = _Gathering(job), diagnosis.root
    now = datetime.now(UTC).isoformat(timespec="seconds")
    given = {
        records.HEADER: records.Header(radtune=__version__, time=now),
        records.ERROR: error.strip() and _error(error.strip()),
        records.FINDINGS: records.Findings(findings=list(diagnosis.findings)),
        records.OBSERVATION: diagnosis.observation,
        records.MACHINE: machine.evidence,
        records.VERSIONS: {"Radtune": __version__},
        records.PROBE: diagnosis.probe,
    }
    found.parts = {name: part for name, part in given.items() if part}
    found.add(records.ASSUMPTIONS, _assumptions, diagnosis, machine)
    found.add(records.VARIABLES, relevant_variables, {**child_environment(), **machine.evidence.variables})
    found.add(records.PATHS, _paths, root)
    found.add(records.CAPACITY, measure_capacity, root)
    if root:
        if install := found.attempt("The list of ComfyUI's files", locate, root):
            _add_install(found, install, diagnosis.setup)
        found.add(records.CHOICES, lambda: choices_path(root).is_file() and load_choices(root))
        found.add_lines(records.TUNING, past.tuning_runs, root)
        found.add_lines(records.JOURNAL, past.changes, root)
    logs = dict.fromkeys(log for log in (diagnosis.given_log, *diagnosis.logs) if log)
    for name, log in zip(records.COMFYUI_LOGS, logs, strict=False):
        found.add(name, _tail, log)
    if newest := found.parts.get(records.COMFYUI_LOGS[0]):
        found.add_lines(records.FAILED_NODES, inventory.list_failed_nodes, next(iter(logs)), newest.printed)
    if log_path().is_file():
        found.add(records.OWN_LOG, _tail, log_path(), _OWN_TAIL_BYTES)
    printed = "\n".join(part.printed for part in found.parts.values() if isinstance(part, Output))
    messages = None
    if found.source_directories and printed.strip():
        messages = found.attempt(
            "The index of ComfyUI's messages", load_source_messages, *found.source_directories, printed
        )
    comments = diagnosis.setup and found.attempt(
        "The launcher's comments", _list_own_comments, diagnosis.setup
    )
    found.add_lines(records.GAPS, list, found.gaps)
    job.report("Taking out names and secrets")
    files = filter_parts(
        found.parts, diagnosis.observation, KnownText(messages or NO_MESSAGES, comments or frozenset())
    )
    return Bundle({records.SUMMARY: summarise(files), **files})


def _add_install(found: _Gathering, install: Install, setup: Setup | None) -> None:
    found.add(records.VERSIONS, lambda: found.parts[records.VERSIONS] | inventory.versions(install, setup))
    found.add(records.LAUNCHER, lambda: (launcher := existing_launcher(install)) and launcher.text)
    found.add(records.FLAGS, _read_launch_flags, install)
    nodes = install.data / "custom_nodes"
    if setup and (plan := found.attempt(records.PLAN, _plan, setup)):
        found.parts[records.PLAN], nodes = plan, places_of(setup).node.parent
    if site := found.attempt(records.PACKAGES, inventory.site_packages, install, setup):
        found.add_lines(records.PACKAGES, inventory.packages, site)
    found.add_lines(records.NODES, inventory.custom_nodes, nodes)
    found.add(records.POLICY, inventory.read_policy, nodes / NODE)
    found.add_lines(records.DLLS, inventory.libraries, install, site)
    found.source_directories = install.code, nodes, site


def _read_launch_flags(install: Install) -> list[str]:
    launcher = existing_launcher(install)
    return known_args(read_launcher(launcher.path, launcher.text)) if launcher else []


def _list_own_comments(setup: Setup) -> frozenset[str]:
    """The comments that Radtune would write for this install, without the last, which holds checksums."""
    lines = render(describe_launch(setup, setup.choices.tuned), []).splitlines()[:-1]
    return frozenset(line for line in lines if line.startswith(("rem ", "# ")))


def _plan(setup: Setup) -> records.Plan:
    proposal = propose(setup)
    return records.Plan(
        route=setup.target.route,
        gfx=setup.target.gfx,
        steps=[records.PlannedStep(s.summary, s.details, str(s.target)) for s in proposal.plan.steps],
        downloads=[records.PlannedDownload(each.url, each.sha256) for each in proposal.downloads],
        env={name: value for name, value in proposal.command.env.items() if value},
        args=list(proposal.command.args),
        carry_over=proposal.notes,
        findings=proposal.findings,
    )


def _assumptions(diagnosis: Diagnosis, machine: Machine) -> list[records.Assumption]:
    install, probe, result = diagnosis.observation.install, diagnosis.observation.probe, None
    if diagnosis.root:
        with contextlib.suppress(RadtuneError):  # It was never tuned.
            result = find_result(diagnosis.root, None)
    # A failure counts against Radtune only in an install that is as set-up would have it.
    failure = probe.failure if probe and install and install.prospects and install.prospects.in_order else ""
    return list(judge_assumptions(Observed(machine, diagnosis.setup, diagnosis.probe, failure, result)))


def _tail(log: Path | bytes, max_bytes: int = TAIL_BYTES) -> Output:
    size = log.stat().st_size if isinstance(log, Path) else len(log)
    return Output(log_tail(log, max_bytes), is_whole=size <= max_bytes)


def _error(text: str) -> Output:
    message, line_end, details = text.partition("\n")
    is_whole = len(details) <= _ERROR_CHARACTERS
    shown = details if is_whole else details[-_ERROR_CHARACTERS:].partition("\n")[2]
    return Output(shown, is_whole, message[:_ERROR_CHARACTERS] + line_end)


def _paths(root: Path | None) -> dict[str, dict[str, int]]:
    return path_traits({"install": root, "home": Path.home(), "temporary": Path(tempfile.gettempdir())})
