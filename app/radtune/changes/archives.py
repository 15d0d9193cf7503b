"""Unpack a zip, 7z or tar file from a stranger into an empty folder, and nowhere else."""

import contextlib
import lzma
import os
import shutil
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import py7zr
import py7zr.exceptions
import py7zr.io

from radtune.core import processes
from radtune.core.errors import RadtuneError
from radtune.core.files import require_space
from radtune.core.progress import Job, format_bytes

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 50_000
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,  # zipfile's word for a password or a method that it lacks
    py7zr.exceptions.ArchiveError,
    py7zr.exceptions.PasswordRequired,
)
# py7zr has no option for this. It would copy 128 MB at a time, during which the window cannot run.
vars(py7zr.py7zr)["get_memory_limit"] = lambda: 2**21


def unpack(archive: Path, folder: Path, job: Job, get_7zr: Callable[[Job], Path]) -> None:
    name = archive.name
    folder.mkdir(parents=True)
    try:
        if py7zr.is_7zfile(archive):
            _unpack_7z(archive, _Output(name, folder, job), get_7zr)
        elif zipfile.is_zipfile(archive):
            _unpack_zip(archive, _Output(name, folder, job))
        elif tarfile.is_tarfile(archive):
            _unpack_tar(archive, _Output(name, folder, job))
        else:
            raise RadtuneError(f"{name} is not a zip, 7z or tar archive. It may be cut off.")
    except _DAMAGE as error:
        raise RadtuneError(f"{name} is damaged or cut off, and cannot be unpacked.", repr(error)) from error


def is_program(path: Path) -> bool:
    """A Windows program or library."""
    with path.open("rb") as file:
        return file.read(2) == b"MZ"


class _Output(py7zr.io.WriterFactory):
    """Every byte of every format passes through here, so that limits, progress and cancel hold."""

    def __init__(self, name: str, folder: Path, job: Job) -> None:
        self.name, self.folder, self.job = name, folder, job
        self.open_files = contextlib.ExitStack()
        self._total = self._written = 0

    def admit(self, members: Iterable[tuple[str, int, bool]]) -> None:
        """Check each member's name, size and whether it is a link, before anything is written."""
        for count, (member, size, is_link) in enumerate(members, start=1):
            self._path(member)
            self._total += size
            if is_link:
                raise RadtuneError(f"{self.name} was refused: it holds a link, {member!r}.")
            if count > MAX_MEMBERS or self._total > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS} files or {format_bytes(MAX_UNPACKED_BYTES)}"
                raise RadtuneError(f"{self.name} was refused: it holds more than {limits}.")
        require_space(self.folder, self._total, f"unpack {self.name}")

    def create(self, filename: str) -> _Member:
        path = self._path(filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        return _Member(self.open_files.enter_context(path.open("w+b")), self)

    def count(self, size: int) -> None:
        self._written += size
        self.job.report(f"Unpacking {self.name}", self._written / max(self._total, 1))

    def _path(self, member: str) -> Path:
        path = PureWindowsPath(member)  # Splits at both kinds of slash.
        # Windows drops trailing dots and spaces, which makes ".. " a way up too.
        if path.anchor or any(not part.rstrip(". ") or ":" in part for part in path.parts):
            raise RadtuneError(
                f"{self.name} was refused: its member {member!r} would land outside its folder."
            )
        return self.folder.joinpath(*path.parts)


class _Member(py7zr.io.Py7zIO):
    def __init__(self, file: BinaryIO, output: _Output) -> None:
        self._file, self._output = file, output

    def write(self, s: bytes | bytearray) -> int:
        self._output.count(len(s))
        return self._file.write(s)

    def read(self, size: int | None = None) -> bytes:
        return self._file.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def flush(self) -> None:
        self._file.flush()

    def size(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        self._file.close()


def _unpack_zip(archive: Path, output: _Output) -> None:
    with zipfile.ZipFile(archive) as source:
        members = source.infolist()
        output.admit((m.filename, m.file_size, stat.S_ISLNK(m.external_attr >> 16)) for m in members)
        for member in members:
            if not member.filename.endswith(("/", "\\")):
                with source.open(member) as content, output.open_files:
                    shutil.copyfileobj(content, output.create(member.filename))


def _unpack_tar(archive: Path, output: _Output) -> None:
    with tarfile.open(archive) as source:
        output.admit((m.name, m.size, not (m.isfile() or m.isdir())) for m in source)
        for member in source:
            if content := source.extractfile(member):
                with content, output.open_files:
                    shutil.copyfileobj(content, output.create(member.name))


def _unpack_7z(archive: Path, output: _Output, get_7zr: Callable[[Job], Path]) -> None:
    try:
        # From an open file, py7zr works in this thread, where a cancel can reach us.
        with archive.open("rb") as file, py7zr.SevenZipFile(file) as source, output.open_files:
            output.admit(
                (m.filename, m.uncompressed or 0, m.is_symlink or m.is_junction) for m in source.files
            )
            source.extractall(factory=output)
    except py7zr.exceptions.UnsupportedCompressionMethodError as error:
        # py7zr lacks BCJ2, which 7-Zip chooses for DLLs at its highest settings.
        places = os.pathsep.join(
            [os.environ.get("PATH", ""), str(Path(os.environ.get("PROGRAMFILES", ""), "7-Zip"))]
        )
        installed = (shutil.which(name, path=places) for name in ("7z", "7zz", "7za", "7zr"))
        program: str | Path | None = next(filter(None, installed), None)
        if program is None and sys.platform == "win32":
            program = get_7zr(output.job)
        if program is None:
            raise RadtuneError(
                f"{output.name} can only be unpacked by 7-Zip. Install it, then try again."
            ) from error
        outcome = processes.run([program, "x", "-y", "-bd", f"-o{output.folder}", archive], 1800, output.job)
        if outcome.exit_code != 0:
            raise RadtuneError(f"7-Zip could not unpack {output.name}.", outcome.output) from error
