"""From raw evidence to a list of GPUs, and the one to use."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from radtune.catalog.gpus import Chip, bare_target, chip_by_id, chip_by_name, chip_by_target, model_words
from radtune.machine.evidence import Adapter, Evidence
from radtune.machine.hipinfo import HipDevice, parse_hipinfo

_PCI_ID = re.compile(r"VEN_(\w{4})&DEV_(\w{4})(?:.*?&REV_(\w{2}))?", re.IGNORECASE)
_VENDORS = {"1002": "amd", "10DE": "nvidia", "8086": "intel"}
_VENDOR_WORDS = {"amd": r"\b(amd|radeon)\b", "nvidia": r"\b(nvidia|geforce)\b", "intel": r"\bintel\b"}
_ADAPTER_RAM_CAP = 4_000_000_000  # The field is 32-bit: every larger card reads as just under 4 GiB.


class Gpu(Struct, frozen=True, kw_only=True):
    name: str
    vendor: str  # amd, nvidia, intel or other
    gfx: str | None = None
    arch: str | None = None  # As HIP said it, with any :xnack- suffix.
    integrated: bool | None = None
    hip_index: int | None = None
    hip_index_by_runtime: dict[str, int] = {}
    vram_bytes: int | None = None
    driver: str | None = None
    adrenalin: str | None = None


def list_gpus(evidence: Evidence) -> list[Gpu]:
    devices = parse_hipinfo(evidence.hipinfo or "")
    by_runtime = {major: parse_hipinfo(text) for major, text in evidence.hipinfo_by_runtime.items()}
    paired = pair_devices(evidence.adapters, devices)
    pairs = [(adapter, paired.get(position)) for position, adapter in enumerate(evidence.adapters)]
    pairs += [(Adapter(), device) for device in devices if device not in paired.values()]
    return [_gpu(adapter, device, by_runtime) for adapter, device in pairs]


def preselect(gpus: Sequence[Gpu]) -> int | None:
    """The best AMD GPU. None where that would be integrated graphics beside a card we cannot use."""
    usable = [position for position, gpu in enumerate(gpus) if gpu.gfx]
    if any(gpu.vendor != "other" and not gpu.integrated for gpu in gpus):
        usable = [position for position in usable if not gpus[position].integrated]
    return max(usable, key=lambda p: (gpus[p].hip_index is not None, gpus[p].vram_bytes or 0), default=None)


def _vendor(adapter: Adapter) -> str:
    if match := _PCI_ID.search(adapter.pnp_id or ""):
        return _VENDORS.get(match[1].upper(), "other")
    named = (
        vendor for vendor, words in _VENDOR_WORDS.items() if re.search(words, (adapter.name or "").lower())
    )
    return next(named, "other")


def _chip(adapter: Adapter) -> Chip | None:
    if _vendor(adapter) != "amd":
        return None
    match = _PCI_ID.search(adapter.pnp_id or "")
    return (match and chip_by_id(match[2], match[3] or "*")) or chip_by_name(adapter.name or "")


def pair_devices(adapters: Sequence[Adapter], devices: Sequence[HipDevice]) -> dict[int, HipDevice]:
    """Which HIP device each adapter is. Windows and HIP list them in unrelated orders."""
    targets = {
        p: chip and chip.gfx for p, a in enumerate(adapters) if _vendor(a) == "amd" for chip in [_chip(a)]
    }

    def same_bus(position: int, device: HipDevice) -> bool:
        return device.bus is not None and adapters[position].bus == device.bus

    def same_name(position: int, device: HipDevice) -> bool:
        return bool(device.name) and model_words(adapters[position].name or "") == model_words(device.name)

    def same_target(position: int, device: HipDevice) -> bool:
        return targets[position] == bare_target(device.arch)

    def nothing_known(position: int, _: HipDevice) -> bool:
        return targets[position] is None and not adapters[position].name

    tests: list[Callable[[int, HipDevice], bool]] = [
        same_bus,
        lambda position, device: same_target(position, device) and same_name(position, device),
        same_target,
        same_name,
        nothing_known,
    ]
    paired: dict[int, HipDevice] = {}
    for test in tests:
        for position in targets:
            fitting = [
                device for device in devices if device not in paired.values() and test(position, device)
            ]
            if fitting and position not in paired:
                paired[position] = fitting[0]
    return paired


def _gpu(adapter: Adapter, device: HipDevice | None, by_runtime: dict[str, list[HipDevice]]) -> Gpu:
    vendor = "amd" if device else _vendor(adapter)
    chip = _chip(adapter)
    gfx = (device and bare_target(device.arch)) or (chip and chip.gfx) or None
    known = chip_by_target(gfx) if gfx else None
    integrated = known.integrated if known else None
    if device and device.integrated is not None:
        integrated = device.integrated or bool(integrated)
    # Without its driver a card is a "Microsoft Basic Display Adapter", with that driver's version.
    has_driver = vendor != "amd" or not adapter.name or _vendor(Adapter(name=adapter.name)) == "amd"
    names = [has_driver and adapter.name, device and device.name, chip and chip.name, adapter.name]
    capped = adapter.capped_vram_bytes or 0
    return Gpu(
        name=next((name for name in names if name), f"Unnamed {vendor.upper()} adapter"),
        vendor=vendor,
        gfx=gfx,
        arch=device.arch or None if device else None,
        integrated=integrated,
        hip_index=device.index if device else None,
        hip_index_by_runtime={
            major: other.index
            for major, others in by_runtime.items()
            for other in others
            if device and (other.bus, other.name) == (device.bus, device.name)
        },
        vram_bytes=adapter.vram_bytes
        or (device.memory_bytes if device else None)
        or (capped if 0 < capped < _ADAPTER_RAM_CAP else None),
        driver=adapter.driver if has_driver else None,
        adrenalin=adapter.adrenalin,
    )
