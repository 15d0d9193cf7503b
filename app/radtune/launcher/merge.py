"""Join Radtune's launch with the user's own settings, from wherever they are now."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.comfy.flags import Flags
from radtune.core.launch import Launch
from radtune.launcher import document
from radtune.launcher.amendment import Amendment, amend
from radtune.launcher.dialects import TUNED_VARIABLE
from radtune.launcher.displacement import Conflicts, Displacement
from radtune.launcher.read import read_launcher, require_readable
from radtune.launcher.trace import Reading, split_lines
from radtune.launcher.user_section import Objection, UserSection, add_tuned_variable


class Existing(Struct, frozen=True):
    path: Path
    text: str

    def users_settings(self) -> Reading:
        """What it does, less the lines that Radtune wrote."""
        own = document.recognise(self.text, self.path)
        return read_launcher(
            self.path, "\n".join(own.above + own.user_lines + own.below) if own else self.text
        )


class Merged(Struct, frozen=True):
    text: str
    notes: list[str]  # For the review: what changed in the user's settings, and what was left behind.
    keeps_everything: bool  # False if the old file holds something that the new one does not.


def merge(
    launch: Launch,
    target: Path,
    existing: Existing | None,
    flags: Flags,
    objection: Objection,
    *,
    amendment: Amendment,
    conflicts: Conflicts,
) -> Merged:
    own = document.recognise(existing.text, existing.path) if existing else None
    foreign = existing is not None and (own is None or own.edited_elsewhere)
    tuned_names = conflicts.names | {flag.words[0] for flag in launch.flags if flag.guarded}
    section = UserSection(launch, target, flags, objection, frozenset() if own else tuned_names)
    displacement, edits = Displacement(launch, target, flags, conflicts), None
    if existing is None:
        section.start_fresh()
    elif own is None:
        section.carry_over(read_launcher(existing.path, existing.text, symbolic=True))
    else:
        section.keep(displacement.restore_lines(own.user_lines))
        if own.edited_elsewhere:
            outside = "\n".join(own.above + [""] * len(own.user_lines) + own.below)
            edits = read_launcher(existing.path, outside, symbolic=True)
            section.carry_over(edits, top_until=len(own.above))
            section.notes.append(
                "You edited this launcher outside your section. Variables and flags move into it; "
                "any other edit stays only in the kept copy."
            )
    amended_lines = split_lines("\n".join([*amend(section.lines, amendment, target, flags), ""]))
    updated_names = {*section.updated_names, *amendment.variables, *(words[0] for words in amendment.add)}
    section.lines = displacement.suspend_lines(amended_lines, updated_names)
    if own and edits:
        section.respect_removals(own, edits)
    ours = replace(launch, flags=section.undisplaced_flags())
    if any(TUNED_VARIABLE in line for line in section.lines):
        ours = add_tuned_variable(ours)
    text = document.render(ours, section.lines, own.first_line if own else "")
    require_readable(target, text, section.lines)
    return Merged(text, [*section.notes, *displacement.notes], not foreign)
