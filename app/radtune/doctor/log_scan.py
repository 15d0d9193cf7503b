"""One pass over a log that keeps the last few places where each message of the rules appears.

Messages are looked for in squeezed text: lower-case ASCII without spacing, quotes or forum marks. No wrapping
or quoting can then split one.
"""

import bisect
import collections
import functools
import itertools
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from radtune.catalog.causes import GAP, cause_table
from radtune.doctor.log_text import readable, unquoted, unwrapped, wrap_width

_MARGIN = 2**15  # How much text around a message is at hand. Holds a long traceback.
_NEARBY = 6000
_PAGE = 1024
_GAP = rb".{0,300}?"
_REACH = 500  # The longest message, with its gap.
_KEPT = 6
_TRIES = 48  # Per message and block, which bounds the work on a log that repeats one line.
_LINE_REACH = 400
_PROMPT_REACH = 1500

_LOWER = bytes(range(256)).lower()
_DROPPED = bytes(range(33)) + b">'\"`*" + bytes(range(127, 256))

_QUOTED_BY_USER = re.compile(
    rb"""^\s*(?:raise\s|echo\s|rem\s)
    | \b(?:prompts?|text|caption|positive|negative|wildcard|string|title|widgets_values|filename)
      (?:_\w+)?["']?\s*[:=]""",
    re.IGNORECASE | re.VERBOSE,
)
_FAILURE_WORD = re.compile(rb"(?i)error|exception|fail")
_REST_OF_FILE_NAME = re.compile(rb"(?i)[\w ()-]{0,40}\.(?:png|jpe?g|webp|mp4|json|safetensors|ckpt|gguf)\b")
_CHAINED = re.compile(r"(?:exceptionoccurred|followingexception):traceback\(")
_NEXT_EVENT = re.compile(r"traceback\(most|gotprompt|totalram|startingserver|pressanykey")
_NODE_IMPORT = re.compile(r"moduleforcustomnodes|inload_custom_node|failedtoexecutestartup-script")


class Hit(Struct, frozen=True):
    at: int  # In the squeezed log.
    before: str  # Squeezed, as is after.
    after: str  # From the message's start on.
    lead: bytes  # The real text before it.
    message: bytes
    rest: bytes

    @property
    def lines(self) -> str:
        lead, rest = (
            self.lead[-_LINE_REACH:].rpartition(b"\n")[2],
            self.rest[:_LINE_REACH].partition(b"\n")[0],
        )
        return readable(lead + self.message[: 2 * _REACH] + rest).strip()

    @property
    def event(self) -> str:
        """The squeezed text from here to whatever happens next, through chained tracebacks."""
        text = _CHAINED.sub("", self.after)
        following = _NEXT_EVENT.search(text, 1)
        return text[: following.start()] if following else text

    @property
    def in_node_import(self) -> bool:
        own_line = squeeze(self.lead[-_LINE_REACH:].rpartition(b"\n")[2]).decode()
        return bool(_NODE_IMPORT.search(own_line + self.event) or _NODE_IMPORT.search(self.before[-60:]))

    def whole_lines(self) -> tuple[bytes, bytes]:
        """The real text just before the message and from it on, with a console's wrapping undone."""
        lead, rest = unquoted(self.lead[-_PROMPT_REACH:]), unquoted(self.message + self.rest[:_PROMPT_REACH])
        column = len(lead.rpartition(b"\n")[2])
        width = wrap_width(lead + rest)
        return unwrapped(lead, width), unwrapped(b" " * column + rest, width)[column:]


class Scan(Struct, frozen=True):
    hits: dict[str, list[Hit]]  # By message, oldest first.
    end: bytes

    def of(self, messages: Iterable[str]) -> list[Hit]:
        found = (hit for message in messages for hit in self.hits.get(message, ()))
        return sorted(found, key=lambda hit: hit.at)

    def landmarks(self, name: str) -> list[Hit]:
        return self.of(cause_table().landmarks[name])


def squeeze(text: bytes) -> bytes:
    return text.translate(_LOWER, _DROPPED)


def scan(blocks: Iterable[bytes]) -> Scan:
    hits: dict[str, list[Hit]] = collections.defaultdict(list)
    text = b""
    for window in _windows(blocks):
        text = window.text
        for message in _messages():
            if message.letters <= window.letters and (found := window.last_hits(message)):
                hits[message.text] = (hits[message.text] + found)[-_KEPT:]
    return Scan(dict(hits), text[-_NEARBY:])


