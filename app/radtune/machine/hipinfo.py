"""HIP's list of devices, in the text form that hipInfo.exe prints."""

import re
from collections.abc import Iterable

from msgspec import Struct

# At line start and with a gap: "non-peers: device#0" and a bare "device#0" start no device.
_DEVICE = re.compile(r"^device# (\d{1,3})$", re.MULTILINE | re.IGNORECASE)
_PROPERTY = re.compile(r"^(\w+): (.+)$", re.MULTILINE)
_SIZE = re.compile(r"(\d{1,6}(?:[.,]\d{1,12})?)\s*GB", re.IGNORECASE)


class HipDevice(Struct, frozen=True):
    index: int
    name: str
    arch: str
    integrated: bool | None = None
    memory_bytes: int | None = None
    bus: int | None = None


def parse_hipinfo(text: str) -> list[HipDevice]:
    parts = _DEVICE.split("\n".join(" ".join(line.split()) for line in text.splitlines()))
    devices: dict[int, HipDevice] = {}
    for index, block in zip(map(int, parts[1::2]), parts[2::2], strict=True):
        found = {label.lower(): value for label, value in _PROPERTY.findall(block)}
        size = _SIZE.match(found.get("totalglobalmem", ""))
        bus = re.fullmatch(r"\d{1,3}", found.get("pcibusid", ""))
        devices[index] = HipDevice(
            index,
            found.get("name", ""),
            found.get("gcnarchname", "").lower(),
            {"0": False, "1": True}.get(found.get("isintegrated", "")),
            round(float(size[1].replace(",", ".")) * 2**30) if size else None,
            int(bus[0]) if bus else None,
        )
    return list(devices.values())


def format_hipinfo(devices: Iterable[HipDevice]) -> str:
    lines = []
    for device in devices:
        properties = {
            "device#": device.index,
            "Name:": device.name or None,
            "pciBusID:": device.bus,
            "totalGlobalMem:": device.memory_bytes and f"{device.memory_bytes / 2**30:.2f} GB",
            "isIntegrated:": None if device.integrated is None else int(device.integrated),
            "gcnArchName:": device.arch,
        }
        lines += [f"{label:<34}{value}" for label, value in properties.items() if value is not None]
    return "\n".join(lines)
