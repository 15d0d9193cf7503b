"""Look at an install, and write down what the checks and the remedies ask about."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from radtune.changes import repository
from radtune.comfy.flags import split_flags
from radtune.comfy.packages import TORCH_PACKAGES, installed_packages
from radtune.core.errors import RadtuneError
from radtune.core.files import decode, read_bytes
from radtune.doctor.drift import changes_since
from radtune.doctor.observation import InstallFacts, LauncherFacts, Prospects, ZludaFacts
from radtune.doctor.patient import Patient
from radtune.launcher.read import known_args, known_env
from radtune.machine.evidence import gpu_variables
from radtune.machine.sdks import has_kernels, kernel_targets, sdk_major, sdk_version
from radtune.setup.environment import environment_of
from radtune.setup.examine import Setup
from radtune.setup.planner import propose
from radtune.setup.target import intended_gpu
from radtune.setup.unpacked import receipt_in
from radtune.setup.update import recipe_of, requirements_of
from radtune.setup.zluda_files import swap_steps

NODE = "radtune_node"
ROCM_HEADERS = "_rocm_sdk_devel"
GIT_SETTING = "GIT_CONFIG_COUNT"


def install_facts(patient: Patient) -> InstallFacts:
    torch, route = patient.runtime.torch, patient.route
    meant, obstacle = None, ""
    try:
        meant = patient.as_meant()
    except RadtuneError as error:
        obstacle = error.message
    gpu = meant.target.gpu if meant else intended_gpu(patient.machine, patient.choices)
    gfx = gpu.gfx if gpu else None
    # An environment can borrow PyTorch from another one.
    packages = installed_packages(patient.packages) | installed_packages(patient.runtime.python.parent.parent)
    changes: tuple[str, ...] = ()
    with contextlib.suppress(OSError, *repository.FAILURES):
        if patient.good and meant:
            changes = changes_since(patient.good, replace(meant, runtime=replace(meant.runtime, torch=torch)))
    return InstallFacts(
        route=route,
        gfx=gfx,
        torch=torch.version or None,
        torch_cuda=torch.cuda,
        torch_hip=torch.hip,
        packages=packages,
        unmet=tuple(_unmet(requirements_of(patient.install), packages)),
        flags=patient.runtime.flags,
        fork=patient.install.kind == "zluda-fork",
        zluda=_zluda(patient, meant, changes) if route == "zluda" else None,
        launcher=_launcher(patient, gfx),
        prospects=_prospects(meant) if meant else None,
        obstacle=obstacle,
        node=NODE if _has_unlisted_node(patient) else None,
        python_libs=base_libs(patient.runtime.python) is not None,
        rocm_headers=(patient.packages / ROCM_HEADERS).is_dir(),
        changes=changes,
    )


def base_libs(python: Path) -> Path | None:
    """The base Python's libs folder, if this environment has none."""
    settings = python.parent.parent / "pyvenv.cfg"
    if not settings.is_file() or any(settings.with_name("libs").glob("python*.lib")):
        return None
    home = re.search(r"(?m)^home *= *(.*\S)", decode(read_bytes(settings)))
    return Path(home[1], "libs") if home and any(Path(home[1], "libs").glob("python*.lib")) else None


def moved_folder(patient: Patient, flag: str, default: Path) -> Path:
    moved = patient.reading and patient.runtime.flags.value_of(flag, known_args(patient.reading))
    return patient.install.root / moved if moved else default


def _has_unlisted_node(patient: Patient) -> bool:
    base = moved_folder(patient, "--base-directory", patient.install.data)
    return (base / "custom_nodes" / NODE).is_dir() and not (patient.reading and NODE in patient.reading.args)


def _unmet(requirements: str, packages: dict[str, str]) -> Iterator[str]:
    for line in requirements.splitlines():
        with contextlib.suppress(InvalidRequirement):
            wanted = Requirement(line.partition("#")[0].strip())
            name = canonicalize_name(wanted.name)
            # A marker would be judged for Radtune's Python, not the install's.
            if wanted.marker or name in TORCH_PACKAGES:
                continue
            if name not in packages or not wanted.specifier.contains(packages[name], prereleases=True):
                yield str(wanted)


