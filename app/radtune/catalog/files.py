"""A file that someone has published."""

from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import unquote, urlsplit

from msgspec import Meta, Struct

Address = Annotated[str, Meta(pattern=r"^(https://[^/]+|http://(127\.0\.0\.1|localhost)(:\d+)?)/.+")]


class File(Struct, frozen=True, omit_defaults=True):
    url: Address
    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")] | None = None
    size: int | None = None
    release: Address | None = None  # GitHub's description of the release, which may hold a digest.

    @property
    def file_name(self) -> str:
        return PurePosixPath(unquote(urlsplit(self.url).path).replace("\\", "/")).name
