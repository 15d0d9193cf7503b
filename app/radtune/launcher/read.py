"""Read a launcher of either dialect."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from radtune.core.errors import BadInputError
from radtune.core.files import decode, read_bytes
from radtune.core.findings import Finding
from radtune.core.processes import child_environment
from radtune.core.progress import format_bytes
from radtune.launcher.bat_reader import trace_bat
from radtune.launcher.document import encode, recognise
from radtune.launcher.sh_reader import trace_sh
from radtune.launcher.trace import UNKNOWN, Reading, Trace, split_lines

MAX_LAUNCHER_BYTES = 256 * 2**10
MAX_GENERATED_BYTES = 2 * MAX_LAUNCHER_BYTES  # Radtune's lines, comments and CRLF add to what it read.
MAX_LINE_CHARACTERS = 8191  # cmd.exe's own limit.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def launcher_text(path: Path) -> str:
    return _decode_launcher(read_bytes(path, MAX_GENERATED_BYTES), path)


def _decode_launcher(content: bytes, path: Path) -> str:
    text = _CONTROL.sub("", decode(content))
    text = (
        re.sub(r"\r++\n|(\r++)", lambda match: match[1] or "\n", text)
        if "\n" in text
        else text.replace("\r", "\n")
    )
    if is_bat(path):
        text = text.replace("\r", "")  # As cmd.exe does.
    max_bytes = (
        MAX_GENERATED_BYTES
        if len(content) > MAX_LAUNCHER_BYTES and recognise(text, path)
        else MAX_LAUNCHER_BYTES
    )
    if len(content) > max_bytes:
        raise BadInputError(f"{path} is larger than {format_bytes(max_bytes)}, the limit for this launcher.")
    return text


def require_readable(path: Path, text: str, user_lines: list[str]) -> None:
    """Raise unless text, once written to path, can be read back unchanged, with these user_lines."""
    try:
        if _decode_launcher(encode(text, windows=is_bat(path)), path) != text:
            raise BadInputError("A path or a setting has a control character, or is not valid Unicode.")
        own = recognise(text, path)
        if own is None or own.user_lines != user_lines:
            raise BadInputError("A setting has the text of a line that marks Radtune's part of the launcher.")
        for symbolic in (False, True):
            read_launcher(path, text, symbolic=symbolic)
    except BadInputError as error:
        raise BadInputError(
            f"Radtune did not write {path.name}, because it could not read the result. {error.message} "
            "Shorten or correct your settings in it."
        ) from error


def is_bat(path: Path) -> bool:
    return path.suffix.lower() != ".sh"


def read_launcher(
    path: Path,
    text: str | None = None,
    *,
    symbolic: bool = False,
    folder: str | None = None,
    inherited: Mapping[str, str] | None = None,
) -> Reading:
    """Read the file, or the text as if it were that file."""
    text = launcher_text(path) if text is None else text
    inherited = child_environment() if inherited is None else inherited
    if is_bat(path):
        inherited = {name.upper(): value for name, value in inherited.items()}
    trace = Trace(folder or str(path.absolute().parent).rstrip(os.sep) + os.sep, inherited, symbolic=symbolic)
    try:
        if any(len(line) > MAX_LINE_CHARACTERS for line in split_lines(text)):
            raise BadInputError(f"a line is longer than {MAX_LINE_CHARACTERS} characters")
        (trace_bat if is_bat(path) else trace_sh)(text, trace)
    except BadInputError as error:
        raise BadInputError(f"{path} cannot be read as a launcher: {error.message}.") from error
    return trace.reading()


def known_env(reading: Reading) -> dict[str, str]:
    return {name: value for name, value in reading.env.items() if UNKNOWN not in value}


def known_args(reading: Reading) -> list[str]:
    return [word for word in reading.args if UNKNOWN not in word]


def gaps(reading: Reading) -> list[Finding]:
    """What the reading leaves open."""
    unknown = [name for name, value in reading.env.items() if UNKNOWN in value]
    unknown += ["some of ComfyUI's arguments"] * (len(known_args(reading)) < len(reading.args))
    findings = []
    if not reading.starts_comfyui:
        findings.append(
            Finding("launcher-unknown", "warning", "No line in this file starts ComfyUI's main.py.")
        )
    if unknown or reading.unfollowed:
        message = "Some lines' effect cannot be known without running them."
        findings.append(
            Finding(
                "launcher-unknown",
                "info",
                f"{message} Unknown: {', '.join(unknown)}." if unknown else message,
                "\n".join(f"line {line.number}: {line.text}" for line in reading.unfollowed),
            )
        )
    return findings