def _launcher(patient: Patient, gfx: str | None) -> LauncherFacts | None:
    reading = patient.reading
    if not (reading and patient.existing):
        return None
    known, args, flags = known_env(reading), known_args(reading), patient.runtime.flags
    settings = gpu_variables(known) | {name: known[name] for name in (GIT_SETTING,) if name in known}
    variable = "ROCBLAS_TENSILE_LIBPATH"
    kernels = known.get(variable, patient.machine.evidence.variables.get(variable, "")).strip('" ')
    return LauncherFacts(
        name=patient.existing.path.name,
        settings=settings,
        unknown=tuple(name for name in gpu_variables(reading.env) if name not in known),
        flags=_first_words(args),
        own_flags=_first_words(known_args(patient.existing.users_settings())),
        valueless=tuple(
            name
            for word, *values in split_flags(reading.args)
            if (name := flags.name_of(word)) and flags.options[name].needs_value
            if not values and "=" not in word
        ),
        cuda_device=flags.value_of("--cuda-device", args),
        starts_comfyui=reading.starts_comfyui,
        via_zluda=reading.via_zluda,
        has_kernels=bool(kernels)
        and gfx in kernel_targets(patient.install.root / kernels.replace("\\", "/")),
    )


def _first_words(args: list[str]) -> tuple[str, ...]:
    return tuple(words[0].partition("=")[0] for words in split_flags(args))


def _zluda(patient: Patient, meant: Setup | None, changes: tuple[str, ...]) -> ZludaFacts:
    zluda = patient.zluda
    assert zluda
    folder, library = zluda.program.parent, patient.runtime.torch.folder / "lib"
    facts = ZludaFacts(
        missing=zluda.missing,
        hip_major=zluda.hip_major,
        unswapped=() if zluda.cublas_swapped else ("cublas64_11.dll",),
        nvrtc_lost=zluda.nvidia_nvrtc is None,
        triton_module=bool(meant and meant.fork_module and meant.fork_module.name == "zluda.py"),
    )
    with contextlib.suppress(RadtuneError, OSError):  # The facts above already say why.
        sdk = meant and meant.target.sdk
        steps = swap_steps(folder, library, zluda.hip_major or (sdk_major(sdk) if sdk else None), ())
        facts = replace(facts, unswapped=tuple(step.target.name for step in steps if not step.is_done()))
    with contextlib.suppress(RadtuneError):
        receipt = receipt_in(folder)
        ours = receipt and any(b.url == receipt.url for b in patient.sources.catalog.stack.zluda_builds)
        altered = any(change.startswith((f"{folder.name}/", "ZLUDA")) for change in changes)
        facts = replace(facts, pinned=bool(ours) and not altered)
    return facts


def _prospects(meant: Setup) -> Prospects:
    target, catalog, install = meant.target, meant.sources.catalog, meant.install
    found = Prospects(hip_index=target.hip_index)
    if target.sdk and target.gfx:
        hip = sdk_version(target.sdk)
        found = replace(
            found,
            sdk=hip,
            sdk_has_kernels=has_kernels(target.sdk, target.gfx),
            rocblas_pack=catalog.find("rocblas", hip, target.gfx, exact_arch=False) is not None,
            zluda_build=catalog.stack.zluda_build(hip, nightly=False) is not None,
        )
    with contextlib.suppress(RadtuneError):
        found = replace(found, torch=recipe_of(meant).torch[0].partition("==")[2])
    with contextlib.suppress(RadtuneError):
        environment_of(meant.runtime.python, install.root)
        managed = install.kind in ("desktop", "stability-matrix")
        found = replace(found, own_packages=install.runs_here and not managed)
    with contextlib.suppress(RadtuneError):
        targets = {step.target for step in propose(meant).plan.steps}
        found = replace(found, in_order=install.launcher not in targets and not meant.packs)
    return found
