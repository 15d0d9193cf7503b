"""The launcher as a document: Radtune's part, and the user's section inside it.

Its last line records what Radtune wrote, so that an edit anywhere else is noticed and kept too.
"""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.launch import Launch
from radtune.launcher.dialects import dialect
from radtune.launcher.trace import split_lines

FORMAT = 1
_STAMP = re.compile(r"Radtune launcher, format (\d{1,6})")
_RECORD = re.compile(r"Radtune's record of its own lines: ([0-9a-f ]+)")
_OURS = "==== Radtune's settings: rewritten by Radtune ===="
_BEGIN = "==== Your settings: always kept, and they win over the ones above ===="
_GUARDED = "Measured fastest on this PC. The script pauses them when the driver or PyTorch has changed."
_END = "==== End of your settings ===="


class Own(Struct, frozen=True):
    """A launcher that Radtune wrote."""

    user_lines: list[str]
    edited_elsewhere: bool
    first_line: str
    above: list[str]  # What stands before and after that section, with Radtune's untouched settings blanked.
    below: list[str]
    removed: frozenset[str]

    def lost(self, line: str) -> bool:
        """Whether Radtune wrote this line, and the user deleted or changed it."""
        return _mark(line) in self.removed


def render(launch: Launch, user_lines: Sequence[str], first_line: str = "") -> str:
    spell = dialect(windows=launch.windows)
    settings = [
        *((v.reason, spell.variable(v.name, v.value)) for v in launch.variables if not v.guarded),
        *((flag.reason, spell.our_args(flag.words)) for flag in launch.flags if not flag.guarded),
        *([(_GUARDED, line)] if (line := guarded_line(launch)) else []),
        *((copy.reason, spell.copy(copy.source, copy.target)) for copy in launch.copies),
    ]
    explained = [text for reason, line in settings for text in (spell.comment(reason), line)]
    wrapper = [launch.zluda, "--"] if launch.zluda else []
    start, *ending = spell.closing([*wrapper, launch.python, *launch.python_options, launch.main])
    before = [
        first_line if first_line.startswith("#!") else spell.first_line,  # The user's lines may need bash.
        spell.comment(
            f"Radtune launcher, format {FORMAT}. It starts ComfyUI, with or without Radtune installed."
        ),
        spell.comment("Extra arguments go on to ComfyUI."),
        *spell.opening(ascii_only="".join([*explained, *user_lines, start]).isascii()),
        "",
        spell.comment(_OURS),
        *explained,
        "",
        spell.comment(_BEGIN),
    ]
    after = [spell.comment(_END), "", start, *ending]
    marks = map(_mark, [" ".join([*before, *after]), *(line for _, line in settings), *ending])
    record = spell.comment(f"Radtune's record of its own lines: {' '.join(marks)}")
    return "\n".join([*before, *user_lines, *after, record, ""])


def guarded_line(launch: Launch) -> str:
    spell = dialect(windows=launch.windows)
    commands = [spell.variable(v.name, v.value) for v in launch.variables if v.guarded]
    if words := [word for flag in launch.flags if flag.guarded for word in flag.words]:
        commands.append(spell.our_args(words))
    if not (commands and launch.guard):
        return ""
    guard = spell.command([launch.python, *launch.python_options, launch.guard])
    return spell.if_succeeds(guard, commands)


def encode(text: str, *, windows: bool) -> bytes:
    return text.replace("\n", dialect(windows=windows).newline).encode(errors="surrogateescape")


def recognise(text: str, path: Path) -> Own | None:
    stamp, record = _STAMP.search(text), _RECORD.search(text)
    if stamp and int(stamp[1]) > FORMAT:
        raise BadInputError(f"{path} was written by a newer Radtune. Update Radtune to change it.")
    lines = ["" if _RECORD.search(line) else line for line in split_lines(text)]
    begin, end = (next((i for i, line in enumerate(lines) if mark in line), None) for mark in (_BEGIN, _END))
    if not stamp or begin is None or end is None or end < begin:
        return None
    whole, *marks = (record[1].split() if record else []) or [""]
    written = set(marks)
    outside = lines[: begin + 1] + lines[end:]
    theirs = ["" if _mark(line) in written else line for line in lines]
    removed = frozenset(written - set(map(_mark, outside)))
    edited = whole != _mark(" ".join(outside))
    return Own(lines[begin + 1 : end], edited, lines[0], theirs[: begin + 1], theirs[end:], removed)


def with_user_lines(text: str, user_lines: Sequence[str]) -> str:
    """A launcher of Radtune's, with other lines in the user's section."""
    if any(_BEGIN in line or _END in line or _RECORD.search(line) for line in user_lines):
        raise BadInputError("Your settings hold a line that marks Radtune's part of the launcher. Remove it.")
    lines = split_lines(text)
    begin, end = (next(i for i, line in enumerate(lines) if mark in line) for mark in (_BEGIN, _END))
    return "\n".join([*lines[: begin + 1], *user_lines, *lines[end:], ""])


def _mark(text: str) -> str:
    return f"{zlib.crc32(' '.join(text.split()).encode(errors='surrogateescape')):08x}"
