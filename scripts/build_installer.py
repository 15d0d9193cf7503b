"""Build dist/Radtune-<version>-Setup.exe and its SHA-256, on Windows or, through Wine, on Linux.

If RADTUNE_SIGN is set, it is a command that signs the file whose path is added to its end.
"""

import hashlib
import os
import runpy
import shlex
import shutil
from pathlib import Path, PureWindowsPath

from windows_host import Python, obstacle, windows_python
from workshop import REPO, WINDOWS, run

BUILD, DIST = REPO / "build", REPO / "dist"
PROGRAM = BUILD / "Radtune"
_NSIS_INSTALLS = ("choco install nsis --yes --no-progress", "winget install --exact --id NSIS.NSIS")


def build(python: Python) -> Path:
    version = runpy.run_path(str(REPO / "app/radtune/__init__.py"))["__version__"]
    shutil.rmtree(BUILD, ignore_errors=True)
    python("-m", "PyInstaller", "--log-level=WARN", "--distpath=build", "--workpath=build/work", "build.spec")
    # A library that PyInstaller missed shows only when the result runs.
    python(
        "-c",
        "import subprocess; subprocess.run(['build/Radtune/radtune.exe', 'detect'], check=True, timeout=300)",
    )
    for program in PROGRAM.glob("*.exe"):
        _sign(program)

    installer = DIST / f"Radtune-{version}-Setup.exe"
    DIST.mkdir(exist_ok=True)
    pack(BUILD, version, installer)
    _sign(installer)
    digest = hashlib.sha256(installer.read_bytes()).hexdigest()
    installer.with_suffix(".exe.sha256").write_text(f"{digest}  {installer.name}\n", "ascii", newline="\n")
    print(f"{installer}: {installer.stat().st_size / 1e6:.1f} MB", flush=True)
    return installer


def pack(folder: Path, version: str, installer: Path) -> None:
    """The folder holds radtune.ico, and the program in Radtune/."""
    program = folder / PROGRAM.name
    (folder / "remove-files.nsh").write_text(_removal_script(program), "utf-8")
    defines = {
        "VERSION": version,
        "BUILD": folder,
        "OUTPUT": installer,
        "SIZE_KB": sum(path.stat().st_size for path in program.rglob("*")) // 1024,
        # NSIS for Windows has only 32-bit stubs, and Wine here runs only 64-bit programs.
        "TARGET": "x86-unicode" if WINDOWS else "amd64-unicode",
    }
    run(
        _makensis(),
        "-V2",
        "-WX",
        *(f"-D{k}={v}" for k, v in defines.items()),
        REPO / "installer" / "radtune.nsi",
    )


def _removal_script(program: Path) -> str:
    """Names every file, so that uninstalling cannot take one that the user put beside them."""
    return "".join(
        f'{"RMDir" if path.is_dir() else "Delete"} "$INSTDIR\\{PureWindowsPath(path.relative_to(program))}"\n'
        for path in sorted(program.rglob("*"), reverse=True)
    )


def _makensis() -> str:
    """On Linux it came with Wine."""
    installed = Path(os.environ.get("PROGRAMFILES(X86)", ""), "NSIS", "makensis.exe")
    if program := shutil.which("makensis"):
        return program
    if not installed.exists():
        managers = [words.split() for words in _NSIS_INSTALLS if shutil.which(words.split()[0])]
        if not managers:
            raise SystemExit("NSIS is missing. Install it from https://nsis.sourceforge.io and build again.")
        run(*managers[0])
    return str(installed)


def _sign(file: Path) -> None:
    if command := os.environ.get("RADTUNE_SIGN"):
        run(*(word.strip('"') for word in shlex.split(command, posix=False)), file)


if __name__ == "__main__":
    if reason := obstacle():
        raise SystemExit(f"The Windows installer cannot be built here: {reason}.")
    with windows_python() as windows:
        build(windows)
