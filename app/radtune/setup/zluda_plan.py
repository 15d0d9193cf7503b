"""The steps that give an install its pinned ZLUDA, and connect MIOpen or hipBLASLt to it."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.files import File
from radtune.catalog.routes import Extra
from radtune.changes.plan import Stage, Step
from radtune.comfy.zluda import SAVED_NVRTC, Zluda
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.progress import Job
from radtune.core.trees import move
from radtune.machine.sdks import sdk_major, sdk_version
from radtune.setup.examine import Setup, with_libraries
from radtune.setup.overlay import has_miopen, overlay_folder
from radtune.setup.unpacked import Unpacked
from radtune.setup.zluda_files import SWAP, InstallZluda, swap_steps


class InstallExtension(Unpacked, frozen=True):
    """The user's own copy of the HIP SDK extension, which has MIOpen. It has no address to fetch it from."""

    archive: Path

    @property
    def summary(self) -> str:
        return f"Take MIOpen from {self.archive.name}"

    @property
    def details(self) -> str:
        return "No checksum is published for it. It goes into this install, and the SDK is not touched."

    def is_done(self) -> bool:
        receipt = self.receipt()
        return receipt is not None and (receipt.url, receipt.hip) == (self.file.url, self.hip)

    def fetch(self, job: Job) -> Path:
        return self.archive

    def arrange(self, unpacked: Path, destination: Path, job: Job) -> None:
        library = next((path for path in unpacked.rglob("*") if path.name.lower() == "miopen.dll"), None)
        if library is None:
            raise RadtuneError(f"{self.archive.name} is not the HIP SDK extension: it has no MIOpen.dll.")
        for path in list(library.parent.iterdir()):
            move(path, destination / path.name)


class Wiring(Struct, frozen=True):
    expected: Setup  # As it will be afterwards.
    steps: list[Step | Stage]


def wire_zluda(setup: Setup, *, pinned: bool, new_torch: bool = False) -> Wiring:
    """With pinned, the catalogue's build takes the place of whichever ZLUDA is there."""
    zluda, sdk, sources = setup.runtime.zluda, setup.target.sdk, setup.sources
    assert zluda and sdk
    hip, stack, request = sdk_version(sdk), sources.catalog.stack, sources.request
    steps: list[Step | Stage] = []
    if request.extension:
        if not request.extension.is_file():
            raise BadInputError(f"{request.extension} is not a file.")
        if hip != stack.extension_sdk:
            raise BadInputError(
                f"The extension is for HIP SDK {stack.extension_sdk}, and this install uses {hip}."
            )
        size, folder = request.extension.stat().st_size, overlay_folder(setup.install.root, "miopen")
        file = File(f"file:{request.extension.name}?{size}")
        steps.append(InstallExtension(folder, file, hip, sources, request.extension))
    miopen = bool(request.extension) or (
        zluda.cudnn_swapped and (sdk.miopen or has_miopen(setup.install.root, hip))
    )
    wanted: dict[Extra, bool] = {"miopen": miopen, "hipblaslt": request.hipblaslt or zluda.lt_swapped}
    extras = [extra for extra, on in wanted.items() if on]
    if request.hipblaslt and not sources.catalog.find(
        "hipblaslt", hip, setup.target.gfx or "", exact_arch=False
    ):
        raise BadInputError(f"No hipBLASLt has been published for {setup.target.gfx} on HIP SDK {hip}.")
    if pinned or request.extras:
        if not (build := stack.zluda_build(hip, nightly=bool(extras))):
            raise BadInputError(f"Radtune knows of no {'nightly ' * bool(extras)}ZLUDA for HIP SDK {hip}.")
        steps.append(InstallZluda(zluda.program.parent, build, hip, sources))
    steps = [step for step in steps if not step.is_done()]

    folder, library = zluda.program.parent, setup.runtime.torch.folder / "lib"

    def swap(_: Job) -> list[Step]:
        return list(swap_steps(folder, library, sdk_major(sdk), extras))

    if steps or new_torch or not all(step.is_done() for step in swap(Job())):
        steps.append(Stage(library, SWAP, "", swap))
    wired = Zluda(
        zluda.program,
        (),
        zluda.version,
        sdk_major(sdk),
        library / SAVED_NVRTC,
        cublas_swapped=True,
        cudnn_swapped=miopen,
        lt_swapped="hipblaslt" in extras,
    )
    expected = replace(setup, runtime=replace(setup.runtime, zluda=wired))
    return Wiring(with_libraries(expected, miopen=bool(request.extension)), steps)
