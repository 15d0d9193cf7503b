"""Suspend the user's settings that conflict with a tuning result, for as long as that result applies.

Every rewrite first restores them, and then suspends those that still conflict. A suspended line becomes
conditional if the guard can pause the tuned setting, and a comment otherwise.
"""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from radtune.comfy.flags import Flags, split_flags
from radtune.core.launch import Launch
from radtune.launcher.dialects import dialect
from radtune.launcher.read import known_args, known_env
from radtune.launcher.statements import (
    LONE_ASSIGNMENT,
    LONE_FLAGS,
    find_embedded_indexes,
    parse_lone_assignment,
    read_section,
)

# Launchers on users' disks hold these texts, so they must not change.
_REASON = "another setting was measured better"
_COMMENTED_OUT = f"Switched off by Radtune, since {_REASON}."
_CONDITIONAL = "Your setting. It applies while Radtune's measured settings are paused."
_OVERRIDE = "Replaces your value above until Radtune's measured settings are paused."
_SET_ABOVE = " as set above"
_SUPERSEDED = "Switched off by Radtune, since another line of yours sets this."


class Conflicts(Struct, frozen=True):
    """The variables and flags that the user's section must not set while the tuned settings apply."""

    names: frozenset[str] = frozenset()
    pausable_names: frozenset[str] = frozenset()  # The subset whose tuned setting the guard pauses.
    is_new_result: bool = False  # Otherwise only the settings that were suspended before stay suspended.


