"""The catalogue: community kernel packs, and what a new install is made of."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from radtune.catalog.files import File
from radtune.catalog.gpus import bare_target
from radtune.catalog.resources import RESOURCES
from radtune.catalog.stack import Stack
from radtune.core.files import decode, parse_record, read_bytes

Library = Literal["rocblas", "hipblaslt"]
LIBRARY_NAMES: dict[Library, str] = {"rocblas": "rocBLAS", "hipblaslt": "hipBLASLt"}


class Pack(File, frozen=True, kw_only=True):
    library: Library
    hip: tuple[str, ...]
    targets: tuple[str, ...]


class Catalog(Struct, frozen=True):
    format: Literal[1]
    packs: tuple[Pack, ...]  # In order of preference.
    stack: Stack = field(default_factory=lambda: load_catalog().stack)

    def find(self, library: Library, hip: str, arch: str, *, exact_arch: bool) -> Pack | None:
        """With exact_arch the name came from HIP, so its xnack suffix, or the lack of one, counts."""
        fitting = [
            pack
            for pack in self.packs
            if pack.library == library
            and hip in pack.hip
            and bare_target(arch) in map(bare_target, pack.targets)
        ]
        exact = [pack for pack in fitting if exact_arch and arch in pack.targets]
        return next(iter(exact or fitting), None)


def load_catalog(path: Path | None = None) -> Catalog:
    path = path or RESOURCES / "catalog.json"
    return parse_record(decode(read_bytes(path)), Catalog, path)
