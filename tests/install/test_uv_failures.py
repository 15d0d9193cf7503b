"""Real uv against a loopback index that lets it down."""

import sys

import pytest

from radtune.changes.uv import run_uv
from radtune.comfy.server import free_port
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job


@pytest.fixture
def failure(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")

    def install(requirement, index):
        args = ["pip", "install", "--python", sys.executable, "--target", tmp_path, requirement]
        with pytest.raises(RadtuneError) as raised:
            run_uv("Installing", args, Job(), index=index)
        return str(raised.value)

    return install


@pytest.mark.parametrize(
    ("requirement", "named"), [("absent==1", "absent"), ("einops==0.0.1", "einops==0.0.1")]
)
def test_a_package_that_the_index_lacks_is_named(failure, depot, requirement, named):
    assert f"Installing failed. The server does not have {named}." in failure(requirement, depot.index)


def test_a_server_that_is_down_is_not_blamed_on_a_package(failure):
    assert "cannot be reached" in failure("einops", f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_not_blamed_on_a_package(failure, depot, status):
    depot.mirror.faults = [status] * 9
    assert "refused access" in failure("einops", depot.index)


def test_an_unknown_failure_keeps_uvs_own_words(failure, depot):
    assert "Failed to parse" in failure("einops==", depot.index)
