"""The start check passes if and only if ComfyUI answers."""

import contextlib
import functools
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.comfy.server import Client
from support.depot import MAIN
from support.standins import WINDOWS, snapshot, write


@pytest.fixture
def set_timeout(monkeypatch):
    get_route = routes.route
    return lambda seconds: monkeypatch.setattr(
        routes, "route", lambda name: replace(get_route(name), first_run_limit_seconds=seconds)
    )


@pytest.mark.parametrize("handler", ["os._exit, 5", "time.sleep, 600"], ids=["crash", "hang"])
def test_a_failure_at_exit_does_not_roll_back_an_install(install, depot, set_timeout, handler):
    set_timeout(30)
    depot.release("0.34.0", {"main.py": f"import atexit, os, time\natexit.register({handler})\n{MAIN}"})
    assert install("--no-shortcut")["applied"]


def test_a_comfyui_that_does_not_answer_is_rolled_back(install, depot, radtune, root, monkeypatch):
    install("--no-shortcut")
    before = snapshot(root)
    wait_until_ready = Client.wait_until_ready

    def wait_with_timeout(client, timeout_seconds, _):
        wait_until_ready(client, timeout_seconds)

    cases = [
        ("", "ended with exit code 0", 60),
        (f"import os\nos.environ['HTTP_STATUS'] = '500'\n{MAIN}", "HTTP status 500", 60),
        ("import time\ntime.sleep(600)", "within 2 seconds", 2),
    ]
    for index, (main, expected_error, timeout_seconds) in enumerate(cases):
        limited_wait = functools.partialmethod(wait_with_timeout, timeout_seconds)
        monkeypatch.setattr(Client, "wait_until_ready", limited_wait)
        depot.release(f"0.34.{index}", {"main.py": main})
        assert expected_error in radtune("update", root, "--yes", *depot.options, code=1)["error"]
    assert snapshot(root) == before


def test_model_paths_that_stop_comfyui_are_rolled_back(install, depot, radtune, root, tmp_path):
    check = "import os, sys\nif os.path.exists('extra_model_paths.yaml'): sys.exit('Invalid model paths')\n"
    depot.release("0.34.0", {"main.py": check + MAIN})
    install("--no-shortcut")
    models = write(tmp_path / "models", {"loras/a": ""})
    assert "Invalid model paths" in radtune("setup", root, "--yes", "--models-from", models, code=1)["error"]
    assert not (root / "extra_model_paths.yaml").exists()


@pytest.mark.skipif(WINDOWS, reason="a job object ends every child there")
def test_the_server_ends_when_radtune_is_killed(depot, root, tmp_path):
    pid_file = tmp_path / "pid"
    main = f"import os, time\nopen({str(pid_file)!r}, 'w').write(str(os.getpid()))\n"
    depot.release("0.34.0", {"main.py": main + "os.kill(os.getppid(), 9)\ntime.sleep(60)"})
    argv = [sys.executable, "-m", "radtune", "setup", root, "--route", "cpu", "--yes", *depot.options]
    assert subprocess.run(argv, capture_output=True, check=False).returncode == -9
    pid = int(pid_file.read_text())
    for _ in range(100):
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
                continue
        return
    pytest.fail(f"Process {pid} is still running.")
