"""Fetch files into the cache: with progress, retries and resume, and checked against their hashes."""

import hashlib
import re
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests

from radtune.catalog.files import File
from radtune.changes.locks import waiting_for
from radtune.changes.transfer import HEADERS, transfer, validator_of
from radtune.changes.transport import cache_folder, proxies_for
from radtune.core.credentials import without_credentials
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.files import sha256_of
from radtune.core.progress import Job, format_bytes
from radtune.core.trees import move

_PARALLEL_FILES = 6
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml|!--)", re.IGNORECASE)


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def source_of(file: File, mirror: str | None) -> str:
    """A mirror is an address or a folder that holds the files under their own names."""
    if not mirror:
        return file.url
    if is_address(mirror):
        return f"{mirror.rstrip('/')}/{quote(file.file_name)}"
    return str(Path(mirror) / file.file_name)


def describe(file: File, mirror: str | None) -> str:
    """For the review: where it comes from, and how it will be checked."""
    check = (
        "Checked against a pinned SHA-256."
        if file.sha256
        else "No checksum is pinned for this file. Radtune uses GitHub's if there is one, "
        "checks the contents, and records the file's SHA-256."
    )
    return f"From {without_credentials(source_of(file, mirror))}\n{check}"


def cached_path(file: File, mirror: str | None) -> Path:
    # With no hash to vouch for it, a mirror's file must not pass for the publisher's.
    identity = file.sha256.lower() if file.sha256 else source_of(file, mirror)
    return cache_folder() / "downloads" / hashlib.sha256(identity.encode()).hexdigest()[:12] / file.file_name


def fetch(file: File, mirror: str | None, job: Job) -> Path:
    path, source = cached_path(file, mirror), source_of(file, mirror)
    path.parent.mkdir(parents=True, exist_ok=True)
    with waiting_for(path.with_name("lock"), job):
        if path.is_file() and (sha256_of(path) == file.sha256.lower() if file.sha256 else is_address(source)):
            return path
        expected = (file.sha256 or _published_digest(file) or "").lower()
        part = _part_of(path)
        if is_address(source):
            actual = transfer(source, part, file.file_name, job)
        elif Path(source).is_file():
            actual = sha256_of(shutil.copyfile(source, part))
        else:
            raise BadInputError(f"{file.file_name} is not in {mirror}.")
        validator_of(part).unlink(missing_ok=True)
        try:
            _check(part, file.file_name, source, expected, actual)
        except RadtuneError:
            part.unlink()
            raise
        move(part, path)
        return path


def fetch_all(files: Sequence[File], what: str, job: Job) -> list[Path]:
    """Several at a time, as one piece of progress."""
    paths, own_job = [cached_path(file, None) for file in files], Job()
    total = sum(file.size or 0 for file in files) if all(file.size for file in files) else None
    first, began = _bytes_in(paths), time.monotonic()
    with ThreadPoolExecutor(_PARALLEL_FILES) as pool:
        largest_first = sorted(files, key=lambda file: -(file.size or 0))
        futures = [pool.submit(fetch, file, None, own_job) for file in largest_first]
        try:
            while True:
                finished, pending = wait(futures, 0.1, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                if not pending:
                    return paths
                done = _bytes_in(paths)
                speed = max(0, done - first) / (time.monotonic() - began)
                size = f" of {format_bytes(total)}" if total else ""
                detail = f"{format_bytes(done)}{size}, {format_bytes(speed)}/s"
                job.report(f"Downloading {what}", done / total if total else None, detail)
        finally:
            own_job.cancel()


def _part_of(path: Path) -> Path:
    return path.with_name("part")


def _bytes_in(paths: Sequence[Path]) -> int:
    def size(path: Path) -> int:
        try:
            return path.stat().st_size
        except OSError:
            return 0

    return sum(size(_part_of(path)) or size(path) for path in paths)


def _check(part: Path, name: str, source: str, expected: str, actual: str) -> None:
    with part.open("rb") as received:
        if _WEB_PAGE.match(received.read(1024)):
            raise RadtuneError(
                f"{urlsplit(source).hostname or source} gave a web page instead of {name}. A proxy, a filter "
                "or a network's sign-in page may be in the way."
            )
    if expected and actual != expected:
        raise RadtuneError(
            f"{name} is not the published file: its checksum differs, so it was discarded.",
            f"from {source}\nexpected SHA-256 {expected}\nreceived SHA-256 {actual}",
        )


def _published_digest(file: File) -> str | None:
    """GitHub has digests only for newer uploads, and rations its answers, but not the files themselves."""
    if not file.release:
        return None
    try:
        answer = requests.get(file.release, headers=HEADERS, proxies=proxies_for(file.release), timeout=5)
        assets = answer.json()["assets"]
        digests = {asset["name"]: asset.get("digest") for asset in assets}
    except requests.RequestException, LookupError, TypeError:
        return None
    match = re.fullmatch(r"sha256:(\w{64})", str(digests.get(file.file_name)))
    return match[1] if match else None
