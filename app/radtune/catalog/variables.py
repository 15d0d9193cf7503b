"""Variables that do nothing, and those that must be exact. resources/variables.toml explains each field."""

import functools
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from radtune.catalog.resources import load_table
from radtune.catalog.routes import RouteName


class _Rule(Struct, frozen=True, forbid_unknown_fields=True):
    names: tuple[str, ...]

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.names)


class Inert(_Rule, frozen=True):
    reason: str
    routes: tuple[RouteName, ...] = ()
    windows_only: bool = False
    values: tuple[str, ...] = ()
    instead: str = ""
    severity: Literal["warning", "info"] = "info"


class Strict(_Rule, frozen=True):
    consequence: str
    tolerates: str = ""


class Variables(Struct, frozen=True):
    inert: tuple[Inert, ...]
    strict: tuple[Strict, ...]

    def why_inert(self, name: str, value: str, *, windows: bool, route: RouteName | None) -> Inert | None:
        """With no route, only what holds on every route."""
        fitting = (
            rule
            for rule in self.inert
            if rule.covers(name)
            and (windows or not rule.windows_only)
            and (not rule.routes or route in rule.routes)
            and (not rule.values or value.lower() in rule.values)
        )
        return next(fitting, None)

    def strictness(self, name: str) -> Strict | None:
        return next((rule for rule in self.strict if rule.covers(name)), None)


@functools.cache
def variable_table() -> Variables:
    return load_table("variables.toml", Variables)