class Displacement:
    def __init__(self, launch: Launch, target: Path, flags: Flags, conflicts: Conflicts) -> None:
        self._target, self._flags, self._conflicts = target, flags, conflicts
        self._spell = dialect(windows=launch.windows)
        self._if_tuned = self._spell.format_tuned_condition(is_tuned=True)
        self._unless_tuned = self._spell.format_tuned_condition(is_tuned=False)
        self._tuned_values = {variable.name: variable.value for variable in launch.variables}
        self._restored_lines: dict[str, str] = {}  # By variable or flag name.
        self._suspended_names: set[str] = set()
        self.notes: list[str] = []

    def restore_lines(self, lines: list[str]) -> list[str]:
        entries = self._parse_entries(lines)
        active_lines = [line for kind, line in entries if kind == "active"]
        overridden_names = {
            name for kind, line in entries if kind == "override" for name in self._get_names([line])
        }
        active_names = self._get_names(active_lines) - overridden_names
        assignments = read_section(self._target, active_lines).set_on
        result: list[str] = []
        next_line_number = 2  # In that reading of active_lines.
        for kind, line in entries:
            if kind == "active":
                result.append(line)
                next_line_number += 1
                continue
            names = self._get_names([line])
            if kind == "override":
                for name in names & assignments.keys():
                    if assignments[name].number < next_line_number:  # A later assignment is newer, and wins.
                        self._restored_lines[name] = name + _SET_ABOVE
            elif any(self._is_same_setting(name, other) for name in names for other in active_names):
                result += [self._spell.comment(_SUPERSEDED), self._spell.comment(line)]
            else:
                result.append(line)
                self._restored_lines |= dict.fromkeys(names, line)
        return result

    def suspend_lines(self, lines: list[str], updated_names: set[str]) -> list[str]:
        """updated_names are the settings that the user has changed in this rewrite, which win."""
        names = set(self._conflicts.names)
        if not self._conflicts.is_new_result:
            names &= self._restored_lines.keys() - updated_names
        if names:
            embedded_indexes = find_embedded_indexes(self._target, lines)
            lines = [
                new_line
                for index, line in enumerate(lines)
                for new_line in ([line] if index in embedded_indexes else self._suspend_line(line, names))
            ]
            lines += self._override_remaining(lines, names)
        self.notes += [
            f"Your setting applies again: {line}"
            for name, line in self._restored_lines.items()
            if name not in self._suspended_names | updated_names
        ]
        return lines

    def _parse_entries(self, lines: list[str]) -> list[tuple[str, str]]:
        """Classify each line as "active", "suspended" or an "override", without Radtune's additions."""
        comment, entries, index = self._spell.comment, [], 0
        active_names = self._get_names(lines)
        while index < len(lines):
            line, *following = lines[index : index + 3]
            index += 1
            if line.startswith(self._unless_tuned):
                statement = line.removeprefix(self._unless_tuned)
                is_generated = _is_lone_statement(statement)
                entries.append(("suspended", statement) if is_generated else ("active", line))
            elif line.startswith(self._if_tuned) and lines[index - 2] == comment(_OVERRIDE):
                entries.append(self._parse_override(line.removeprefix(self._if_tuned)))
            elif line == comment(_COMMENTED_OUT) and following and following[0].startswith(comment("")):
                statement = self._spell.parse_comment(following[0])
                index += 1
                if statement.endswith(_SET_ABOVE):
                    name = statement.removesuffix(_SET_ABOVE)
                    if self._is_tuned_assignment(name, following[1:]):
                        entries.append(self._parse_override(following[1]))
                        index += 1
                else:
                    entries += self._parse_commented_statement(statement, active_names)
            elif line not in (comment(_CONDITIONAL), comment(_OVERRIDE)):
                entries.append(("active", line))
        return entries

    def _parse_override(self, line: str) -> tuple[str, str]:
        """An override whose value the user has edited is the user's own line."""
        values = known_env(read_section(self._target, [line]))
        is_edited = not self._conflicts.is_new_result and any(
            self._is_conflict(name, value, self._conflicts.names) for name, value in values.items()
        )
        return "active" if is_edited else "override", line

    def _is_tuned_assignment(self, name: str, lines: list[str]) -> bool:
        return any(LONE_ASSIGNMENT.fullmatch(line) and self._get_names([line]) == {name} for line in lines)

    def _parse_commented_statement(self, statement: str, active_names: set[str]) -> list[tuple[str, str]]:
        reading = read_section(self._target, [statement])
        if _is_lone_statement(statement) and not reading.unfollowed:
            return [("suspended", statement)]
        # A line of a foreign launcher can run commands too, so only its assignments are restored.
        return [
            ("active", self._spell.comment(statement)),
            *(
                ("suspended", self._spell.variable(name, value))
                for name, value in known_env(reading).items()
                if name not in active_names and "\n" not in value
            ),
        ]

    def _get_names(self, lines: list[str]) -> set[str]:
        reading = read_section(self._target, lines)
        flag_names = (self._get_flag_name(words) for words in split_flags(known_args(reading)))
        return {*flag_names, *(name for name in reading.env if not name.endswith("_ARGS"))}

    def _get_flag_name(self, words: tuple[str, ...]) -> str:
        return self._flags.name_of(words[0]) or words[0]

    def _is_same_setting(self, name: str, other: str) -> bool:
        return name == other or (
            {name, other} <= self._flags.options.keys() and self._flags.clash(name, other)
        )

    def _suspend_line(self, line: str, names: set[str]) -> list[str]:
        if LONE_FLAGS.fullmatch(line.strip()):
            groups = split_flags(known_args(read_section(self._target, [line])))
            kept_words, result = list[str](), list[str]()
            for words in groups:
                if (name := self._get_flag_name(words)) in names:
                    result += self._format_suspended(name, self._spell.user_args(words))
                else:
                    kept_words += words
            return [*result, *[self._spell.user_args(kept_words)] * bool(kept_words)] if result else [line]
        assignment = parse_lone_assignment(self._target, line)
        if assignment and self._is_conflict(*assignment, names):
            return self._format_suspended(assignment[0], line.lstrip())
        return [line]

    def _is_conflict(self, name: str, value: str, names: Collection[str]) -> bool:
        return name in names and value != self._tuned_values.get(name)

    def _format_suspended(self, name: str, line: str) -> list[str]:
        self._record_suspension(name, line)
        if name in self._conflicts.pausable_names:
            return [self._spell.comment(_CONDITIONAL), self._unless_tuned + line]
        return [self._spell.comment(_COMMENTED_OUT), self._spell.comment(line)]

    def _override_remaining(self, lines: list[str], names: set[str]) -> list[str]:
        """A setting in a block or a chain cannot be edited alone, so a later line replaces its value."""
        reading, comment, result = read_section(self._target, lines), self._spell.comment, []
        for name, value in known_env(reading).items():
            if self._is_conflict(name, value, names):
                self._record_suspension(name, name + _SET_ABOVE)
                assignment = self._spell.variable(name, self._tuned_values.get(name, ""))
                if name in self._conflicts.pausable_names:
                    result += [comment(_OVERRIDE), self._if_tuned + assignment]
                else:
                    result += [comment(_COMMENTED_OUT), comment(name + _SET_ABOVE), assignment]
        for words in split_flags(known_args(reading)):
            if self._get_flag_name(words) in names:
                self.notes.append(f"Check {' '.join(words)} in your settings: {_REASON}.")
        return result

    def _record_suspension(self, name: str, line: str) -> None:
        self._suspended_names.add(name)
        if name not in self._restored_lines:
            self.notes.append(
                f"Switched off: {line} (since {_REASON}). It applies again when that one no longer does."
            )


def _is_lone_statement(line: str) -> bool:
    return any(pattern.fullmatch(line.strip()) for pattern in (LONE_ASSIGNMENT, LONE_FLAGS))
