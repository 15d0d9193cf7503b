"""Run the lint, the types and the test lanes, installing whatever they need."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cpu_comfyui
from build_installer import BUILD, build, pack
from windows_host import MINGW, conda_forge, obstacle, windows_python
from workshop import REPO, SCRATCH, WINDOWS, radtune_environment, run

DISPOSABLE = "RADTUNE_DISPOSABLE_WINDOWS"
_ON_EVERY_CORE = ("--numprocesses=auto", "--maxprocesses=4")


def quick(python: Path) -> None:
    run(python, "-m", "ruff", "check")
    run(python, "-m", "ruff", "format", "--check")
    for platform in ("linux", "win32"):
        run(python, "-m", "mypy", "--platform", platform)
    run(python.with_name("lint-imports"), "--no-cache")
    run(python, "-m", "pytest", *_ON_EVERY_CORE, "tests/quick")


def install(python: Path) -> None:
    run(python, "-m", "pytest", *_ON_EVERY_CORE, "tests/install")


def comfy(python: Path) -> None:
    cpu_comfyui.wheelhouse()
    run(python, "-m", "pytest", "tests/comfy")


def windows(_: Path) -> None:
    if reason := obstacle():
        print(f"\n!!!! THE WINDOWS LANE WAS SKIPPED: {reason}. No installer was built or tested. !!!!\n")
        return
    if not WINDOWS:
        actionlint = conda_forge(SCRATCH / "actionlint", "actionlint", "linux-64") / "bin/actionlint"
        run(actionlint, *(REPO / ".github/workflows").glob("*.yml"))
    with windows_python() as python:
        pytest = ("-m", "pytest", "-p", "no:cacheprovider")
        # What needs one core comes first, while the comfy lane may have another.
        build(python)
        if WINDOWS and not os.environ.get(DISPOSABLE):
            python(*pytest, *_ON_EVERY_CORE, "tests/quick")
            print(f"\n!!!! THE INSTALLER WAS NOT TESTED: that alters Windows. In a VM, set {DISPOSABLE}=1.\n")
            return
        build_standins()
        python("scripts/cpu_comfyui.py")
        python(*pytest, "tests/windows", **{DISPOSABLE: "1"})
        python(*pytest, *_ON_EVERY_CORE, "tests/quick")
        python(*pytest, *_ON_EVERY_CORE, "tests/install")


def build_standins() -> None:
    sources, output = REPO / "tests/windows/standins", BUILD / "standins"
    output.mkdir(exist_ok=True)
    run(MINGW, "-shared", "-o", output / "amdhip64_6.dll", sources / "amdhip64.c")
    run(MINGW, "-shared", "-o", output / "amdhip64.dll", sources / "amdhip64.c", "-DOLD_LAYOUT")
    run(MINGW, "-shared", "-o", output / "nvcuda.dll", sources / "nvcuda.c", output / "amdhip64_6.dll")
    run(MINGW, "-o", output / "zluda.exe", sources / "zluda.c")
    run(MINGW, "-municode", "-o", output / "recorder.exe", sources / "recorder.c")
    # An older Radtune to upgrade from, with a file that today's no longer has.
    (output / "Radtune/_internal").mkdir(parents=True, exist_ok=True)
    for name in ("RadtuneWizard.exe", "_internal/retired.dll"):
        shutil.copy(output / "zluda.exe", output / "Radtune" / name)
    shutil.copy(BUILD / "radtune.ico", output)
    pack(output, "0.0.1", output / "Radtune-0.0.1-Setup.exe")


LANES = {"quick": quick, "install": install, "comfy": comfy, "windows": windows}


@contextlib.contextmanager
def meanwhile(lane: str) -> Iterator[None]:
    """Run a lane in the background, and print its output afterwards in one piece."""
    with tempfile.TemporaryFile() as output:
        try:
            with subprocess.Popen([sys.executable, __file__, lane], stdout=output, stderr=output) as process:
                yield
        finally:
            output.seek(0)
            shutil.copyfileobj(output, sys.stdout.buffer)
    if process.returncode:
        raise SystemExit(f"The {lane} lane failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lane", nargs="?", choices=LANES, help="default: all that this machine can run")
    lane = parser.parse_args().lane
    python = radtune_environment()

    def run_lanes(*names: str) -> None:
        for name in names:
            print(f"==== {name} lane ====", flush=True)
            LANES[name](python)

    if lane:
        run_lanes(lane)
    elif WINDOWS:  # There the last two lanes share one ComfyUI.
        run_lanes(*LANES)
    else:
        run_lanes("quick", "install")
        with meanwhile("comfy"):
            run_lanes("windows")


if __name__ == "__main__":
    main()
