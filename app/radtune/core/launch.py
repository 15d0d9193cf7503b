"""The one description of how ComfyUI starts.

Values may hold references, which a launcher spells as %NAME% or $NAME and expands when it runs.
They are delimited by control characters, so no path or setting can be mistaken for one.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

REFERENCE = re.compile("\x01([^\x02]*)\x02")


def reference(name: str) -> str:
    return f"\x01{name}\x02"


FOLDER_NAME = "~dp0"
FOLDER = reference(FOLDER_NAME)  # The launcher's own folder, with its trailing separator.


GUARD_SCRIPT = "stack.py"  # In the node's folder. It succeeds while the stack is the one that was measured.


def substitute(value: str, lookup: Callable[[str], str]) -> str:
    return REFERENCE.sub(lambda match: lookup(match[1]), value)


class Variable(Struct, frozen=True):
    name: str
    value: str  # Empty removes the variable.
    reason: str
    guarded: bool = False  # Set only if the launch's guard succeeds.


class Flag(Struct, frozen=True):
    words: tuple[str, ...]
    reason: str
    displaced_by: tuple[str, ...] = ()  # Conflicts that ComfyUI's own parser does not know of.
    guarded: bool = False


class Copy(Struct, frozen=True):
    source: str
    target: str
    reason: str


class Launch(Struct, frozen=True, kw_only=True):
    windows: bool
    python: str
    python_options: tuple[str, ...] = ()
    main: str = "main.py"
    zluda: str | None = None
    guard: str | None = None
    variables: tuple[Variable, ...] = ()
    flags: tuple[Flag, ...] = ()
    copies: tuple[Copy, ...] = ()
    suggested: tuple[str, ...] = ()  # Flags that a new launcher's user section starts with.


class Command(Struct, frozen=True):
    """A launch with everything expanded, ready to run."""

    interpreter: tuple[str, ...]  # The wrapper if any, Python, and Python's options.
    main: Path
    args: tuple[str, ...]
    env: Mapping[str, str]  # Changes to the inherited environment; empty removes.
    cwd: Path
    empty_variables: frozenset[str] = frozenset()  # Names in env that are set to the empty string instead.
