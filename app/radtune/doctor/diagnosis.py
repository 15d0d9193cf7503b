"""What is wrong with a PC, an install or a log, and which of it one click can fix."""

import contextlib
from pathlib import Path

from msgspec import Struct

from radtune.core.errors import RadtuneError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.log_files import Log, log_facts
from radtune.doctor.log_verdict import Known
from radtune.doctor.observation import Observation
from radtune.doctor.observing import Visit, visit_install
from radtune.doctor.patient import Patient
from radtune.doctor.remedies import remedies_for
from radtune.doctor.remedy import Remedy
from radtune.doctor.weighing import weigh
from radtune.machine.detect import Machine
from radtune.setup.choices import Request
from radtune.setup.examine import Setup
from radtune.setup.probe import Probe
from radtune.setup.sources import Sources, sources_for


class Diagnosis(Struct, frozen=True, kw_only=True):
    findings: list[Finding]  # Root causes first.
    remedies: dict[str, Remedy]  # By finding id.
    observation: Observation  # With the machine, all that replay needs.
    machine: Machine
    root: Path | None = None
    setup: Setup | None = None  # None if the install is too broken to examine.
    logs: list[Path] = []  # Newest first.
    patient: Patient | None = None
    given_log: Log | None = None
    with_probe: bool = False

    @property
    def fixable(self) -> list[str]:
        return list(self.remedies)

    @property
    def probe(self) -> Probe | None:
        """Its answer, even a wrong one."""
        return self.observation.probe.answer if self.observation.probe else None

    @property
    def probe_passed(self) -> bool:
        return self.observation.probe is not None and not self.observation.probe.failure

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def diagnose(
    folder: Path | None,
    machine: Machine,
    request: Request,
    job: Job,
    *,
    log: Path | bytes | None = None,
    probe: bool = True,
) -> Diagnosis:
    """Changes nothing. It raises only for bad input, such as a named log that cannot be read."""
    sources = sources_for(request)
    if folder is not None:
        visit = visit_install(folder, machine, sources, job, log=log, probe=probe)
    elif log is not None:
        visit = Visit(Observation(checks_pc=False, log=log_facts(log, Known(gpus=machine.gpus), None)))
    else:
        visit = Visit(Observation())
    return _decide(visit, machine, sources, log, probe=probe)


def replay(observation: Observation, machine: Machine, request: Request) -> Diagnosis:
    """The verdict on another PC's observation. It reads no file that the observation names."""
    return _decide(Visit(observation), machine, sources_for(request), None, probe=False)


def _decide(visit: Visit, machine: Machine, sources: Sources, log: Log | None, *, probe: bool) -> Diagnosis:
    findings, setup = weigh(visit.observation, machine, sources.catalog.stack), None
    if visit.patient and visit.patient.runtime.torch.version:
        with contextlib.suppress(RadtuneError, OSError):  # The findings say why.
            setup = visit.patient.as_found()
    return Diagnosis(
        findings=findings,
        remedies=remedies_for(findings, visit.observation),
        observation=visit.observation,
        machine=machine,
        root=visit.root,
        setup=setup,
        logs=visit.logs,
        patient=visit.patient,
        given_log=log,
        with_probe=probe,
    )
