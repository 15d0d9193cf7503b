"""This PC, or a recorded one: its GPUs, its SDKs, and what is odd about them."""

import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.machine.evidence import Evidence, Sdk, load_evidence
from radtune.machine.gpus import Gpu, list_gpus, preselect
from radtune.machine.hipinfo import parse_hipinfo

if sys.platform == "win32":
    from radtune.machine.windows import find_sdks, observe
else:
    from radtune.machine.linux import find_sdks, observe

MAX_DEVICES = 64


class Machine(Struct, frozen=True):
    evidence: Evidence
    gpus: list[Gpu]
    selected: int | None
    findings: list[Finding]


def detect(recording: Path | None = None) -> Machine:
    return interpret(load_evidence(recording) if recording else observe())


def installed_sdks() -> tuple[Sdk, ...]:
    """Cheap enough to ask again and again, unlike detect."""
    return find_sdks()


def interpret(evidence: Evidence) -> Machine:
    if max(len(evidence.adapters), len(parse_hipinfo(evidence.hipinfo or ""))) > MAX_DEVICES:
        raise BadInputError(f"This PC is said to have more than {MAX_DEVICES} display adapters.")
    gpus = list_gpus(evidence)
    selected = preselect(gpus)
    return Machine(evidence, gpus, selected, list(_findings(evidence, gpus, selected)))


def _findings(evidence: Evidence, gpus: list[Gpu], selected: int | None) -> Iterator[Finding]:
    if evidence.hip_failures:
        yield Finding(
            "gpu-detection-failed",
            "warning",
            "A part of the AMD driver did not answer when asked for its GPUs.",
            "\n".join(evidence.hip_failures),
            "If ComfyUI does not start either, reinstall the AMD driver.",
        )
    for gpu in gpus:
        if gpu.vendor == "amd" and not gpu.gfx:
            yield Finding(
                "gpu-detection-failed",
                "warning",
                f"{gpu.name} was not recognised. It may be too old for ComfyUI, or newer than Radtune.",
                fix="Install its AMD driver, or choose its target yourself.",
            )
    chosen = None if selected is None else gpus[selected]
    if chosen and chosen.hip_index is None and evidence.hipinfo is not None:
        yield Finding(
            "gpu-not-supported-by-runtime",
            "warning",
            f"AMD's compute runtime (HIP) does not list the {chosen.name}.",
            evidence.hipinfo.strip()[:500],
            "Install the newest AMD driver for this card. RX 400 and 500 cards need HIP 5.7.",
        )
    elif chosen and chosen.hip_index is None and not chosen.driver:
        yield Finding(
            "gpu-detection-failed",
            "warning",
            f"No AMD driver was found for the {chosen.name}.",
            fix="Install it from AMD, then run Radtune again.",
        )
