"""Follow a .bat as cmd.exe would, as far as that can be known without running anything."""

import bisect
import collections
import operator
import re
from collections.abc import Iterator

import mslex

from radtune.core.launch import REFERENCE
from radtune.launcher.bat_syntax import Block, For, If, Node, Parser, Simple
from radtune.launcher.trace import UNKNOWN, ConditionalAssignment, Line, Trace, split_lines

_PERCENT = re.compile(r"%(?:(%)|(\*|(?:~[a-z]*)?\d)|([^%]+)%|)", re.IGNORECASE)
_DELAYED = re.compile(r"!(?:([^!]+)!)?")
_VERB = re.compile(
    r"\s*(echo(?=[.:(/])|goto(?=:)|cd(?=[.\\])|set(?=[\"/])|\S*)\s*(.*)", re.IGNORECASE | re.DOTALL
)
_LABEL = re.compile(r"[\s@]*:\s*([^\s:]+)")
_NUMBER = re.compile(r"[-+]?(?:(?P<hex>0x[\da-f]{1,8})|(?P<octal>0[0-7]{0,11})|[1-9]\d{0,9})", re.IGNORECASE)
_PLAIN_BACKSLASHES = re.compile(r'(?<!\\)\\++(?!")')
_NO_EFFECT = {"", "echo", "title", "cls", "color", "pause", "timeout", "chcp", "cd", "chdir", "pushd", "popd"}
_ASSUMED_TO_SUCCEED = {"set", "setlocal", "echo", "title", "cls", "color", "chcp"}
_PLAIN_OPERAND = re.compile(r'"[^"]*"|[\w.:\\/\[\]-]+')
_RUN_TIME_NAMES = {"ERRORLEVEL", "DATE", "TIME", "RANDOM", "CMDCMDLINE"}
_MAX_SOUGHT_CHARACTERS = 260  # In %NAME:old=new%. The search costs this much for each character of the value.
_COMPARISONS = {
    "==": operator.eq,
    "equ": operator.eq,
    "neq": operator.ne,
    "lss": operator.lt,
    "leq": operator.le,
    "gtr": operator.gt,
    "geq": operator.ge,
}


def trace_bat(text: str, trace: Trace) -> None:
    lines = split_lines(text.replace("\r", ""))
    interpreter = _Interpreter(lines, trace)
    interpreter.run()
    parser, written = Parser(lines, str), collections.Counter[Line]()
    while statement := parser.statement():
        written.update(command.line for command in _commands(statement) if _has_effect(command.text))
    trace.dormant += written - interpreter.reached


def _commands(node: Node | None) -> Iterator[Simple]:
    match node:
        case Simple():
            yield node
        case Block(items):
            for _, item in items:
                yield from _commands(item)
        case If():
            yield from _commands(node.then)
            yield from _commands(node.otherwise)
        case For(body):
            yield from _commands(body)


def _split_verb(text: str) -> tuple[str, str]:
    match = _VERB.match(text)
    assert match is not None
    return match[1].lower(), match[2]


def _has_effect(text: str) -> bool:
    return _split_verb(text)[0] not in (*_NO_EFFECT, "goto", "exit", "setlocal", "endlocal")


def _is_assumed_to_succeed(node: Node) -> bool:
    return isinstance(node, Simple) and _split_verb(node.text)[0] in _ASSUMED_TO_SUCCEED


def _number(text: str) -> int | None:
    match = _NUMBER.fullmatch(text)
    return int(text, 16 if match["hex"] else 8 if match["octal"] else 10) if match else None


def split_words(command: str) -> list[str]:
    # mslex takes quadratic time over a run of backslashes that escapes no quote, so those are hidden from it.
    hidden = _PLAIN_BACKSLASHES.sub(lambda run: "\0" * len(run[0]), command)
    return [word.replace("\0", "\\") for word in mslex.split(hidden, like_cmd=False, ucrt=True)]


