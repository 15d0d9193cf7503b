"""Record the output of a launched ComfyUI. A failed write must never stop ComfyUI."""

import contextlib
import threading
from pathlib import Path
from typing import BinaryIO, Self

from radtune.core.errors import explain


class LaunchLog:
    def __init__(self, path: Path) -> None:
        """The previous log is kept as launch.before.log."""
        self._path, self._lock = path, threading.Lock()
        self._file: BinaryIO | None = None
        self.warning = ""  # Set by the first failed write.
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                path.replace(path.with_name("launch.before.log"))
            self._file = path.open("wb", buffering=0)
        except OSError as error:
            self._record_failure(error)

    def write_line(self, line: str) -> None:
        """Every line is attempted, so logging resumes when disk space is freed."""
        with self._lock:
            try:
                if self._file:
                    self._file.write(f"{line}\n".encode())
            except OSError as error:
                self._record_failure(error)

    def _record_failure(self, error: OSError) -> None:
        cause = explain(error).message.removesuffix(" Free some space and try again.")
        self.warning = self.warning or f"{cause} The log {self._path} is incomplete."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, contextlib.suppress(OSError):
            file, self._file = self._file, None
            if file:
                file.close()
