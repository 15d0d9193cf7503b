"""Read the lines of the user's section, and find those that can be edited one at a time."""

import re
from pathlib import Path

from radtune.core.launch import FOLDER, REFERENCE, reference
from radtune.launcher.dialects import TUNED_VARIABLE, USER_ARGS, dialect
from radtune.launcher.read import is_bat, known_env, read_launcher
from radtune.launcher.trace import Reading

LONE_ASSIGNMENT = re.compile(r'@?(set|export|unset) +(?:"[^"]*"|[^"&|();^ ])+', re.IGNORECASE)
LONE_FLAGS = re.compile(
    rf'set (?:-- [^$`;&|#]* "\$@"|"?{USER_ARGS}=(?:%{USER_ARGS}%)?[^%&|<>^]*)', re.IGNORECASE
)


def read_section(target: Path, lines: list[str]) -> Reading:
    """What these lines alone do, while the tuned settings apply. Line numbers start at 2."""
    spell = dialect(windows=is_bat(target))
    text = "\n".join([spell.variable(TUNED_VARIABLE, "1"), *lines, *spell.closing(["python", "main.py"])])
    reading = read_launcher(target, text, symbolic=True, inherited={})
    reading.env.pop(TUNED_VARIABLE, None)
    return reading


def find_embedded_indexes(target: Path, lines: list[str]) -> set[int]:
    """The indexes of lines inside a longer statement, such as a quoted value or a here-document."""
    if is_bat(target):
        return {index + 1 for index, line in enumerate(lines) if line.endswith("^")}
    return {number - 2 for number in read_section(target, lines).embedded_line_numbers}


def parse_lone_assignment(target: Path, line: str) -> tuple[str, str] | None:
    """The name and value, if the line only sets one variable, and its value depends on no other."""
    if LONE_ASSIGNMENT.fullmatch(line.strip()):
        for name, value in known_env(read_section(target, [line])).items():
            if not REFERENCE.search(value.replace(FOLDER, "").replace(reference(name), "")):
                return name, value
    return None