class _Interpreter:
    def __init__(self, lines: list[str], trace: Trace) -> None:
        self._trace = trace
        self._parser = Parser(lines, self._expand)
        self._labels = collections.defaultdict[str, list[int]](list)
        for row, line in enumerate(lines):
            if label := _LABEL.match(line):
                self._labels[label[1].lower()].append(row)
        self._end = len(lines)
        self._jump: int | None = None
        self._delayed = False
        self._conditions: list[str] = []  # The enclosing conditions that depend on state outside the file.
        self.reached = collections.Counter[Line]()
        self._scopes: list[tuple[dict[str, str], bool]] = []

    def run(self) -> None:
        visited = set()  # A menu that loops back would otherwise never end.
        while self._parser.row not in visited and not self._trace.started:
            visited.add(self._parser.row)
            if statement := self._parser.statement():
                self._execute(statement, certain=True)
            if self._jump is not None:
                self._parser.row, self._jump = self._jump, None

    def _expand(self, line: str) -> str:
        self._trace.spend(line)
        pieces, at = [], 0
        while match := _PERCENT.search(line, at):
            name, colon, _ = (match[3] or "").partition(":")
            pieces.append(line[at : match.start()])
            if colon and not self._value(name):  # Only %NAME: goes, and the edit is read as text.
                at = match.start(3) + len(name + colon)
            else:
                pieces.append(self._percent(match))
                at = match.end()
        return "".join([*pieces, line[at:]])

    def _percent(self, match: re.Match[str]) -> str:
        escaped, argument, name = match.groups()
        if argument:  # Double-clicked, so there are none but the file itself.
            return self._trace.folder if argument.lower() == "~dp0" else UNKNOWN * argument.endswith("0")
        return escaped or (self._value(name) if name else "")

    def _value(self, expression: str) -> str:
        name, _, edit = expression.partition(":")
        name = name.upper()
        if name not in self._trace.env:
            if name in _RUN_TIME_NAMES:
                return UNKNOWN
            if name == "CD":
                return self._trace.folder + "."
        value = self._trace.get(name)
        if not edit:
            return value
        value = self._trace.concrete(value)
        if UNKNOWN in value:
            return UNKNOWN
        if cut := re.fullmatch(r"~ *(-?\d{1,6})?(?:, *(-?\d{1,6}))?", edit):
            return value[int(cut[1] or 0) :][: int(cut[2]) if cut[2] else None]
        old, equals, new = edit.partition("=")
        if not (old and equals) or len(old) > _MAX_SOUGHT_CHARACTERS:
            return UNKNOWN
        pattern = "^.*?" + re.escape(old[1:]) if old.startswith("*") else re.escape(old)
        return re.sub(pattern, lambda _: self._trace.spend(new), value, flags=re.IGNORECASE)

    def _late(self, text: str) -> str:
        return _DELAYED.sub(lambda m: self._value(m[1]) if m[1] else "", text) if self._delayed else text

    def _execute(self, node: Node | None, *, certain: bool) -> None:
        if self._jump is not None or self._trace.started:
            return
        match node:
            case Block(items):
                succeeded = True
                for joiner, item in items:
                    is_reached = joiner in ("&", "|") or (joiner == "&&" and succeeded)
                    self._execute(item, certain=certain and is_reached)
                    succeeded = is_reached and _is_assumed_to_succeed(item)
            case If():
                verdict = self._test(node)
                if verdict is None:
                    self._execute(node.then, certain=False)
                    self._execute(node.otherwise, certain=False)
                else:
                    self._conditions.append(self._format_condition(node, verdict=verdict))
                    self._execute(node.then if verdict != node.negated else node.otherwise, certain=certain)
                    self._conditions.pop()
            case For(body):
                self._execute(body, certain=False)
            case Simple(text, line):
                self._command(self._late(text), line, certain=certain)

    def _format_condition(self, node: If, *, verdict: bool) -> str:
        """The "if" prefix that holds now, or "" if the file's own text decides the test."""
        operands = [self._late(operand) for operand in node.operands]
        if node.test == "defined":
            is_external = operands[0].isidentifier() and operands[0].upper() not in self._trace.env
        else:
            is_external = node.test == "exist" or any(map(REFERENCE.search, operands))
        if not is_external:
            return ""
        if node.test != "defined" and not all(map(_PLAIN_OPERAND.fullmatch, operands)):
            operands = ['"' + operand.replace('"', "") + '"' for operand in operands]
        words = [node.test, *operands] if len(operands) == 1 else [operands[0], node.test, operands[1]]
        return " ".join(["if", *["/i"] * node.fold_case, *["not"] * (not verdict), *words]) + " "

    def _test(self, node: If) -> bool | None:
        operands = [self._trace.concrete(self._late(operand)) for operand in node.operands]
        if node.test == "exist":
            return self._trace.exists(operands[0].replace('"', ""))
        if node.test == "errorlevel" and operands == ["1"] and self._trace.after_guard:
            return False
        if node.test == "defined":
            value = self._trace.concrete(self._trace.get(operands[0].upper()))
            return None if value == UNKNOWN else bool(value)
        if node.test not in _COMPARISONS or UNKNOWN in "".join(operands):
            return None
        compare = _COMPARISONS[node.test]
        numbers = [number for number in map(_number, operands) if number is not None]
        if node.test != "==" and len(numbers) == len(operands):
            return bool(compare(*numbers))
        if compare not in (operator.eq, operator.ne) and not re.fullmatch(r'[\d."]*', "".join(operands)):
            return None  # Letters are ordered by the rules of the user's language.
        return bool(compare(*(operand.lower() if node.fold_case else operand for operand in operands)))

    def _command(self, text: str, line: Line, *, certain: bool) -> None:
        verb, rest = _split_verb(text)
        self.reached[line] += _has_effect(text)
        if verb == "set":
            self._set(rest, line, certain=certain)
        elif verb in ("goto", "exit") and certain:
            self._jump = self._target(rest) if verb == "goto" else self._end
        elif verb == "goto":  # Taken not to jump, as a check for errors usually does not.
            self._trace.guessed = True
            self._trace.skip(line)
        elif verb == "setlocal":
            self._scopes.append((dict(self._trace.env), self._delayed))
            self._trace.spend("".join(self._trace.env))
            if "delayedexpansion" in rest.lower():
                self._delayed = "enabledelayedexpansion" in rest.lower()
        elif verb == "endlocal":
            if self._scopes and certain:
                self._trace.env, self._delayed = self._scopes.pop()
        elif verb == "copy" and "zluda.py" in rest.lower():
            self._trace.copied += [word for word in split_words(rest) if word.lower().endswith(".py")][:1]
        elif verb not in _NO_EFFECT:
            self._trace.run(split_words(text), line, certain=certain)

    def _target(self, rest: str) -> int:
        """The search for a label runs on from here, and then from the top."""
        label = "".join(rest.lower().split()[:1])
        rows = [] if label == ":eof" else self._labels[label.lstrip(":")]
        return rows[bisect.bisect_left(rows, self._parser.row) % len(rows)] if rows else self._end

    def _set(self, rest: str, line: Line, *, certain: bool) -> None:
        computed = rest[:2].lower() in ("/a", "/p")
        if computed:
            rest = rest[2:].lstrip()
        if rest.startswith('"'):  # Everything after the last quote is dropped.
            rest = rest[1:].rpartition('"')[0] or rest[1:]
        name, equals, value = rest.partition("=")
        if equals and name:
            name = name.upper()
            previous_value = self._trace.env.get(name)
            self._trace.assign(name, value, line, certain=certain and not computed)
            if condition := self._trace.spend("".join(self._conditions)).strip():
                self._trace.conditional[name] = ConditionalAssignment(condition, value, previous_value)
