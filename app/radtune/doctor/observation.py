"""All that the doctor saw, as plain records. A bundle stores them, so the verdict can be reached again."""

from typing import Literal

from msgspec import Struct

from radtune.catalog.routes import RouteName
from radtune.comfy.flags import Flags
from radtune.core.findings import Finding
from radtune.doctor.log_verdict import Verdict
from radtune.setup.probe import Probe

ZLUDA_CUDA = "11.8"


class LauncherFacts(Struct, frozen=True, kw_only=True):
    name: str
    settings: dict[str, str] = {}  # The variables about the GPU. An empty value is a removed one.
    unknown: tuple[str, ...] = ()  # Those whose value only running it would give.
    flags: tuple[str, ...] = ()  # The first word of each, as written.
    own_flags: tuple[str, ...] = ()  # Those among them that Radtune did not write.
    valueless: tuple[str, ...] = ()  # Those that need a value and lack it.
    cuda_device: str | None = None
    starts_comfyui: bool = False
    via_zluda: bool = False
    has_kernels: bool = False  # It points rocBLAS at kernels for the card.


class ZludaFacts(Struct, frozen=True, kw_only=True):
    missing: tuple[str, ...] = ()
    hip_major: str | None = None
    pinned: bool = False  # It is the catalogue's build, as Radtune unpacked it.
    unswapped: tuple[str, ...] = ()  # PyTorch's libraries that are not this ZLUDA's.
    nvrtc_lost: bool = False
    triton_module: bool = False  # ComfyUI-Zluda starts with the module that leaves cuDNN on.


class Prospects(Struct, frozen=True, kw_only=True):
    """What Radtune could make of this install."""

    hip_index: int | None = None
    sdk: str | None = None
    sdk_has_kernels: bool = False
    rocblas_pack: bool = False
    zluda_build: bool = False
    torch: str | None = None  # The catalogue's version: empty if it pins none, None if it has no recipe.
    own_packages: bool = False  # No other program relies on its Python or updates it.
    in_order: bool = False  # Set-up would change nothing.


class InstallFacts(Struct, frozen=True, kw_only=True):
    route: RouteName  # The one it is meant to run on, whatever its PyTorch is now.
    gfx: str | None = None
    torch: str | None = None
    torch_cuda: str | None = None
    torch_hip: str | None = None
    packages: dict[str, str] = {}
    unmet: tuple[str, ...] = ()  # Lines of requirements.txt.
    flags: Flags = Flags({})
    fork: bool = False
    zluda: ZludaFacts | None = None
    launcher: LauncherFacts | None = None
    prospects: Prospects | None = None  # None if it cannot be planned for.
    obstacle: str = ""  # Why not.
    node: str | None = None  # The tuning node's folder name, if it is installed and not on the whitelist.
    python_libs: bool = False  # Its base Python has the libs folder that it lacks.
    rocm_headers: bool = False
    git_blockers: tuple[str, ...] = ()  # Files that the log names, and that really are in git's way.
    changes: tuple[str, ...] = ()  # Since it last passed its test.

    @property
    def torch_fits(self) -> bool:
        fits = {"rocm": bool(self.torch_hip), "zluda": self.torch_cuda == ZLUDA_CUDA}
        return self.torch is not None and fits.get(self.route, True)


class ProbeFacts(Struct, frozen=True, kw_only=True):
    answer: Probe | None = None
    failure: str = ""
    output: str = ""
    verdict: Verdict | None = None  # On its output.


class LogFacts(Struct, frozen=True, kw_only=True):
    name: str
    verdict: Verdict
    fixed: tuple[str, ...] = ()  # Its causes that were fixed after it was written.
    overtaken: bool = False  # The install was changed after it was written.


class Observation(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    checks_pc: bool = True
    install: InstallFacts | None = None
    # What follows from a path or a file's own text, which a bundle holds only with names taken out.
    read: list[Finding] = []
    probe: ProbeFacts | None = None
    log: LogFacts | None = None
