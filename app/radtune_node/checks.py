"""The outcome of each first-use check: the setting to use for a model, a tuned setting and an input shape."""

import contextlib
import json
from pathlib import Path

_MAX_STORED_COUNT = 2000  # The oldest are checked again.


class Checks:
    def __init__(self, path: Path | None, stamp: dict[str, str]) -> None:
        self._path, self._stamp = path, stamp
        self._stored: dict[str, dict[str, str]] = {}
        self._transient: dict[str, dict[str, str]] = {}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # Only a cache.
            if path and (stored := json.loads(path.read_bytes()))["stamp"] == stamp:
                self._stored = {key: dict(setting) for key, setting in dict(stored["settings"]).items()}

    def get(self, key: str) -> dict[str, str] | None:
        return self._transient.get(key, self._stored.get(key))

    def put(self, key: str, setting: dict[str, str] | None, *, is_transient: bool = False) -> None:
        """None removes `key`. A transient entry lasts until ComfyUI exits."""
        self._stored.pop(key, None)
        self._transient.pop(key, None)
        if setting is not None:
            (self._transient if is_transient else self._stored)[key] = setting
        if self._path:
            newest = dict(list(self._stored.items())[-_MAX_STORED_COUNT:])
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                self._path.write_text(json.dumps({"stamp": self._stamp, "settings": newest}))
