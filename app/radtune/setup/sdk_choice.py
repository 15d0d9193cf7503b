"""The HIP SDK for a new ZLUDA install: one that is here, or the one to fetch from AMD."""

from msgspec import Struct

from radtune.catalog.packs import Catalog
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.machine.evidence import Evidence, Sdk
from radtune.machine.gpus import Gpu
from radtune.machine.sdks import has_kernels, sdk_version

SDK_MISSING = "hip-sdk-not-found"


class SdkChoice(Struct, frozen=True):
    sdk: Sdk
    missing: Finding | None = None


def choose_sdk(gpu: Gpu, evidence: Evidence, catalog: Catalog) -> SdkChoice:
    gfx, stack = gpu.gfx or "", catalog.stack
    row = stack.routes_of(gfx)
    versions = row.sdks if row else ()
    # ZLUDA runs on the driver's HIP, whose major version must be the SDK's.
    runtimes = evidence.hipinfo_by_runtime
    drivable = [
        v
        for v in versions
        if not runtimes or gpu.hip_index is None or v.partition(".")[0] in gpu.hip_index_by_runtime
    ]
    if not drivable:
        raise BadInputError(
            f"ZLUDA needs HIP {' or '.join(versions)} for the {gpu.name}, and its driver offers only HIP "
            f"{', '.join(gpu.hip_index_by_runtime) or 'for other GPUs'}. "
            "Choose another route, or another driver."
        )
    for version in drivable:
        for sdk in evidence.hip_sdks:
            has_pack = catalog.find("rocblas", version, gfx, exact_arch=False)
            if sdk_version(sdk) == version and (has_pack or has_kernels(sdk, gfx)):
                return SdkChoice(sdk)
    wanted = drivable[0]
    release = stack.sdk_releases.get(wanted, wanted)
    others = ", ".join(map(sdk_version, evidence.hip_sdks))
    return SdkChoice(
        Sdk(f"C:\\Program Files\\AMD\\ROCm\\{wanted}", wanted),
        Finding(
            SDK_MISSING,
            "error",
            f"ZLUDA needs AMD's HIP SDK {release}, whose licence only you can accept."
            + (
                f" The one installed ({others}) does not fit this card and ZLUDA, and can stay."
                if others
                else ""
            ),
            fix=f"Get that version from {stack.sdk_page} and run it, which needs admin rights. "
            "Untick the PRO display driver, which would replace yours, and the Visual Studio component, "
            "which fails with error 215.",
        ),
    )
