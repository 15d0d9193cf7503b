"""What a trial ComfyUI is told, and what it answers."""

import json
from typing import Literal

from msgspec import Struct

from radtune.catalog.knobs import Setting
from radtune.catalog.tuning import STAGE_NAMES, Stage

PREPARING = {"preparing": "on"}  # Marks the process that searches for one that replays.


class Rule(Struct, frozen=True, omit_defaults=True):
    """One choice as the node stores it. radtune_node/rules.py says which calls it covers."""

    stage: Stage
    architecture: str
    model: str
    size: int
    setting: Setting
    safe: Setting
    shape: str = ""  # The inputs that it was checked on. The node checks any others on first use.

    def __hash__(self) -> int:
        return hash(self.place)

    @property
    def place(self) -> tuple[str, str, int]:
        return self.stage, self.model, self.size


class Config(Struct, frozen=True):
    """Everything that tuning decides."""

    process: Setting = {}
    rules: tuple[Rule, ...] = ()


class Description(Struct, frozen=True):
    gpu: bool
    memory_bytes: int
    library_on: bool  # What ComfyUI does when left alone.
    stages: list[Stage]
    stamp: dict[str, str]
    process: Setting  # The state of each process knob that it has.


class Site(Struct, frozen=True):
    """A stage of one model at one size, as a workflow meets it."""

    id: str
    stage: Stage
    architecture: str
    model: str
    size: int
    pixels: list[int]  # Width and height.
    offers: dict[str, list[str]]  # For each knob: ComfyUI's own value, then the others.
    setting: Setting = {}  # What the rules in force give it.
    drift: float = 0.0
    family: str = ""  # Such as SDXL.
    shape: str = ""

    @property
    def label(self) -> str:
        name = f"{self.family} sampling" if self.family else STAGE_NAMES[self.stage]
        return f"{name} at {self.pixels[0]}x{self.pixels[1]}"

    def full(self, setting: Setting) -> Setting:
        return {knob: values[0] for knob, values in self.offers.items()} | setting

    def brief(self, setting: Setting) -> Setting:
        """Only what is on offer here and differs from ComfyUI's own value."""
        return {knob: value for knob, value in setting.items() if value in self.offers.get(knob, [])[1:]}


Purpose = Literal["compare", "reference", "compare small", "reference small"]


class Run(Struct, frozen=True):
    """One call, or one whole workflow."""

    seconds: float = 0.0
    problem: str | None = None
    cold: bool = False  # The first of its kind in this process.
    peak_bytes: int | None = None
    lossy: bool = False
    fallbacks: list[str] = []  # What ComfyUI silently fell back from: tiles, attention.
    out_of_memory: bool = False
    blank: bool = False
    decibels: float | None = None
    usage: dict[str, Usage] = {}  # By site.
    paused_seconds: float = 0.0
    nodes: list[str] = []

    @property
    def tiled(self) -> bool:
        return "tiles" in self.fallbacks


class Usage(Struct, frozen=True):
    calls: int
    seconds: float


def key_of(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True)
