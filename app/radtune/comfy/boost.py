"""The "AMD-GPU-BOOST" patch, and the harmless CU count that it set out to correct."""

import re
from pathlib import Path

from radtune.core.errors import BadInputError
from radtune.core.files import read_bytes
from radtune.core.findings import Finding

# Its module, its two variables, and the heading of the block that its installer puts at the top of main.py.
BOOST_TRACE = re.compile(r"boost_v11_plus|BOOST_FORCE_(?:MP_COUNT|WARP_SIZE)|AMD-GPU-BOOST", re.IGNORECASE)
WHY_NOT_BOOST = (
    "It changes the number of processors that PyTorch reports for the card, and its author has withdrawn "
    "the claim that this is four times faster. Seeing half of a Radeon's compute units there is normal."
)
_PATCHED_FILES = ("main.py", "comfy/model_management.py", "custom_nodes/*.py", "custom_nodes/*/__init__.py")


def boost_patch(code: Path) -> list[Finding]:
    """One finding for each file that applies the patch. Its module lying unused is harmless."""
    return [
        Finding(
            "gpu-boost-patch",
            "warning",
            f'The "GPU boost" patch is in this ComfyUI. {WHY_NOT_BOOST}',
            f"{path.relative_to(code)}, {evidence}",
            _remedy(path),
        )
        for pattern in _PATCHED_FILES
        for path in sorted(code.glob(pattern))
        if not path.parent.name.endswith(".disabled") and (evidence := _first_trace(path))
    ]


def half_cu_note() -> Finding:
    return Finding(
        "half-cu-count",
        "info",
        "PyTorch and hipInfo show half as many processors as an RDNA card has compute units. That is normal: "
        "they count work-group processors, each of which is two compute units.",
        fix='Nothing needs changing. Do not install a "GPU boost" patch for it.',
    )


def _first_trace(path: Path) -> str | None:
    try:
        lines = read_bytes(path).decode(errors="replace").splitlines()
    except BadInputError:
        return None
    traces = (
        f"line {number}: {line.strip()[:200]}"
        for number, line in enumerate(lines, start=1)
        if BOOST_TRACE.search(line.partition("#")[0])
    )
    return next(traces, None)


def _remedy(path: Path) -> str:
    backup = path.with_name(path.name + ".boost_backup")
    restore = f" {backup.name} beside it is the file as it was before the patch." if backup.is_file() else ""
    return f"Remove the patch's lines from {path}, and delete boost_v11_plus.py.{restore}"
