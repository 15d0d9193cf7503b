"""Showing another PC's findings and plan from its bundle."""

from argparse import Namespace

import msgspec

from radtune.cli.console import Console
from radtune.cli.review import request_of, show_steps
from radtune.doctor.bundle.records import Plan
from radtune.doctor.bundle.replay import Received


def show_findings(received: Received, options: Namespace, console: Console) -> object:
    findings, fixable = received.findings(request_of(options))
    console.say(received.origin)
    console.show_findings(findings)
    if all(finding.severity == "info" for finding in findings):
        console.say("Nothing wrong was found.")
    if fixable:
        console.say(f"On that PC, the doctor can fix: {', '.join(fixable)}")
    console.exit_code = int(any(finding.severity == "error" for finding in findings))
    return {"findings": findings, "fixable": fixable}


def show_plan(received: Received, plan: Plan, console: Console) -> object:
    console.say(received.origin)
    console.say(f"Set-up's plan there, for the {plan.route} route{f' on {plan.gfx}' if plan.gfx else ''}:")
    show_steps(plan.steps, console)
    for note in plan.carry_over:
        console.say(note)
    console.show_findings(plan.findings)
    return msgspec.structs.asdict(plan) | {"applied": False}
