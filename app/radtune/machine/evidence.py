"""Raw facts about a PC, in the form that machine.json stores them."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from radtune.core.errors import BadInputError
from radtune.core.files import decode, read_bytes
from radtune.core.untrusted import parse_foreign, printable, read_members

MACHINE_FILE = "machine.json"
_MAX_CHARACTERS = 500_000  # hipInfo prints about 3,000 for each GPU.
_GPU_VARIABLES = (
    "HIP",
    "HSA_",
    "ROC",
    "GPU_",
    "MIOPEN_",
    "CUDA_VISIBLE_",
    "ZLUDA_",
    "TORCH_",
    "PYTORCH_",
    "TRITON_",
    "COMFYUI_ENABLE_",
    "DISABLE_ADDMM_",
)
_FENCE = re.compile(r"^```\w*\r?$", re.MULTILINE)  # It is often copied out of a bug report.
_JSON_MARKS = re.compile(r'\A\s*\{|"hipinfo\w*":')
_HIPINFO_MARKS = re.compile(r"device#|checkHipErrors", re.IGNORECASE)


class Adapter(Struct, frozen=True, omit_defaults=True):
    """One display adapter, under Windows' names for its properties."""

    name: str | None = field(name="Name", default=None)
    pnp_id: str | None = field(name="PNPDeviceID", default=None)
    driver: str | None = field(name="DriverVersion", default=None)
    adrenalin: str | None = field(name="RadeonSoftwareVersion", default=None)
    vram_bytes: int | None = field(name="HardwareInformation.qwMemorySize", default=None)
    capped_vram_bytes: int | None = field(name="AdapterRAM", default=None)
    bus: int | None = field(name="BusNumber", default=None)


class Sdk(Struct, frozen=True, omit_defaults=True):
    path: str
    version: str = ""
    targets: tuple[str, ...] | None = None  # Those with rocBLAS kernels on disk; None if not recorded.
    miopen: bool = False
    active: bool = False  # HIP_PATH names it.


class Windows(Struct, frozen=True, omit_defaults=True):
    """None where it was not recorded."""

    build: int | None = None
    vc_runtime: bool | None = None
    smart_app_control: bool | None = None
    long_paths: bool | None = None
    page_file_mb: int | None = None  # Its limit. None also where Windows manages it.


class Evidence(Struct, frozen=True, omit_defaults=True):
    format: int = 1
    os: str = "windows"
    adapters: tuple[Adapter, ...] = ()
    hipinfo: str | None = None
    # By HIP major version. Each runtime numbers only the GPUs it supports, so the indexes can differ.
    hipinfo_by_runtime: dict[str, str] = {}
    hip_failures: tuple[str, ...] = ()
    hip_sdks: tuple[Sdk, ...] = ()
    windows: Windows = Windows()
    variables: dict[str, str] = {}


def gpu_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in sorted(environment.items()) if name.startswith(_GPU_VARIABLES)}


def load_evidence(path: Path) -> Evidence:
    """Read machine.json, a zip that holds one, or what hipInfo.exe printed."""
    text = decode(_from_bundle(path) if zipfile.is_zipfile(path) else read_bytes(path))
    if len(text) > _MAX_CHARACTERS:
        raise BadInputError(f"The recorded PC in {path} is too large to be one.")
    text = _FENCE.sub("", text)
    if not _JSON_MARKS.search(text) and _HIPINFO_MARKS.search(text):
        return Evidence(hipinfo=printable(text))
    return parse_foreign(text, Evidence, path)


def _from_bundle(path: Path) -> bytes:
    if not (found := read_members(path, [MACHINE_FILE])):
        raise BadInputError(f"{path} holds no {MACHINE_FILE}.")
    return found[MACHINE_FILE]
