"""These run real uv and real child processes, against the depot's stand-ins."""

import os

import pytest

from support.standins import WINDOWS, gaming_pc, write_json


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # As on a user's PC.
    return tmp_path / "My Comfy & (UI)"


@pytest.fixture
def desktop():
    return os.environ["XDG_DESKTOP_DIR"]


@pytest.fixture
def radeon_pc(tmp_path):
    return write_json(tmp_path / "machine.json", gaming_pc(os="windows" if WINDOWS else "linux"))


@pytest.fixture
def install(radtune, depot, root):
    def run(*more, code=0, route="cpu"):
        return radtune("setup", root, "--yes", "--route", route, *depot.options, *more, code=code)

    return run
