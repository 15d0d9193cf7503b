"""Split a shell script into tokens. Quoted text, substitutions and here-documents never become commands."""

import re
from collections.abc import Iterator

from msgspec import Struct

from radtune.launcher.trace import UNKNOWN

_TOKEN = re.compile(
    r"""(?P<folder>(?P<quote>"?)\$\(dirname\ (?:--\ )?(?P<inner_quote>"?)\$(?:0|\{BASH_SOURCE\[0\]\})
        (?P=inner_quote)\)(?P=quote)(?=[\s;]|$))
    |(?P<heredoc>\d?<<(?P<strip_tabs>-?)[ \t]*(?P<delimiter>(?:'[^'\n]*'|"[^"\n]*"|[^\s;|&<>()'"])+))
    |(?P<redirection>(?:(?<![^\s;|&])\d|&)?(?:<<<|>>|[<>][&|]?))
    |(?P<nested>\$\(|(?<==)\(|["`])|(?P<opaque>\$'(?:\\.|[^'\\])*+')
    |(?P<operator>&&|\|\||[;\n|&()])|(?P<blank>[ \t]+)|(?P<continuation>\\\n)
    |'(?P<literal>[^']*)'|\\(?P<escaped>.)|(?P<unclosed>')
    |(?P<bare>[^\s;|&'"`\\$<>()]+|\$\{[^{}]*\}|\$[\w@*#?$!]\w*|.)
    """,
    re.VERBOSE | re.DOTALL,
)
# For each opening delimiter: the text that is special before its closing delimiter.
_SPECIAL_TEXT = {
    '"': re.compile(r'\\.|\$\(|["`]', re.DOTALL),
    "`": re.compile(r"\\.|`", re.DOTALL),
    "(": re.compile(r"""\\.|'[^']*'|[()"`]""", re.DOTALL),
}
_CLOSING_DELIMITERS = {'"': '"', "`": "`", "(": ")"}


class Token(Struct, frozen=True):
    kind: str  # A group name of _TOKEN, "quoted", or "body" for the lines of a here-document.
    text: str
    newline_count: int


def tokenize(text: str) -> Iterator[Token]:
    """text must end in a newline. An "unclosed" token, which is a syntax error, is the last."""
    index, is_word_start = 0, True
    heredocs: list[tuple[str, str]] = []  # Each delimiter, with the characters to strip before it.
    while index < len(text):
        if is_word_start and text[index] == "#":
            index = text.index("\n", index)
        match = _TOKEN.match(text, index)
        assert match is not None and match.lastgroup is not None
        kind, content, end = match.lastgroup, match[match.lastgroup], match.end()
        if kind == "nested":
            kind, content, end = _scan_nested(text, end, content[-1])
        elif kind == "heredoc":
            heredocs.append((re.sub(r"""['"\\]""", "", match["delimiter"]), "\t" * bool(match["strip_tabs"])))
        yield Token(kind, content, text.count("\n", index, end))
        if kind == "unclosed":
            return
        index = end
        if kind != "continuation":
            is_word_start = kind in ("operator", "blank")
        if heredocs and (kind, content) == ("operator", "\n"):
            for delimiter, indentation in heredocs:
                index = _skip_heredoc(text, index, delimiter, indentation)
            heredocs.clear()
            yield Token("body", "", text.count("\n", end, index))


def _scan_nested(text: str, index: int, opening: str) -> tuple[str, str, int]:
    """Return the kind, content and end index of a quoted string, a substitution or an array."""
    stack, parts = [opening], []
    while stack:
        match = _SPECIAL_TEXT[stack[-1]].search(text, index)
        if match is None:
            return "unclosed", "", index
        special, is_outermost = match[0], len(stack) == 1
        if special == _CLOSING_DELIMITERS[stack[-1]]:
            stack.pop()
            special = ""
        elif not special.startswith(("\\", "'")):
            stack.append(special[-1])
            special = UNKNOWN
        if is_outermost:
            parts += [text[index : match.start()], special]
        index = match.end()
    return ("quoted", "".join(parts), index) if opening == '"' else ("opaque", "", index)


def _skip_heredoc(text: str, index: int, delimiter: str, indentation: str) -> int:
    while index < len(text):
        start, index = index, text.index("\n", index) + 1
        if text[start : index - 1].lstrip(indentation) == delimiter:
            break
    return index
