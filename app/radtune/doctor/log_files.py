"""An install's logs, and which of their causes have been fixed since they were written."""

import contextlib
import functools
import hashlib
import time
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from radtune.changes.entries import STATE_FOLDER, history
from radtune.changes.plan import Make
from radtune.core.errors import BadInputError
from radtune.core.files import encode_record, load_record
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.log_verdict import Known, Verdict, judge_log
from radtune.doctor.observation import LogFacts
from radtune.setup.launching import launch_log

Log = Path | bytes


class _Mended(Struct, frozen=True):
    cause: str
    time: float
    evidence: str  # A digest. Once the install has changed, the same lines can point to another cause.
    pasted: str  # The digest of a pasted log, which has no date.


class _Record(Struct, frozen=True):
    format: Literal[1] = 1
    fixes: tuple[_Mended, ...] = ()


def logs_of(root: Path, user_folder: Path) -> list[Path]:
    """Ours and the Manager's, newest first."""
    ours = launch_log(root)
    found = [*ours.parent.glob("launch*.log"), *user_folder.glob("comfyui*.log")]
    return sorted((path for path in found if path.is_file()), key=lambda path: -path.stat().st_mtime)


@functools.lru_cache(maxsize=1)
def _judge_file(path: Path, known: bytes, _size: int, _written: int) -> Verdict:
    """The home page, the doctor and the report ask in turn, and a large log takes seconds."""
    return judge_log(path, msgspec.json.decode(known, type=Known))


def _verdict(log: Log, known: Known) -> Verdict:
    if not (isinstance(log, Path) and log.is_file()):
        return judge_log(log, known)
    status = log.stat()
    return _judge_file(log, msgspec.json.encode(known), status.st_size, status.st_mtime_ns)


def log_facts(log: Log, known: Known, root: Path | None) -> LogFacts:
    verdict = _verdict(log, known)
    name = log.name if isinstance(log, Path) else "The pasted text"
    if root is None:
        return LogFacts(name=name, verdict=verdict)
    written = log.stat().st_mtime if isinstance(log, Path) else None
    later = [
        fix
        for fix in _load(root).fixes
        if (fix.pasted == _pasted(log) if written is None else written < fix.time)
    ]
    fixed = tuple(
        finding.id
        for finding in verdict.findings
        if any(fix.cause == finding.id or fix.evidence == _digest(finding.evidence.encode()) for fix in later)
    )
    return LogFacts(name=name, verdict=verdict, fixed=fixed, overtaken=_changed_after(root, written))


def remember_fixed(root: Path, ids: list[str], logged: list[Finding], log: Log | None) -> Make:
    """A step of the fix itself, so that undoing the fix forgets it."""
    evidence = {finding.id: _digest(finding.evidence.encode()) for finding in logged}

    def build(destination: Path, job: Job) -> None:
        new = (_Mended(id, time.time(), evidence.get(id, ""), _pasted(log)) for id in ids)
        destination.write_bytes(encode_record(_Record(fixes=(*_load(root).fixes, *new))))

    return Make(_path(root), "Note what was fixed, so that older logs do not raise it again", build)


def _changed_after(root: Path, written: float | None) -> bool:
    with contextlib.suppress(BadInputError, ValueError):
        times = (datetime.fromisoformat(entry.time).timestamp() for entry in history(root))
        return written is not None and any(written < changed for changed in times)
    return False


def _load(root: Path) -> _Record:
    with contextlib.suppress(BadInputError):  # Without it, an old cause is only reported again.
        return load_record(_path(root), _Record)
    return _Record()


def _pasted(log: Log | None) -> str:
    return _digest(log) if isinstance(log, bytes) else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _path(root: Path) -> Path:
    return root / STATE_FOLDER / "fixed.json"
