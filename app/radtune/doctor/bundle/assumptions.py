"""What Radtune relies on without having seen it on a Radeon, judged by what this PC shows.

Each judge answers None if the PC has no bearing on its claim, or else whether it held, and why.
"""

from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath

from msgspec import Struct

from radtune.catalog.gpus import all_targets, bare_target
from radtune.doctor.bundle.records import Assumption
from radtune.machine.detect import Machine
from radtune.machine.evidence import Adapter, Evidence
from radtune.machine.gpus import list_gpus, pair_devices
from radtune.machine.hipinfo import HipDevice, parse_hipinfo
from radtune.setup.examine import Setup
from radtune.setup.overlay import overlay_folder
from radtune.setup.probe import Probe, find_problem
from radtune.setup.target import AMD_ROUTES
from radtune.tuning.results import Result

Verdict = tuple[bool, str] | None

_FIRST_WINDOWS_11 = 22000
_MEMORY_TOLERANCE = 0.1


class Observed(Struct, frozen=True):
    machine: Machine
    setup: Setup | None = None
    probe: Probe | None = None
    probe_failure: str = ""
    result: Result | None = None  # The newest tuning run.

    @property
    def evidence(self) -> Evidence:
        return self.machine.evidence

    @property
    def devices(self) -> list[HipDevice]:
        return parse_hipinfo(self.evidence.hipinfo or "") if self.evidence.os == "windows" else []

    @property
    def pairs(self) -> list[tuple[Adapter, HipDevice]]:
        adapters = self.evidence.adapters
        return [(adapters[place], device) for place, device in pair_devices(adapters, self.devices).items()]

    @property
    def route(self) -> str | None:
        return self.setup.target.route if self.setup and self.evidence.os == "windows" else None


def judge_assumptions(seen: Observed) -> Iterator[Assumption]:
    for id, (claim, judge) in ASSUMPTIONS.items():
        if verdict := judge(seen):
            yield Assumption(id, claim, "held" if verdict[0] else "failed", verdict[1])
        else:
            yield Assumption(id, claim, "not tested")


def _all_of(verdicts: list[tuple[bool, str]]) -> Verdict:
    return (all(held for held, _ in verdicts), "; ".join(why for _, why in verdicts)) if verdicts else None


def _hip_answers(seen: Observed) -> Verdict:
    if seen.evidence.os == "windows" and seen.evidence.hip_failures:
        return False, "; ".join(seen.evidence.hip_failures)
    if "multiProcessorCount" in (seen.evidence.hipinfo or ""):
        return None  # That is hipInfo.exe's answer, so no library was asked.
    return _all_of([(bare_target(d.arch) in all_targets(), f"{d.name}: {d.arch}") for d in seen.devices])


def _registry_lists(seen: Observed) -> Verdict:
    listed = [device for adapter, device in seen.pairs if adapter.driver]
    return _all_of(
        [(d in listed, f"{d.name}: {'listed' if d in listed else 'absent'}") for d in seen.devices]
    )


def _registry_memory(seen: Observed) -> Verdict:
    return _all_of(
        [
            (abs((a.vram_bytes or 0) / size - 1) < _MEMORY_TOLERANCE, f"registry {a.vram_bytes}, HIP {size}")
            for a, d in seen.pairs
            if (size := d.memory_bytes) and not d.integrated
        ]
    )


def _registry_bus(seen: Observed) -> Verdict:
    pairs = [(adapter.bus, device.bus) for adapter, device in seen.pairs if device.bus is not None]
    return _all_of([(ours == hips, f"registry {ours}, HIP {hips}") for ours, hips in pairs])


def _gpu_table(seen: Observed) -> Verdict:
    pairs = [
        (list_gpus(Evidence(adapters=(a,)))[0].gfx, bare_target(d.arch)) for a, d in seen.pairs if d.arch
    ]
    return _all_of([(table == hips, f"table {table}, HIP {hips}") for table, hips in pairs])


def _computes(seen: Observed, applies: object) -> Verdict:
    if not (applies and seen.setup):
        return None
    if seen.probe and not find_problem(seen.probe, seen.setup.install.root, seen.setup.target, []):
        return True, f"{seen.probe.device}, largest error {max(seen.probe.errors.values(), default=0):.1e}"
    return (False, seen.probe_failure) if seen.probe_failure else None


