"""Put a ZLUDA build into an install, and its libraries into torch."""

from collections.abc import Collection, Iterator
from pathlib import Path

from radtune.catalog.routes import Extra
from radtune.catalog.stack import ZludaBuild
from radtune.changes.plan import WriteFile
from radtune.comfy.zluda import ESSENTIAL_FILES, SAVED_NVRTC, TORCH_NVRTC, is_nvrtc_shim
from radtune.core.errors import ANTIVIRUS_ADVICE, BadInputError, RadtuneError
from radtune.core.progress import Job
from radtune.core.trees import move
from radtune.setup.unpacked import Unpacked

_ALWAYS = {"nvrtc.dll": TORCH_NVRTC, "cublas.dll": "cublas64_11.dll", "cusparse.dll": "cusparse64_11.dll"}
_FROM_HIP_6 = {"cufft.dll": "cufft64_10.dll", "cufftw.dll": "cufftw64_10.dll"}
_EXTRAS: dict[Extra, tuple[str, str]] = {
    "miopen": ("cudnn.dll", "cudnn64_*.dll"),
    "hipblaslt": ("cublasLt.dll", "cublasLt64_11.dll"),
}
SWAP = "Put ZLUDA's libraries into PyTorch, keeping NVIDIA's compiler"


class InstallZluda(Unpacked, frozen=True):
    file: ZludaBuild

    @property
    def summary(self) -> str:
        return f"Download ZLUDA {self.file.version}{' nightly' * self.file.nightly} for HIP {self.hip}"

    def is_done(self) -> bool:
        receipt = self.receipt()
        whole = all((self.target / name).is_file() for name in ESSENTIAL_FILES)
        return whole and receipt is not None and receipt.url == self.file.url

    def arrange(self, unpacked: Path, destination: Path, job: Job) -> None:
        # Some builds have a folder in their zip, and some do not.
        for path in [path for path in unpacked.rglob("*") if path.is_file()]:
            move(path, destination / path.name)
        if missing := [name for name in ESSENTIAL_FILES if not (destination / name).is_file()]:
            raise RadtuneError(
                f"{', '.join(missing)} is missing from {self.file.file_name}. {ANTIVIRUS_ADVICE}"
            )


def swap_steps(
    zluda: Path, torch_lib: Path, hip_major: str | None, extras: Collection[Extra]
) -> Iterator[WriteFile]:
    """The journal swaps by renaming, so nothing is written through a hard link into uv's cache."""
    if not (torch_lib / _ALWAYS["cublas.dll"]).is_file():
        raise BadInputError(
            f"ZLUDA needs PyTorch built for CUDA 11.8, and {torch_lib.parent} is another build."
        )
    originals = [dll for name in (TORCH_NVRTC, SAVED_NVRTC) if (dll := torch_lib / name).is_file()]
    original = next((dll for dll in originals if not is_nvrtc_shim(dll, zluda)), None)
    if original is None:
        raise BadInputError("NVIDIA's original NVRTC library is gone from PyTorch. Run radtune doctor --fix.")
    yield WriteFile(torch_lib / SAVED_NVRTC, original.read_bytes(), SWAP)
    shims = {path.name.lower(): path for path in zluda.iterdir()}
    for extra in extras:
        if _EXTRAS[extra][0].lower() not in shims:
            raise RadtuneError(f"This ZLUDA has no {_EXTRAS[extra][0]}, so that library cannot be connected.")
    names = {
        **_ALWAYS,
        **({} if hip_major == "5" else _FROM_HIP_6),
        **dict(_EXTRAS[extra] for extra in extras),
    }
    for name, pattern in names.items():
        if shim := shims.get(name.lower()):
            yield from (WriteFile(dll, shim.read_bytes(), SWAP) for dll in torch_lib.glob(pattern))
