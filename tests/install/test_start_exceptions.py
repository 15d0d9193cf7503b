"""An uncaught exception fails the start check even if the process hangs. A logged one does not."""

import pytest
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.comfy import server
from support.depot import MAIN

HANG_AT_EXIT = (
    "import atexit, time\natexit.register(time.sleep, 600)\nraise RuntimeError('HIP error\\nin two lines')"
)
LOG_EXCEPTION = """
import time, traceback
def load_node():
    try:
        import missing_module
    except ImportError:
        traceback.print_exc()
load_node()
time.sleep(1.5)
"""


@pytest.fixture(autouse=True)
def shorten_timeouts(monkeypatch):
    get_route = routes.route
    monkeypatch.setattr(routes, "route", lambda name: replace(get_route(name), first_run_limit_seconds=40))
    monkeypatch.setattr(server, "_EXIT_TIMEOUT_SECONDS", 0.5, raising=False)


def test_an_exception_followed_by_a_hang_fails_before_the_timeout(install, depot, root):
    depot.release("0.34.0", {"main.py": HANG_AT_EXIT})
    assert "raised an exception and did not exit" in install("--no-shortcut", code=1)["error"]
    assert not root.exists()


def test_a_logged_exception_followed_by_a_slow_start_passes(install, depot):
    depot.release("0.34.0", {"main.py": LOG_EXCEPTION + MAIN})
    assert install("--no-shortcut")["applied"]
