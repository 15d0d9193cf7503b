"""Evidence from Windows: the registry, the driver's HIP libraries and the SDK folders."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radtune.machine import ask_hip, registry, windows_settings
from radtune.machine.evidence import Adapter, Evidence, Sdk, gpu_variables
from radtune.machine.sdks import read_sdks, sdk_major

assert sys.platform == "win32"

_DISPLAY_GUID = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_CLASSES = r"SYSTEM\CurrentControlSet\Control\Class"
_DEVICES = r"SYSTEM\CurrentControlSet\Enum"
_HIP_LIBRARIES = {"7": "amdhip64_7.dll", "6": "amdhip64_6.dll", "5": "amdhip64.dll"}
_NO_SUCH_DEVICE = 0x0D


def find_sdks() -> tuple[Sdk, ...]:
    variables = {**os.environ, **registry.stored_variables()}
    folders = [Path(value) for name, value in variables.items() if re.fullmatch(r"HIP_PATH(_\d+)?", name)]
    folders += Path(os.environ["PROGRAMFILES"], "AMD", "ROCm").glob("*")
    return read_sdks(folders, Path(variables["HIP_PATH"]) if "HIP_PATH" in variables else None)


def observe() -> Evidence:
    sdks = find_sdks()
    system = Path(os.environ["SYSTEMROOT"], "System32")
    answers = ask_hip.ask_libraries(
        {major: system / name for major, name in _HIP_LIBRARIES.items() if (system / name).is_file()}
    )
    failures = answers.failures
    if not answers.by_runtime:
        programs = {sdk_major(sdk): Path(sdk.path, "bin", "hipInfo.exe") for sdk in sdks}
        answers = ask_hip.ask_hipinfo({major: path for major, path in programs.items() if path.is_file()})
        failures += answers.failures
    return Evidence(
        adapters=tuple(_adapters()),
        hipinfo=answers.fullest,
        hipinfo_by_runtime=answers.by_runtime,
        hip_failures=failures,
        hip_sdks=sdks,
        windows=windows_settings.read_settings(),
        variables=gpu_variables({**os.environ, **registry.stored_variables()}),
    )


def _adapters() -> Iterator[Adapter]:
    drivers = {
        rf"{_DISPLAY_GUID}\{number}": registry.values(rf"{_CLASSES}\{_DISPLAY_GUID}\{number}")
        for number in registry.subkeys(rf"{_CLASSES}\{_DISPLAY_GUID}")
        if number.isdigit()
    }
    for model in registry.subkeys(rf"{_DEVICES}\PCI"):
        for instance in registry.subkeys(rf"{_DEVICES}\PCI\{model}"):
            device = registry.values(rf"{_DEVICES}\PCI\{model}\{instance}")
            driver = drivers.pop(str(device.get("driver")).lower(), {})
            # Without any driver a card has no class yet, but it still states PCI class 03.
            is_display = (
                driver
                or str(device.get("classguid")).lower() == _DISPLAY_GUID
                or "CC_03" in str(device.get("compatibleids")).upper()
            )
            if is_display and _is_present(rf"PCI\{model}\{instance}"):
                yield _adapter(rf"PCI\{model}", device, driver)
    for driver in drivers.values():  # Virtual adapters have a driver key and no PCI device.
        if "driverdesc" in driver:
            yield _adapter(driver.get("matchingdeviceid"), {}, driver)


def _adapter(pnp_id: str | None, device: dict[str, Any], driver: dict[str, Any]) -> Adapter:
    bus = re.search(r"\((\d+),\d+,\d+\)$", device.get("locationinformation", ""))
    memory = driver.get("hardwareinformation.qwmemorysize")
    return Adapter(
        name=driver.get("driverdesc") or device.get("devicedesc", "").rpartition(";")[2],
        pnp_id=pnp_id,
        driver=driver.get("driverversion"),
        adrenalin=driver.get("radeonsoftwareversion"),
        vram_bytes=int.from_bytes(memory, "little") if isinstance(memory, bytes) else memory,
        bus=int(bus[1]) if bus else None,
    )


def _is_present(instance_id: str) -> bool:
    """The keys of a removed card stay in the registry; only the device manager knows."""
    node = ctypes.c_ulong()
    status: int = ctypes.WinDLL("cfgmgr32").CM_Locate_DevNodeW(ctypes.byref(node), instance_id, 0)
    return status != _NO_SUCH_DEVICE
