import hashlib
import json
import os
import shutil
import time
import zipfile

import pytest

from radtune.catalog.files import File
from radtune.catalog.packs import load_catalog
from radtune.changes import archives
from radtune.changes.download import fetch
from radtune.core.errors import BadInputError, CancelledError, RadtuneError
from radtune.core.progress import Job
from support.standins import SAMPLES, WINDOWS, archive, write, write_json

DATA = os.urandom(600_000)
SHA256 = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def pack(mirror):
    mirror.files["a pack.7z"] = DATA
    return File(f"{mirror.url}/a%20pack.7z", SHA256)


def cancelling_job(on):
    job = Job(lambda progress: progress.message.startswith(on) and job.cancel())
    return job


def test_a_cut_download_resumes_where_it_stopped(mirror, pack):
    mirror.faults = [503, ("cut", 2**17), ("cut", 2**17), ("cut", 2**17)]
    assert fetch(pack, None, Job()).read_bytes() == DATA
    assert [asked for _, asked in mirror.requests] == [
        None,
        None,
        *(f"bytes={n * 2**17}-" for n in (1, 2, 3)),
    ]


def test_a_server_that_ignores_range_starts_over(mirror, pack):
    mirror.faults, mirror.honours_range = [("cut", 2**17)], False
    assert fetch(pack, None, Job()).read_bytes() == DATA


def test_a_cancelled_download_resumes_next_time_and_is_then_cached(mirror, pack):
    with pytest.raises(CancelledError):
        fetch(pack, None, cancelling_job("Downloading"))
    assert fetch(pack, None, Job()).read_bytes() == fetch(pack, None, Job()).read_bytes() == DATA
    assert [asked is not None for _, asked in mirror.requests] == [False, True]


def test_a_file_that_changed_meanwhile_is_not_spliced(mirror, pack):
    mirror.files["a pack.7z"] = os.urandom(len(DATA))
    with pytest.raises(CancelledError):
        fetch(pack, None, cancelling_job("Downloading"))
    mirror.files["a pack.7z"] = DATA
    assert fetch(pack, None, Job()).read_bytes() == DATA


def test_a_missing_file_is_not_retried(mirror, pack):
    mirror.files.clear()
    with pytest.raises(RadtuneError, match="404"):
        fetch(pack, None, Job())
    assert len(mirror.requests) == 1


def test_a_short_rate_limit_is_waited_out_and_a_long_one_is_explained(mirror, pack):
    limit = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1790}
    mirror.faults = [(403, limit), (403, {"Retry-After": 0})]
    with pytest.raises(RadtuneError, match="Try again in 30 minutes"):
        fetch(pack, None, Job())
    assert fetch(pack, None, Job()).read_bytes() == DATA


def test_a_web_page_is_never_taken_for_the_file(mirror):
    mirror.files["a.zip"] = b"\n<!DOCTYPE html><title>Sign in</title>"
    with pytest.raises(RadtuneError, match="gave a web page"):
        fetch(File(f"{mirror.url}/a.zip"), None, Job())
    mirror.files["a.zip"] = DATA
    assert fetch(File(f"{mirror.url}/a.zip"), None, Job()).read_bytes() == DATA


def test_the_systems_proxy_is_used(mirror, pack, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mirror.url)
    mirror.files["http://localhost:1/a.zip"] = DATA  # A proxy is asked for the whole address.
    assert fetch(File("http://localhost:1/a.zip"), None, Job()).read_bytes() == DATA


def test_a_folder_can_be_the_mirror(mirror, pack, tmp_path):
    assert fetch(pack, str(write(tmp_path, {"a pack.7z": DATA})), Job()).read_bytes() == DATA
    assert mirror.requests == []


def test_without_a_pinned_hash_the_releases_digest_is_used(mirror, pack):
    unpinned = File(pack.url, release=f"{mirror.url}/release")
    fetched = fetch(unpinned, None, Job())  # No answer about the release.
    assert fetched.read_bytes() == DATA
    fetched.unlink()
    mirror.files["release"] = json.dumps(
        {"assets": [{"name": "a pack.7z", "digest": "sha256:" + "0" * 64}]}
    ).encode()
    with pytest.raises(RadtuneError, match="checksum differs"):
        fetch(unpinned, None, Job())


def test_a_catalogue_may_not_use_plain_http(tmp_path):
    entry = {
        "library": "rocblas",
        "hip": ["6.2"],
        "targets": ["gfx1031"],
        "url": "http://example.invalid/a.7z",
    }
    with pytest.raises(BadInputError, match="url"):
        load_catalog(write_json(tmp_path / "catalog.json", {"format": 1, "packs": [entry]}))


@pytest.mark.parametrize("kind", ["zip", "7z"])
def test_unpacking_can_be_cancelled(tmp_path, kind):
    file = write(tmp_path, {"a": archive({"one": DATA, "two": DATA}, kind)}) / "a"
    with pytest.raises(CancelledError):
        archives.unpack(file, tmp_path / "out", cancelling_job("Unpacking"), None)


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 1), ("MAX_UNPACKED_BYTES", 1000)])
def test_an_archive_past_the_limits_is_refused_unopened(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archives, limit, value)
    file = write(tmp_path, {"a": archive({"one": DATA, "two": DATA})}) / "a"
    with pytest.raises(RadtuneError, match="holds more than"):
        archives.unpack(file, tmp_path / "out", Job(), None)
    assert not any((tmp_path / "out").iterdir())


def test_a_link_is_refused(tmp_path):
    link = zipfile.ZipInfo("library")
    link.external_attr = 0o120777 << 16
    with pytest.raises(RadtuneError, match="holds a link"):
        archives.unpack(
            write(tmp_path, {"a": archive({link: b"/"}, "zip")}) / "a", tmp_path / "out", Job(), None
        )


@pytest.mark.skipif(not shutil.which("7z"), reason="7-Zip is not installed")
def test_bcj2_is_handed_to_an_installed_7_zip(tmp_path):
    archives.unpack(SAMPLES / "bcj2.7z", tmp_path / "out", Job(), None)
    assert (tmp_path / "out/rocblas.dll").read_bytes() == b"MZ a stand-in library"


def test_without_7_zip_windows_gets_its_makers_program(tmp_path, monkeypatch):
    program = write(tmp_path, {"fetched/7zr.bat": '@echo %* > "%~dp0asked"'}) / "fetched/7zr.bat"
    for name in ("PATH", "PROGRAMFILES"):
        monkeypatch.setenv(name, str(tmp_path))
    if WINDOWS:
        archives.unpack(SAMPLES / "bcj2.7z", tmp_path / "out", Job(), lambda _: program)
        assert "bcj2.7z" in program.with_name("asked").read_text()
    else:
        with pytest.raises(RadtuneError, match="only be unpacked by 7-Zip"):
            archives.unpack(SAMPLES / "bcj2.7z", tmp_path / "out", Job(), lambda _: program)
