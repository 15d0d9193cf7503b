"""Faults in how a launcher was saved, and in how its lines are joined."""

import codecs
import re
from collections.abc import Iterator
from unicodedata import normalize

from radtune.core.files import read_bytes
from radtune.core.findings import Finding
from radtune.launcher.read import MAX_GENERATED_BYTES
from radtune.launcher.script import Script, cite
from radtune.launcher.trace import Line

_SAVE_AS_UTF8 = 'Open it in Notepad, choose File, Save as, and set Encoding to "UTF-8" (not "with BOM").'
_JUMP = re.compile(r"\b(?:goto[\s:]+(?!eof\b)\w|call\s+:)", re.IGNORECASE)
_UTF8_CODE_PAGE = re.compile(r"\bchcp(?:\.com)?\s+65001", re.IGNORECASE)
_NEW_COMMAND = re.compile(r"[\s@]*(?:$|(?:set|rem|echo|export)\s|pause\b|::)", re.IGNORECASE)
_FLAG_FIRST = re.compile(r"\s*--[a-z]")


def encoding_faults(script: Script) -> Iterator[Finding]:
    data, first = read_bytes(script.path, MAX_GENERATED_BYTES), cite(script.lines[:1])
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        message = 'The launcher is saved as UTF-16 ("Unicode"), so none of its lines can run.'
        yield Finding("launcher-utf16", "error", message, first, _SAVE_AS_UTF8)
        return
    if data.startswith(codecs.BOM_UTF8):
        message = "The launcher begins with an invisible byte-order mark (BOM), so its first line fails."
        yield Finding("launcher-bom", "warning", message, first, _SAVE_AS_UTF8)
    if script.bat:
        yield from _bat_encoding_faults(script, data)
    elif b"\r\n" in data:
        message = "The launcher has Windows line ends (CRLF), which the shell takes as part of each command."
        yield Finding("launcher-line-ends", "error", message, first, "Save it with Unix (LF) line ends.")


def _bat_encoding_faults(script: Script, data: bytes) -> Iterator[Finding]:
    commands = script.commands
    jumps = [line for line in commands if _JUMP.search(line.text)]
    if jumps and data.count(b"\n") > data.count(b"\r\n"):
        yield Finding(
            "launcher-line-ends",
            "warning",
            "The launcher has Unix line ends (LF), with which Windows can miss the label that it jumps to.",
            cite(jumps),
            "Save it with Windows (CRLF) line ends.",
        )
    utf8_from = next((line.number for line in commands if _UTF8_CODE_PAGE.search(line.text)), None)
    garbled = [
        line
        for line in commands
        if (utf8_from is None or line.number < utf8_from)
        and any(letter.isalpha() and not letter.isascii() for letter in normalize("NFC", line.text))
    ]
    if garbled and data.decode(errors="ignore").encode() == data:
        yield Finding(
            "launcher-code-page",
            "warning",
            "The launcher has non-English letters saved as UTF-8, which Windows normally garbles.",
            cite(garbled),
            f"Add this line above line {garbled[0].number}: chcp 65001 >nul",
        )


def continuation_faults(script: Script) -> Iterator[Finding]:
    mark = "^" if script.bat else "\\"
    continued = False  # The line before ran on into this one, or tried to.
    commands = {line.number for line in script.commands}
    for line, following in zip(script.lines, [*script.lines[1:], Line(0, "")], strict=False):
        text = line.text.rstrip()
        ends_in_mark = line.number in commands and (len(text) - len(text.rstrip(mark))) % 2 == 1
        fault = None
        if ends_in_mark:
            fault = _misplaced_mark(line, following, mark)
        if not fault and script.bat and _FLAG_FIRST.match(text) and not continued:
            fault = (
                "This line's flags never reach ComfyUI, because the line before does not run on into it.",
                f"End the line before with a space and {mark}, and leave no empty line between the two.",
            )
        if fault:
            cited = [line, following] if ends_in_mark and following.text.strip() else [line]
            yield Finding("launcher-broken-caret", "warning", fault[0], cite(cited), fault[1])
        continued = ends_in_mark


def _misplaced_mark(line: Line, following: Line, mark: str) -> tuple[str, str] | None:
    """What is wrong with the mark at this line's end, and the remedy."""
    last = bool(_NEW_COMMAND.match(following.text))
    if mark == "^" and line.text.count('"') % 2:
        return (
            "A ^ inside quotes does not join two lines, so the next line's flags never reach ComfyUI.",
            "Put the whole quoted text on one line, without the ^.",
        )
    if line.text != line.text.rstrip():
        if last:
            return None  # There is nothing to lose.
        return (
            f"A space follows the {mark} at a line's end, so the next line's flags never reach ComfyUI.",
            f"Delete everything after the {mark} on line {line.number}.",
        )
    starts_comfyui = "main.py" in following.text and line.text.lstrip(" \t@").lower().startswith("set ")
    if (last or starts_comfyui) and following.number and (mark == "^" or following.text):
        return (
            f"A line ends in {mark} with no flags after it, so it swallows the command that comes next.",
            f"Delete the {mark} at the end of line {line.number}.",
        )
    return None
