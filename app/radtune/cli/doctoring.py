"""radtune doctor: name the causes, and fix them."""

from argparse import Namespace
from pathlib import Path

from radtune.cli.console import Console
from radtune.cli.replaying import show_findings
from radtune.cli.review import get_consent, plan_keys, request_of, review
from radtune.core.errors import BadInputError
from radtune.doctor.bundle.replay import open_bundle
from radtune.doctor.diagnosis import Diagnosis, diagnose
from radtune.doctor.fixes import apply_fix, propose_fix
from radtune.machine.detect import detect, interpret
from radtune.machine.evidence import Evidence
from radtune.setup.applying import require_unblocked
from radtune.setup.choices import Request
from radtune.setup.launching import launch_log


def doctor(options: Namespace, console: Console) -> object:
    if received := open_bundle(options.machine):
        if options.fix:
            raise BadInputError("A bundle describes another PC, so nothing in it can be fixed here.")
        if not (options.folder or options.log):
            return show_findings(received, options, console)
        options.no_probe = True  # It would load libraries from folders that the bundle names.
    if options.fix and not options.folder:
        raise BadInputError("Name the ComfyUI folder to fix: radtune doctor DIR --fix")
    if options.folder and not options.folder.is_dir():
        raise BadInputError(f"{options.folder} is not a folder.")
    diagnosis = _diagnosis(options, console)
    _show(diagnosis, console, hint=not options.fix)
    answer = _keys(diagnosis)
    if options.fix and not diagnosis.fixable:
        console.say("There is nothing here that Radtune can fix.")
        answer |= {"steps": [], "applied": False, "fixed": []}
    elif options.fix:
        fix = propose_fix(diagnosis, diagnosis.fixable, console.job)
        console.say(f"\nThe fix for {', '.join(fix.ids)}:")
        review(fix.proposal, console)
        plan = plan_keys(fix.proposal, applied=False) | {"downloads": fix.proposal.downloads, "fixed": []}
        answer = console.partial_answer = plan | answer
        if not options.dry_run:
            require_unblocked(fix.proposal)
            get_consent(fix.proposal, console, given=options.yes)
            diagnosis = apply_fix(fix, console.job)
            console.say(f'\nDone. radtune undo "{diagnosis.root}" takes it back. Checked again:')
            _show(diagnosis, console, hint=True)
            answer = answer | _keys(diagnosis) | {"applied": True, "fixed": fix.ids}
    console.exit_code = int(bool(diagnosis.errors))
    return answer


def explain_launch(root: Path, console: Console) -> None:
    """Without the probe, which can take minutes: the log is fresh."""
    log = launch_log(root)
    said = log if log.read_bytes().strip() else None
    diagnosis = diagnose(root, detect(), Request(), console.job, log=said, probe=False)
    console.say("\nThe doctor's answer:")
    _show(diagnosis, console, hint=True)
    console.partial_answer = _keys(diagnosis)


def _diagnosis(options: Namespace, console: Console) -> Diagnosis:
    # A log on its own may come from any PC.
    log_alone = options.log and not (options.folder or options.machine)
    machine = interpret(Evidence()) if log_alone else detect(options.machine)
    return diagnose(
        options.folder, machine, request_of(options), console.job, log=options.log, probe=not options.no_probe
    )


def _show(diagnosis: Diagnosis, console: Console, *, hint: bool) -> None:
    console.show_findings(diagnosis.findings)
    if diagnosis.probe and diagnosis.probe_passed:
        console.say(f"The test on the {diagnosis.probe.device} passed.")
    if all(finding.severity == "info" for finding in diagnosis.findings):
        console.say("Nothing wrong was found.")
    if hint and diagnosis.fixable:
        folder, log = f'"{diagnosis.root}"' if diagnosis.root else "DIR", diagnosis.given_log
        named = f' --log "{log}"' if isinstance(log, Path) and log not in diagnosis.logs else ""
        console.say(f"radtune doctor {folder}{named} --fix can fix: {', '.join(diagnosis.fixable)}")


def _keys(diagnosis: Diagnosis) -> dict[str, object]:
    log = diagnosis.observation.log
    return {
        "findings": diagnosis.findings,
        "fixable": diagnosis.fixable,
        "remedies": diagnosis.remedies,
        "probe": diagnosis.probe,
        "log": log and log.name,
    }
