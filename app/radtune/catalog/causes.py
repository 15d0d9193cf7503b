"""Why ComfyUI fails, and how each cause shows in a log. resources/causes.toml explains each field."""

import functools
from typing import Literal

from msgspec import Struct, field

from radtune.catalog.resources import load_table
from radtune.catalog.routes import RouteName
from radtune.core.findings import Finding

Severity = Literal["error", "warning", "info"]
UNKNOWN_FAILURE = "unknown-failure"
GAP = "…"


class Cause(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    severity: Severity
    title: str
    sentence: str
    advice: str
    one_click: bool = False
    says: tuple[str, ...] = ()
    warns: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    routes: tuple[RouteName, ...] = ()
    explains: tuple[str, ...] = ()
    survivable: bool = False
    lasting: bool = False
    reads: dict[str, str] = {}

    @property
    def messages(self) -> tuple[str, ...]:
        return (*self.says, *self.warns, *self.hints)


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    when: str | None = None
    cause: str | None = None
    severity: Severity | None = None


class SharedMessage(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    says: tuple[str, ...]
    choices: tuple[Choice, ...]


class CauseTable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    core_modules: frozenset[str]
    causes: tuple[Cause, ...] = field(name="cause")
    shared: tuple[SharedMessage, ...]
    conditions: dict[str, str]
    landmarks: dict[str, tuple[str, ...]]

    @property
    def messages(self) -> set[str]:
        groups = [cause.messages for cause in self.causes] + [shared.says for shared in self.shared]
        return {message for group in (*groups, *self.landmarks.values()) for message in group}


@functools.cache
def cause_table() -> CauseTable:
    return load_table("causes.toml", CauseTable)


def all_causes() -> tuple[Cause, ...]:
    """Root causes first, harmless messages last."""
    return cause_table().causes


@functools.cache
def _ranks() -> dict[str, int]:
    return {cause.id: position for position, cause in enumerate(all_causes())}


def rank(id: str) -> int:
    return _ranks().get(id, len(all_causes()))


def cause(id: str) -> Cause:
    return all_causes()[_ranks()[id]]


def finding(id: str, evidence: str = "") -> Finding:
    found = cause(id)
    return Finding(id, found.severity, found.sentence, evidence, found.advice)
