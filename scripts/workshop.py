"""What the demo, the tests and the build all need on a new machine. Standard library only."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
WINDOWS = sys.platform == "win32"
# Large and reusable, so outside the checkout. Delete it at any time.
SCRATCH = Path(os.environ.get("RADTUNE_SCRATCH") or Path.home() / ".cache" / "radtune-dev")
_QT_PACKAGES = ("libegl1", "libgl1", "libxkbcommon0", "libdbus-1-3", "libfontconfig1", "libglib2.0-0")
_X11_PACKAGES = ("libxcb-cursor0", "libxcb-icccm4", "libxcb-keysyms1", "libxcb-shape0", "libxkbcommon-x11-0")


def run(*argv: str | Path, env: Mapping[str, str] | None = None, cwd: Path = REPO) -> None:
    if code := subprocess.run(argv, env=env, cwd=cwd, check=False).returncode:
        raise SystemExit(f"Failed with exit code {code}: {' '.join(map(str, argv))}")


def requirements(*extras: str) -> list[str]:
    """From pyproject.toml. The name "" stands for Radtune's own dependencies."""
    project = tomllib.loads((REPO / "pyproject.toml").read_text("utf-8"))["project"]
    groups = {"": project["dependencies"], **project["optional-dependencies"]}
    return [requirement for extra in extras for requirement in groups[extra]]


def python_in(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if WINDOWS else "bin/python")


def once(stamp: Path, wanted: Sequence[str], install: Callable[[], None]) -> None:
    """Install, unless the stamp shows that exactly this was installed to the end before."""
    text = "\n".join(wanted)
    if not (stamp.exists() and stamp.read_text("utf-8") == text):
        install()
        stamp.write_text(text, "utf-8")


def environment(venv: Path, pip_args: Sequence[str], depends_on: Sequence[str] = ()) -> Path:
    """A venv with these packages, installed again only when the list changes. Returns its Python."""

    def install() -> None:
        print(f"Installing packages into {venv}", flush=True)
        if not importlib.util.find_spec("ensurepip"):  # Debian packages it apart from Python.
            system_packages("python3-venv")
        run(sys.executable, "-m", "venv", venv)
        run(python_in(venv), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pip_args)

    stamp = venv / "installed.txt"
    if not python_in(venv).exists():
        stamp.unlink(missing_ok=True)
    once(stamp, [*pip_args, *depends_on], install)
    return python_in(venv)


def radtune_environment() -> Path:
    python = environment(REPO / ".venv", ["-e", f"{REPO}[test,lint]"], requirements("", "test", "lint"))
    if sys.platform == "linux":
        system_packages(
            *_QT_PACKAGES,
            "fonts-liberation",
            "p7zip-full",
            *(_X11_PACKAGES if "DISPLAY" in os.environ else ()),
        )
    return python


def system_packages(*names: str) -> None:
    """Install what is missing, on Debian and its relatives. Elsewhere, say what to look for."""
    if not shutil.which("apt-get"):
        print(f"Assuming that these, or their equivalents, are installed: {' '.join(names)}")
        return
    listing = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    present = {word.strip(",") for line in lines if line.startswith("installed") for word in line.split()}
    if missing := [name for name in names if name not in present]:
        apt = [*([] if os.access("/var/lib/dpkg", os.W_OK) else ["sudo"]), "apt-get", "-qq"]
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run(*apt, "update", env=quiet)
        run(*apt, "install", "-y", "--no-install-recommends", *missing, env=quiet)