def _on_windows_10(seen: Observed) -> Verdict:
    return _computes(
        seen, seen.route == "rocm" and 0 < (seen.evidence.windows.build or 0) < _FIRST_WINDOWS_11
    )


def _index_selects(seen: Observed) -> Verdict:
    wanted = seen.setup and seen.setup.target.gpu
    if not (wanted and seen.probe and seen.route in AMD_ROUTES and len({d.name for d in seen.devices}) > 1):
        return None
    names = [device.name for device in seen.devices if device.index == wanted.hip_index]
    opened = seen.probe.device.removesuffix("[ZLUDA]").strip()
    return (opened in names, f"wanted {wanted.name}, opened {opened}") if names else None


def _overlay_loads(seen: Observed) -> Verdict:
    loaded = seen.probe and seen.probe.libraries.get("rocblas.dll")
    if not (
        loaded
        and seen.setup
        and (overlay_folder(seen.setup.install.root, "rocblas") / "rocblas.dll").is_file()
    ):
        return None
    return PureWindowsPath(loaded).parts[-4:-1] == (".radtune", "overlay", "rocblas"), loaded


def _stages_are_timed(seen: Observed) -> Verdict:
    if not (seen.result and seen.route in AMD_ROUTES):
        return None
    trials = [trial for trial in seen.result.trials if trial.stage]
    timed = sorted({str(trial.stage) for trial in trials if trial.seconds})
    return bool(timed), f"timed: {', '.join(timed) or 'nothing'}"


def _immediate_mode(seen: Observed) -> Verdict:
    trials = [t for t in seen.result.trials if t.setting.get("immediate") == "on"] if seen.result else []
    right = sum(not trial.problem for trial in trials)
    return (right > 0, f"{right} of {len(trials)} trials gave the right image") if trials else None


def _cudnn_is_unusable(seen: Observed) -> Verdict:
    zluda = seen.setup and seen.setup.runtime.zluda
    if not (seen.result and seen.route == "zluda" and zluda and not zluda.cudnn_swapped):
        return None
    trials = [t for t in seen.result.trials if t.setting.get("library") == "on"]
    failed = sum(bool(trial.problem) for trial in trials)
    return (failed > 0, f"{failed} of {len(trials)} trials with cuDNN failed") if trials else None


ASSUMPTIONS: dict[str, tuple[str, Callable[[Observed], Verdict]]] = {
    "hip-answers": ("The driver's HIP library answers in the layout that its headers give", _hip_answers),
    "registry-lists-gpus": ("The registry links each card to its driver", _registry_lists),
    "registry-memory": ("The registry has a card's true memory size", _registry_memory),
    "registry-bus": ("The registry and HIP give a card the same bus number", _registry_bus),
    "gpu-table": ("Radtune's table has the right target for the card's PCI id", _gpu_table),
    "index-selects-card": ("HIP_VISIBLE_DEVICES picks the card that HIP lists there", _index_selects),
    "rocm-computes": (
        "AMD's PyTorch computes correctly with this card and driver",
        lambda seen: _computes(seen, seen.route == "rocm"),
    ),
    "rocm-on-windows-10": ("AMD's PyTorch works on Windows 10", _on_windows_10),
    "rocm-beside-sdk": (
        "AMD's PyTorch works although a HIP SDK is installed",
        lambda seen: _computes(seen, seen.route == "rocm" and seen.evidence.hip_sdks),
    ),
    "zluda-computes": (
        "ZLUDA computes correctly with this card, driver and HIP SDK",
        lambda seen: _computes(seen, seen.route == "zluda"),
    ),
    "overlay-loads": ("Windows loads the kernel pack's rocblas.dll before the SDK's", _overlay_loads),
    "cudnn-fails-on-zluda": ("NVIDIA's cuDNN does not work through ZLUDA", _cudnn_is_unusable),
    "stages-are-timed": ("The node's hooks can time ComfyUI's stages on a Radeon", _stages_are_timed),
    "miopen-immediate": ("MIOpen's immediate mode can be switched on while running", _immediate_mode),
}
