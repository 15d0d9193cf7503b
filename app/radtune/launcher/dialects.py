"""How cmd.exe and sh spell each kind of line, so that any text stays text."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from radtune.core.launch import FOLDER, FOLDER_NAME, REFERENCE

USER_ARGS = "COMMANDLINE_ARGS"
OUR_ARGS = "RADTUNE_ARGS"
TUNED_VARIABLE = "RADTUNE_TUNED"  # Set while the tuned settings apply.
_PLAIN_WORD = re.compile(r"[\w@+=:,./\\-]+", re.ASCII)


class Dialect(Protocol):
    newline: str
    first_line: str

    def comment(self, text: str) -> str: ...
    def parse_comment(self, line: str) -> str: ...
    def format_tuned_condition(self, *, is_tuned: bool) -> str: ...
    def opening(self, *, ascii_only: bool) -> list[str]: ...
    def variable(self, name: str, value: str) -> str: ...
    def our_args(self, words: Sequence[str]) -> str: ...
    def user_args(self, words: Sequence[str]) -> str: ...
    def copy(self, source: str, target: str) -> str: ...
    def command(self, words: Sequence[str]) -> str: ...
    def if_succeeds(self, test: str, commands: Sequence[str]) -> str: ...
    def closing(self, program: Sequence[str]) -> list[str]: ...


def _spell(value: str, text: Callable[[str], str], variable: Callable[[str], str]) -> str:
    parts = REFERENCE.split(value)
    return "".join(variable(part) if index % 2 else text(part) for index, part in enumerate(parts))


class Bat:
    newline = "\r\n"
    first_line = "@echo off"

    def comment(self, text: str) -> str:
        # Even a comment is expanded, and a stray %~ is fatal.
        return "rem " + text.replace("%", "%%").replace("\n", "\nrem ")

    def parse_comment(self, line: str) -> str:
        return line.removeprefix("rem ").replace("%%", "%")

    def format_tuned_condition(self, *, is_tuned: bool) -> str:
        return f"if {'' if is_tuned else 'not '}defined {TUNED_VARIABLE} "

    def format_conditional(self, condition: str, command: str) -> str:
        return f"{self._expand(condition)} {command}"

    def opening(self, *, ascii_only: bool) -> list[str]:
        return [
            *([] if ascii_only else ["chcp 65001 >nul"]),
            "setlocal DisableDelayedExpansion",
            'cd /d "%~dp0"',
            f'set "{OUR_ARGS}="',
            f'set "{USER_ARGS}="',
        ]

    def variable(self, name: str, value: str) -> str:
        if '"' not in value:
            return f'set "{name}={self._expand(value)}"'
        # The value's own quotes protect what is inside them, and carets protect the rest.
        parts = self._expand(value).split('"')
        parts[::2] = [re.sub(r"[&|<>^()]", r"^\g<0>", part) for part in parts[::2]]
        return f"set {name}=" + '"'.join(parts)

    def our_args(self, words: Sequence[str]) -> str:
        return self._append(OUR_ARGS, words)

    def user_args(self, words: Sequence[str]) -> str:
        return self._append(USER_ARGS, words)

    def copy(self, source: str, target: str) -> str:
        return f"copy /y {self.command([source, target])} >nul"

    def if_succeeds(self, test: str, commands: Sequence[str]) -> str:
        # Not &&, which Wine's cmd.exe runs regardless, so that it could not be tested.
        return f"{test} & if not errorlevel 1 ({' & '.join(commands)})"

    def closing(self, program: Sequence[str]) -> list[str]:
        return [
            f"{self.command(program)} %{OUR_ARGS}% %{USER_ARGS}% %*",
            'set "RADTUNE_EXIT=%errorlevel%"',
            'if not "%RADTUNE_EXIT%"=="0" pause',
            "exit /b %RADTUNE_EXIT%",
        ]

    def _append(self, name: str, words: Sequence[str]) -> str:
        # Unquoted, because what the variable already holds may have quotes of its own.
        return f"set {name}=%{name}% {self.command(words)}".rstrip()

    def command(self, words: Sequence[str]) -> str:
        return " ".join(word if _PLAIN_WORD.fullmatch(word) else self._quoted(word) for word in words)

    def _quoted(self, word: str) -> str:
        # Backslashes before a quote are doubled. A quote is too, which keeps cmd inside its quotes.
        escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
        return f'"{self._expand(escaped)}' + ('\\"' if word.endswith(FOLDER) else '"')

    def _expand(self, value: str) -> str:
        return _spell(
            value,
            lambda text: text.replace("%", "%%"),
            lambda name: "%~dp0" if name == FOLDER_NAME else f"%{name}%",
        )


class Sh:
    newline = "\n"
    first_line = "#!/bin/sh"

    def comment(self, text: str) -> str:
        return "# " + text.replace("\n", "\n# ")

    def parse_comment(self, line: str) -> str:
        return line.removeprefix("# ")

    def format_tuned_condition(self, *, is_tuned: bool) -> str:
        return f'[ {"-z" if is_tuned else "-n"} "${{{TUNED_VARIABLE}-}}" ] || '

    def opening(self, *, ascii_only: bool) -> list[str]:
        return ['cd "$(dirname "$0")" || exit 1']

    def variable(self, name: str, value: str) -> str:
        return f"export {name}={self.command([value])}" if value else f"unset {name}"

    def our_args(self, words: Sequence[str]) -> str:
        return " ".join(filter(None, ["set --", self.command(words), '"$@"']))

    user_args = our_args

    def copy(self, source: str, target: str) -> str:
        return f"cp {self.command([source, target])}"

    def if_succeeds(self, test: str, commands: Sequence[str]) -> str:
        return " && ".join([test, *commands])

    def closing(self, program: Sequence[str]) -> list[str]:
        return [f'exec {self.command(program)} "$@"']

    def command(self, words: Sequence[str]) -> str:
        return " ".join(w if _PLAIN_WORD.fullmatch(w) and "\\" not in w else self._quoted(w) for w in words)

    def _quoted(self, word: str) -> str:
        spelled = _spell(
            word,
            lambda text: re.sub(r'[$`"\\]', r"\\\g<0>", text),
            lambda name: "$PWD/" if name == FOLDER_NAME else f"${{{name}}}",
        )
        return f'"{spelled}"'


def dialect(*, windows: bool) -> Dialect:
    return Bat() if windows else Sh()
