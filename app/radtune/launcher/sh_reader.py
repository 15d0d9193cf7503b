"""Follow a simple shell script. Branches, loops and command output count as unknown."""

import itertools
import re
from typing import Literal

from radtune.core.launch import REFERENCE, reference
from radtune.launcher.sh_syntax import Token, tokenize
from radtune.launcher.trace import UNKNOWN, Line, Trace

# "assumed" is the success of a command that fails only in a broken install.
_ExitStatus = Literal["success", "failure", "assumed", "unknown"]

_EXPANSION = re.compile(
    r"\\([$\"\\`\n])|\$\{(\w+)(?:(:?-)([^{}]*))?\}|\$(PWD/|\d|\w+)|\$\{[^{}]*\}|\$[@*#?$!]"
)
_HOME = re.compile(r"^(\w+=|)~(?=/|$)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_ALLEXPORT = re.compile(r"(?<!\S)([-+])(?=[a-z]*(?:a|o allexport))")
_PLAIN_DEFAULT = re.compile(r"[\w./:,+=@-]+", re.ASCII)
_OPENERS, _CLOSERS = {"if", "for", "while", "until", "case", "{"}, {"fi", "done", "esac", "}"}
_PREFIXES = {"then", "else", "do", "exec", "env", "nohup"}
_NO_EFFECT = {"echo", "printf", "cd", "clear", "set", "read"}
_ASSUMED_TO_SUCCEED = {"export", "unset", "set", "echo", "printf", "clear", "source", "."}


def trace_sh(text: str, trace: Trace) -> None:
    _Interpreter(trace).run(text.removesuffix("\n") + "\n")


class _Words:
    """A command's words, gathered piece by piece."""

    def __init__(self) -> None:
        self.done: list[str] = []
        self.open: list[str] = []
        self.is_redirection_target = False
        self._has_equals = False

    @property
    def assigning(self) -> bool:
        return self._has_equals or self.done[:1] == ["export"]

    def add(self, piece: str) -> None:
        self.open.append(piece)
        self._has_equals |= "=" in piece

    def close(self) -> None:
        if self.open:
            if not self.is_redirection_target:
                self.done.append("".join(self.open))
            self.is_redirection_target = False
        self.open, self._has_equals = [], False


class _Interpreter:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._arguments: list[str] = []
        self._locals: dict[str, str] = {}  # Set, but not exported.
        self._open_blocks: list[str] = []
        self._status: _ExitStatus = "success"
        self._ended = False
        self._allexport: bool | None = False  # The state of "set -a". None if it depends on a condition.

    def run(self, text: str) -> None:
        lines = [Line(number, line.strip()) for number, line in enumerate(text.split("\n"), start=1)]
        row = first_row = 0
        words, joiner = _Words(), ";"
        for token in tokenize(text):
            if self._trace.started or self._ended:
                break
            if token.kind == "unclosed":  # The shell stops here with a syntax error.
                self._trace.skip(lines[row])
                break
            is_incomplete = bool(self._open_blocks) or token.kind != "operator"
            if token.kind == "operator":
                words.close()
                if words.done or token.text != "\n" or joiner not in ("&&", "||", "|"):
                    self._run_list_item(words.done, _join_lines(lines, first_row, row), joiner, token.text)
                    joiner = token.text
                else:
                    is_incomplete = True
                words = _Words()
            else:
                self._add(words, token)
            if token.newline_count and (is_incomplete or self._open_blocks):
                end_row = row + token.newline_count + (token.kind != "body")
                self._trace.embedded_line_numbers.update(range(row + 1, end_row + 1))
            row += token.newline_count
            if token.kind in ("operator", "body"):
                first_row = row
        self._trace.dormant += [line for line in lines[row:] if line.text and not line.text.startswith("#")]
        self._trace.embedded_line_numbers.update(range(row + 1, len(lines)))

    def _add(self, words: _Words, token: Token) -> None:
        kind, content = token.kind, token.text
        if kind in ("blank", "heredoc", "redirection"):
            words.close()
            words.is_redirection_target |= kind == "redirection"
        elif kind == "folder":
            words.add(self._trace.folder)
        elif kind == "opaque":
            words.add(UNKNOWN)
        elif kind in ("literal", "escaped"):
            words.add(content)
        elif content in ("$@", "${@}"):
            words.done += self._arguments
            self._trace.spend(" ".join(self._arguments))
        elif kind == "bare" and content.startswith("$") and not words.assigning:
            for index, part in enumerate(self._expand(content).split()):  # Unquoted, it splits into words.
                if index:
                    words.close()
                words.add(part)
        elif kind in ("bare", "quoted"):
            if kind == "bare" and not words.open:
                content = _HOME.sub(r"\1${HOME}", content)
            words.add(self._expand(content))

    def _expand(self, text: str) -> str:
        def replace(match: re.Match[str]) -> str:
            escaped, braced, operator, default, plain = match.groups()
            name = braced or plain
            if escaped:
                return escaped.strip("\n")
            if name in ("PWD/", "PWD"):  # A launcher starts by changing to its own folder.
                return self._trace.folder + ("" if name == "PWD/" else ".")
            if not name or name == "0":
                return UNKNOWN
            value = self._get_value(name)
            if not default:
                return value
            if value == reference(name) and _PLAIN_DEFAULT.fullmatch(default):
                return reference(f"{name}:-{default}")  # The launcher chooses between them when it runs.
            is_empty = name in self._trace.empty_variables or self._locals.get(name) == ""
            if self._trace.concrete(value) or (operator == "-" and is_empty):
                return value
            return UNKNOWN if re.search("[\"']", default) else self._expand(_HOME.sub(r"\1$HOME", default))

        return _EXPANSION.sub(replace, text)

    def _get_value(self, name: str) -> str:
        if name.isdecimal():  # The script is run without arguments, so only "set --" defines any.
            index = int(name[:9]) - 1
            return self._trace.spend("".join(self._arguments[index : index + 1]))
        return self._trace.spend(self._locals[name]) if name in self._locals else self._trace.get(name)

    def _run_list_item(self, words: list[str], line: Line, joiner: str, terminator: str) -> None:
        """joiner is the operator before the command, and terminator the one after it."""
        is_skipped = (joiner, self._status) in (("&&", "failure"), ("||", "success"))
        is_reached = (
            joiner not in ("&&", "||")
            or (joiner == "&&" and self._status in ("success", "assumed"))
            or (joiner, self._status) == ("||", "failure")
        )
        words = list(itertools.dropwhile(_PREFIXES.__contains__, words))
        if words[:1] == ["function"]:
            words = words[2:]
        start = next((index for index, word in enumerate(words) if word not in ("{", *_PREFIXES)), len(words))
        self._open_blocks += [word for word in words[:start] if word == "{"]
        if words := words[start:]:
            if is_skipped and words[0] not in _OPENERS:
                self._trace.dormant.append(line)
            else:
                in_subshell = "|" in (joiner, terminator) or terminator == "&"
                is_launch = any(word.endswith("main.py") for word in words)
                certain = is_reached and not self._open_blocks and (is_launch or not in_subshell)
                self._command(words, line, certain=certain)
                self._status = self._get_status(words) if certain else "unknown"
        if terminator == "(":
            self._open_blocks.append("(")
        elif terminator == ")" and self._open_blocks[-1:] == ["("]:  # Otherwise it ends a case pattern.
            self._open_blocks.pop()
            self._status = "unknown"

    def _get_status(self, words: list[str]) -> _ExitStatus:
        match words:
            case ["[", "-n" | "-z" as test, value, "]"] if not (UNKNOWN in value or REFERENCE.search(value)):
                return "success" if bool(value) == (test == "-n") else "failure"
            case ["cd", directory] if directory == self._trace.folder:
                return "assumed"
        if words[0] in _ASSUMED_TO_SUCCEED or all(map(_ASSIGNMENT.match, words)):
            return "unknown" if UNKNOWN in "".join(words) else "assumed"
        return "assumed" if self._trace.after_guard and "radtune" in words[-1] else "unknown"

    def _command(self, words: list[str], line: Line, *, certain: bool) -> None:
        verb, *rest = words
        if verb in _OPENERS:
            self._open_blocks.append(verb)
        elif verb in _CLOSERS:
            del self._open_blocks[-1:]
        elif verb == "exit":
            self._ended = certain
        elif verb == "set" and rest[:1] == ["--"] and certain:
            self._arguments = rest[1:]
        elif verb == "set" and (signs := _ALLEXPORT.findall(" ".join(rest))) and rest[0] != "--":
            self._allexport = signs[-1] == "-" if certain else None
        elif verb in ("export", "unset") and not any(word in ("-n", "-f", "-p") for word in rest):
            for word in (word for word in rest if not word.startswith("-")):
                self._export_or_unset(verb, word, line, certain=certain)
        elif verb == "cp" and rest[-1:] and rest[-1].endswith("zluda.py"):
            self._trace.copied += [word for word in rest if word.endswith(".py")][:1]
        elif verb == "[" and self._get_status(words) != "unknown":
            return
        elif verb not in _NO_EFFECT or rest[:1] == ["--"]:
            self._assign_or_run(words, line, certain=certain)

    def _export_or_unset(self, verb: str, word: str, line: Line, *, certain: bool) -> None:
        name, equals, value = word.partition("=")
        local = self._locals.pop(name, None)
        if verb == "unset":
            self._trace.assign(name, "", line, certain=certain)
        elif equals or local is not None:
            self._export(name, value if equals else local or "", line, certain=certain)

    def _export(self, name: str, value: str, line: Line, *, certain: bool) -> None:
        self._trace.assign(name, value, line, certain=certain)
        if self._trace.env.get(name) == "":
            self._trace.empty_variables.add(name)

    def _assign_or_run(self, words: list[str], line: Line, *, certain: bool) -> None:
        leading = list(itertools.takewhile(_ASSIGNMENT.match, words))
        assignments = dict(word.split("=", 1) for word in leading)
        words = [word for word in words[len(leading) :] if word not in _PREFIXES]
        if any(word.endswith("main.py") for word in words):
            # These hold whenever this command runs, but are uncertain for any later launch.
            for name, value in assignments.items():
                self._export(name, value, line, certain=True)
            self._trace.run(words, line, certain=certain)
            for name in () if self._trace.started else assignments:
                self._trace.assign(name, "", line, certain=False)
        elif words:
            self._trace.run(words, line, certain=certain)
        else:
            for name, value in assignments.items():
                if name in self._trace.env or name == "PATH":
                    self._export(name, value, line, certain=certain)
                elif self._allexport is not False:
                    self._locals.pop(name, None)
                    self._export(name, value, line, certain=certain and self._allexport is True)
                else:
                    self._locals[name] = value if certain else UNKNOWN


def _join_lines(lines: list[Line], first_row: int, last_row: int) -> Line:
    if first_row == last_row:
        return lines[first_row]
    return Line(first_row + 1, " ".join(line.text for line in lines[first_row : last_row + 1]))
