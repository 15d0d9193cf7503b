"""Kernel packs, placed inside the install so that the SDK and Program Files stay untouched."""

from pathlib import Path
from typing import Literal

from radtune.catalog.packs import LIBRARY_NAMES, Library, Pack
from radtune.changes.archives import is_program
from radtune.changes.entries import STATE_FOLDER
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job, format_bytes
from radtune.core.trees import move
from radtune.machine.sdks import kernel_targets
from radtune.setup.unpacked import Unpacked, receipt_in

Overlay = Library | Literal["miopen"]


def overlay_folder(root: Path, library: Overlay) -> Path:
    # "rocblas" is fine, but "rocm" is not: ComfyUI-Zluda drops PATH entries that contain it.
    return root / STATE_FOLDER / "overlay" / library


def is_installed(folder: Path, hip: str, gfx: str) -> bool:
    receipt = receipt_in(folder)
    return receipt is not None and receipt.hip == hip and gfx in kernel_targets(folder / "library")


def has_miopen(root: Path, hip: str) -> bool:
    receipt = receipt_in(overlay_folder(root, "miopen"))
    return receipt is not None and receipt.hip == hip


class InstallPack(Unpacked, frozen=True):
    file: Pack
    gfx: str

    @property
    def summary(self) -> str:
        size = f", {format_bytes(self.file.size)}" if self.file.size else ""
        library = LIBRARY_NAMES[self.file.library]
        return f"Download {library} kernels for your card ({self.gfx}, HIP {self.hip}{size})"

    def is_done(self) -> bool:
        return is_installed(self.target, self.hip, self.gfx)

    def arrange(self, unpacked: Path, destination: Path, job: Job) -> None:
        kernels, dll = self._payload(unpacked)
        if dll:
            move(dll, destination / dll.name.lower())
        move(kernels, destination / "library")

    def _payload(self, staging: Path) -> tuple[Path, Path | None]:
        """The kernel folder and its DLL. Archives name their inner folders as they please."""
        name, library = self.file.file_name, self.file.library
        indexes = [path for path in staging.rglob("*") if path.name.lower().startswith("tensilelibrary")]
        folders = {path.parent.parent if path.parent.name == self.gfx else path.parent for path in indexes}
        found = [
            (folder, dll)
            for folder in sorted(folders)
            if folder.is_relative_to(staging) and self.gfx in kernel_targets(folder)
            for dll in [self._nearest_dll(folder, staging)]
            # Both libraries name their kernel files alike; only the DLL tells them apart.
            if (dll.stem.lower() if dll else "rocblas") == library
        ]
        if len(found) > 1:  # One archive can hold builds for several SDKs.
            found = [pair for pair in found if self.hip in str(pair[0].relative_to(staging))] or found
        if len(found) != 1:
            problem = "several sets of" if found else "no"
            raise RadtuneError(f"{name} holds {problem} {LIBRARY_NAMES[library]} kernels for {self.gfx}.")
        kernels, dll = found[0]
        if any(
            path.is_file() and not path.stat().st_size for path in indexes if path.is_relative_to(kernels)
        ):
            raise RadtuneError(f"{name} is damaged: a kernel file in it is empty.")
        if dll and not is_program(dll):
            raise RadtuneError(f"{name} is damaged: its {dll.name} is not a Windows library.")
        return kernels, dll

    def _nearest_dll(self, kernels: Path, staging: Path) -> Path | None:
        for folder in (kernels, *kernels.parents[:2]):
            if folder.is_relative_to(staging):
                dlls = {p.stem.lower(): p for p in folder.iterdir() if p.suffix.lower() == ".dll"}
                # An SDK's layout has both DLLs side by side, and a folder named for each.
                for library in (kernels.parent.name.lower(), self.file.library, *LIBRARY_NAMES):
                    if library in dlls:
                        return dlls[library]
        return None
