"""Decide the route, the GPU and the HIP SDK for an install."""

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.catalog.packs import Catalog
from radtune.catalog.routes import RouteName
from radtune.comfy.runtime import Runtime
from radtune.core.errors import BadInputError
from radtune.machine.detect import Machine
from radtune.machine.evidence import Sdk
from radtune.machine.gpus import Gpu
from radtune.machine.sdks import has_kernels, sdk_major, sdk_version
from radtune.setup.choices import Choices

AMD_ROUTES = ("rocm", "zluda")


class Target(Struct, frozen=True):
    route: RouteName
    gpu: Gpu | None = None
    sdk: Sdk | None = None
    hip_index: int | None = None
    other_cards: tuple[int, ...] = ()  # HIP indexes of the other cards that could do the work.

    @property
    def headline(self) -> str:
        if self.gpu is None:
            return "Runs on the processor" if self.route == "cpu" else f"Runs with {_title(self.route)}"
        return f"Runs on the {self.gpu.name} with {routes.route(self.route).title}"

    @property
    def gfx(self) -> str | None:
        return self.gpu.gfx if self.gpu else None


def installed_route(runtime: Runtime, machine: Machine) -> RouteName:
    if runtime.torch.hip:
        return "rocm"
    if runtime.zluda:
        return "zluda"
    return "cuda" if runtime.torch.cuda and any(gpu.vendor == "nvidia" for gpu in machine.gpus) else "cpu"


def card_numbered(hip_index: str, runtime: Runtime, machine: Machine) -> int | None:
    """The position of the AMD card that this install reaches under that HIP index."""
    major = runtime.zluda.hip_major if runtime.zluda else None
    cards = ((position, gpu) for position, gpu in enumerate(machine.gpus) if not gpu.integrated)
    return next((position for position, gpu in cards if str(_index(gpu, major)) == hip_index), None)


def choose_target(runtime: Runtime, machine: Machine, choices: Choices, catalog: Catalog) -> Target:
    if "+xpu" in runtime.torch.version:
        raise BadInputError("This ComfyUI runs on an Intel GPU, which Radtune cannot set up or tune.")
    installed = installed_route(runtime, machine)
    route = choices.route or installed
    if route in AMD_ROUTES and not any(gpu.vendor == "amd" for gpu in machine.gpus):
        raise BadInputError(f"{_title(route)} needs an AMD GPU, and none was found in this PC.")
    if route not in (installed, "cpu"):
        raise BadInputError(
            f"This ComfyUI is a {routes.route(installed).title} install (PyTorch {runtime.torch.version}). "
            f"It keeps that route: {routes.route(route).title} needs an install of its own."
        )
    if route not in AMD_ROUTES:
        return Target(
            route, next((gpu for gpu in machine.gpus if route == "cuda" and gpu.vendor == "nvidia"), None)
        )

    hip_major = runtime.zluda.hip_major if route == "zluda" and runtime.zluda else None
    detected, gpu = _chosen_gpu(machine, choices), intended_gpu(machine, choices)
    if gpu is None:
        raise BadInputError(
            "The only AMD GPU here is an integrated one, beside a faster card. "
            "Choose it yourself if you mean to use it."
        )
    if gpu.gfx is None:
        raise BadInputError(
            f"The {gpu.name} was not recognised. Install its AMD driver, or choose its target."
        )
    sdk = _choose_sdk(machine, gpu.gfx, hip_major, choices, catalog) if route == "zluda" else None
    major = sdk_major(sdk) if sdk else None
    others = (
        _index(other, major) for other in machine.gpus if other is not detected and not other.integrated
    )
    return Target(route, gpu, sdk, _index(gpu, major), tuple(index for index in others if index is not None))


def intended_gpu(machine: Machine, choices: Choices) -> Gpu | None:
    """The AMD GPU to use, with the target that the user gave it."""
    if (gpu := _chosen_gpu(machine, choices)) and choices.gfx not in (None, gpu.gfx):
        return replace(gpu, gfx=choices.gfx, arch=None)
    return gpu


def _title(route: RouteName) -> str:
    title = routes.route(route).title
    return title[0].upper() + title[1:]


def _index(gpu: Gpu, hip_major: str | None) -> int | None:
    return gpu.hip_index_by_runtime.get(hip_major or "", gpu.hip_index)


def _chosen_gpu(machine: Machine, choices: Choices) -> Gpu | None:
    amd = [gpu for gpu in machine.gpus if gpu.vendor == "amd"]
    chosen = [gpu for gpu in amd if gpu.name == choices.gpu_name][choices.gpu_twin :]
    preselected = [] if machine.selected is None else [machine.gpus[machine.selected]]
    unrecognised = [gpu for gpu in amd if not gpu.gfx]
    return next(iter(chosen or preselected or unrecognised), None)


def _choose_sdk(machine: Machine, gfx: str, hip_major: str | None, choices: Choices, catalog: Catalog) -> Sdk:
    sdks = [sdk for sdk in machine.evidence.hip_sdks if hip_major in (None, sdk_major(sdk))]
    if not sdks:
        wanted = f"HIP SDK {hip_major}.x" if hip_major else "HIP SDK"
        found = ", ".join(sdk_version(sdk) for sdk in machine.evidence.hip_sdks) or "none"
        raise BadInputError(
            f"This ZLUDA needs AMD's {wanted} (installed: {found}). Install it from "
            f"{catalog.stack.sdk_page} with its driver unticked."
        )

    def preference(sdk: Sdk) -> tuple[object, ...]:
        version = sdk_version(sdk)
        usable = has_kernels(sdk, gfx) or catalog.find("rocblas", version, gfx, exact_arch=False) is not None
        # Most ZLUDA builds in use are for HIP 6, which matters when this one's imports cannot be read.
        return (
            usable,
            version == choices.sdk,
            sdk.active,
            version.startswith("6."),
            has_kernels(sdk, gfx),
            version,
        )

    return max(sdks, key=preference)
