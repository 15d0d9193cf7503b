"""A Windows Python with Radtune's packages: the real thing on Windows, and under Wine on Linux.

Every workaround for Wine lives here and in wine_gaps/, except one line in radtune.gui.app.
"""

import contextlib
import os
import platform
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from workshop import REPO, SCRATCH, WINDOWS, environment, once, requirements, run, system_packages

Python = Callable[..., None]

MINGW = "gcc" if WINDOWS else "x86_64-w64-mingw32-gcc"
_LANE = SCRATCH / "wine"
_WINDOWS_PYTHON = "3.14.6"
_PACKAGES = [*requirements("", "test", "build"), "-e", "."]
_DEBIAN_PACKAGES = ("wine", "wine64", "xvfb", "nsis", "fonts-liberation", "gcc-mingw-w64-x86-64-win32")
_WINE_VARIABLES = {
    "WINEPREFIX": str(_LANE / "prefix"),
    "WINEARCH": "win64",
    "WINEDEBUG": "-all",
    # No Mono or Gecko prompts, no debugger that hangs on a crash, no WMI, which crashes Python,
    # a C runtime complete enough for torch, and our own libraries before Wine's.
    "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe,winedbg.exe,wbemprox=d;"
    "ucrtbase,mscms,version=n,b",
    "KMP_AFFINITY": "disabled",
    "LC_ALL": "C.UTF-8",
}
_NOT_FOR_WINE = ("TMPDIR", "PIP_FIND_LINKS", "PYTHONDONTWRITEBYTECODE", "RADTUNE_SCRATCH", "WAYLAND_DISPLAY")


def obstacle() -> str | None:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return f"this machine is {platform.machine()}, not x86-64"
    if not WINDOWS and not shutil.which("apt-get") and not (sys.platform == "linux" and shutil.which("wine")):
        return "Wine is missing, and can be installed only with apt-get"
    return None


def conda_forge(prefix: Path, package: str, target: str) -> Path:
    def install() -> None:
        shutil.rmtree(prefix, ignore_errors=True)
        python = environment(SCRATCH / "conda-tools", requirements("conda"))
        run(python, REPO / "scripts" / "conda_install.py", prefix, target, *package.split())

    once(prefix / "installed.txt", [package], install)
    return prefix


@contextlib.contextmanager
def windows_python() -> Iterator[Python]:
    """Gives a function that runs that Python in the checkout, with arguments and any extra variables."""
    if WINDOWS:
        python = environment(SCRATCH / "windows", _PACKAGES, [str(REPO)])
        yield lambda *args, **variables: run(python, *args, env={**os.environ, **variables})
        return
    system_packages(*_DEBIAN_PACKAGES)
    with _alone(), _display() as display, _wine_server(display) as env:
        home = conda_forge(_LANE / "python", f"python={_WINDOWS_PYTHON} pip", "win-64")

        def wine_python(*args: str | Path, **variables: str) -> None:
            _run_piped(["wine", home / "python.exe", *args], {**env, **variables})

        pip = ("-m", "pip", "install", "--quiet", "--no-warn-script-location", *_PACKAGES)
        with _desktop(home / "python.exe", env):
            once(home / "packages.txt", [*_PACKAGES, str(REPO)], lambda: wine_python(*pip))
            yield wine_python


@contextlib.contextmanager
def _desktop(python: Path, env: dict[str, str]) -> Iterator[None]:
    """Start Wine's desktop and keep it. Started by a later program, it would hold that one's output open
    for ever, and rewrite the display adapters' keys in the middle of a test.
    """
    program = (
        "import ctypes, sys; user = ctypes.windll.user32; user.GetDesktopWindow(); user.GetSystemMetrics(0); "
        "print(flush=True); sys.stdin.read()"
    )
    command: list[str | Path] = ["wine", python, "-c", program]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as keeper:
        assert keeper.stdout
        keeper.stdout.readline()
        yield


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """Checkouts share the prefix, so they take turns."""
    _LANE.mkdir(parents=True, exist_ok=True)
    with (_LANE / "lock").open("w") as lock:
        if sys.platform != "win32":
            os.lockf(lock.fileno(), os.F_LOCK, 0)
        yield


@contextlib.contextmanager
def _display() -> Iterator[str]:
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextlib.contextmanager
def _wine_server(display: str) -> Iterator[dict[str, str]]:
    env = {name: value for name, value in os.environ.items() if name not in _NOT_FOR_WINE}
    env |= {**_WINE_VARIABLES, "DISPLAY": display}

    def quietly(*commands: str) -> None:
        for command in commands:
            subprocess.run(
                command.split(), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False
            )

    system = Path(env["WINEPREFIX"], "drive_c/windows/system32")
    gaps = sorted(Path(__file__).with_name("wine_gaps").iterdir())

    def make_prefix() -> None:
        system.parents[2].mkdir(parents=True, exist_ok=True)
        quietly("wineboot -i", "wine winecfg -v win10", "wineserver -k", "wineserver -w")
        python_dll = '-DPYTHON_DLL="python{}{}.dll"'.format(*_WINDOWS_PYTHON.split("."))
        for name in {gap.stem for gap in gaps}:
            sources = [gap for gap in gaps if gap.stem == name]
            run(MINGW, "-shared", python_dll, "-o", system / f"{name}.dll", *sources, "-lntdll")

    once(system / "gaps.txt", [_WINDOWS_PYTHON, *(gap.read_text("utf-8") for gap in gaps)], make_prefix)
    for leftover in system.glob("amdhip64*.dll"):  # From tests that were killed.
        leftover.unlink()
    # Until its first restart, a new prefix stalls at every launch.
    quietly("wineserver -k", "wineserver -w", "wineserver -p", "wineboot")
    try:
        yield env
    finally:
        quietly("wineserver -k", "wineserver -w")


def _run_piped(argv: list[str | Path], env: dict[str, str]) -> None:
    """Under Wine 8, Python dies at start if its output is a file. Wine's daemons may keep the pipe open."""
    process = subprocess.Popen(
        argv, env=env, cwd=REPO, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )

    def relay() -> None:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), 65536):
            os.write(sys.stdout.fileno(), chunk)

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    code = process.wait()
    reader.join(timeout=2)
    if code:
        raise SystemExit(f"Failed with exit code {code}: {' '.join(map(str, argv))}")
