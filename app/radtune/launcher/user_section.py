"""The user's section of the launcher: kept, carried over from another file, or new."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from radtune.comfy.flags import Flags, split_flags
from radtune.core.launch import Flag, Launch, Variable, reference
from radtune.launcher.dialects import OUR_ARGS, TUNED_VARIABLE, USER_ARGS, Bat, dialect
from radtune.launcher.document import Own, guarded_line
from radtune.launcher.read import known_args, known_env
from radtune.launcher.statements import find_embedded_indexes, parse_lone_assignment, read_section
from radtune.launcher.trace import UNKNOWN, ConditionalAssignment, Reading, split_lines

Objection = Callable[[str, str], str | None]  # From a variable or flag and its value to why it is wrong.

SCRIPT_VARIABLES = {
    USER_ARGS,
    OUR_ARGS,
    TUNED_VARIABLE,
    "PYTHON",
    "GIT",
    "VENV_DIR",
}  # No Python reads these.
_LEAVE_OUT = "Radtune, leave out"
_HOW_TO_EDIT = (
    "Put your flags in the line below, and your variables under it.",
    "If a flag clashes with one above, run set-up again: Radtune then drops its own.",
)
_BAT_NAME = re.compile(r"[A-Za-z_][\w.()-]*", re.ASCII)
_SH_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def add_tuned_variable(launch: Launch) -> Launch:
    """Make the guarded line set the variable that the conditional lines of the user's section test."""
    cleared = Variable(TUNED_VARIABLE, "", "Set below, unless the measured settings are paused.")
    return replace(
        launch, variables=(*launch.variables, cleared, Variable(TUNED_VARIABLE, "1", "", guarded=True))
    )


