"""What is known of ComfyUI's flags without an install to ask. resources/flags.toml explains each field."""

import functools

from msgspec import Struct

from radtune.catalog.resources import load_table


class Absent(Struct, frozen=True):
    names: tuple[str, ...]
    reason: str


class KnownFlags(Struct, frozen=True):
    exclusive: tuple[tuple[str, ...], ...]
    one_value: tuple[str, ...]
    overruled: dict[str, str]
    absent: tuple[Absent, ...]

    def why_absent(self, name: str) -> str:
        return next((entry.reason for entry in self.absent if name in entry.names), "")


@functools.cache
def known_flags() -> KnownFlags:
    return load_table("flags.toml", KnownFlags)
