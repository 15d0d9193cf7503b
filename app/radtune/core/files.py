"""Reading users' files, and storing ours."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.progress import format_bytes

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]  # From one format to the next.

MAX_TEXT_BYTES = 4 * 2**20
# Fits the journal entry of the largest archive, and a copy of the largest workflow.
MAX_RECORD_BYTES = 256 * 2**20
_ENCODINGS = ["utf-8", "oem", "cp1252"]  # After any byte-order mark. "oem" is cmd.exe's, on Windows only.


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device.
            data = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}.") from error
    if max(size, len(data)) > limit:
        raise BadInputError(f"{path} is larger than {format_bytes(limit)}, the limit for this kind of file.")
    return data


def decode(data: bytes) -> str:
    from bs4 import UnicodeDammit  # Slow to import, and most starts read no text.

    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""


def parse_record[T](text: str, kind: type[T], source: object, upgrades: Sequence[Upgrade] = ()) -> T:
    """Parse versioned JSON, refusing a format that a later Radtune wrote."""
    try:
        raw = json.loads(text)
        version = raw.get("format") if isinstance(raw, dict) else None
        if isinstance(version, int) and version > 1 + len(upgrades):
            raise BadInputError(f"{source} was written by a newer Radtune. Update Radtune to open it.")
        for number, upgrade in enumerate(upgrades, start=1):
            if isinstance(version, int) and version <= number:
                raw = {**upgrade(raw), "format": number + 1}
        return msgspec.convert(raw, kind)
    except (
        ValueError,
        RecursionError,
        LookupError,
        TypeError,
        AttributeError,
        msgspec.ValidationError,
    ) as error:
        raise BadInputError(f"{source} is not in the expected form: {error}.") from error


def load_record[T](path: Path, kind: type[T], upgrades: Sequence[Upgrade] = ()) -> T:
    return parse_record(decode(read_bytes(path, MAX_RECORD_BYTES)), kind, path, upgrades)


def encode_record(record: Any) -> bytes:
    return json.dumps(msgspec.to_builtins(record, enc_hook=os.fspath), indent=2).encode() + b"\n"


def save_record(path: Path, record: Any) -> None:
    """Refuses a record that `load_record` would refuse, and leaves the existing file unchanged."""
    content = encode_record(record)
    if len(content) > MAX_RECORD_BYTES:
        raise RadtuneError(
            f"{path} was not written: {format_bytes(len(content))} exceeds the limit of "
            f"{format_bytes(MAX_RECORD_BYTES)} for a record."
        )
    save_bytes(path, content)


def save_bytes(path: Path, content: bytes) -> None:
    """Write all of it or none of it, even if the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.draft")  # Unique among concurrent writers.
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def nearest_existing(path: Path) -> Path:
    return next((folder for folder in (path, *path.parents) if folder.exists()), path)


def is_writable(folder: Path) -> bool:
    """Found by trying: on Windows, os.access ignores permissions."""
    trial = folder / f".radtune-{os.getpid()}"
    try:
        trial.mkdir()
    except OSError:
        return False
    trial.rmdir()
    return True


def free_space(folder: Path) -> int:
    return shutil.disk_usage(nearest_existing(folder)).free


def require_space(folder: Path, needed: int, purpose: str) -> None:
    free = free_space(folder)
    if free < needed:
        raise RadtuneError(
            f"The disk is too full to {purpose}: {format_bytes(needed)} needed at {folder}, "
            f"{format_bytes(free)} free."
        )


def data_folder() -> Path:
    """Where Radtune keeps what belongs to no install: results, downloads, logs."""
    return Path(os.environ.get("RADTUNE_HOME") or platformdirs.user_data_path("Radtune", appauthor=False))


def data_folder_for(root: Path) -> Path:
    key = hashlib.sha256(os.fsencode(os.path.normcase(root.resolve()))).hexdigest()[:16]
    return data_folder() / "installs" / key
