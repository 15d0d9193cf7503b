"""Evidence from Linux: PCI devices and the amdgpu driver's compute topology, both in sysfs."""

import os
import platform
from pathlib import Path

from radtune.machine.evidence import Adapter, Evidence, Sdk, gpu_variables
from radtune.machine.hipinfo import HipDevice, format_hipinfo


def find_sdks() -> tuple[Sdk, ...]:
    """The HIP SDK exists only for Windows."""
    return ()


def observe(sysfs: Path = Path("/sys")) -> Evidence:
    devices = sorted((sysfs / "bus/pci/devices").glob("*"))
    return Evidence(
        os="linux",
        adapters=tuple(_adapter(device) for device in devices if _read(device / "class").startswith("0x03")),
        hipinfo=format_hipinfo(_compute_devices(sysfs)) or None,
        variables=gpu_variables(os.environ),
    )


def _adapter(device: Path) -> Adapter:
    vendor, model, revision = (_read(device / name)[2:].upper() for name in ("vendor", "device", "revision"))
    memory = _read(device / "mem_info_vram_total")
    return Adapter(
        pnp_id=rf"PCI\VEN_{vendor}&DEV_{model}&REV_{revision}",
        driver=platform.release() if (device / "driver").exists() else None,
        vram_bytes=int(memory) if memory else None,
        bus=int(device.name.split(":")[1], 16),
    )


def _compute_devices(sysfs: Path) -> list[HipDevice]:
    """HIP numbers the topology's GPU nodes in order. A CPU node has no target."""
    devices: list[HipDevice] = []
    for node in sorted((sysfs / "class/kfd/kfd/topology/nodes").glob("*"), key=lambda node: int(node.name)):
        properties = dict(line.split(maxsplit=1) for line in _read(node / "properties").splitlines())
        if version := int(properties.get("gfx_target_version", 0)):
            arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            devices.append(HipDevice(len(devices), "", arch, bus=int(properties["location_id"]) >> 8))
    return devices


def _read(path: Path) -> str:
    try:
        return path.read_text("ascii").strip()
    except OSError:
        return ""
