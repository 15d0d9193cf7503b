"""The steps behind each repair, built from the ones that set-up and update use."""

import functools
import shutil
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes.plan import Make, Stage, Step
from radtune.comfy.packages import installed_packages
from radtune.core import processes
from radtune.core.errands import interruptibly
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.files import data_folder_for
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.checks import release
from radtune.doctor.install_facts import base_libs
from radtune.doctor.remedy import Repair
from radtune.machine.sdks import sdk_version
from radtune.setup import preflight
from radtune.setup.comfyui_code import code_steps, describe_local_changes, fetch_onto, origin_of
from radtune.setup.environment import Torch, build_changed, environment_of
from radtune.setup.examine import Setup
from radtune.setup.overlay import InstallPack, overlay_folder
from radtune.setup.sources import Download
from radtune.setup.update import recipe_of, requirements_of
from radtune.setup.zluda_files import InstallZluda
from radtune.setup.zluda_plan import wire_zluda

_UNPACK_SECONDS = 1800


class Work(Struct):
    expected: Setup  # As the steps should leave it.
    steps: list[Step | Stage] = []
    downloads: list[Download] = []
    findings: list[Finding] = []
    size: str = ""


def work_for(meant: Setup, repairs: Collection[Repair], job: Job) -> Work:
    work, requirements = Work(meant), requirements_of(meant.install)
    if "code" in repairs:
        requirements = _pinned_code(work, job)
    if "torch" in repairs:
        _new_torch(work, requirements)
    elif not {"code", "requirements", "numpy"}.isdisjoint(repairs):
        wanted = requirements if "code" in repairs or "requirements" in repairs else ""
        _packages(work, wanted, old_numpy="numpy" in repairs)
    if "headers" in repairs:
        _headers(work)
    if "python-libs" in repairs:
        _python_libs(work)
    if "zluda" in repairs:
        _new_zluda(work)
    if meant.target.route == "zluda" and not {"torch", "zluda", "swap"}.isdisjoint(repairs):
        wiring = wire_zluda(work.expected, pinned=False, new_torch=True)
        work.expected, work.steps = wiring.expected, [*work.steps, *wiring.steps]
    if "rocblas" in repairs:
        _new_rocblas(work)
    return work


def _in_turn(work: Work, step: Make) -> None:
    """Built only once the steps before it are in place, since several can change one environment."""
    work.steps.append(Stage(step.target, step.summary, step.details, lambda _: [step]))


def _pinned_code(work: Work, job: Job) -> str:
    install, sources, code = work.expected.install, work.expected.sources, recipe_of(work.expected).code
    origin = origin_of(sources.request.comfyui, code.url, code.commit)
    scratch = data_folder_for(install.root) / "update"
    new = interruptibly(lambda job: fetch_onto(install.code, scratch, origin, sources, job), job)
    summary = f"Change to ComfyUI {new.version or 'as Radtune installs it'}, which runs on this PyTorch"
    details = "\n".join([f"From {origin.shown}", *describe_local_changes(install.code, new)])
    work.steps.append(Stage(install.code, summary, details, lambda _: code_steps(install.code, new, summary)))
    work.downloads.append(Download(origin.source))
    return new.own_requirements


def _new_torch(work: Work, requirements: str) -> None:
    setup, recipe = work.expected, recipe_of(work.expected)
    python, torch = setup.runtime.python, Torch(recipe, setup.target.gfx, setup.sources)
    folder = environment_of(python, setup.install.root)
    build = functools.partial(build_changed, python, folder, requirements, torch, setup.sources)
    _in_turn(work, Make(folder, "Install PyTorch for this card", build, torch.details))
    work.expected = replace(setup, constrained=True)
    work.downloads.append(torch.download)
    work.findings += preflight.disk_findings(setup.install.root, recipe)
    work.size = f"About {recipe.download_gb:g} GB to download. The present PyTorch is kept for an undo."


def _packages(work: Work, requirements: str, *, old_numpy: bool) -> None:
    setup = work.expected
    python, present = setup.runtime.python, installed_packages(setup.runtime.torch.folder.parent)
    if old_numpy or release(present.get("numpy", "2")) < (2,):
        requirements += "\nnumpy<2"
    folder = environment_of(python, setup.install.root)
    build = functools.partial(build_changed, python, folder, requirements, None, setup.sources)
    summary = "Go back to NumPy 1" if requirements.strip() == "numpy<2" else "Install ComfyUI's packages"
    _in_turn(work, Make(folder, summary, build, "PyTorch stays as it is."))


def _headers(work: Work) -> None:
    setup = work.expected
    python, sources = setup.runtime.python, setup.sources
    folder = environment_of(python, setup.install.root)
    torch = Torch(recipe_of(setup), setup.target.gfx, sources)
    from_amd = replace(sources, request=replace(sources.request, index=sources.torch_index(torch.recipe)))

    def build(destination: Path, job: Job) -> None:
        wanted = f"rocm[devel]=={installed_packages(folder)['rocm']}"
        build_changed(python, folder, wanted, None, from_amd, destination, job)
        argv = [str(destination / python.relative_to(folder)), "-B", "-m", "rocm_sdk", "init"]
        outcome = processes.run(argv, _UNPACK_SECONDS, job, message="Unpacking ROCm's development files")
        if outcome.exit_code != 0:
            raise RadtuneError(f"rocm-sdk init failed: {processes.last_line(outcome.output)}", outcome.output)

    details = f"From {torch.download.url}\nThe launcher then points ROCM_PATH at them."
    _in_turn(work, Make(folder, "Install and unpack ROCm's development files", build, details))
    work.downloads.append(torch.download)


def _python_libs(work: Work) -> None:
    python = work.expected.runtime.python
    if not (source := base_libs(python)):
        raise BadInputError("The install has changed since it was checked. Check it again.")

    def build(destination: Path, job: Job) -> None:
        shutil.copytree(source, destination)

    _in_turn(work, Make(python.parent.parent / "libs", "Copy Python's libs folder", build, f"From {source}"))


def _again(work: Work, step: InstallZluda | InstallPack) -> None:
    """Even if its receipt says that it is there: the files may have been overwritten since."""
    _in_turn(work, Make(step.target, step.summary, step.build, step.details))
    work.downloads.append(step.sources.download_of(step.file))


def _new_zluda(work: Work) -> None:
    setup = work.expected
    zluda, sdk = setup.runtime.zluda, setup.target.sdk
    assert zluda and sdk
    hip = sdk_version(sdk)
    build = setup.sources.catalog.stack.zluda_build(hip, nightly=zluda.cudnn_swapped or zluda.lt_swapped)
    if build is None:
        raise BadInputError(f"Radtune knows of no such ZLUDA for HIP SDK {hip}.")
    _again(work, InstallZluda(zluda.program.parent, build, hip, setup.sources))


def _new_rocblas(work: Work) -> None:
    setup = work.expected
    gpu, sdk, gfx = setup.target.gpu, setup.target.sdk, setup.target.gfx
    assert gpu and sdk and gfx
    hip, folder = sdk_version(sdk), overlay_folder(setup.install.root, "rocblas")
    pack = setup.sources.catalog.find("rocblas", hip, gpu.arch or gfx, exact_arch=gpu.arch is not None)
    if pack is None:
        raise BadInputError(f"The catalogue has no rocBLAS pack for {gfx} on HIP SDK {hip}.")
    _again(work, InstallPack(folder, pack, hip, setup.sources, gfx))
    work.expected = replace(
        setup,
        overlays=["rocblas", *(name for name in setup.overlays if name != "rocblas")],
        packs=[other for other in setup.packs if other.target != folder],
    )
