"""Gather an Observation. Whatever is broken or absent becomes part of it, and nothing is changed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.causes import Severity
from radtune.changes import repository
from radtune.changes.entries import is_interrupted
from radtune.comfy.boost import boost_patch
from radtune.comfy.install import Install, locate, tidy
from radtune.comfy.running import require_stopped
from radtune.core.errors import BadInputError, CancelledError, RadtuneError, explain
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.git_files import git_blockers
from radtune.doctor.install_facts import install_facts, moved_folder
from radtune.doctor.log_files import Log, log_facts, logs_of
from radtune.doctor.log_verdict import Known
from radtune.doctor.observation import InstallFacts, LogFacts, Observation
from radtune.doctor.patient import Patient, admit
from radtune.doctor.probing import probe_facts
from radtune.doctor.stale_paths import find_stale_paths
from radtune.launcher.faults import find_faults
from radtune.launcher.read import read_launcher
from radtune.machine.detect import Machine
from radtune.setup import preflight
from radtune.setup.choices import load_choices
from radtune.setup.examine import existing_launcher
from radtune.setup.sources import Sources

_ANEW = (
    "If another Python runs it, choose that one in set-up. Otherwise let Radtune install a new ComfyUI "
    "into an empty folder, which can share this one's models."
)
_NEW_LAUNCHER = "Rename it, and let Radtune's set-up write a new one."


class Visit(Struct):
    """An observation, and what it was made from."""

    observation: Observation
    root: Path | None = None
    patient: Patient | None = None
    logs: list[Path] = []


def visit_install(
    folder: Path, machine: Machine, sources: Sources, job: Job, *, log: Log | None, probe: bool
) -> Visit:
    job.report("Looking at ComfyUI")
    read: list[Finding] = []
    install = patient = facts = None
    with _noting(read, "comfyui-not-found", "Choose the folder that holds ComfyUI, or install it anew."):
        install = locate(folder)
    root = install.root if install else tidy(folder)
    with _noting(read, "journal-damaged", "Radtune cannot undo its changes here until it is repaired."):
        if is_interrupted(root):
            message = "A change by Radtune was interrupted, so this install is half changed."
            fix = "Run set-up, which shows whether it can be kept."
            read.append(Finding("change-interrupted", "error", message, fix=fix))
    user_folder = root / "user"
    if install:
        # Each of these would stop the next look too, with the same message and worse advice.
        with _noting(read, "choices-damaged", "Delete that file, and run set-up again."):
            load_choices(root)
        with _noting(read, "launcher-unreadable", _NEW_LAUNCHER):
            if existing := existing_launcher(install):
                read_launcher(existing.path, existing.text)
                existing.users_settings()
        with _noting(read, "install-broken", _ANEW):
            patient = admit(install, machine, sources, job)
            facts = install_facts(patient)
        user_folder = install.data / "user"
        with _noting(read, "launcher-unreadable", _NEW_LAUNCHER):
            read += _read_files(install, patient, machine)
    if patient:
        base = moved_folder(patient, "--base-directory", patient.install.data)
        user_folder = moved_folder(patient, "--user-directory", base / "user")

    known, logs = _known(machine, facts), logs_of(root, user_folder)
    job.report("Reading the log")
    logged = _newest_readable(logs, known, root) if log is None else log_facts(log, known, root)
    probed = None
    if patient and facts:
        if logged and (details := logged.verdict.details.get("git-update-blocked")):
            # A damaged repository gets no fix.
            with contextlib.suppress(RadtuneError, OSError, *repository.FAILURES):
                facts = replace(facts, git_blockers=git_blockers(patient.install, details))
        if probe and facts.prospects and facts.torch_fits and patient.install.runs_here:
            with _noting(read, "probe-skipped", "The GPU was not tested.", "info"):
                require_stopped(patient.install.code)
                probed = probe_facts(patient, patient.as_meant(), known, job)
    return Visit(Observation(install=facts, read=read, probe=probed, log=logged), root, patient, logs)


@contextlib.contextmanager
def _noting(read: list[Finding], id: str, fix: str, severity: Severity = "error") -> Iterator[None]:
    try:
        yield
    except CancelledError:
        raise
    except (RadtuneError, OSError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        if all(finding.message != cause.message for finding in read):
            read.append(Finding(id, severity, cause.message, cause.details[-2000:], fix))


def _read_files(install: Install, patient: Patient | None, machine: Machine) -> Iterator[Finding]:
    route = patient.route if patient else None
    # What blocks a new install may be harmless to one that already works.
    for finding in preflight.path_findings(install.root, route or "cpu", machine.evidence):
        yield replace(finding, severity="warning")
    yield from boost_patch(install.code)
    if existing := existing_launcher(install):
        flags = patient.runtime.flags if patient else None
        yield from find_faults(existing.path, flags, windows=install.windows, route=route)
        yield from find_stale_paths(install, existing)


def _known(machine: Machine, facts: InstallFacts | None) -> Known:
    if facts is None:
        return Known(gpus=machine.gpus)
    return Known(
        gpus=machine.gpus,
        gfx=facts.gfx,
        route=facts.route,
        zluda_missing=bool(facts.zluda.missing) if facts.zluda else None,
    )


def _newest_readable(logs: list[Path], known: Known, root: Path) -> LogFacts | None:
    for path in logs:
        with contextlib.suppress(BadInputError):
            return log_facts(path, known, root)
    return None
