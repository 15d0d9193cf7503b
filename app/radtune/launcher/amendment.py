"""Changes to the user's section that the user has agreed to, such as a doctor's fix."""

from pathlib import Path

from msgspec import Struct

from radtune.comfy.flags import Flags, split_flags
from radtune.launcher.dialects import dialect
from radtune.launcher.read import is_bat, known_args, known_env
from radtune.launcher.statements import LONE_ASSIGNMENT, LONE_FLAGS, find_embedded_indexes, read_section

_SWITCHED_OFF = "Switched off by Radtune's doctor:"
_ADDED = "Added by Radtune's doctor:"


class Amendment(Struct, frozen=True):
    variables: dict[str, str] = {}  # An empty value removes the variable.
    add: tuple[tuple[str, ...], ...] = ()  # Each takes the place of the flags that clash with it.
    drop: tuple[str, ...] = ()

    def drops(self, word: str, flags: Flags) -> bool:
        name = flags.name_of(word)
        clashes = name is not None and any(flags.clash(words[0], name) for words in self.add)
        return clashes or name in self.drop or word.partition("=")[0] in self.drop


def amend(lines: list[str], amendment: Amendment, target: Path, flags: Flags) -> list[str]:
    """A line that does more than set flags or one variable is left alone."""
    spell, result = dialect(windows=is_bat(target)), []
    embedded_indexes = find_embedded_indexes(target, lines)
    for index, line in enumerate(lines):
        if index in embedded_indexes:
            result.append(line)
            continue
        kept = [line]
        if LONE_FLAGS.fullmatch(line.strip()):
            given = split_flags(known_args(read_section(target, [line])))
            rest = [words for words in given if not amendment.drops(words[0], flags)]
            if rest != given:
                kept = [spell.user_args([word for words in rest for word in words])]
        elif LONE_ASSIGNMENT.fullmatch(line.strip()):
            values = known_env(read_section(target, [line]))
            if any(amendment.variables.get(name, value) != value for name, value in values.items()):
                kept = []
        result += kept if kept == [line] else [spell.comment(_SWITCHED_OFF), spell.comment(line), *kept]
    added = [
        *(spell.variable(name, value) for name, value in amendment.variables.items()),
        *(spell.user_args(words) for words in amendment.add),
    ]
    return [*result, spell.comment(_ADDED), *added] if added else result
