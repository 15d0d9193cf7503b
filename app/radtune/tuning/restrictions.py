"""What an expert has pinned, or taken out of the search."""

from collections.abc import Iterable

from msgspec import Struct

from radtune.catalog.knobs import Setting, knob_table
from radtune.catalog.routes import RouteName
from radtune.core.errors import BadInputError

# Every value that radtune_node/trial/offers.py can offer. A given call has some of them.
_STAGE_VALUES = {
    "library": ("on", "off"),
    "dtype": ("fp32", "fp16", "bf16"),
    "convolution": ("direct", "winograd", "nnpack"),
    "attention": ("pytorch", "sub_quad", "split", "flash", "xformers"),
    "layout": ("channels_last", "channels_first"),
    "immediate": ("on", "off"),
    "tile": ("off", "256", "512", "1024"),
}
_THREAD_COUNTS = tuple(str(count) for count in range(1, 65))


class Restrictions(Struct, frozen=True):
    pinned: Setting = {}  # Used even if slower, wherever the image is right.
    excluded: tuple[str, ...] = ()  # Left as they are, unless a right image needs a change.

    @property
    def fixed(self) -> set[str]:
        return {*self.pinned, *self.excluded}

    def with_pins(self, setting: Setting) -> Restrictions:
        return Restrictions(self.pinned | setting, tuple(k for k in self.excluded if k not in setting))

    def require_known(self, route: RouteName) -> None:
        known = knob_values(route)
        if unknown := sorted(self.fixed - known.keys()):
            raise BadInputError(f"This install has no knob {unknown[0]}. It has: {', '.join(known)}.")
        for knob, value in self.pinned.items():
            if knob in self.excluded:
                raise BadInputError(f"{knob} cannot be both pinned and excluded.")
            if value not in known[knob]:
                values = "1 to 64" if known[knob] == _THREAD_COUNTS else ", ".join(known[knob])
                raise BadInputError(f"{knob} cannot be {value} on this install. It can be: {values}.")


def parse_restrictions(pins: Iterable[str], excluded: Iterable[str]) -> Restrictions:
    pinned: Setting = {}
    for pin in pins:
        knob, _, value = pin.partition("=")
        if not (knob and value):
            raise BadInputError(f"A pin is written KNOB=VALUE, such as library=off, and not {pin}.")
        if pinned.setdefault(knob, value) != value:
            raise BadInputError(f"{knob} is pinned to two values.")
    return Restrictions(pinned, tuple(sorted(set(excluded))))


def knob_values(route: RouteName) -> dict[str, tuple[str, ...]]:
    """The knobs of a route, each with the values that it can be pinned to."""
    table = knob_table()
    stage = {
        knob.name: tuple(v for v in _STAGE_VALUES.get(knob.name, ()) if v not in knob.never.get(route, ()))
        for knob in table.stage
    }
    process = {
        knob.name: _THREAD_COUNTS if knob.counts_into else tuple(value.name for value in knob.values)
        for knob in table.process
        if route in knob.routes
    }
    return stage | process
