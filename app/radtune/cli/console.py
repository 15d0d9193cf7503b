"""Talking to the terminal. With --json, stdout carries one object and everything else goes to stderr."""

import contextlib
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from radtune.core.credentials import without_credentials
from radtune.core.errors import BadInputError, CancelledError
from radtune.core.files import encode_record
from radtune.core.findings import Finding
from radtune.core.progress import Job, Progress
from radtune.core.untrusted import printable

_BAR_WIDTH = 16


class Console:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._out = sys.stderr if as_json else sys.stdout
        self._last_message = ""
        self._open_line = 0
        self.partial_answer: dict[str, object] = {}  # What --json still reports if the command fails.
        self.exit_code = 0  # For a command that did its work, and found errors.
        self.job = Job(self._show_progress)

    def say(self, text: str = "", indent: int = 0) -> None:
        self._end_progress_line()
        print(textwrap.indent(_sanitize(text), " " * indent), file=self._out, flush=True)

    def table(self, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
        for cells in (heads, *rows):
            self.say("  ".join(map(str.ljust, cells, widths, strict=True)).rstrip())

    def show_findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            text = f"{finding.severity.capitalize()}: {finding.text}"
            if self._out.isatty():  # Piped, a finding stays on one line.
                text = textwrap.fill(text, _columns(), break_long_words=False, break_on_hyphens=False)
            self.say(text)
            if finding.evidence:
                self.say(finding.evidence, indent=4)

    @property
    def interactive(self) -> bool:
        return sys.stdin.isatty()

    def confirm(self, question: str) -> None:
        if not self.ask(question):
            raise CancelledError

    def ask(self, question: str) -> bool:
        self._end_progress_line()
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not answer:
            raise BadInputError("Nothing was changed, because nobody could be asked. Add --yes to go ahead.")
        return answer.strip().lower() in ("y", "yes")

    def finish(self, answer: Any) -> None:
        self._end_progress_line()
        if self._as_json:
            print(without_credentials(encode_record(answer).decode()), end="")

    def fail(self, message: str, details: str) -> None:
        self.finish({**self.partial_answer, "error": message, "details": details})
        tail = "\n".join(details.splitlines()[-15:])
        print(printable(f"{textwrap.indent(tail, '    ')}\n{message}").lstrip("\n"), file=sys.stderr)

    def _show_progress(self, progress: Progress) -> None:
        with contextlib.suppress(OSError):  # stderr on a full disk must not abort the command.
            self._print_progress(progress)
        self._last_message = progress.message

    def _print_progress(self, progress: Progress) -> None:
        if sys.stderr.isatty():
            words = " ".join(_sanitize(f"{progress.message}: {progress.detail}").split()).removesuffix(":")
            line = f"{_bar(progress.fraction)}{words}"[: _columns()]
            print(f"\r{line:<{self._open_line}}", end="", file=sys.stderr, flush=True)
            self._open_line = len(line)
        elif progress.message != self._last_message:
            print(_sanitize(f"{progress.message}..."), file=sys.stderr, flush=True)

    def _end_progress_line(self) -> None:
        if self._open_line:
            print(f"\r{'':<{self._open_line}}\r", end="", file=sys.stderr, flush=True)
            self._open_line = 0


def _sanitize(text: str) -> str:
    return without_credentials(printable(text))


def _columns() -> int:
    return shutil.get_terminal_size().columns - 1  # A full line would move the cursor down.


def _bar(fraction: float | None) -> str:
    if fraction is None:
        return ""
    done = min(1.0, fraction)
    return f"[{'#' * round(done * _BAR_WIDTH):-<{_BAR_WIDTH}}] {done:4.0%} "
