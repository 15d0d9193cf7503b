"""Write docs/gpus.md from the GPU table and the catalogue."""

import csv
import re

from radtune.catalog.gpus import all_targets
from radtune.catalog.packs import load_catalog
from radtune.catalog.resources import RESOURCES
from radtune.catalog.routes import route
from workshop import REPO

PAGE = REPO / "docs" / "gpus.md"
_MODEL = re.compile(r"RX \d+[MS]?(?: XTX| XT| GRE)?|R9700|\b\d{3}M|80\d0S|Vega \d+|VII|V520")
_HEAD = """# Supported GPUs

Radtune finds your card's target by itself. "Supported" means that kernels are published for it.
None of these cards has run Radtune. `scripts/gpu_table.py` writes this page.

| Radeon models | Target | Recommended | Native ROCm | ZLUDA | HIP SDK for ZLUDA |
|---|---|---|---|---|---|
"""


def page() -> str:
    with (RESOURCES / "gpus.csv").open(encoding="utf-8", newline="") as file:
        chips = list(csv.DictReader(file))
    stack, lines = load_catalog().stack, []
    for gfx in all_targets():
        names = [chip["names"] for chip in chips if chip["gfx"] == gfx]
        models = ", ".join(sorted(set(_MODEL.findall(" ".join(names))))) or "Integrated graphics"
        if row := stack.routes_of(gfx):
            cells = [models, gfx, route(row.recommended).title, row.rocm, row.zluda, ", ".join(row.sdks)]
            lines.append(f"| {' | '.join(cells)} |\n")
    return _HEAD + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
