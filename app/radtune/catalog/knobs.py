"""What the tuner may change. resources/knobs.toml explains each field."""

import functools
from collections.abc import Collection

from msgspec import Struct

from radtune.catalog.resources import load_table
from radtune.catalog.routes import Extra, RouteName
from radtune.core.errors import BadInputError

Setting = dict[str, str]  # From knob to value, for those that differ from ComfyUI's or the launcher's own.
KERNELS = "{kernels}"


class StageKnob(Struct, frozen=True):
    name: str
    wording: str
    words: dict[str, str] = {}
    needs: Setting = {}
    with_library: bool = False
    never: dict[RouteName, tuple[str, ...]] = {}


class Value(Struct, frozen=True):
    name: str
    word: str = ""
    reads: str = ""  # What ComfyUI reports under this value, if not its name.
    env: dict[str, str] = {}
    flag: str | None = None
    prepare: dict[str, str] = {}
    never_on: tuple[str, ...] = ()

    @property
    def state(self) -> str:
        return self.reads or self.name


class ProcessKnob(Struct, frozen=True):
    name: str
    wording: str
    routes: tuple[RouteName, ...]
    values: tuple[Value, ...] = ()
    env: dict[str, str] = {}
    conflicts: tuple[str, ...] = ()
    counts_into: str | None = None
    miopen: bool = False
    hipblaslt: bool = False
    reopens: tuple[str, ...] = ()
    experiment: bool = False

    def applies(self, route: RouteName, connected: Collection[Extra]) -> bool:
        lacking = (self.miopen and "miopen" not in connected) or (
            self.hipblaslt and "hipblaslt" not in connected
        )
        return route in self.routes and not lacking

    def value(self, name: str) -> Value:
        if self.counts_into and name.isdecimal():
            return Value(name, env={self.counts_into: name})
        if found := next((value for value in self.values if value.name == name), None):
            return found
        raise BadInputError(f"This Radtune has no value {name} for {self.name}. Tune again.")

    def rival_flags(self, name: str) -> tuple[str, ...]:
        return (*self.conflicts, *(value.flag for value in self.values if value.flag and value.name != name))


class Knobs(Struct, frozen=True):
    stage: tuple[StageKnob, ...]
    process: tuple[ProcessKnob, ...]

    def chosen(self, process: Setting) -> list[tuple[ProcessKnob, Value]]:
        return [(knob, knob.value(process[knob.name])) for knob in self.process if knob.name in process]

    def describe(self, setting: Setting, library: str) -> str:
        stage = [
            knob.wording.format(library=library, value=knob.words.get(value, value))
            for knob in self.stage
            if (value := setting.get(knob.name))
        ]
        process = [
            knob.wording.format(value=next((v.word for v in knob.values if v.name == name and v.word), name))
            for knob in self.process
            if (name := setting.get(knob.name))
        ]
        return ", ".join([*stage, *process]) or "ComfyUI's own setting"


@functools.cache
def knob_table() -> Knobs:
    return load_table("knobs.toml", Knobs)
