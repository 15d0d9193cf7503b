"""The launcher's share of a tuning result: variables, flags, and the guard that pauses them."""

from collections.abc import Collection

from msgspec import Struct

from radtune.catalog.knobs import KERNELS, Setting, knob_table
from radtune.catalog.routes import Extra, RouteName
from radtune.comfy.install import Install
from radtune.core.launch import GUARD_SCRIPT, Flag, Variable
from radtune.launcher.displacement import Conflicts

KERNELS_IN_NODE = ".cache/kernels"
_REASON = "Measured fastest on this PC."
_NEEDED = "Measured on this PC, and safer than ComfyUI's own even after a driver update."


class Tuned(Struct, frozen=True):
    process: Setting = {}
    always: tuple[str, ...] = ()  # Knobs that stay when the stack changes.
    node: str | None = None  # The node's folder, from the install's.

    @property
    def lasting(self) -> Setting:
        return {knob: value for knob, value in self.process.items() if knob in self.always}

    def guard(self, install: Install) -> str | None:
        return install.spell(install.root / self.node / GUARD_SCRIPT) if self.node else None

    def settings(
        self, install: Install, route: RouteName, connected: Collection[Extra]
    ) -> tuple[list[Variable], list[Flag]]:
        kernels = install.spell(install.root / self.node / KERNELS_IN_NODE) if self.node else None
        variables, flags = [], []
        for knob, value in knob_table().chosen(self.process):
            if not knob.applies(route, connected):
                continue
            guarded = knob.name not in self.always
            reason = _REASON if guarded or not self.node else _NEEDED
            for name, text in (value.env | knob.env).items():
                if KERNELS not in text:
                    variables.append(Variable(name, text, reason, guarded))
                elif kernels:  # Compiled kernels never outlive their stack.
                    variables.append(Variable(name, text.replace(KERNELS, kernels), _REASON, guarded=True))
            if value.flag:
                flags.append(Flag((value.flag,), reason, knob.rival_flags(value.name), guarded))
        return variables, flags

    def get_conflicts(
        self, route: RouteName, connected: Collection[Extra], *, is_new_result: bool
    ) -> Conflicts:
        names, pausable_names = set[str](), set[str]()
        for knob, value in knob_table().chosen(self.process):
            if knob.applies(route, connected):
                settings = value.env | knob.env | dict.fromkeys(knob.rival_flags(value.name), "")
                names |= settings.keys()
                if self.node:
                    is_guarded = knob.name not in self.always
                    pausable_names |= {
                        name for name, text in settings.items() if is_guarded or KERNELS in text
                    }
        return Conflicts(frozenset(names), frozenset(pausable_names), is_new_result)