class UserSection:
    def __init__(
        self, launch: Launch, target: Path, flags: Flags, objection: Objection, tuned_names: frozenset[str]
    ) -> None:
        """A setting in tuned_names is carried over even if it equals Radtune's, which can be paused."""
        self._tuned_names = tuned_names
        self._launch, self._target, self._flags, self._objection = launch, target, flags, objection
        self._spell = dialect(windows=launch.windows)
        self._ours = {variable.name: variable.value for variable in launch.variables}
        self.lines: list[str] = []
        self.notes: list[str] = []
        self.updated_names: set[str] = set()  # The variables and flags that were carried over.

    def start_fresh(self) -> None:
        self.lines += [self._spell.comment(line) for line in _HOW_TO_EDIT]
        self.lines += [self._spell.user_args(self._launch.suggested)]

    def keep(self, lines: list[str]) -> None:
        doubtful = {line.text for line in self._reading(lines).unfollowed}
        embedded_indexes = find_embedded_indexes(self._target, lines)
        for index, line in enumerate(lines):
            is_editable = index not in embedded_indexes and line.strip() not in doubtful
            self.lines += self._correct_line(line) if is_editable else [line]
        reading = self._reading()
        for name, value in known_env(reading).items():
            # What is left is part of a block or a chain, and a comment would take the rest with it.
            if reason := self._objection(name, value):
                self.lines += self._switched_off(f"{name} as set above", reason)
                self.lines.append(self._spell.variable(name, self._ours.get(name, "")))
        for words in split_flags(known_args(reading)):
            if reason := self._flag_objection(words):
                self.notes.append(f"Check {' '.join(words)} in your settings: {reason}")

    def carry_over(self, old: Reading, top_until: int = 0) -> None:
        """Variables set up to line top_until ran before this section, and so go at its top."""
        present = self._reading()
        top: list[str] = []
        args = known_args(old) if old.starts_comfyui else known_env(old).get(USER_ARGS, "").split()
        left = {*old.unfollowed, *old.dormant, *old.shadowed}
        if old.one_of_several:
            args = []
            self.notes.append(
                "Your launcher can start ComfyUI in several ways, so no flags were carried over."
            )
        for name, value in known_env(old).items():
            if value.lstrip().startswith("--"):  # A list of flags, which counts only if it was passed.
                if not set(re.findall(r"--[\w-]+", value)) <= {arg.partition("=")[0] for arg in args}:
                    left.add(old.set_on[name])
            elif name not in SCRIPT_VARIABLES:
                line = old.set_on[name]
                (top if line.number <= top_until else self.lines).extend(self._carry_variable(name, old))
        self.lines[:0] = top
        self._carry_flags(args, present)
        kept = {line.strip() for line in self.lines}
        for line in sorted(left, key=lambda line: line.number):
            if line.text not in kept:
                self.notes.append(f"Not carried over, line {line.number}: {line.text}")
        if options := [word for word in old.python_options if word not in self._launch.python_options]:
            self.notes.append(f"Not carried over, Python's own options: {' '.join(options)}")

    def respect_removals(self, own: Own, outside: Reading) -> None:
        measured_edited = any(
            own.lost(guarded_line(launch)) for launch in (self._launch, add_tuned_variable(self._launch))
        )
        for flag in self.undisplaced_flags():
            cut_out = flag.guarded and measured_edited and flag.words[0] not in outside.args
            if cut_out or own.lost(self._spell.our_args(flag.words)):
                self.lines.append(self._spell.comment(f"{_LEAVE_OUT} {flag.words[0]}"))
        theirs = self._reading().env
        for ours in self._launch.variables:
            cut_out = ours.guarded and measured_edited and ours.name not in outside.env
            if (cut_out or own.lost(self._spell.variable(ours.name, ours.value))) and ours.name not in theirs:
                self.notes.append(
                    f"The line for {ours.name} is back. To overrule it, set it in your own section."
                )

    def undisplaced_flags(self) -> tuple[Flag, ...]:
        words = split_flags(known_args(self._reading()))
        theirs = [name for flag, *_ in words if (name := self._flags.name_of(flag))]
        unwanted = re.findall(rf"{_LEAVE_OUT} (\S+)", "\n".join(self.lines))
        return tuple(
            flag
            for flag in self._launch.flags
            if flag.words[0] not in unwanted
            and not any(
                self._flags.clash(flag.words[0], name) or name in flag.displaced_by for name in theirs
            )
        )

    def _reading(self, lines: list[str] | None = None) -> Reading:
        return read_section(self._target, self.lines if lines is None else lines)

    def _correct_line(self, line: str) -> list[str]:
        assignment = parse_lone_assignment(self._target, line)
        reason = self._objection(*assignment) if assignment else None
        return self._switched_off(line, reason) if reason else [line]

    def _carry_variable(self, name: str, old: Reading) -> list[str]:
        raw, ours, line = old.env[name], self._ours.get(name), old.set_on[name].text
        # In cmd.exe, spaces and quotes around a value are a common mistake. In sh they are deliberate.
        value = re.sub(r'^"([^"]*)"$', r"\1", raw.strip()) if self._launch.windows else raw
        is_empty = name in old.empty_variables
        if value == ours and not is_empty and name not in self._tuned_names:
            return []
        if value != raw:
            self.notes.append(f"Removed the stray spaces or quotes from the value of {name}.")
        if ours and reference(name) in ours:  # An addition to our PATH line: only the addition is theirs.
            value = value.replace(ours, reference(name))
        if not (_BAT_NAME if self._launch.windows else _SH_NAME).fullmatch(name):
            return self._switched_off(line, "nothing reads a name spelled so.")
        if is_empty and ours == "":
            return self._switched_off(line, "this variable must be removed, not set to an empty value.")
        if reason := self._objection(name, value):
            return self._switched_off(line, reason)
        self.updated_names.add(name)
        if is_empty:
            return [f'export {name}=""']
        assignment = old.conditional.get(name)
        if assignment is None or assignment.value != raw:
            return split_lines(self._spell.variable(name, value))
        return self._carry_conditional(name, value, assignment)

    def _carry_conditional(self, name: str, value: str, assignment: ConditionalAssignment) -> list[str]:
        previous, lines = assignment.previous_value, []
        if previous is not None and UNKNOWN not in previous and not self._objection(name, previous):
            lines.append(self._spell.variable(name, previous))
            if reference(name) in previous:
                value = value.replace(previous, reference(name))
        return [*lines, Bat().format_conditional(assignment.condition, self._spell.variable(name, value))]

    def _carry_flags(self, args: list[str], present: Reading) -> None:
        generated = {flag.words for flag in self._launch.flags if flag.words[0] not in self._tuned_names}
        have = {*split_flags(known_args(present)), *generated}
        carried: list[str] = []
        for words in split_flags(args):
            if reason := self._flag_objection(words):
                self.lines += self._switched_off(self._spell.user_args(words), reason)
                continue
            self.updated_names.add(self._flags.name_of(words[0]) or "")
            if words not in have:
                if any(self._flags.name_of(words[0]) == self._flags.name_of(word) for word in present.args):
                    self.notes.append(f"{words[0]} is now given twice in your section. Remove one.")
                carried += words
        if carried or not present.args:
            self.lines += split_lines(self._spell.user_args(carried))

    def _flag_objection(self, words: tuple[str, ...]) -> str | None:
        name = self._flags.name_of(words[0])
        if name is None:
            return "this ComfyUI has no such flag, and would not start."
        value = self._flags.value_of(name, words)
        if self._flags.options[name].needs_value and not value:
            return "its value is missing, or known only when the old launcher runs."
        return self._objection(name, value or "")

    def _switched_off(self, line: str, reason: str) -> list[str]:
        self.notes.append(f"Switched off: {line} (since {reason.rstrip('.')})")
        return split_lines(self._spell.comment(f"Switched off by Radtune, since {reason}\n{line}"))
