"""A log, reduced to the lines whose form is known. A technical word alone does not keep a line."""

import functools
import itertools
import keyword
import re
from collections.abc import Iterator

from radtune.doctor.bundle.launcher_filter import filter_launcher_line, filter_variable
from radtune.doctor.bundle.locations import ABSOLUTE_PATH, URL, filter_path, filter_url
from radtune.doctor.bundle.message_filter import QUOTED, filter_message, filter_quoted
from radtune.doctor.bundle.source_messages import NO_MESSAGES, SourceMessages
from radtune.doctor.bundle.vocabulary import MODEL_EXTENSION, REDACTED
from radtune.doctor.log_scan import find_message_spans
from radtune.doctor.log_text import unquoted, unwrapped, wrap_width

WITHHELD = "REDACTED_LINE"
_MAX_LINE_LENGTH = 2000
_MIN_WRAPPED_LINE_COUNT = 3

# Forum quoting, a progress bar that the next message did not start a new line after, and the log level.
_PREFIX = re.compile(
    r"(?:> ?)*(?: *\d+%\|[ #\d\u2588-\u258f]*\| [\d/]+ \[[\d:<?,. its/]+\])?"
    r"(?:\[(?:INFO|DEBUG|DETAIL|(WARNING|ERROR|CRITICAL))\] ?)?"
)
_STARTUP = re.compile(r"MB, total RAM|\[START\] Security scan|Launching application via ZLUDA")
_SERVING = re.compile(r"got prompt|Prompt executed in|Exception during processing|To see the GUI")
_FRAME = re.compile(r'(\s*File ")([^"]+)(", line \d+(?:,? in [\w<>.]+)?)')
_CODE_SYNTAX = re.compile(r"[(=\[^~)]|\w\.\w+[.:]|\b(?:import|raise|return)\b")
_ECHOED_COMMAND = re.compile(r"(\(\w+\) |PS )?([A-Z]:\\[^>]*)>(.*)")
_VARIABLE = re.compile(r"([A-Z][A-Z\d]*_[A-Z\d_]+)( ?= ?)(.*)")
_NODE_IMPORT = re.compile(r"(\s*[\d.]+ seconds(?: \([A-Z]+ FAILED\))?: )(.*[\\/]custom_nodes[\\/].*)")
_NATIVE_FRAME = re.compile(r"\s*(?:#\d+ 0x[\da-f]{16} |0x[\dA-F]{16}, )")
_FAILURE = re.compile(
    r"\s*(?:\S{1,200}:\d+(?::\d+)?: )?(?:[\w.]*(?:Error|Exception|Warning|Interrupt|Exit)(?::|$)"
    r"|(?:[\w.():-]+ +){0,4}(?i:error|warning|exception|fatal|failed)(?: \w+| \[\w+\])?:"
    r"|[A-Z]:\\[^:]+:\d+(?::\d+)?: |!!! |[\xd7\u2570\u251c]|what\(\):|terminate called "
    r"|Exception (?:in|ignored|Code)|Fatal Python|Memory access fault|Radtune \d|\d{4}-[\d :,-]+ Radtune \d"
    r"|(?:Missing|Unexpected) key\(s\) in state_dict: |size mismatch for [\w.]+: copying a param)"
)
_CRASH = re.compile(
    r"(?:^|: line \d+: +\d+ )(?:Segmentation fault|Killed|Aborted|Bus error|Illegal instruction"
    r"|Floating point exception)(?: \(core dumped\))?(?=$| {2}| \S*python)"
)
# Kept only if every word of the line is allowlisted as well.
_STATUS = re.compile(
    r"\s*(?:\d+%\||Requested to load|(?:[Uu]n)?[Ll]oaded (?:completely|partially)|model_type"
    r"|model weight dtype|\d+ models unloaded|Model \w+ prepared|(?:VAE|CLIP/text encoder model) load device"
    r"|Using [\w -]+ attention|Using mixed precision|Found quantization|Detected mixed|Native ops"
    r"|(?:clip|unet) (?:missing|unexpected):|lora key not loaded|NOT LOADED|Missing VAE keys"
    r"|Processing interrupted|Stopped server|Output will be ignored"
    r"|Prompt (?:outputs failed validation|has no outputs)|Memory summary|(?:Unp|P)in error|FETCH |Device: "
    r"|The above exception|During handling of|(?:Current thread|Thread) 0x|Stack \(most recent"
    r"|Extension modules|\[Previous line repeated|(?:CUDA|HIP) kernel errors|For debugging consider"
    r"|Compile with `|Search for `|Warning, |Aborting|regex_error|Process exited with|std::bad_alloc"
    r"|\d+ errors? generated|\*\* |:: |-{9}|[\w.]+ version: |Set vram state|\.{3}<\d+ lines>)"
)
_VALIDATION_NODE = re.compile(r"\* (?:\(prompt\)|[\w|+.()-]+(?: [\w|+.()-]+){0,4} \d[\d:]*):")
_VALIDATION_ERROR = re.compile(
    r"(\s*- (?:Value not in list|Failed to convert an input value to a \w+ value"
    r"|Custom validation failed for node)"
    rf": \w+(?: - Invalid [a-z]+ file)?)(?:: ('[^',]+{MODEL_EXTENSION}'))?"
)
_VALIDATION_DETAIL = re.compile(
    r"\s*- (?:Required input is missing|Return type mismatch|Value [-\d.]+ (?:smaller|bigger)"
    r"|Bad linked input|Exception when validating|Dependency cycle|Invalid dynamic input)"
)
_INVALID_PROMPT = re.compile(r"""(invalid prompt: \{'type': '\w+', 'message': )(['"])(.*?)\2, 'details'""")
_KITCHEN_BACKEND = re.compile(
    r"(Found comfy_kitchen backend \w+: \{'available': \w+, 'disabled': \w+, 'unavailable_reason': )"
    r"""(['"]?)(.*)\2, 'capabilities'"""
)
# The node repeats the exception of a model patch, whose text is not Radtune's.
_QUOTED_EXCEPTION = re.compile(r"(?<=it failed: )|(?<=of this call: )")
_LOCATION_OR_STRING = re.compile(rf"(?P<url>{URL})|(?P<path>{ABSOLUTE_PATH})|{QUOTED}")


