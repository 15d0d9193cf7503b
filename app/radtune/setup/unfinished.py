"""A set-up that was begun and has not ended well, so that the next start can offer to go on with it."""

import contextlib
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.files import data_folder, load_record, save_record
from radtune.setup.choices import Request


class _Note(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    folder: str
    request: dict[str, Any]


def note_begun(folder: Path, request: Request) -> None:
    save_record(_path(), _Note(folder=str(folder), request=msgspec.structs.asdict(request)))


def note_ended() -> None:
    _path().unlink(missing_ok=True)


def unfinished_setup() -> tuple[Path, Request] | None:
    with contextlib.suppress(BadInputError, msgspec.ValidationError):  # Only an offer is lost with it.
        note = load_record(_path(), _Note)
        return Path(note.folder), msgspec.convert(note.request, Request, dec_hook=lambda _, text: Path(text))
    return None


def _path() -> Path:
    return data_folder() / "unfinished.json"
