"""The command line's grammar."""

import argparse
import functools
import math
from collections.abc import Callable
from pathlib import Path

from radtune import __version__
from radtune.cli.examples import examples_of
from radtune.core.elevation import COPY_INTO_SDK, UNDO_IN_SDK

_Adder = Callable[..., argparse.ArgumentParser]
_AS_WRITTEN = argparse.RawDescriptionHelpFormatter


def _budget(text: str) -> float | str:
    if text in ("quick", "standard", "thorough"):
        return text
    if not 0 < (seconds := float(text)) < math.inf:
        raise ValueError(text)
    return seconds


_budget.__name__ = "budget"


def _add_machine(sub: argparse.ArgumentParser) -> None:
    summary = "a recorded PC: a bundle, its machine.json, or hipInfo's output"
    sub.add_argument("--machine", metavar="FILE", type=Path, help=summary)


def _add_sources(sub: argparse.ArgumentParser) -> None:
    group = sub.add_argument_group("where downloads come from")
    group.add_argument(
        "--catalog", metavar="FILE", type=Path, help="a newer catalogue of versions and addresses"
    )
    group.add_argument(
        "--mirror", metavar="PLACE", help="an address or a folder that has ZLUDA and the packs"
    )
    group.add_argument("--index", metavar="URL", help="a mirror of PyPI (default: the one set for pip or uv)")
    group.add_argument("--torch-index", metavar="URL", help="a mirror of the index that has PyTorch")
    group.add_argument("--comfyui", metavar="PLACE", help="a repository's address or folder, or an archive")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="radtune",
        description="Set up and tune ComfyUI on an AMD Radeon. With no command, opens the window.",
        epilog=examples_of(""),
        formatter_class=_AS_WRITTEN,
    )
    parser.add_argument("--version", action="version", version=f"Radtune {__version__}")
    parser.set_defaults(json=False, folder=None)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    for add in (_add_setting_up, _add_tuning, _add_doctoring):
        add(functools.partial(_add_command, commands))
    # What Radtune asks of itself with admin rights. With no help text, they are not listed.
    commands.add_parser(UNDO_IN_SDK).add_argument("folder", type=Path)
    copy = commands.add_parser(COPY_INTO_SDK)
    copy.add_argument("folder", type=Path)
    copy.add_argument("pack", type=Path)
    return parser


def _add_command(
    commands: argparse._SubParsersAction[argparse.ArgumentParser],
    name: str,
    summary: str,
    *,
    folder: str | None = "required",
    changes: bool = False,
) -> argparse.ArgumentParser:
    sub = commands.add_parser(
        name, help=summary, description=summary, epilog=examples_of(name), formatter_class=_AS_WRITTEN
    )
    if folder:
        count = "?" if folder == "optional" else None
        sub.add_argument("folder", metavar="DIR", type=Path, nargs=count, help="a ComfyUI install")
    sub.add_argument("--json", action="store_true", help="print one JSON object; progress goes to stderr")
    if changes:
        sub.add_argument("--dry-run", action="store_true", help="show the plan and change nothing")
        sub.add_argument("--yes", "-y", action="store_true", help="do not ask before changing files")
    return sub


