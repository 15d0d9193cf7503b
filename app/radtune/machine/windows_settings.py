"""The settings of Windows itself that can stop ComfyUI."""

import os
import sys
from pathlib import Path

from radtune.machine import registry
from radtune.machine.evidence import Windows

assert sys.platform == "win32"

_CONTROL = r"SYSTEM\CurrentControlSet\Control"
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")


def read_settings() -> Windows:
    system = Path(os.environ["SYSTEMROOT"], "System32")
    policy = registry.values(rf"{_CONTROL}\CI\Policy")
    memory = registry.values(rf"{_CONTROL}\Session Manager\Memory Management")
    return Windows(
        build=sys.getwindowsversion().build,
        vc_runtime=all((system / name).is_file() for name in _VC_RUNTIME),
        smart_app_control=policy.get("verifiedandreputablepolicystate") == 1,
        long_paths=registry.values(rf"{_CONTROL}\FileSystem").get("longpathsenabled") == 1,
        page_file_mb=_page_file_limit(memory.get("pagingfiles")),
    )


def _page_file_limit(entries: list[str] | None) -> int | None:
    """Each entry is a path, then its least and greatest size. With none, or 0, Windows manages it."""
    if entries is None:
        return None
    limits = [entry.split()[-1] for entry in entries if entry.strip()]
    return sum(map(int, limits)) if all(limit.isdecimal() and int(limit) for limit in limits) else None
