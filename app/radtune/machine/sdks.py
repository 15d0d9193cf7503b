"""HIP SDKs on disk, and which targets they have rocBLAS kernels for."""

import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from radtune.catalog.routes import stock_targets
from radtune.machine.evidence import Sdk

_TARGET = re.compile(r"gfx[0-9a-f]{3,4}")
_INDEX = re.compile(r"tensilelibrary_(?:lazy_)?(gfx[0-9a-f]{3,4})(?:-xnack[-+])?\.dat")


def kernel_targets(library: Path) -> tuple[str, ...]:
    """The targets whose index file is where rocBLAS looks: in the folder, or in a subfolder per target."""
    names = [path.name.lower() for path in (*library.glob("*"), *library.glob("gfx*/*"))]
    targets = {match[1] for name in names if (match := _INDEX.fullmatch(name))}
    if "tensilelibrary.dat" in names:  # One index for all: only the kernel files name the targets.
        targets.update(_TARGET.findall(" ".join(names)))
    return tuple(sorted(targets))


def read_sdks(folders: Iterable[Path], active: Path | None) -> tuple[Sdk, ...]:
    return tuple(
        Sdk(
            str(folder),
            _version(folder),
            kernel_targets(folder / "bin" / "rocblas" / "library"),
            miopen=(folder / "bin" / "MIOpen.dll").is_file(),
            active=folder == active,
        )
        for folder in sorted(set(folders))
        if (folder / "bin" / "rocblas.dll").is_file()  # Uninstalling leaves the folder behind.
    )


def _version(folder: Path) -> str:
    stamp = folder / "bin" / ".hipVersion"
    text = stamp.read_text("ascii", "replace") if stamp.is_file() else ""
    match = re.search(r"HIP_VERSION_MAJOR=(\d+)\s+HIP_VERSION_MINOR=(\d+)", text)
    return f"{match[1]}.{match[2]}" if match else folder.name


def sdk_version(sdk: Sdk) -> str:
    """Major and minor: what a kernel pack has to match."""
    match = re.search(r"\d{1,3}\.\d{1,3}", sdk.version or PureWindowsPath(sdk.path).name)
    return match[0] if match else "0.0"


def sdk_major(sdk: Sdk) -> str:
    """What a ZLUDA build and the driver's runtime have to match."""
    return sdk_version(sdk).partition(".")[0]


def has_kernels(sdk: Sdk, gfx: str) -> bool:
    return gfx in (stock_targets(sdk_version(sdk)) if sdk.targets is None else sdk.targets)
