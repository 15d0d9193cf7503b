"""The text of an error message, which can quote a prompt or a file name anywhere."""

import re
from collections.abc import Sequence

from radtune.doctor.bundle.locations import ABSOLUTE_PATH, URL, filter_path, filter_url
from radtune.doctor.bundle.vocabulary import MODEL_EXTENSION, REDACTED, is_technical

QUOTED = r"""(?<![\w'"])[bfr]{0,2}(?P<quote>['"])(?P<content>(?:\\.|(?!(?P=quote)(?!\w)).)*+)(?P=quote)?"""
# Names that come from source code, recognised by their form or by the words around them.
_CODE_NAME = (
    r"(?:module named|attribute|import name|keyword argument|positional arguments?:|' from) '[\w.]+'"
    r"|'[\w.]+' (?:object|is not defined|has no attribute(?: '\w+')?)|<class '[\w.]+'>|\b\w[\w.]{0,80}\(\)"
    r"|(?:Requested to load|model_type) [A-Z]\w*|Model \w+ prepared"
    r"|\b(?:\w{1,40}\.){0,6}[A-Z]\w{0,60}(?:Error|Exception|Warning)\b"
    r"|\b(?:hip|cuda|miopen|cublas|cudnn)[A-Z]\w+|\brocblas_\w+|\b(?:CU|HIP)[A-Z]*_[A-Z_]+\b"
    r"|\bgfx[\da-f]{3,4}\b|\b0x[\dA-Fa-f]{1,16}\b|\b(?:std|at|c10|torch\w*)::[\w:]+"
    r"|(?<![\w.])[\w.]{1,200}\.(?:weight|bias|alpha)\b|\b[\w-]{1,60}[=<>~]=\d[\w.+]*"
    r"|\b\d+\.\d+[\da-z.]{0,20}\+(?:rocm|cu|cpu|git)[\w.]*|(?<![\w-])--[a-z][a-z\d_-]*"
    r"|\(tags/v[\w.]+:\w+, [\w ,:]{20,22}\)|\((?:main|default), [\w ,:]{20,22}\)|\bMSC v\.\d+"
)
# Private whatever words follow: an input's label, prompt markup, an IPv6 address, a SID, non-ASCII text.
_USER_INPUT = (
    r"(?i:\b(?:\w{1,20}_)?(?:(?:prompt|text|caption|token|user)(?:=|: (?!['\"{]))|(?:key|host|proxy)=))"
    r"|<[a-z]+:|\([\w ]{1,60}:\d\.\d+\)|\b[23][\da-f]{3}:[\da-f]{0,4}:|\bS-1-\d"
    r"|[^\x00-\x7f\u2014\u2500-\u25b6\xd7]"
)
_TOKEN = re.compile(
    rf"(?P<url>{URL})|(?P<path>{ABSOLUTE_PATH})|(?P<code>{_CODE_NAME})"
    rf"""|(?!['"]\[?['"]\S)(?P<quoted>{QUOTED})"""
    rf"|(?P<input>{_USER_INPUT})|(?P<word>\w(?:[\w.+\\/@-]*\w)?)"
)
_QUOTED_PATH = re.compile(rf"(?:[A-Za-z]:|\.{{0,2}})[\\/].*|[^,]*{MODEL_EXTENSION}")


def filter_message(text: str, message_spans: Sequence[tuple[int, int]] = ()) -> str:
    """Keep `text` up to its first word that is not allowlisted, and again from each known message."""
    pieces: list[str] = []
    position, is_dropping = 0, False
    for token in _TOKEN.finditer(text):
        first, last = token.span("content" if token["quoted"] else 0)
        if is_dropping and not any(start < last and first < end for start, end in message_spans):
            continue
        is_message = any(start <= first and last <= end + 1 for start, end in message_spans)
        kept = token[0] if is_message else _filter_token(token)
        if not is_dropping:
            pieces += text[position : token.start()], kept or REDACTED
        elif kept:
            pieces += " ", kept
        # A label such as "prompt: " can end a known message, and what follows it is still the user's.
        is_label = token["input"] and not any(start <= last < end for start, end in message_spans)
        if kept and is_label:
            pieces.append(REDACTED)
        position, is_dropping = token.end(), kept is None or bool(is_label)
    return "".join(pieces) + ("" if is_dropping else text[position:])


def filter_words(text: str) -> str:
    """Replace single tokens and keep the rest, for a sentence of Radtune's that may name the user's files."""
    return _TOKEN.sub(lambda token: _filter_token(token) or REDACTED, text)


def filter_quoted(match: re.Match[str]) -> str:
    """A string literal is kept if it is a path, a URL or one technical token."""
    content = match["content"]
    if re.fullmatch(URL, content):
        kept = filter_url(content)
    elif _QUOTED_PATH.fullmatch(content):
        kept = filter_path(content)
    else:
        is_known = " " not in content and filter_message(content) == content
        kept = content if is_known else REDACTED
    start, end = (offset - match.start() for offset in match.span("content"))
    return match[0][:start] + kept + match[0][end:]


def _filter_token(token: re.Match[str]) -> str | None:
    match token.lastgroup:
        case "url":
            return filter_url(token[0])
        case "path":
            return filter_path(token[0])
        case "quoted":
            return filter_quoted(token)
        case "code":
            return token[0]
        case "word" if "@" not in token[0] and all(map(is_technical, re.split(r"[\\/]", token[0]))):
            return filter_path(token[0])
    return None