def filter_log(text: str, messages: SourceMessages = NO_MESSAGES, *, is_whole: bool) -> str:
    """`is_whole` is false if `text` may begin inside a job. Adjacent withheld lines become one."""
    runs = itertools.groupby(filter_log_lines(_undo_wrapping(text), messages, is_whole=is_whole))
    return "\n".join(line for key, run in runs for line in ([key] if key == WITHHELD else run))


def filter_log_lines(text: str, messages: SourceMessages = NO_MESSAGES, *, is_whole: bool) -> Iterator[str]:
    """Yield one line for each line of `text`."""
    first_job = _SERVING.search(text)
    is_startup = is_whole and not (first_job and first_job[0] not in ("got prompt", "To see the GUI"))
    source_indent = previous_body = ""
    for line in text.split("\n"):
        prefix = _PREFIX.match(line)
        assert prefix
        body = line[prefix.end() : _MAX_LINE_LENGTH]
        is_startup = not _SERVING.search(body) and (is_startup or bool(_STARTUP.search(body)))
        kept: str | None
        if frame := _FRAME.match(body):
            kept, source_indent = frame[1] + filter_path(frame[2]) + frame[3], "    "
        elif source_indent and body.startswith(source_indent) and (code := _filter_source_code(body)):
            kept, source_indent = code, "    "
        elif _VALIDATION_NODE.fullmatch(body) and previous_body.startswith(("Failed to validate", "  - ")):
            kept = body
        else:
            kept = _filter_line(body, messages, has_failure_level=bool(prefix[1]), is_startup=is_startup)
            source_indent = "  " if re.search(r"\.py:\d+: \w+Warning: ", body) else ""
        previous_body = body
        yield WITHHELD if kept is None or kept.strip() == REDACTED else prefix[0] + kept


