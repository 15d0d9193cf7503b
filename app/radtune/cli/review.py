"""A proposal, for the terminal and for --json."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Protocol

from radtune.cli.console import Console
from radtune.setup.choices import Request
from radtune.setup.planner import Proposal


class _Described(Protocol):
    @property
    def summary(self) -> str: ...
    @property
    def details(self) -> str: ...


def request_of(options: Namespace) -> Request:
    given = {name: value for name, value in vars(options).items() if name in Request.__struct_fields__}
    return Request(**given)


def show_steps(steps: Sequence[_Described], console: Console) -> None:
    for number, step in enumerate(steps, start=1):
        console.say(f"{number}. {step.summary}")
        if step.details:
            console.say(step.details, indent=4)
    if not steps:
        console.say("Everything is already in place.")


def review(proposal: Proposal, console: Console) -> None:
    show_steps(proposal.plan.steps, console)
    if proposal.size:
        console.say(proposal.size)
    for note in proposal.notes:
        console.say(note)
    console.show_findings(proposal.findings)


def get_consent(proposal: Proposal, console: Console, *, given: bool) -> None:
    if proposal.plan.steps and not given:
        console.confirm("Make these changes?")


def plan_keys(proposal: Proposal, *, applied: bool) -> dict[str, object]:
    steps = [{"summary": s.summary, "details": s.details, "target": s.target} for s in proposal.plan.steps]
    return {"steps": steps, "applied": applied, "carry_over": proposal.notes, "findings": proposal.findings}