def find_message_spans(line: str) -> list[tuple[int, int]]:
    """The fixed parts of the rules' messages in `line`, except those that a prompt is likely to contain."""
    raw = line.encode("ascii", "replace").replace(b"?", b" ")  # One byte for each character.
    squeezed, landmarks = squeeze(raw), cause_table().landmarks
    matches = [
        match
        for message in _messages()
        if message.key in squeezed and message.text not in (*landmarks["any_error"], *landmarks["card"])
        if (match := message.pattern.search(squeezed))
    ]
    if not matches:
        return []
    offsets = [offset for offset, byte in enumerate(raw) if byte not in _DROPPED]
    return [
        (offsets[match.start(part)], offsets[match.end(part) - 1] + 1)
        for match in matches
        if not _is_quoted_by_user(raw[: offsets[match.start()]])
        for part in range(1, match.re.groups + 1)
    ]


class _Message(Struct, frozen=True):
    text: str
    key: bytes  # Its longest fixed part, which a plain search finds many times faster than a pattern.
    letters: frozenset[int]
    pattern: re.Pattern[bytes]


@functools.cache
def _messages() -> list[_Message]:
    messages = []
    for text in sorted(cause_table().messages):
        parts = [squeeze(part.encode()) for part in text.split(GAP)]
        pattern = re.compile(_GAP.join(b"(%s)" % re.escape(part) for part in parts))
        messages.append(_Message(text, max(parts, key=len), frozenset(b"".join(parts)), pattern))
    return messages


class _Window:
    """A stretch of the log with margins. Only messages between first and last are its own."""

    def __init__(self, text: bytes, first: int, last: int, squeezed_before_first: int) -> None:
        self.text = text
        pages = [squeeze(text[start : start + _PAGE]) for start in range(0, len(text), _PAGE)]
        self.squeezed = b"".join(pages)
        self.page_starts = [0, *itertools.accumulate(map(len, pages))]
        self.letters = {byte for byte in range(33, 127) if byte in self.squeezed}
        self.first = len(squeeze(text[:first]))
        self.last = len(self.squeezed) - len(squeeze(text[last:]))
        self.offset = squeezed_before_first - self.first

    def last_hits(self, message: _Message) -> list[Hit]:
        found: list[Hit] = []
        end = self.last + len(message.key) - 1
        for _ in range(_TRIES):
            at = self.squeezed.rfind(message.key, self.first, end)
            if at < 0 or len(found) == _KEPT:
                break
            end = at + len(message.key) - 1
            if (span := self._span(message, at)) and not _is_mention(hit := self._hit(*span)):
                found.append(hit)
        return found[::-1]

    def _span(self, message: _Message, at: int) -> tuple[int, int] | None:
        if match := message.pattern.match(self.squeezed, at, at + _REACH):
            return match.span()
        nearby = message.pattern.finditer(self.squeezed, max(0, at - _REACH), at + _REACH)
        return next((match.span() for match in nearby if match.start() <= at < match.end()), None)

    def _hit(self, start: int, end: int) -> Hit:
        real_start, real_end = self._real(start), self._real(end - 1) + 1
        real_end = min(real_end, real_start + _NEARBY)
        return Hit(
            self.offset + start,
            self.squeezed[max(0, start - _NEARBY) : start].decode(),
            self.squeezed[start : start + _MARGIN // 2].decode(),
            self.text[max(0, real_start - _NEARBY // 2) : real_start],
            self.text[real_start:real_end],
            self.text[real_end : real_end + _MARGIN],
        )

    def _real(self, at: int) -> int:
        number = bisect.bisect_right(self.page_starts, at) - 1
        page = self.text[number * _PAGE : (number + 1) * _PAGE]
        wanted = at - self.page_starts[number]
        return number * _PAGE + bisect.bisect_right(
            range(len(page)), wanted, key=lambda index: len(squeeze(page[: index + 1]))
        )


def _windows(blocks: Iterable[bytes]) -> Iterator[_Window]:
    text, first, passed = b"", 0, 0
    for block in blocks:
        text += block
        if len(text) > 4 * _MARGIN:
            window = _Window(text, first, len(text) - _MARGIN, passed)
            yield window
            text, first, passed = text[-2 * _MARGIN :], _MARGIN, window.offset + window.last
    yield _Window(text, first, len(text), passed)


def _is_mention(hit: Hit) -> bool:
    """Whether the words are only quoted: in a prompt, a file's name or a line of source code."""
    if _REST_OF_FILE_NAME.match(hit.rest):
        return True
    own = hit.lead[-_PROMPT_REACH:].rpartition(b"\n")[2]
    if any(word in hit.before[-_LINE_REACH:] for word in ("prompt:", "text:", "caption:", "tive:")):
        own = hit.whole_lines()[0].rpartition(b"\n")[2]
    return _is_quoted_by_user(own)


def _is_quoted_by_user(line_start: bytes) -> bool:
    label = _QUOTED_BY_USER.search(line_start)
    return label is not None and not _FAILURE_WORD.search(line_start[: label.start()])
