import json
import os
import socket

import pytest
from hypothesis import settings

from radtune.cli.main import main
from support.depot import Depot
from support.mirror import Mirror
from support.repositories import Repositories

pytest_plugins = ["support.window_fixtures"]
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RADTUNE_HOME", str(tmp_path_factory.mktemp("radtune-home")))
    desktop = str(tmp_path_factory.mktemp("desktop"))
    for name in ("XDG_DESKTOP_DIR", "WIN_PD_OVERRIDE_DESKTOPDIRECTORY"):
        monkeypatch.setenv(name, desktop)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"A test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def radtune(capsys):
    """Run the command line with --json, expect an exit code (None: 0 or 1), and return the object."""

    def run(*args, code=0):
        actual = main([*map(str, args), "--json"])
        captured = capsys.readouterr()
        assert actual in ((0, 1) if code is None else (code,)), captured.err
        return json.loads(captured.out)

    return run


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr("radtune.changes.transfer.RETRY_WAITS", (0.01, 0.01))
    with Mirror() as server:
        yield server


@pytest.fixture
def repositories(tmp_path_factory):
    with Repositories(tmp_path_factory.mktemp("repositories")) as server:
        yield server


@pytest.fixture
def depot(mirror, repositories, tmp_path_factory, monkeypatch):
    depot = Depot(mirror, repositories, tmp_path_factory.mktemp("depot"))
    for name, value in depot.variables.items():
        monkeypatch.setenv(name, value)
    return depot
