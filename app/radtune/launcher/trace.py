"""What a launcher would do, worked out without running it. Both dialects' readers fill in a Trace."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from radtune.core.errors import BadInputError
from radtune.core.launch import FOLDER, FOLDER_NAME, GUARD_SCRIPT, reference, substitute

UNKNOWN = "\x03"  # Stands in a value for text that only running the file would give.

_PLACEHOLDER = re.compile("[\x01-\x03]")  # Part of a reference, or UNKNOWN.
_PLAIN_NAME = re.compile(r"[\w.-]+(?:\(\w+\))?")  # As in ProgramFiles(x86).
_PYTHON = re.compile(r"py(thon)?[\d.]*w?(\.exe)?")
_MAX_EXPANDED_CHARACTERS = 2_000_000
_COST_OF_A_STEP = 10


def split_lines(text: str) -> list[str]:
    """Split at LF only. str.splitlines also splits at characters that sh and cmd.exe read as text."""
    return text.removesuffix("\n").split("\n") if text else []


class Line(Struct, frozen=True):
    number: int
    text: str


class ConditionalAssignment(Struct, frozen=True):
    """An assignment in a .bat whose condition holds now, but depends on files or the environment."""

    condition: str  # The "if ..." prefix, with references.
    value: str
    previous_value: str | None  # None if the launcher had not set the variable.


class Reading(Struct, frozen=True, kw_only=True):
    """The state at the moment ComfyUI starts, or at the end of a file that never starts it."""

    env: dict[str, str]  # An empty value is a removed variable.
    set_on: dict[str, Line]
    unfollowed: list[Line]  # Lines whose effect is not in this reading.
    copied: list[str]  # Sources of copy commands, in order.
    starts_comfyui: bool = False
    python: str | None = None
    via_zluda: bool = False
    args: tuple[str, ...] = ()
    python_options: tuple[str, ...] = ()
    dormant: tuple[Line, ...] = ()  # Commands that were not reached: other branches, and what follows.
    one_of_several: bool = False  # Which launch line runs is decided only at run time.
    empty_variables: frozenset[str] = frozenset()  # Names in env that sh sets to "" instead of removing.
    conditional: dict[str, ConditionalAssignment] = {}
    shadowed: tuple[Line, ...] = ()  # Assignments whose value a later, uncertain one made unknown.
    embedded_line_numbers: frozenset[int] = frozenset()  # In sh, lines that are not a complete statement.


class Trace:
    """With symbolic, the folder and inherited variables stay references, ready to be written out again."""

    def __init__(self, folder: str, inherited: Mapping[str, str], *, symbolic: bool) -> None:
        self._outside = {**inherited, FOLDER_NAME: folder}
        self._symbolic = symbolic
        self._expanded = 0
        self.folder = FOLDER if symbolic else folder
        self.env: dict[str, str] = {}
        self.set_on: dict[str, Line] = {}
        self.copied: list[str] = []
        self.unfollowed: dict[int, Line] = {}
        self.dormant: list[Line] = []
        self.empty_variables: set[str] = set()
        self.conditional: dict[str, ConditionalAssignment] = {}
        self.shadowed: list[Line] = []
        self.embedded_line_numbers: set[int] = set()
        self.started = self.after_guard = False
        self.guessed = False  # A jump or a launch hung on something unknown.
        self._launch_lines: set[Line] = set()
        self._launch: Reading | None = None

    def get(self, name: str) -> str:
        # Two stray percent signs make a name of anything between them, and the parser would cut it apart.
        symbolic = self._symbolic and _PLAIN_NAME.fullmatch(name)
        return self.spend(self.env.get(name, reference(name) if symbolic else self._outside.get(name, "")))

    def spend(self, text: str) -> str:
        """Count the text worked through: a few lines that double a variable can make gigabytes."""
        self._expanded += len(text) + _COST_OF_A_STEP
        if self._expanded > _MAX_EXPANDED_CHARACTERS:
            raise BadInputError(f"it expands to over {_MAX_EXPANDED_CHARACTERS:,} characters")
        return text

    def concrete(self, value: str) -> str:
        def look_up(expression: str) -> str:
            name, _, default = expression.partition(":-")
            return self._outside.get(name, "") or default

        return self.spend(substitute(value, look_up))

    def assign(self, name: str, value: str, line: Line, *, certain: bool = True) -> None:
        if _PLACEHOLDER.search(name):  # Which variable is meant depends on something outside the file.
            self.skip(line)
            return
        self.empty_variables.discard(name)
        self.conditional.pop(name, None)
        if not certain:
            if name in self.env and not self.env[name].lstrip().startswith("--"):
                self.shadowed.append(self.set_on[name])
            # A list of flags that may grow still certainly has what it had.
            before = self.env.get(name, "")
            value = f"{before} {UNKNOWN}" if before and value.startswith(before + " ") else UNKNOWN
        if UNKNOWN in value:
            self.skip(line)
        self.env[name], self.set_on[name] = value, line

    def skip(self, line: Line) -> None:
        self.unfollowed[line.number] = line

    def exists(self, path: str) -> bool | None:
        path = self.concrete(path).replace("\\", "/")
        if UNKNOWN in path or path.startswith("//") or "*" in path:
            return None
        if path.lower() in ("", "nul"):
            return bool(path)
        try:
            return Path(self._outside[FOLDER_NAME], path).exists()
        except OSError:
            return None

    def run(self, words: Sequence[str], line: Line, *, certain: bool) -> None:
        """A program is run: either ComfyUI, or something we cannot follow."""
        names = [PureWindowsPath(self.concrete(word)).name.lower() for word in words]
        self.after_guard = names[-1:] == [GUARD_SCRIPT] and "radtune" in words[-1]
        if self.after_guard:
            return  # It changes nothing, and is taken to succeed.
        if "main.py" not in names[1:]:
            self.skip(line)
            return
        main = names.index("main.py", 1)
        python = next((words[i] for i in range(main) if _PYTHON.fullmatch(names[i])), None)
        if python is None and names[0] not in ("uv", "uv.exe", UNKNOWN):
            self.skip(line)
            return
        if certain or self._launch is None:
            self._launch = self._snapshot(
                starts_comfyui=True,
                python=python,
                via_zluda=not {"zluda", "zluda.exe"}.isdisjoint(names[:main]),
                args=tuple(word for word in words[main + 1 :] if not word or self.concrete(word)),
                python_options=tuple(words[words.index(python) + 1 : main]) if python else (),
            )
        self._launch_lines.add(line)
        self.started, self.guessed = certain, self.guessed or not certain

    def reading(self) -> Reading:
        launches = self._launch_lines | {line for line in self.dormant if "main.py" in line.text.lower()}
        several = self.guessed and len(launches) > 1
        dormant = (*self.dormant, *(self._launch_lines if several else ()))
        state = self._launch or self._snapshot()
        # Commands that follow an uncertain launch are not in its snapshot.
        dormant += tuple(self.unfollowed.values())[len(state.unfollowed) :]
        return replace(
            state,
            dormant=dormant,
            one_of_several=several,
            embedded_line_numbers=frozenset(self.embedded_line_numbers),
        )

    def _snapshot(self, **launch: object) -> Reading:
        state = Reading(
            env=dict(self.env),
            set_on=dict(self.set_on),
            unfollowed=list(self.unfollowed.values()),
            copied=list(self.copied),
            empty_variables=frozenset(self.empty_variables),
            conditional=dict(self.conditional),
            shadowed=tuple(self.shadowed),
        )
        return replace(state, **launch)
