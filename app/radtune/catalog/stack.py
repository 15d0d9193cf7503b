"""What a new install is made of, and which routes each target has."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from radtune.catalog.files import Address, File

Support = Literal["supported", "experimental", "not supported"]
Requirement = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][\w.,<>=!~+*{}\[\]-]*\Z")]


class Repository(Struct, frozen=True):
    url: Address
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{40}$")] | None = None  # None: the latest release.


class Recipe(Struct, frozen=True, kw_only=True):
    """One set of packages, and the ComfyUI that runs on it."""

    code: Repository
    pythons: Annotated[tuple[str, ...], Meta(min_length=1)]  # The first is downloaded if none is here.
    index: Address | None = None  # Of the torch packages. None: PyPI, or the user's mirror of it.
    torch: Annotated[tuple[Requirement, ...], Meta(min_length=1)]  # {gfx} stands for the target.
    packages: tuple[Requirement, ...] = ()
    download_gb: float  # Estimates, for the review and the check of disk space.
    disk_gb: float
    driver: str | None = None  # The oldest Adrenalin that it is known to work with.
    windows_build: int | None = None


class ZludaBuild(File, frozen=True, kw_only=True):
    version: str
    hip: tuple[str, ...]
    nightly: bool = False  # Only these can reach MIOpen and hipBLASLt.


class TargetRoutes(Struct, frozen=True, kw_only=True):
    targets: tuple[str, ...]
    recommended: Literal["rocm", "zluda", "cpu"]
    reason: str
    rocm: Support
    zluda: Support
    sdks: tuple[str, ...] = ()  # For ZLUDA, in order of preference.


class Stack(Struct, frozen=True, kw_only=True):
    rocm: Recipe
    zluda: dict[str, Recipe]  # By the HIP SDK's major version.
    cpu_windows: Recipe
    cpu_linux: Recipe
    zluda_builds: tuple[ZludaBuild, ...]
    routes: tuple[TargetRoutes, ...]
    sdk_page: Address
    sdk_releases: dict[str, str]  # From major and minor to the number on that page.
    extension_sdk: str  # The one SDK that the HIP SDK extension, which holds MIOpen, was made for.
    vc_runtime: Address
    seven_zip: File

    def routes_of(self, gfx: str) -> TargetRoutes | None:
        return next((row for row in self.routes if gfx in row.targets), None)

    def zluda_build(self, sdk: str, *, nightly: bool) -> ZludaBuild | None:
        return next((b for b in self.zluda_builds if sdk in b.hip and b.nightly == nightly), None)
