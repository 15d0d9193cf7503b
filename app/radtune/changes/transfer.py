"""One file over HTTP, resumed wherever an earlier attempt or an earlier run stopped."""

import hashlib
import math
import time
from pathlib import Path
from urllib.parse import urlsplit

import requests
import urllib3

from radtune import __version__
from radtune.changes.transport import proxies_for
from radtune.core.errors import RadtuneError
from radtune.core.files import require_space
from radtune.core.progress import Job, format_bytes

HEADERS = {"User-Agent": f"Radtune/{__version__}", "Accept-Encoding": "identity"}
RETRY_WAITS = (0.5, 1.0, 2.0, 4.0)
_LONGEST_WAIT_SECONDS = 60
_TIMEOUT_SECONDS = 20
_CHUNK_BYTES = 2**20


class _RetryableError(Exception):
    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def validator_of(part: Path) -> Path:
    """Holds what the server called the version of the file that the part is from."""
    return part.with_suffix(".validator")


def transfer(url: str, part: Path, name: str, job: Job) -> str:
    """Returns the file's SHA-256."""
    failures = furthest = 0
    while True:
        job.check()
        try:
            return _attempt(url, part, name, job)
        except (requests.RequestException, urllib3.exceptions.HTTPError, _RetryableError) as error:
            known = error if isinstance(error, _RetryableError) else None
            size = part.stat().st_size if part.exists() else 0
            if size > furthest:  # A shaky line that keeps getting further is worth the wait.
                failures, furthest = 0, size
            if failures == len(RETRY_WAITS):
                reason = known or "the connection failed or was cut off"
                message = f"{name} could not be downloaded from {urlsplit(url).hostname}: {reason}."
                raise RadtuneError(message, repr(error)) from error
            job.report(f"The download of {name} stopped. Trying again")
            job.sleep(max(RETRY_WAITS[failures], known.wait if known else 0))
            failures += 1


def _attempt(url: str, part: Path, name: str, job: Job) -> str:
    validator = validator_of(part)
    have = part.stat().st_size if part.exists() and validator.exists() else 0
    headers = dict(HEADERS)
    if have:
        headers["Range"] = f"bytes={have}-"
        if seen := validator.read_text("latin-1"):
            headers["If-Range"] = seen
    # Always from the first address: the signed one it redirects to expires.
    with requests.get(
        url, headers=headers, proxies=proxies_for(url), stream=True, timeout=_TIMEOUT_SECONDS
    ) as response:
        status = response.status_code
        resumed = status == 206 and response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        if status == 416 or (status == 206 and not resumed):
            part.unlink(missing_ok=True)
            raise _RetryableError("the server would not resume it")
        _refuse_failure(response, f"{name} could not be downloaded: {urlsplit(url).hostname}")
        done = start = have if resumed else 0
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdecimal() else None
        require_space(part.parent, (total or done) - done, f"download {name}")
        with part.open("r+b" if resumed else "w+b") as file:
            digest, began = hashlib.file_digest(file, "sha256"), time.monotonic()
            validator.write_text(
                response.headers.get("ETag", response.headers.get("Last-Modified", "")), "latin-1"
            )
            while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                digest.update(chunk)
                done += file.write(chunk)
                speed = (done - start) / max(time.monotonic() - began, 0.001)
                size = f" of {format_bytes(total)}" if total else ""
                detail = f"{format_bytes(done)}{size}, {format_bytes(speed)}/s"
                job.report(f"Downloading {name}", done / total if total else None, detail)
        return digest.hexdigest()


def _refuse_failure(response: requests.Response, failed_at: str) -> None:
    status, wait = response.status_code, _rationed_for(response)
    if wait is not None and wait > _LONGEST_WAIT_SECONDS:
        minutes = math.ceil(wait / 60)
        raise RadtuneError(
            f"{failed_at} has had too many requests from here. Try again in {minutes} minutes."
        )
    if wait is not None or status in (408, 429) or status >= 500:
        raise _RetryableError(f"the server answered {status} {response.reason}", wait or 0)
    if not response.ok:
        raise RadtuneError(f"{failed_at} answered {status} {response.reason}.")


def _rationed_for(response: requests.Response) -> float | None:
    """The seconds until a rate limit ends, by either of GitHub's two ways of saying it."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if after.isdecimal():
        return int(after)
    used_up = response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal()
    return max(0, int(reset) - time.time()) if used_up else None
