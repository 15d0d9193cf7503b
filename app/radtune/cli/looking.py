"""Commands that only look, and need no network code."""

from argparse import Namespace

import msgspec

from radtune.changes.entries import history as changes_to
from radtune.changes.entries import is_interrupted
from radtune.cli.console import Console
from radtune.comfy.discover import find_installs
from radtune.comfy.install import locate
from radtune.launcher.faults import find_faults, flags_beside
from radtune.launcher.read import known_args, known_env, read_launcher
from radtune.machine import describe
from radtune.machine.detect import detect as detect_machine
from radtune.machine.sdks import has_kernels, sdk_version
from radtune.setup.survey import survey
from radtune.setup.undoing import journal_root
from radtune.tuning.store import load_results


def detect(options: Namespace, console: Console) -> object:
    machine = detect_machine(options.machine)
    # A recorded PC's installs are not on this one.
    found = [locate(options.folder)] if options.folder else [] if options.machine else find_installs()
    installs = survey(found, machine, console.job)
    gfx = None if machine.selected is None else machine.gpus[machine.selected].gfx

    gpus = [
        (f"{number}{' (chosen)' * (number == machine.selected)}", gpu.name, describe.gpu_details(gpu))
        for number, gpu in enumerate(machine.gpus)
    ]
    if gpus:
        console.table(("GPU", "Name", "Details"), gpus)
    else:
        console.say("No display adapter was found.")
    for sdk in machine.evidence.hip_sdks:
        console.say(describe.sdk_line(sdk, gfx))
    console.say("ComfyUI:" if installs else "No ComfyUI was found in the usual places.")
    for install in installs:
        console.say(str(install.path), indent=2)
        console.say(install.line, indent=5)
    console.show_findings(machine.findings)
    return {
        "gpus": machine.gpus,
        "selected": machine.selected,
        "hip_sdks": [
            {
                **msgspec.structs.asdict(sdk),
                "version": sdk_version(sdk),
                "has_kernels": gfx and has_kernels(sdk, gfx),
            }
            for sdk in machine.evidence.hip_sdks
        ],
        "installs": installs,
        "findings": machine.findings,
    }


def launcher(options: Namespace, console: Console) -> object:
    reading = read_launcher(options.file)
    env, args = known_env(reading), known_args(reading)
    findings = find_faults(options.file, flags_beside(options.file))
    if reading.starts_comfyui:
        through = " through ZLUDA" if reading.via_zluda else ""
        console.say(f"Starts ComfyUI with {reading.python or 'an unknown Python'}{through}")
        console.say(f"Arguments: {' '.join(args) or 'none'}")
    removed_names = [name for name, value in env.items() if not value and name not in reading.empty_variables]
    for name, value in env.items():
        console.say(
            f"Sets [{name}] to [{value}]" if value or name in reading.empty_variables else f"Removes [{name}]"
        )
    console.show_findings(findings)
    console.exit_code = int(any(finding.severity == "error" for finding in findings))
    return {
        "env": {name: value for name, value in env.items() if value or name in reading.empty_variables},
        "unset": removed_names,
        "python": reading.python,
        "via_zluda": reading.via_zluda,
        "args": args,
        "findings": findings,
    }


def history(options: Namespace, console: Console) -> object:
    root = journal_root(options.folder)
    entries, (runs, unreadable) = changes_to(root), load_results(root)
    unfinished_suffix = " (interrupted)" if is_interrupted(root) else " (running)"
    for entry in entries:
        console.say(f"{entry.time}  {entry.title}{'' if entry.finished else unfinished_suffix}")
        console.say("\n".join(entry.summaries), indent=4)
    if not entries:
        console.say("Radtune has changed nothing here.")
    if runs:
        console.table(("Run", "Result"), [(run.id, run.headline) for run in runs])
    console.show_findings(unreadable)
    return {
        "findings": unreadable,
        "changes": entries,
        "runs": [{"run": r.id, "time": r.time, "speedup": r.speedup, "versions": r.versions} for r in runs],
    }
