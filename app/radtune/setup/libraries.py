"""Which kernel packs a ZLUDA install needs beside its HIP SDK."""

from pathlib import Path

from msgspec import Struct

from radtune.catalog.packs import Catalog, Library
from radtune.changes.entries import is_interrupted
from radtune.core.errors import BadInputError
from radtune.machine.sdks import has_kernels, sdk_version
from radtune.setup.overlay import InstallPack, Overlay, is_installed, overlay_folder
from radtune.setup.sources import Sources
from radtune.setup.target import Target


class Needed(Struct):
    overlays: list[Overlay] = []
    packs: list[InstallPack] = []
    sdk_pack: InstallPack | None = None


def needed_libraries(root: Path, target: Target, sources: Sources, *, hipblaslt: bool) -> Needed:
    gpu, sdk, gfx = target.gpu, target.sdk, target.gfx
    assert gpu and sdk and gfx
    hip, lacking, needed = sdk_version(sdk), not has_kernels(sdk, gfx), Needed()
    if sources.request.into_sdk and is_interrupted(Path(sdk.path)):
        lacking = True  # Detection goes by file names, and takes a partly copied pack for a complete one.
    in_use = is_installed(overlay_folder(root, "rocblas"), hip, gfx)  # In place of a damaged one in the SDK.
    wanted: dict[Library, bool] = {"rocblas": lacking or in_use, "hipblaslt": lacking or hipblaslt}
    for library in filter(wanted.get, wanted):
        pack = sources.catalog.find(library, hip, gpu.arch or gfx, exact_arch=gpu.arch is not None)
        step = InstallPack(overlay_folder(root, library), pack, hip, sources, gfx) if pack else None
        if step and library == "rocblas" and sources.request.into_sdk:
            needed.sdk_pack = step
        elif is_installed(overlay_folder(root, library), hip, gfx):
            needed.overlays.append(library)
        elif step:
            needed.overlays.append(library)
            needed.packs.append(step)
        elif library == "rocblas":
            raise BadInputError(
                f"HIP SDK {hip} has no kernels for the {gpu.name} ({gfx}), and the catalogue has no pack "
                f"for it. {_other_sdks(sources.catalog, gfx)}"
            )
    if needed.overlays and not str(root).isascii():
        raise BadInputError(
            f"rocBLAS cannot open its kernels in {root}, because the path has letters outside plain "
            "English. Move ComfyUI to a folder such as C:\\ComfyUI."
        )
    return needed


def _other_sdks(catalog: Catalog, gfx: str) -> str:
    versions = {version for pack in catalog.packs for version in pack.hip}
    others = sorted(v for v in versions if catalog.find("rocblas", v, gfx, exact_arch=False))
    return f"There are packs for HIP SDK {', '.join(others)}." if others else "It has none for any SDK."
