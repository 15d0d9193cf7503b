"""cmd.exe's grammar: statements, blocks, if and for. Percent signs are expanded as each line is read."""

import functools
import re
from collections.abc import Callable

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.launcher.trace import UNKNOWN, Line

MAX_NESTING = 40

_BLANKS = re.compile(r"[ \t@]*")
_OPERATOR = re.compile(r"[ \t]*(&&|\|\||&|\|)")
_REDIRECTION = re.compile(r'(?:[ \t]*\d?(?:>>?|<)(?:&\d|[ \t]*(?:"[^"]*"?|[^ \t&|<>()])*))+')
_STREAM = re.compile(r"[ \t]?[0-9]")
_COMMENT = re.compile(r"(:|rem(?![^\s/.:])).*", re.IGNORECASE)
_WORD = r'(?:"[^"]*"|[^\s"=])+'
_CONDITION = re.compile(
    rf"if\s+(?P<fold>/i\s+)?(?P<negated>not\s+)?(?:(?P<unary>defined|exist|errorlevel|cmdextversion)\s+"
    rf"(?P<operand>{_WORD})|(?P<left>{_WORD})(?P<binary>\s*==\s*|\s+(?:equ|neq|lss|leq|gtr|geq)\s+)"
    rf"(?P<right>{_WORD}))",
    re.IGNORECASE,
)
_ELSE = re.compile(r"[ \t]*else(?=[\s(])", re.IGNORECASE)
_FOR = re.compile(r"for\s", re.IGNORECASE)
_DO = re.compile(r".*?\)\s*do(?=[\s(@])", re.IGNORECASE)


class Simple(Struct, frozen=True):
    text: str
    line: Line


class Block(Struct, frozen=True):
    """Commands, each with the operator before it."""

    items: list[tuple[str, Node]]


class If(Struct, frozen=True):
    test: str
    operands: tuple[str, ...]
    fold_case: bool
    negated: bool
    then: Node
    otherwise: Node | None


class For(Struct, frozen=True):
    body: Node


Node = Simple | Block | If | For


class Parser:
    def __init__(self, lines: list[str], expand: Callable[[str], str]) -> None:
        self.row = 0  # The next line to read; goto moves it.
        self._lines, self._expand = lines, expand
        self._text, self._at = "", 0
        self._nesting = self._open_blocks = 0
        self._source = functools.cache(self._join)  # One copy of a line, however many commands it holds.

    def statement(self) -> Node | None:
        return self._chain() if self._next_line() else None

    def _next_line(self) -> bool:
        more = self.row < len(self._lines)
        self._text, self._at = self._expand(self._lines[self.row]) if more else "", 0
        self.row += more
        return more

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def _chain(self) -> Node:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise BadInputError(f"line {self.row} is nested more than {MAX_NESTING} deep")
        items = [("&", self._command())]
        while operator := self._take(_OPERATOR):
            items.append((operator[1], self._command()))
        self._nesting -= 1
        return Block(items)

    def _command(self) -> Node:
        self._take(_BLANKS)
        if self._take(_COMMENT):
            return Block([])
        if self._peek() == "(":
            return self._block()
        if condition := self._take(_CONDITION):
            operands = (
                (condition["operand"],) if condition["unary"] else (condition["left"], condition["right"])
            )
            then = self._chain()
            return If(
                (condition["unary"] or condition["binary"]).strip().lower(),
                operands,
                bool(condition["fold"]),
                bool(condition["negated"]),
                then,
                self._chain() if self._take(_ELSE) else None,
            )
        if self._take(_FOR):
            while not self._take(_DO) and self._next_line():
                pass  # The list in parentheses may span lines.
            return For(self._chain())
        return self._simple()

    def _block(self) -> Node:
        self._at += 1
        self._open_blocks += 1
        items = [("&", self._chain())]
        while self._take(_BLANKS) and self._peek() != ")" and self._next_line():
            items.append(("&", self._chain()))
        closed = self._peek() == ")"
        self._at += 1
        self._open_blocks -= 1
        self._take(_REDIRECTION)
        return Block(items if closed else [])  # cmd.exe reads on to the end of the file, and runs nothing.

    def _simple(self) -> Node:
        first_row = self.row
        text: list[str] = []
        quoted = False
        while character := self._peek():
            if not quoted:
                if character in "&|" or (character == ")" and self._open_blocks):
                    break
                if character in "<>":
                    if _STREAM.fullmatch("".join(text[-2:])):
                        text.pop()  # A stream number, not an argument.
                    self._take(_REDIRECTION)
                    continue
                if character == "^":
                    self._at += 1
                    if not self._peek() and self._next_line() and not self._lines[self.row - 1]:
                        # The empty line's break is taken as text, and the command runs on into the next.
                        text.append(UNKNOWN)
                        self._next_line()
                        continue
                    text.append(self._peek())
                    self._at += 1
                    continue
            quoted ^= character == '"'
            text.append(character)
            self._at += 1
        return Simple("".join(text), self._source(first_row, self.row))

    def _join(self, first_row: int, last_row: int) -> Line:
        return Line(first_row, " ".join(line.strip() for line in self._lines[first_row - 1 : last_row]))