def _add_setting_up(command: _Adder) -> None:
    command("window", "open the window", folder="optional")
    detect = command("detect", "list GPUs, HIP SDKs and ComfyUI installs", folder="optional")
    summary = "install ComfyUI into an empty folder, or set up an existing one"
    setup = command("setup", summary, folder="optional", changes=True)
    update = command("update", "update ComfyUI, and go back if it then fails its test", changes=True)
    update.add_argument("--runtime", action="store_true", help="update PyTorch and ZLUDA instead")
    for sub in (detect, setup):
        _add_machine(sub)
    setup.add_argument(
        "--route",
        choices=["rocm", "zluda", "cuda", "cpu"],
        help="default: the install's own, or the recommended one",
    )
    setup.add_argument("--gpu", metavar="N", type=int, help="use this GPU, by its number in 'radtune detect'")
    setup.add_argument(
        "--gfx", metavar="TARGET", help="the card's target, such as gfx1031, if it is not recognised"
    )
    setup.add_argument("--python", metavar="FILE", type=Path, help="the Python that runs this ComfyUI")
    setup.add_argument("--auto", action="store_true", help="forget an earlier route, GPU, target and Python")
    setup.add_argument("--models-from", metavar="DIR", type=Path, help="use another install's models too")
    setup.add_argument(
        "--extension", metavar="ZIP", type=Path, help="ZLUDA: connect MIOpen from the HIP SDK extension"
    )
    setup.add_argument("--hipblaslt", action="store_true", help="ZLUDA: connect hipBLASLt")
    setup.add_argument(
        "--into-sdk", action="store_true", help="ZLUDA: copy rocBLAS into the SDK, with admin rights"
    )
    setup.add_argument("--no-shortcut", action="store_true", help="put no shortcut on the desktop")
    for sub in (setup, update):
        _add_sources(sub)
        sub.add_argument("--ignore-checks", action="store_true", help="go on although a check found an error")
    setup.add_argument("--no-probe", action="store_true", help="keep the changes without testing the GPU")
    launch = command("launch", "start ComfyUI, open the browser when it is ready, and keep the log")
    launch.add_argument("--no-browser", action="store_true", help="do not open the browser")
    command("status", "show an install, its last benchmark and what has changed since")
    command("history", "list the changes made to an install, and its tuning runs")
    command("undo", "take back the newest change", changes=True)


def _add_tuning(command: _Adder) -> None:
    tune = command("tune", "benchmark ComfyUI and choose its settings", changes=True)
    tune.add_argument(
        "--budget",
        metavar="SECONDS",
        type=_budget,
        default="standard",
        help="how long to search: seconds, or quick, standard (the default) or thorough",
    )
    workload = tune.add_mutually_exclusive_group()
    workload.add_argument(
        "--workflow",
        metavar="FILE",
        type=Path,
        help="a PNG that ComfyUI made, or an API-format JSON (default: your newest image)",
    )
    workload.add_argument("--builtin", action="store_true", help="use Radtune's own test models")
    tune.add_argument(
        "--allow-node",
        metavar="TYPE",
        action="append",
        default=[],
        help="run this custom node although it may save or send its result; --yes does not allow that",
    )
    tune.add_argument(
        "--sizes", choices=["one", "many"], help="whether you mostly make one size (the default)"
    )
    tune.add_argument(
        "--recheck", action="store_true", help="measure every applied workload's settings again"
    )
    tune.add_argument("--experiments", action="store_true", help="also measure GPU_ENABLE_WGP_MODE=0")
    tune.add_argument(
        "--pin",
        metavar="KNOB=VALUE",
        action="append",
        default=[],
        help="use this value, if its image is right",
    )
    tune.add_argument(
        "--exclude", metavar="KNOB", action="append", default=[], help="leave this knob as it is"
    )
    tune.add_argument("--apply", action="store_true", help="write the launcher and install the node")
    compare = command("compare", "say which of two tuned installs is faster on the same workload")
    compare.add_argument("other", metavar="DIR", type=Path, help="the other install")
    restore = command("restore", "put the choices of a run into use", changes=True)
    report = command("report", "print a run as Markdown, without names, paths or prompts")
    for sub in (restore, report):
        sub.add_argument("run", metavar="RUN", nargs="?", help="from 'radtune history' (default: the newest)")


def _add_doctoring(command: _Adder) -> None:
    doctor = command("doctor", "name the cause of a failure, and fix it", folder="optional", changes=True)
    doctor.add_argument("--log", metavar="FILE", type=Path, help="judge this log; without DIR, only the log")
    doctor.add_argument("--fix", action="store_true", help="review and apply the fixes, then check again")
    _add_machine(doctor)
    _add_sources(doctor)
    bundle = command("bundle", "save what a helper needs, without names or secrets", folder="optional")
    bundle.add_argument("--output", "-o", metavar="FILE.zip", type=Path, help="default: only list its files")
    bundle.add_argument("--log", metavar="FILE", type=Path, help="include this log too")
    bundle.add_argument(
        "--leave-out", metavar="NAME", action="append", default=[], help="a file of the bundle"
    )
    bundle.add_argument("--show", metavar="NAME", help="print one of its files, such as summary.md")
    for sub in (doctor, bundle):
        sub.add_argument("--no-probe", action="store_true", help="do not test the GPU")
    launcher = command("launcher", "show what a launcher really does, without running it", folder=None)
    launcher.add_argument("file", metavar="FILE", type=Path)
