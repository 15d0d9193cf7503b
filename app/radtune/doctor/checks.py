"""What is wrong with the PC and the install as they are now, whatever a log says."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from radtune.catalog import causes
from radtune.catalog.routes import RouteName
from radtune.catalog.stack import Stack
from radtune.comfy.boost import half_cu_note
from radtune.core.findings import Finding
from radtune.doctor.log_conditions import POLARIS
from radtune.doctor.observation import ZLUDA_CUDA, InstallFacts, ZludaFacts
from radtune.machine.detect import Machine
from radtune.machine.sdks import sdk_major, sdk_version
from radtune.setup import preflight
from radtune.setup.target import AMD_ROUTES

DEVICE_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def release(version: str | None) -> tuple[int, ...]:
    """Major and minor. Empty if there is no version."""
    return tuple(int(number) for number in re.findall(r"\d{1,9}", version or "")[:2])


def check_pc(machine: Machine, facts: InstallFacts | None, stack: Stack) -> Iterator[Finding]:
    gpu = None if machine.selected is None else machine.gpus[machine.selected]
    route: RouteName = facts.route if facts else "rocm" if gpu else "cpu"
    sdk = facts.prospects.sdk if facts and facts.prospects else None
    recipe = stack.zluda.get((sdk or "").partition(".")[0]) if route == "zluda" else None
    # An older native install has other needs than the one in the catalogue.
    if route == "rocm" and (not facts or (facts.prospects and facts.prospects.torch == facts.torch)):
        recipe = stack.rocm
    if route in AMD_ROUTES or not facts:
        yield from machine.findings
    yield from preflight.system_findings(route, gpu, recipe, machine.evidence, stack)
    if gpu and re.fullmatch(r"gfx1\d{3}", gpu.gfx or "") and route in AMD_ROUTES:
        yield half_cu_note()


def check_install(machine: Machine, facts: InstallFacts) -> list[Finding]:
    found = [*_torch(facts), *_packages(facts), *_node(facts)]
    if facts.route in AMD_ROUTES:
        found += _device(machine, facts)
    if facts.zluda:
        found += _zluda(machine, facts, facts.zluda)
    named = {finding.id for finding in found}
    if facts.obstacle and not named & {"hip-sdk-not-found", "hip-runtime-mismatch"}:
        found.append(Finding("setup-blocked", "warning", f"Radtune cannot set this up. {facts.obstacle}"))
    return found


def _warning(id: str, evidence: str) -> Finding:
    return replace(causes.finding(id, evidence), severity="warning")


def _torch(facts: InstallFacts) -> Iterator[Finding]:
    torch, vision = facts.torch, facts.packages.get("torchvision", "")
    if torch is None:
        yield causes.finding("wrong-torch-build", "ComfyUI's Python has no PyTorch.")
    elif not facts.torch_fits:
        needed = "AMD's ROCm" if facts.route == "rocm" else f"CUDA {ZLUDA_CUDA}, which ZLUDA needs"
        runs_anyway = facts.launcher and "--cpu" in facts.launcher.flags
        note = _warning if runs_anyway else causes.finding
        yield note("wrong-torch-build", f"PyTorch {torch} is not built for {needed}.")
    elif facts.route == "zluda" and facts.gfx == POLARIS and release(torch) >= (2, 3):
        yield causes.finding("polaris-torch-too-new", f"PyTorch {torch} on {POLARIS}")
    elif not goes_with_torchvision(torch, vision):
        yield _warning("torchvision-mismatch", f"torch {torch} with torchvision {vision}")


def goes_with_torchvision(torch: str, vision: str) -> bool:
    match release(torch), release(vision):
        case (2, ours), (0, theirs) if theirs < 29:  # As 2.7 goes with 0.22.
            return theirs - ours == 15
        case (2, ours), (0, _):  # From 0.29 on, one torchvision serves several PyTorches.
            return ours >= 14
    return True


def _packages(facts: InstallFacts) -> Iterator[Finding]:
    numpy = facts.packages.get("numpy")
    if facts.torch and release(facts.torch) < (2, 3) and release(numpy) >= (2,):
        yield causes.finding("numpy-too-new", f"NumPy {numpy} with PyTorch {facts.torch}")
    if facts.unmet:  # Some of them are optional, so only a log can make this an error.
        yield _warning("requirements-out-of-date", f"Missing, or another version: {', '.join(facts.unmet)}")


def _node(facts: InstallFacts) -> Iterator[Finding]:
    if facts.node and facts.launcher:
        switch = "--disable-all-custom-nodes"
        if switch in map(facts.flags.name_of, facts.launcher.flags):
            message = f"Your launcher has {switch}, so Radtune's measured choices do not apply."
            fix = f"Add --whitelist-custom-nodes {facts.node} beside it."
            yield Finding("node-disabled", "warning", message, facts.launcher.name, fix)


def _device(machine: Machine, facts: InstallFacts) -> Iterator[Finding]:
    launcher, wanted = facts.launcher, facts.prospects and facts.prospects.hip_index
    if not launcher or wanted is None or set(launcher.unknown) & set(DEVICE_VARIABLES):
        return
    settings = {"--cuda-device": launcher.cuda_device or ""} | machine.evidence.variables | launcher.settings
    # HIP obeys the first of these that is set.
    given = (name for name in ("--cuda-device", *DEVICE_VARIABLES[:2]) if settings.get(name, "").strip())
    name = next(given, None)
    first = settings[name].strip().partition(",")[0] if name else "0"
    if not re.fullmatch(r"-?\d{1,9}", first) or int(first) == wanted:
        return
    major = (facts.prospects.sdk or "").partition(".")[0] if facts.prospects else ""
    numbered = {gpu.hip_index_by_runtime.get(major, gpu.hip_index): gpu for gpu in machine.gpus}
    where = "on this PC" if name in machine.evidence.variables and name not in launcher.settings else None
    setting = f"{name} is {first} {where or f'in {launcher.name}'}" if name else "Nothing selects a GPU"
    if (opened := numbered.get(int(first))) is None:
        yield causes.finding("stale-visible-devices", f"{setting}, and the card is number {wanted}.")
    elif opened.integrated:
        # With nothing set, a script that the launcher runs may still choose.
        note = causes.finding if name else _warning
        yield note(
            "igpu-selected", f"{setting}, so HIP opens the {opened.name}. The card is number {wanted}."
        )


def _zluda(machine: Machine, facts: InstallFacts, zluda: ZludaFacts) -> Iterator[Finding]:
    sdks, launcher, prospects = machine.evidence.hip_sdks, facts.launcher, facts.prospects
    if zluda.missing:
        yield causes.finding("antivirus-removed-zluda", f"Missing: {', '.join(zluda.missing)}")
    if not sdks:
        message = "AMD's compute software (the HIP SDK) is not installed, and ZLUDA needs it."
        yield Finding("hip-sdk-not-found", "error", message, "No HIP SDK was found.", facts.obstacle)
    elif zluda.hip_major and zluda.hip_major not in map(sdk_major, sdks):
        have = ", ".join(map(sdk_version, sdks))
        evidence = f"nvcuda.dll imports HIP {zluda.hip_major}. Installed: HIP SDK {have}. {facts.obstacle}"
        yield causes.finding("hip-runtime-mismatch", evidence.strip())
    if launcher and launcher.starts_comfyui and not launcher.via_zluda:
        yield causes.finding("zluda-not-injected", f"{launcher.name} does not run zluda.exe.")
    if prospects and launcher and not (prospects.sdk_has_kernels or launcher.has_kernels):
        yield causes.finding("rocblas-arch-missing", f"HIP SDK {prospects.sdk} has none for {facts.gfx}.")
    if zluda.missing or not facts.torch_fits:
        return
    if zluda.unswapped:
        note = causes.finding if "cublas64_11.dll" in zluda.unswapped else _warning
        yield note("zluda-dlls-not-patched", f"Not as this ZLUDA needs them: {', '.join(zluda.unswapped)}")
    if zluda.nvrtc_lost:
        evidence = "NVIDIA's original NVRTC library is gone, as happens when ZLUDA is patched in twice."
        yield _warning("zluda-dlls-not-patched", evidence)
