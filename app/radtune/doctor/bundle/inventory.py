"""What an install is made of, read from its files. None of this needs its Python to work."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from radtune.changes import repository
from radtune.comfy.install import KIND_NAMES, Install
from radtune.comfy.packages import installed_packages
from radtune.comfy.runtime import constants
from radtune.core.files import decode, read_bytes
from radtune.doctor.log_text import clean_blocks
from radtune.doctor.patient import site_packages_of
from radtune.setup.examine import Setup
from radtune.setup.last_good import gpu_libraries, marks_of

_SHORT_COMMIT = 12
_IN_MACHINE_FILE = ("GPU", "driver")
_NODE_TIMES = "Import times for custom nodes"
_FAILED_NODE = re.compile(
    r"(?:\(IMPORT FAILED\):|Cannot import) .{0,300}?custom_nodes[\\/]([^\\/\n]{1,100}?)"
    r"(?: module for custom nodes|$)",
    re.MULTILINE,
)


def site_packages(install: Install, setup: Setup | None) -> Path | None:
    if setup:
        return setup.runtime.torch.folder.parent
    return site_packages_of(install.python) if install.python else None


def versions(install: Install, setup: Setup | None) -> dict[str, str]:
    stamp = install.code / "comfyui_version.py"
    known = {
        "Install": KIND_NAMES[install.kind],
        "ComfyUI": stamp.is_file() and constants(decode(read_bytes(stamp))).get("__version__"),
        "ComfyUI's source": source_of(install.code),
        "Route": setup and setup.target.route,
        "Python": setup and setup.runtime.python_version,
        **(setup.versions if setup else {}),
    }
    return {name: value for name, value in known.items() if value and name not in _IN_MACHINE_FILE}


def packages(site: Path) -> Iterator[str]:
    addresses = {
        canonicalize_name(path.parent.name.partition("-")[0]): _address_in(path)
        for path in site.glob("*.dist-info/direct_url.json")
    }
    for name, version in installed_packages(site).items():
        address = addresses.get(canonicalize_name(name))
        yield f"{name}=={version}" + (f"  # from {address}" if address else "")


def custom_nodes(folder: Path) -> Iterator[str]:
    for path in sorted([*folder.glob("*"), *folder.glob(".disabled/*")], key=str):
        if path.name not in ("__pycache__", ".disabled") and (path.is_dir() or path.suffix == ".py"):
            yield f"{path.relative_to(folder).as_posix()}  {source_of(path)}".strip()


def list_failed_nodes(log: Path | bytes, tail: str) -> list[str]:
    """The custom nodes that failed at the last start in `tail`, or else in the first block of `log`."""
    text = tail if _NODE_TIMES in tail else next(clean_blocks(log)).decode(errors="replace") + tail
    last_start = text[max(0, text.rfind("MB, total RAM")) :]
    return sorted({name.strip() for name in _FAILED_NODE.findall(last_start)})


def read_policy(node_directory: Path) -> object:
    path = node_directory / "policy.json"
    return path.is_file() and json.loads(decode(read_bytes(path)))


def libraries(install: Install, site: Path | None) -> Iterator[str]:
    zluda = [base / name for base in {install.code, install.root} for name in ("zluda", ".zluda")]
    files = gpu_libraries(install.root, zluda, site / "torch" / "lib" if site else None)
    for name, mark in marks_of(install.root, files).items():
        yield f"{name}  {mark}" if " " in mark else f"{name}  sha256:{mark}"


def source_of(folder: Path) -> str:
    try:
        commit = repository.head(folder / ".git")
        return f"{repository.origin(folder / '.git') or ''} at {commit[:_SHORT_COMMIT]}" if commit else ""
    except Exception:  # dulwich has no common base for what a damaged repository raises.
        return "(its .git folder is damaged)"


def _address_in(receipt: Path) -> str:
    try:
        return str(json.loads(read_bytes(receipt))["url"])
    except ValueError, LookupError, TypeError:
        return ""
