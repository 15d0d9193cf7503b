"""The user's own variables and flags, which live in their section of the launcher."""

import difflib
import re

from msgspec.structs import replace

from radtune.changes.plan import WriteFile
from radtune.comfy.install import Install
from radtune.core.errors import BadInputError
from radtune.launcher import document
from radtune.launcher.dialects import dialect
from radtune.launcher.merge import Existing
from radtune.launcher.read import launcher_text
from radtune.setup.examine import Setup
from radtune.setup.planner import Proposal, propose

_ASSIGNMENT = re.compile(r"(?:(?:set|export) +)?([A-Za-z_]\w*) *= *(.*)", re.ASCII)
_WORD = re.compile(r'(?:"[^"]*"|\S)+')


def own_lines(install: Install) -> list[str] | None:
    """None until Radtune has written the launcher."""
    launcher = install.launcher
    own = document.recognise(launcher_text(launcher), launcher) if launcher.is_file() else None
    return own.user_lines if own else None


def spell_setting(typed: str, *, windows: bool) -> str:
    """The launcher's line for flags, or for NAME=value, as a guide would give them."""
    spell, typed = dialect(windows=windows), typed.strip()
    if typed.startswith("--"):
        return spell.user_args([word.replace('"', "") for word in _WORD.findall(typed)])
    if assignment := _ASSIGNMENT.fullmatch(typed):
        return spell.variable(assignment[1], re.sub(r'^"([^"]*)"$', r"\1", assignment[2]))
    raise BadInputError("Type a flag, such as --lowvram, or a variable, such as NAME=value.")


def propose_own_lines(setup: Setup, lines: list[str]) -> Proposal:
    existing, launcher = setup.existing, setup.install.launcher
    if existing is None or own_lines(setup.install) is None:
        raise BadInputError(f"Radtune has not written {launcher.name} yet. Run set-up first.")
    edited = Existing(launcher, document.with_user_lines(existing.text, lines))
    draft = propose(replace(setup, existing=edited), "Your settings")

    def against_the_file(step: WriteFile) -> WriteFile:
        new = step.content.decode(errors="replace").splitlines()
        difference = list(difflib.unified_diff(existing.text.splitlines(), new, n=0, lineterm=""))[2:]
        return replace(step, details="\n".join(line for line in difference if not line.startswith("@@")))

    steps = tuple(
        against_the_file(step) if isinstance(step, WriteFile) and step.target == launcher else step
        for step in draft.plan.steps
    )
    return replace(draft, setup=setup, plan=replace(draft.plan, steps=steps))
