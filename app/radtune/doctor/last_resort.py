"""A diagnosis for a bundle that is made after an error, which may be in the very code that diagnoses."""

from pathlib import Path

from radtune.core.crash_log import record_fault
from radtune.core.errors import CancelledError, RadtuneError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.diagnosis import Diagnosis, diagnose
from radtune.doctor.log_files import logs_of
from radtune.doctor.log_text import require_log
from radtune.doctor.observation import Observation
from radtune.machine.detect import Machine, interpret
from radtune.machine.evidence import Evidence
from radtune.setup.choices import Request
from radtune.setup.whereabouts import install_at


def any_diagnosis(folder: Path | None, machine: Machine | None, job: Job) -> Diagnosis:
    install = install_at(folder) if folder else None
    return diagnose_anyway(install.root if install else None, machine or interpret(Evidence()), job)


def diagnose_anyway(
    root: Path | None, machine: Machine, job: Job, *, log: Path | None = None, probe: bool = False
) -> Diagnosis:
    """What stops the doctor becomes the one finding, unless it is a wrongly named log."""
    if log:
        require_log(log)
    try:
        return diagnose(root, machine, Request(), job, log=log, probe=probe)
    except CancelledError:
        raise
    except Exception as error:
        reason = error.message if isinstance(error, RadtuneError) else record_fault(error)
    stopped = [Finding("doctor-stopped", "error", "The doctor could not finish its checks.", reason)]
    install = install_at(root) if root else None
    return Diagnosis(
        findings=stopped,
        remedies={},
        observation=Observation(checks_pc=False, read=stopped),
        machine=machine,
        root=root,
        logs=logs_of(install.root, install.data / "user") if install else [],
        given_log=log,
    )
