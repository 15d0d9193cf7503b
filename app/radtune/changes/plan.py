"""A change, described before it is made."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from radtune.core.errands import Errand
from radtune.core.progress import Job


class Step(Protocol):
    """Builds one file or folder off to the side. The journal then swaps it into the install."""

    @property
    def target(self) -> Path: ...
    @property
    def summary(self) -> str: ...
    @property
    def details(self) -> str: ...
    def is_done(self) -> bool: ...
    def build(self, destination: Path, job: Job) -> None: ...


class Stage(Struct, frozen=True):
    """Steps that can be known only once everything before them is in place."""

    target: Path
    summary: str
    details: str
    steps: Callable[[Job], Sequence[Step | Stage]]

    def is_done(self) -> bool:
        return False


class Plan(Struct, frozen=True):
    title: str
    root: Path
    steps: tuple[Step | Stage, ...]
    errands: tuple[Errand[Any], ...] = ()  # Downloads, which start at once and run beside the steps.


def plan_of(
    title: str, root: Path, steps: Sequence[Step | Stage], errands: Sequence[Errand[Any]] = ()
) -> Plan:
    """Steps whose result is already there are left out, so a second run changes nothing."""
    return Plan(title, root, tuple(step for step in steps if not step.is_done()), tuple(errands))


class WriteFile(Struct, frozen=True):
    target: Path
    content: bytes
    summary: str
    details: str = ""
    executable: bool = False
    permissions_from: Path | None = None  # A private launcher may hold a token.
    follow_symlink: bool = False  # If target is a symlink, replace the file that it points to.

    def is_done(self) -> bool:
        same_size = self.target.is_file() and self.target.stat().st_size == len(self.content)
        return same_size and self.target.read_bytes() == self.content

    def build(self, destination: Path, job: Job) -> None:
        destination.write_bytes(self.content)
        if self.permissions_from and self.permissions_from.is_file():
            shutil.copymode(self.permissions_from, destination)
        if self.executable:
            mode = destination.stat().st_mode
            destination.chmod(mode | (mode & 0o444) >> 2)


class WriteFolder(Struct, frozen=True):
    target: Path
    files: dict[str, bytes]
    summary: str
    details: str = ""

    def is_done(self) -> bool:
        return all(
            WriteFile(self.target / name, content, "").is_done() for name, content in self.files.items()
        )

    def build(self, destination: Path, job: Job) -> None:
        for name, content in self.files.items():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).write_bytes(content)


class Make(Struct, frozen=True):
    """Whatever a function builds. If it is a folder, it may be too large to read back for a checksum."""

    target: Path
    summary: str
    build: Callable[[Path, Job], None]
    details: str = ""

    def is_done(self) -> bool:
        return False


class Remove(Struct, frozen=True):
    target: Path
    summary: str
    details: str = ""

    def is_done(self) -> bool:
        return not self.target.exists()

    def build(self, destination: Path, job: Job) -> None:
        """Nothing takes its place."""


def unused_name(path: Path, tag: str) -> Path:
    """A free name beside the path. A folder gets the ending that makes ComfyUI skip it."""
    suffix = ".disabled" if path.is_dir() else path.suffix
    number = 1
    while (candidate := path.with_name(f"{path.stem}.{tag}{f'-{number}' * (number > 1)}{suffix}")).exists():
        number += 1
    return candidate