def _undo_wrapping(text: str) -> str:
    """Join the lines that a console cut, since the second part of a line has no known form."""
    encoded = unquoted(text.replace("\xa0", " ").encode())  # A forum turns spaces into no-break spaces.
    width = wrap_width(encoded)
    # One message that repeats with other numbers also gives lines of equal length.
    line_starts = {line[:12] for line in encoded.split(b"\n") if len(line) == width}
    return unwrapped(encoded, width if len(line_starts) >= _MIN_WRAPPED_LINE_COUNT else None).decode()


def _filter_source_code(line: str) -> str | None:
    code = re.sub(QUOTED, filter_quoted, line).partition("#")[0].rstrip()
    adjacent_names = re.findall(r"\b(?=(\w+) +(\w+))", code)
    is_prose = any(not any(map(keyword.iskeyword, pair)) for pair in adjacent_names)
    return code if _CODE_SYNTAX.search(code) and not is_prose and not re.search("\"{3}|'{3}", code) else None


@functools.lru_cache(maxsize=4096)
def _filter_line(
    line: str, messages: SourceMessages, *, has_failure_level: bool, is_startup: bool
) -> str | None:
    if not line.strip(" .-=*^~|"):
        return line
    if (kept := _filter_fixed_format(line, messages)) is not None:
        return kept
    spans, source_spans = find_message_spans(line), messages.find_spans(line)
    is_failure = spans or has_failure_level or _FAILURE.match(line) or _VALIDATION_DETAIL.match(line)
    starts_with_message = source_spans and not re.search(r"\w", line[: source_spans[0][0]])
    if is_failure or starts_with_message:
        return filter_message(line, [*spans, *source_spans])
    if _STATUS.match(line) or (is_startup and re.search(r"[A-Za-z]{2}(?:\W? |\.\w)|[\\/]", line)):
        kept = filter_message(line)
        return None if kept.endswith(REDACTED) and not re.search(r"[\\/]REDACTED$", kept) else kept
    return (
        f"{REDACTED} . . ." if line.rstrip().endswith(". . .") else None
    )  # cmd.exe's pause, in any language.


def _filter_fixed_format(line: str, messages: SourceMessages) -> str | None:
    """Lines whose format tells which part is free text. None for any other line."""
    if line.startswith("Radtune: ") or _NATIVE_FRAME.match(line):
        own_text, *exception = _QUOTED_EXCEPTION.split(line, maxsplit=1)
        return _LOCATION_OR_STRING.sub(_filter_location_or_string, own_text) + "".join(
            filter_message(text, [*find_message_spans(text), *messages.find_spans(text)])
            for text in exception
        )
    if backend := _KITCHEN_BACKEND.match(line):
        return f"{backend[1]}{backend[2]}{filter_message(backend[3])}{backend[2]}}}"
    if crash := _CRASH.search(line):
        return crash[0].lstrip(": ")
    if command := _ECHOED_COMMAND.match(line):
        return f"{filter_path(command[2])}>{filter_launcher_line(command[3])}"
    if (variable := _VARIABLE.match(line)) and (
        value := filter_variable(variable[1], variable[3])
    ) != REDACTED:
        return variable[1] + variable[2] + value
    if node := _NODE_IMPORT.match(line):
        return node[1] + filter_path(node[2])
    if error := _VALIDATION_ERROR.match(line):
        return f"{error[1]}: {filter_path(error[2][1:-1]) if error[2] else REDACTED}"
    if error := _INVALID_PROMPT.match(line):
        class_type = re.search(r", 'class_type': '[\w |+.()-]{1,60}'", line)
        message = filter_message(error[3], messages.find_spans(error[3]))
        return f"{error[1]}'{message}'{class_type[0] if class_type else ''}}}"
    return None


def _filter_location_or_string(part: re.Match[str]) -> str:
    if part["url"]:
        return filter_url(part[0])
    return filter_path(part[0]) if part["path"] else filter_quoted(part)
