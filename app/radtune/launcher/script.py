"""A launcher as the checks see it: its text, what it does, and the lines to point at."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from radtune.launcher.read import is_bat, launcher_text, read_launcher
from radtune.launcher.trace import Line, Reading, split_lines

_SAYS_ONLY = re.compile(r"[\s@]*(?:::|#|(?:rem|echo|title)(?![^\s.:])(?!.*&)|rem\s)", re.IGNORECASE)
_USE = re.compile(r"(?:[%!](?=\w+[%!:])|\$\{?|\bDEFINED\s+)(\w+)")
_MAX_CITED_CHARACTERS = 500  # One line can hold a thousand faults, each of which cites it.


class Script(Struct, frozen=True):
    path: Path
    lines: list[Line]  # As written, with their spaces.
    commands: list[Line]  # Those that are more than a comment or a message.
    pasted: frozenset[str]  # Variables that the launcher itself uses, other than to add to them.
    reading: Reading
    symbolic: Reading  # Holds only the file's own text, so that nothing inherited is blamed on it.

    @property
    def bat(self) -> bool:
        return is_bat(self.path)

    def lines_with(self, *words: str) -> list[Line]:
        """Where these words are written, leaving out branches not taken if that leaves any."""
        word = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, words))})(?![\w-])")
        found = [line for line in self.commands if word.search(line.text)]
        dormant = {line.number for line in self.reading.dormant}
        return [line for line in found if line.number not in dormant] or found


def read_script(path: Path) -> Script:
    text = launcher_text(path)
    lines = [Line(number, line) for number, line in enumerate(split_lines(text), start=1)]
    reading, symbolic = read_launcher(path, text), read_launcher(path, text, symbolic=True)
    commands = [line for line in lines if line.text.strip() and not _SAYS_ONLY.match(line.text)]
    capitals = (line.text.upper() for line in commands)
    pasted = frozenset(name for line in capitals for name in _USE.findall(line) if f"{name}=" not in line)
    return Script(path, lines, commands, pasted, reading, symbolic)


def cite(lines: Iterable[Line]) -> str:
    return "\n".join(f"line {line.number}: {_shortened(line.text.strip())}" for line in lines)


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CITED_CHARACTERS else text[:_MAX_CITED_CHARACTERS] + "..."
