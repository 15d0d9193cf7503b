"""Faults in the arguments that a launcher gives ComfyUI."""

import difflib
import itertools
import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple

from radtune.catalog.flags import known_flags
from radtune.comfy.flags import Flags, Option, split_flags
from radtune.core.findings import Finding
from radtune.launcher.dialects import USER_ARGS
from radtune.launcher.script import Script, cite
from radtune.launcher.trace import UNKNOWN

_FLAG = re.compile(r"--[\w-]+")
_SEVERAL_IN_ONE = re.compile(r"\s*--[\w-]+\s|\s+--|--.*\s--")
_WRONG_DASH = re.compile("(?:[\u2013\u2014]-?|-)(?=[a-z][\\w-]+)")  # Web pages turn -- into one long dash.
_ESCAPED_QUOTE = re.compile(r'(?:[^\\]\\|%~dp0)"')
_MAX_FAULTS = 20  # More than this is a file that needs rewriting, not a longer list.
_NEVER_A_VALUE = ("^", "::", "#", "rem", "REM")


class _Fault(Struct, frozen=True):
    message: str
    fix: str
    words: tuple[str, ...]


def flag_faults(script: Script, flags: Flags | None) -> Iterator[Finding]:
    """Without the install's own flags, nothing is certain enough to be an error."""
    args, names = script.reading.args, _names(script, flags)
    faults = itertools.chain(_word_faults(args, flags), _conflicts(names, flags or _assumed_flags()))
    outcome = "ComfyUI will not start." if flags else "ComfyUI will probably not start."
    for message, fix, words in map(astuple, dict.fromkeys(itertools.islice(faults, _MAX_FAULTS))):
        evidence = cite(script.lines_with(*words)) or f"ComfyUI's arguments: {' '.join(words)}"
        yield Finding(
            "bad-launch-flag", "error" if flags else "warning", f"{message} {outcome}", evidence, fix
        )
    for loser, winner in known_flags().overruled.items():
        if loser in names and winner in names:
            message = f"{loser} has no effect, because {winner} is given too and wins."
            evidence = cite(script.lines_with(names[loser], names[winner]))
            yield Finding("launcher-flag-overruled", "info", message, evidence, "Remove one of the two.")
    yield from _swallowed_quotes(script)
    yield from _unpassed(script)


def _assumed_flags() -> Flags:
    known = known_flags()
    options = {name: Option(group[0], needs_value=False) for group in known.exclusive for name in group}
    return Flags(options)


def _names(script: Script, flags: Flags | None) -> dict[str, str]:
    """From each flag's full name to how the launcher writes it."""
    written = [word.partition("=")[0] for word in script.reading.args if word.startswith("--")]
    return {name: word for word in written if (name := flags.name_of(word) if flags else word)}


def _word_faults(args: tuple[str, ...], flags: Flags | None) -> Iterator[_Fault]:
    for group in split_flags(args):
        first = group[0]
        malformed = [fault for word in group if UNKNOWN not in word and (fault := _malformed(word))]
        yield from malformed
        if malformed or UNKNOWN in first or first in ("--help", "-h"):
            continue
        if not first.startswith("--"):
            yield _Fault(f'"{first}" is not a flag.', "Remove it, or put its flag before it.", (first,))
        elif fault := _absent(first.partition("=")[0], flags) or _wrong_value_count(group, flags):
            yield fault


def _malformed(word: str) -> _Fault | None:
    if _SEVERAL_IN_ONE.match(word):
        message = f'Quotes make one word of "{word.strip()}".'
        return _Fault(message, "Remove the quotes around the flags.", (word.split()[0],))
    if dash := _WRONG_DASH.match(word):
        return _Fault(f"{word} needs two plain hyphens.", f"Type it anew: --{word[dash.end() :]}", (word,))
    if word in _NEVER_A_VALUE:
        message = f"The {word} among the flags is passed on as if it were one."
        return _Fault(message, "Remove it, and give any remark a line of its own.", (word,))
    return None


def _absent(name: str, flags: Flags | None) -> _Fault | None:
    reason = known_flags().why_absent(name)
    if flags.name_of(name) if flags else not reason:
        return None
    similar = [] if reason or not flags else difflib.get_close_matches(name.lower(), flags.options, 1, 0.85)
    return _Fault(
        f"{'This' if flags else 'A current'} ComfyUI has no flag {name}. {reason}".strip(),
        f"Remove {name} from the launcher" + (f", or write {similar[0]}." if similar else "."),
        (name,),
    )


def _wrong_value_count(group: tuple[str, ...], flags: Flags | None) -> _Fault | None:
    word = group[0]
    name = flags.name_of(word) if flags else None
    takes_one = (name or word) in known_flags().one_value
    if takes_one and len(group) > 2 and "=" not in word and UNKNOWN not in "".join(group):
        value = " ".join(group[1:])
        fix = f'If that is one folder, put it in quotes: {word} "{value}"'
        return _Fault(f"{word} takes one value, but {value} counts as several.", fix, (word,))
    needs_value = flags.options[name].needs_value if flags and name else takes_one
    if not needs_value or len(group) > 1 or "=" in word:
        return None
    return _Fault(f"{word} lacks its value.", f"Write the value after {word}, or remove the flag.", (word,))


def _conflicts(names: dict[str, str], flags: Flags) -> Iterator[_Fault]:
    for one, other in itertools.combinations([name for name in names if name in flags.options], 2):
        if flags.clash(one, other):
            words = (names[one], names[other])
            yield _Fault(f"{one} and {other} cannot be used together.", "Remove one of the two.", words)


def _swallowed_quotes(script: Script) -> Iterator[Finding]:
    lines = [line for line in script.commands if "--" in line.text and _ESCAPED_QUOTE.search(line.text)]
    if script.bat and lines and any('"' in word for word in script.reading.args):
        yield Finding(
            "launcher-stray-value",
            "warning",
            "A quoted folder ends in a backslash, so ComfyUI takes the quote and all after it for its name.",
            cite(lines),
            "Put a full stop between that last backslash and the quote.",
        )


def _unpassed(script: Script) -> Iterator[Finding]:
    reading = script.reading
    passed = " ".join(reading.args)
    given = set(_FLAG.findall(passed))
    lost = [flag for flag in _FLAG.findall(reading.env.get(USER_ARGS, "")) if flag not in given]
    if lost and reading.starts_comfyui and UNKNOWN not in passed:
        spelled = f"%{USER_ARGS}%" if script.bat else f"${USER_ARGS}"
        yield Finding(
            "launcher-args-not-passed",
            "warning",
            f"ComfyUI never gets {' '.join(lost)}: it does not read {USER_ARGS}, and the launcher does not "
            "pass that on.",
            cite([reading.set_on[USER_ARGS], *script.lines_with("main.py")]),
            f"Add {spelled} after main.py on the line that starts ComfyUI.",
        )
