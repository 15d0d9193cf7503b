"""Which chip an AMD adapter is, by PCI id or by name."""

import collections
import csv
import functools
import re

from msgspec import Struct

from radtune.catalog.resources import RESOURCES

_FILLER = re.compile(r"\((tm|r)\)|[™®]|\b(amd|radeon|graphics?|series)\b")
_POLARIS_ALIASES = {"ellesmere", "baffin", "gfx804"}


class Chip(Struct, frozen=True):
    gfx: str
    integrated: bool
    name: str = ""


@functools.cache
def _rows() -> list[dict[str, str]]:
    with (RESOURCES / "gpus.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def chip_by_id(device: str, revision: str) -> Chip | None:
    rows = {row["revision"]: row for row in _rows() if row["device"] == device.upper()}
    row = rows.get(revision.upper()) or rows.get("*")
    return Chip(row["gfx"], row["kind"] == "igpu", row["names"].split("|")[0]) if row else None


def chip_by_target(gfx: str) -> Chip | None:
    return next((Chip(gfx, row["kind"] == "igpu") for row in _rows() if row["gfx"] == gfx), None)


def chip_by_name(name: str) -> Chip | None:
    """None unless the name fits exactly one target: "AMD Radeon(TM) Graphics" fits many."""
    wanted, known = model_words(name), _targets_by_model()
    targets = known.get(wanted) or {
        gfx for model, found in known.items() if model.startswith(wanted + " ") for gfx in found
    }
    return chip_by_target(next(iter(targets))) if wanted and len(targets) == 1 else None


def model_words(name: str) -> str:
    return " ".join(_FILLER.sub(" ", name.lower()).split())


@functools.cache
def _targets_by_model() -> dict[str, set[str]]:
    targets = collections.defaultdict(set)
    for row in _rows():
        for name in row["names"].split("|"):
            # In "RX Vega 56/64" the later numbers share the first one's words.
            models = [model_words(part) for part in name.split("/")]
            family = re.split(r"\d", models[0], maxsplit=1)[0]
            for model in models:
                targets[family + model if model[:1].isdigit() else model].add(row["gfx"])
    return dict(targets)


def bare_target(arch: str) -> str:
    """HIP's architecture name without features: gfx1010:xnack- is gfx1010."""
    target = arch.partition(":")[0].strip().lower()
    return "gfx803" if target in _POLARIS_ALIASES else target


def all_targets() -> list[str]:
    return sorted({row["gfx"] for row in _rows()}, key=lambda gfx: (len(gfx), gfx))
