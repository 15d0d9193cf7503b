"""The versions that a measurement holds for, read without importing torch.

The launcher runs this file, and uses its measured settings only if the exit code is 0.
"""

import contextlib
import importlib.util
import json
import os
import platform
import re
import sys
from pathlib import Path

_DISPLAY_DRIVERS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


def installed() -> dict[str, str]:
    spec = importlib.util.find_spec("torch")
    assert spec and spec.origin
    torch = Path(spec.origin).parent
    pattern = r"""(?m)^(__version__|hip)\b[^=\n]*= *["'](.*)["']"""
    versions = dict(re.findall(pattern, (torch / "version.py").read_text()))
    # Torch knows of neither ZLUDA nor the SDK, but ZLUDA's cuBLAS replaces torch's, and the launcher names
    # the SDK.
    shims = (shim.stat() for shim in (torch / "lib").glob("cublas64_*.dll"))
    return {
        "torch": versions["__version__"],
        "hip": versions.get("hip") or Path(os.environ.get("HIP_PATH", "")).name,
        "zluda": ", ".join(f"{shim.st_size} {int(shim.st_mtime)}" for shim in shims),
        **_adapters(),
    }


def changes(then: dict[str, str], now: dict[str, str]) -> str:
    return " and ".join(name for name, value in then.items() if now.get(name, value) != value)


def _adapters() -> dict[str, str]:
    if sys.platform == "win32":
        import winreg

        versions, devices = set(), set()
        for number in range(32):
            path = rf"{_DISPLAY_DRIVERS}\{number:04}"
            with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                # Remote desktop and streaming tools come and go with adapters that are not on PCI.
                if (device := winreg.QueryValueEx(key, "MatchingDeviceId")[0].upper()).startswith("PCI"):
                    versions.add(winreg.QueryValueEx(key, "DriverVersion")[0])
                    devices.add(device)
    else:
        versions = {platform.release()}
        devices = {file.read_text().strip() for file in Path("/sys/class/drm").glob("card?/device/device")}
    return {"driver": ", ".join(sorted(versions)), "GPU": ", ".join(sorted(devices))}


if __name__ == "__main__":
    if changed := changes(
        json.loads(Path(__file__).with_name("policy.json").read_bytes())["stamp"], installed()
    ):
        sys.exit(f"Radtune: {changed} changed, so the launcher's speed settings are paused. Tune again.")
