"""A log's text, whatever its encoding and decoration.

Text stays in bytes until it is shown: every rule is ASCII, and one log can mix UTF-8 with a code page.
"""

import codecs
import collections
import contextlib
import io
import itertools
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from radtune.core.errors import BadInputError
from radtune.core.files import decode
from radtune.core.progress import format_bytes

MAX_LOG_BYTES = 2**30
BLOCK_BYTES = 2**22

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_WORDS_AS_A = bytes(ord("a") if chr(byte) in " abcdefghijklmnopqrstuvwxyz" else 0 for byte in range(256))
_CONTROLS = bytes(set(range(1, 32)) - set(b"\a\b\t\n\f\r\x1b"))
# One pattern each, because a search is fast only if it begins with fixed text.
_DECORATIONS = [
    re.compile(pattern)
    for pattern in (
        rb"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\][^\a\x1b\n]{0,300}(?:\a|\x1b\\))",
        rb"\xe2\x86\x90\[[0-9;]{0,40}m",  # A console without colours shows the escape as an arrow.
        rb"\[(?:20\d\d-\d\d-\d\d[ T]\d\d:\d\d[:.,\d]{0,13}\] ?|\d\d?(?:;\d{1,3}){0,5}m)",
        rb"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{1,9} - ",
    )
]
_QUOTING = re.compile(rb"^(?:> ?)+", re.MULTILINE)
_REDRAWN_BAR = re.compile(rb"^ *\d+%\|.*[\]|] *\n+(?= *\d+%\|)", re.MULTILINE)


def clean_blocks(source: Path | str | bytes) -> Iterator[bytes]:
    """The whole log in pieces, without colours and timestamps, and with plain line ends."""
    name = source if isinstance(source, Path) else "The pasted text"
    held, empty = b"", True
    with _opened(source) as file:
        if file.seek(0, io.SEEK_END) > MAX_LOG_BYTES:
            raise BadInputError(f"{name} is larger than {format_bytes(MAX_LOG_BYTES)}, the limit for a log.")
        file.seek(0)
        while raw := file.read(BLOCK_BYTES):
            text = held + _narrowed(raw)
            if empty and _is_binary(text[: 2**16]):
                raise BadInputError(f"{name} is not a log: it holds binary data, not text.")
            empty = empty and not text.strip()
            # Hold the unfinished line back, so that no colour or timestamp is cut in two.
            cut = text.rfind(b"\n", -4096) + 1 or len(text)
            held = text[cut:]
            yield _cleaned(text[:cut])
    if empty:
        raise BadInputError(f"{name} is empty, so there is no log to read.")
    yield _cleaned(held)


def require_log(path: Path) -> None:
    """Raises as clean_blocks does, without reading all of a large one."""
    list(itertools.islice(clean_blocks(path), 2))


def log_tail(source: Path | bytes, max_bytes: int) -> str:
    """The cleaned end of a log of any size, in at most max_bytes of UTF-8."""
    with _opened(source) as file:
        # Cleaning shrinks the text, so read more than is wanted. An even start keeps UTF-16 in step.
        start = max(0, file.seek(0, io.SEEK_END) - max(4 * max_bytes, 2**20)) // 2 * 2
        file.seek(start)
        text = _cleaned(_narrowed(file.read()))
    encoded = readable(_REDRAWN_BAR.sub(b"", text)).encode()
    tail = encoded[max(0, len(encoded) - max_bytes) :]
    if start or len(tail) < len(encoded):
        # Half a line has lost the label that marks it as a prompt.
        tail = tail.partition(b"\n")[2] or tail.partition(b" ")[2]
    return tail.decode(errors="ignore")


def readable(text: bytes) -> str:
    return "\n".join(_decoded(line) for line in text.translate(None, _CONTROLS + b"\a\b\x1b").split(b"\n"))


def unquoted(text: bytes) -> bytes:
    return _QUOTING.sub(b"", text)


def wrap_width(text: bytes) -> int | None:
    """Where a console cut these lines, if several different ones end in the last column."""
    widths = collections.Counter(len(line) for line in set(text.split(b"\n")) if line.isascii())
    widest = max(widths, default=0)
    return widest if widest >= 20 and widths[widest] > 1 else None


def unwrapped(text: bytes, width: int | None) -> bytes:
    lines = text.split(b"\n")
    return b"".join(line if len(line) == width else line + b"\n" for line in lines[:-1]) + lines[-1]


@contextlib.contextmanager
def _opened(source: Path | str | bytes) -> Iterator[BinaryIO]:
    if not isinstance(source, Path):
        yield io.BytesIO(source.encode(errors="replace") if isinstance(source, str) else source)
        return
    try:
        if not stat.S_ISREG(source.stat().st_mode):
            raise BadInputError(f"{source} is not a log: it is a folder or a device, not a file.")
        with source.open("rb") as file:
            yield file
    except OSError as error:
        raise BadInputError(f"{source} cannot be read: {error.strerror}.") from error


def _narrowed(raw: bytes) -> bytes:
    """UTF-16 as UTF-8. Where a block mixes it with 8-bit text, dropping the zeros keeps its ASCII."""
    if b"\0" in raw and b"a" * 8 not in raw.translate(_WORDS_AS_A):
        even, odd = raw[::2].count(0), raw[1::2].count(0)
        if max(even, odd) > max(len(raw) // 10, 3 * min(even, odd)):
            raw = raw.decode("utf-16-le" if odd > even else "utf-16-be", "ignore").encode()
    for unwanted in (b"\0", *_BOMS):
        if unwanted[:1] in raw:
            raw = raw.replace(unwanted, b"")
    return raw


def _is_binary(head: bytes) -> bool:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if controls <= len(head) // 25:
        return False
    in_plain_lines = sum(len(line) for line in head.splitlines() if re.fullmatch(rb"[\t -~]{20,}", line))
    return in_plain_lines < len(head) // 4


def _cleaned(text: bytes) -> bytes:
    for decoration in _DECORATIONS:
        text = decoration.sub(b"", text)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return decode(line)
