"""Run the arithmetic probe in the install's own Python, and judge what it reports."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from radtune.catalog.resources import NODE_SOURCE
from radtune.catalog.routes import Extra
from radtune.core import processes
from radtune.core.errors import RadtuneError
from radtune.core.files import parse_record
from radtune.core.launch import Command
from radtune.core.progress import Job
from radtune.setup.examine import Setup
from radtune.setup.overlay import Overlay, overlay_folder
from radtune.setup.target import Target

TESTING = "Test that ComfyUI's Python computes correctly"
_INTO_SDK = "Set-up can copy the kernels into the HIP SDK instead, with admin rights (--into-sdk)."
_LIBRARY_OF: dict[Extra, str] = {"miopen": "MIOpen.dll", "hipblaslt": "hipblaslt.dll"}
_TAG = "radtune-probe "
_MAX_ERROR = 0.01  # Relative RMS. TF32 rounds to about 0.001; a wrong kernel is off by 0.1 or more.


class Probe(Struct, frozen=True):
    device: str
    integrated: bool
    errors: dict[str, float]
    libraries: dict[str, str]


def run_probe(command: Command, setup: Setup, limit: float, job: Job) -> Probe:
    target, extras = setup.target, setup.sources.request.extras
    wait = "ZLUDA's first compile can be silent for 30 minutes" if target.route == "zluda" else ""
    job.report(TESTING, detail=wait)
    device = "cpu" if target.route == "cpu" else "cuda"
    argv = [*command.interpreter, str(NODE_SOURCE / "trial" / "probe.py"), device, *extras]
    outcome = processes.run(
        argv, limit, job, command.env, command.cwd, answer_tag=_TAG, empty_variables=command.empty_variables
    )
    probe = answer_in(outcome.output)
    if probe is None:
        what = "did not finish" if outcome.exit_code is None else f"failed with exit code {outcome.exit_code}"
        last = processes.last_line(outcome.output).rstrip(".")
        hint = f" {_INTO_SDK}" if "rocblas" in setup.overlays and "rocBLAS error" in outcome.output else ""
        raise RadtuneError(f"The test in ComfyUI's Python {what}: {last}.{hint}", outcome.output)
    if problem := find_problem(probe, setup.install.root, target, setup.overlays, extras):
        raise RadtuneError(f"The test in ComfyUI's Python failed: {problem}.", outcome.output)
    return probe


def answer_in(output: str) -> Probe | None:
    answer = processes.Outcome(None, output).tagged(_TAG)
    return None if answer is None else parse_record(answer, Probe, "The test's answer")


def find_problem(
    probe: Probe, root: Path, target: Target, overlays: list[Overlay], extras: Collection[Extra] = ()
) -> str | None:
    if target.route == "zluda" and not probe.device.endswith("[ZLUDA]"):
        return f"it reached the {probe.device} without ZLUDA"
    if probe.integrated and target.gpu and not target.gpu.integrated:
        return f"it opened the integrated {probe.device} instead of the {target.gpu.name}"
    if wrong := [name for name, error in probe.errors.items() if not error <= _MAX_ERROR]:
        return f"{' and '.join(wrong)} on the {probe.device} gave wrong numbers"
    ours, loaded = overlay_folder(root, "rocblas") / "rocblas.dll", probe.libraries.get("rocblas.dll")
    if "rocblas" in overlays and loaded and ours.is_file() and not ours.samefile(loaded):
        return f"Windows loaded {loaded} instead of the one downloaded for this card. {_INTO_SDK[:-1]}"
    for extra in extras:
        if _LIBRARY_OF[extra] not in probe.libraries:
            return f"{_LIBRARY_OF[extra]} was not loaded, so it is not connected"
    return None
