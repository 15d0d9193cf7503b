"""Commands that install, set up, update and start ComfyUI, and take changes back."""

import contextlib
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from radtune.changes import journal
from radtune.changes.entries import few
from radtune.cli.console import Console
from radtune.cli.replaying import show_plan
from radtune.cli.review import get_consent, plan_keys, request_of, review
from radtune.comfy.install import locate
from radtune.core.errors import BadInputError, RadtuneError
from radtune.doctor.bundle.replay import open_bundle
from radtune.machine.detect import Machine, detect
from radtune.setup import launching, undoing
from radtune.setup.applying import carry_out, require_unblocked
from radtune.setup.choices import Request
from radtune.setup.entry import propose_setup
from radtune.setup.examine import examine
from radtune.setup.interruption import find_interruption, require_unchanged, resume_change
from radtune.setup.planner import Proposal
from radtune.setup.sdk_copy import copy_into_sdk as copy_pack
from radtune.setup.update import propose_comfyui_update, propose_runtime_update
from radtune.setup.vacancy import suggested_folder


def setup(options: Namespace, console: Console) -> object:
    if received := open_bundle(options.machine):
        if not options.dry_run:
            raise BadInputError(
                "A bundle describes another PC, so it can only be planned for. Add --dry-run."
            )
        if not options.folder and (plan := received.plan()):
            return show_plan(received, plan, console)
        if not options.folder:
            console.say("The bundle has no plan for an existing ComfyUI. This is the plan for a new one.")
    elif not options.folder:
        raise BadInputError("Name a ComfyUI folder, or an empty one: radtune setup DIR")
    folder = options.folder or suggested_folder()
    machine = detect(options.machine)
    request = _review_interruption(folder, machine, options, console, probe=not options.no_probe)
    proposal = propose_setup(folder, machine, request, console.job)
    console.say(proposal.setup.target.headline)
    if overrides := proposal.setup.choices.overrides:
        console.say(f"Your own choice: {', '.join(overrides)}. --auto forgets this.")
    for number, option in enumerate(proposal.routes):
        console.say(f"{'Other route' if number else 'Recommended'}: {option.title}. {option.reason}")
    return _review_and_apply(proposal, options, console, probe=not options.no_probe)


def update(options: Namespace, console: Console) -> object:
    machine = detect()
    request = _review_interruption(options.folder, machine, options, console, probe=True)
    found = examine(options.folder, machine, request, console.job)
    proposal = (propose_runtime_update if options.runtime else propose_comfyui_update)(found, console.job)
    if not proposal.plan.steps:
        console.say("There is nothing newer.")
        return _keys(proposal, applied=False)
    return _review_and_apply(proposal, options, console, probe=True)


def launch(options: Namespace, console: Console) -> object:
    install = locate(options.folder)
    try:
        with contextlib.suppress(KeyboardInterrupt):  # The usual way to stop ComfyUI.
            launching.launch(install, console.job, browser=not options.no_browser, echo=console.say)
    except launching.LaunchError as error:
        from radtune.cli.doctoring import explain_launch

        explain_launch(install.root, console)
        raise RadtuneError(error.message) from error  # Its output is already on the screen.
    return {"log": launching.launch_log(install.root)}


def undo(options: Namespace, console: Console) -> object:
    root = undoing.journal_root(options.folder)
    is_interrupted = undoing.find_interrupted_root(root) is not None
    preview = journal.preview_undo(root)
    newest = preview.entry if preview else None
    console.say(f"To take back: {newest.title} of {newest.time}" if newest else "There is nothing to undo.")
    if preview:
        console.say("\n".join(preview.describe_items()), indent=2)
        if preview.edited_paths:
            console.say(f"Changed since, and so kept under another name: {few(preview.edited_paths)}")
        if preview.foreign_paths:
            console.say(f"Outside this install, and so not changed: {few(preview.foreign_paths)}")
    if is_interrupted and journal.is_resumable(root):
        console.say(f'Only its closing test was interrupted. To keep it instead: radtune setup "{root}"')
    if options.dry_run:
        return {"change": newest, "undone": False, "kept_edits": []}
    if newest and not options.yes:
        console.confirm("Undo this?")
    undone = undoing.undo(root, newest)
    if undone:
        console.say(undone.sentence)
    return {"change": newest, "undone": undone is not None, "kept_edits": undone.kept_edits if undone else []}


def copy_into_sdk(options: Namespace, console: Console) -> None:
    copy_pack(options.pack, options.folder)


def undo_in_sdk(options: Namespace, console: Console) -> None:
    journal.undo(options.folder)


def _review_interruption(
    directory: Path, machine: Machine, options: Namespace, console: Console, *, probe: bool
) -> Request:
    """Show an interrupted change and ask. The returned request permits a rollback only if it was approved."""
    request = request_of(options)
    if not (interruption := find_interruption(directory)):
        return request
    if options.command == "update" and interruption.is_new_install and not interruption.is_resumable:
        raise RadtuneError(
            f"The install in {interruption.root} is unfinished, so there is nothing to update. "
            "Run set-up to review it. Nothing was changed."
        )
    console.say(interruption.description)
    if interruption.is_resumable:
        console.say(f'To take it back instead: radtune undo "{interruption.root}"')
    elif interruption.rollback:
        console.say("\n".join(interruption.rollback.describe_items()), indent=2)
    if options.dry_run:
        raise RadtuneError("Nothing can be planned while that change is unfinished. Leave out --dry-run.")
    if not options.yes:
        console.confirm("Keep it?" if interruption.is_resumable else "Take it back?")
    if interruption.is_resumable:
        resume_change(interruption, machine, request, console.job, probe=probe)
        console.say("The interrupted change was kept.")
        return request
    require_unchanged(interruption)
    return replace(request, may_recover=True)


def _review_and_apply(proposal: Proposal, options: Namespace, console: Console, *, probe: bool) -> object:
    review(proposal, console)
    console.partial_answer = _keys(proposal, applied=False)
    if options.dry_run:
        return console.partial_answer
    if not options.ignore_checks:
        require_unblocked(proposal)
    get_consent(proposal, console, given=options.yes)
    outcome = carry_out(proposal, console.job, probe=probe, despite_checks=options.ignore_checks)
    tested = f"The test on the {outcome.probe.device} passed." if outcome.probe else "It was not tested."
    console.say(f"{tested} Start ComfyUI with {proposal.setup.install.launcher}")
    if proposal.routes:
        console.say(f'To make it faster: radtune tune "{proposal.plan.root}" --apply')
    final = {"env": _variables(outcome.final), "args": outcome.final.command.args, "probe": outcome.probe}
    return _keys(proposal, applied=True) | final


def _keys(proposal: Proposal, *, applied: bool) -> dict[str, object]:
    return {
        "route": proposal.setup.target.route,
        "gfx": proposal.setup.target.gfx,
        "routes": proposal.routes,
        "downloads": proposal.downloads,
        "env": _variables(proposal),
        "args": proposal.command.args,
        "launcher": proposal.setup.install.launcher,
        "probe": None,
        **plan_keys(proposal, applied=applied),
    }


def _variables(proposal: Proposal) -> dict[str, str]:
    return {name: value for name, value in proposal.command.env.items() if value}
