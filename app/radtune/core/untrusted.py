"""Reading a small zip that a stranger sent, and making its text safe to show."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import msgspec

from radtune.core.errors import BadInputError
from radtune.core.files import MAX_TEXT_BYTES, parse_record, read_bytes

MAX_ZIP_BYTES = 16 * 2**20
MAX_MEMBERS = 200
MAX_VALUES = 50_000
MAX_ITEMS = 2000

_MEMBER_MARK = b"PK\1\2"
# zipfile unpacks the other methods in one piece, however large the piece turns out to be.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What moves a terminal's cursor, reorders text on screen, or cannot be encoded.
_UNPRINTABLE = re.compile(
    r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def require_printable_path(path: Path | str) -> None:
    """A launcher, a shortcut and ComfyUI's model paths are all line-based, and cannot hold such a path."""
    if match := _CONTROL_CHARACTER.search(str(path)):
        raise BadInputError(
            f"The path {str(path)!r} contains a line break or another control character "
            f"(U+{ord(match[0]):04X}). Use a path without it."
        )


def read_members(path: Path, names: Collection[str]) -> dict[str, bytes]:
    """Those of the named files that it holds, in any folder. Nothing is written, and no other is unpacked."""
    content = read_bytes(path, MAX_ZIP_BYTES)
    if content.count(_MEMBER_MARK) > MAX_MEMBERS:  # Counted first: just listing many takes seconds.
        raise BadInputError(f"{path} holds more than {MAX_MEMBERS} files, so it is not a bundle.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {_name_of(member): member for member in reversed(archive.infolist())}
            return {name: _unpack(archive, members[name], path) for name in names if name in members}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OverflowError) as error:
        raise BadInputError(f"{path} is a damaged zip file: {printable(str(error))[:200]}.") from error


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", re.sub(r"\r\n?", "\n", text))


def parse_foreign[T](text: str, kind: type[T], source: object) -> T:
    """A record whose every string is safe to print."""
    # A few megabytes of empty lists would take a hundred in memory.
    if sum(map(text.count, "[{,")) > MAX_VALUES:
        raise BadInputError(f"{source} is not in the expected form: it has over {MAX_VALUES:,} values.")
    try:
        plain = msgspec.to_builtins(parse_record(text, kind, source))
        if _longest_list(plain) > MAX_ITEMS:
            raise BadInputError(f"{source} has a list of more than {MAX_ITEMS:,} items.")
        return msgspec.convert(printable_value(plain), kind)
    except BadInputError as error:  # It may quote the file.
        raise BadInputError(printable(error.message)[:500]) from error


def printable_value(value: object) -> object:
    if isinstance(value, dict):
        return {printable(key): printable_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(printable_value, value))
    return printable(value) if isinstance(value, str) else value


def _longest_list(value: object) -> int:
    items = (
        list(value.values()) if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    )
    return max([len(items), *map(_longest_list, items)])


def _name_of(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename.replace("\\", "/")).name.lower()


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    if member.file_size > MAX_TEXT_BYTES:
        raise BadInputError(f"The {_name_of(member)} in {path} is too large to be one.")
    if member.compress_type not in _BOUNDED_METHODS:
        raise BadInputError(f"{path} is packed in an unusual way. Ask for the zip as Radtune saved it.")
    with archive.open(member) as file:
        return file.read(MAX_TEXT_BYTES)
