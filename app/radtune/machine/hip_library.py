"""Calls into the driver's HIP library. It can crash or hang, so this runs only in a child process."""

import ctypes
import struct

from msgspec import Struct

from radtune.machine.hipinfo import HipDevice

_NO_DEVICE = 100


class _Layout(Struct, frozen=True):
    """Offsets in hipDeviceProp_t on x64. The name is at 0 in both layouts."""

    export: str
    memory: int
    bus: int
    integrated: int
    arch: int


_LAYOUTS = (
    _Layout("hipGetDevicePropertiesR0600", memory=288, bus=584, integrated=396, arch=1160),
    _Layout("hipGetDeviceProperties", memory=256, bus=368, integrated=652, arch=396),
)


def list_devices(library: str) -> list[HipDevice]:
    hip = ctypes.CDLL(library)
    count = ctypes.c_int(0)
    status = hip.hipInit(0) or hip.hipGetDeviceCount(ctypes.byref(count))
    if status not in (0, _NO_DEVICE):
        raise OSError(f"HIP error {status}")
    layout = next(layout for layout in _LAYOUTS if hasattr(hip, layout.export))
    devices = []
    for index in range(count.value):
        buffer = ctypes.create_string_buffer(8192)  # Oversized, in case a newer HIP writes more.
        if getattr(hip, layout.export)(buffer, index) == 0:
            devices.append(_decode(index, buffer.raw, layout))
    return devices


def _decode(index: int, raw: bytes, layout: _Layout) -> HipDevice:
    def text(offset: int) -> str:
        return raw[offset : offset + 256].partition(b"\0")[0].decode(errors="replace")

    def number(form: str, offset: int) -> int:
        return int(struct.unpack_from(form, raw, offset)[0])

    return HipDevice(
        index,
        name=text(0),
        arch=text(layout.arch),
        integrated=bool(number("<i", layout.integrated)),
        memory_bytes=number("<Q", layout.memory),
        bus=number("<i", layout.bus),
    )
