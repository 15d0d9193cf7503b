"""The one way from gathered facts to a bundle's files: each field goes through the filter for its origin."""

import os
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from radtune.catalog.causes import all_causes
from radtune.core.files import encode_record
from radtune.core.processes import last_line
from radtune.core.untrusted import printable, printable_value
from radtune.doctor.bundle import records
from radtune.doctor.bundle.launcher_filter import (
    filter_arguments,
    filter_command_line,
    filter_launcher,
    filter_launcher_line,
    filter_variable,
)
from radtune.doctor.bundle.locations import ABSOLUTE_PATH, URL, filter_file_name, filter_path, filter_url
from radtune.doctor.bundle.log_filter import filter_log, filter_log_lines
from radtune.doctor.bundle.message_filter import filter_message, filter_words
from radtune.doctor.bundle.source_messages import SourceMessages
from radtune.doctor.bundle.vocabulary import find_dropped_words, is_technical, replace_words
from radtune.doctor.observation import Observation

_LOCATION = re.compile(rf"(?P<url>{URL})|(?P<path>{ABSOLUTE_PATH})")
_LOCATION_OR_FILE = re.compile(rf"{_LOCATION.pattern}|(?<![\w.%~-])(?!\d+\.\d)[\w-]++(?:\.[\w-]++)+")
_CITED_LINE = re.compile(
    r"(?s)((?:Not carried over, )?line \d+: |Switched off: |Write it exactly so: "
    r"|Your setting applies again: |Check (?=--))(.*?)( \(since [^\n]*| in your settings: [^\n]*)?\Z"
)
_PROSE_FIELDS = {"message", "fix", "failure", "obstacle", "carry_over", "summary", "details", records.JOURNAL}


class Output(msgspec.Struct, frozen=True):
    """What a process printed, which may hold a prompt anywhere."""

    printed: str
    is_whole: bool
    heading: str = ""  # Radtune's own error message about it.


class KnownText(msgspec.Struct, frozen=True):
    """Text that is safe because a program's source has it."""

    messages: SourceMessages
    launcher_comments: frozenset[str]


def filter_parts(parts: Mapping[str, Any], observation: Observation, known_text: KnownText) -> dict[str, str]:
    """Render each of `parts` as the text of a file, without anything that is not known to be safe."""
    launcher = printable(parts.get(records.LAUNCHER, ""))
    field_filter = _FieldFilter(launcher, observation, parts[records.MACHINE].hip_failures, known_text)
    files = {}
    for name, part in parts.items():
        if isinstance(part, Output):
            printed = filter_log(printable(part.printed), known_text.messages, is_whole=part.is_whole)
            files[name] = field_filter.hide_names(_filter_error(printable(part.heading)) + printed)
        else:
            plain = printable_value(msgspec.to_builtins(part, enc_hook=os.fspath))
            filtered = field_filter.filter_field(name, plain)
            files[name] = filtered if isinstance(filtered, str) else encode_record(filtered).decode()
    return files


class _FieldFilter:
    def __init__(
        self, launcher: str, observation: Observation, hip_failures: Iterable[str], known_text: KnownText
    ) -> None:
        self._messages, self._own_comments = known_text.messages, known_text.launcher_comments
        commands = re.sub(r"(?im)^[ \t@]*(?:rem\b|::|#).*", "", launcher)  # No sentence quotes a comment.
        self._launcher_words = find_dropped_words(commands, filter_launcher(commands))
        probe, log = observation.probe, observation.log
        verdicts = [facts.verdict for facts in (probe, log) if facts and facts.verdict]
        findings = [*observation.read, *(finding for verdict in verdicts for finding in verdict.findings)]
        outputs = [probe.output if probe else "", *(finding.evidence for finding in findings)]
        self._process_output = printable("\n".join(outputs))
        # Text that other fields quote whole, with its filtered form.
        self._quotations = {
            lead + line: lead + filter_log(line, self._messages, is_whole=False)
            for output in map(printable, outputs)
            if output.strip() and (line := last_line(output).rstrip("."))
            for lead in (": ", "(")
        } | {failure: _filter_error(failure) for failure in map(printable, hip_failures) if failure}
        self._catalog_texts = {text for cause in all_causes() for text in (cause.sentence, cause.advice)}
        self._account_names = _compile_account_names()

    def filter_field(self, key: str, value: Any) -> Any:
        """`key` is the name of the JSON field or of the file that holds `value`."""
        match key, value:
            case "env" | "settings" | "variables" | records.VARIABLES, dict():
                return {
                    self.hide_names(name): self.hide_names(filter_variable(name, text))
                    for name, text in value.items()
                }
            case "args" | "flags" | "own_flags" | records.FLAGS, list():
                return list(map(self.hide_names, filter_arguments(value)))
            case _, {"target": str(target), "details": str(details)} if target.endswith((".bat", ".sh")):
                step = self.filter_field(key, {**value, "details": None})
                return step | {"details": self.hide_names(filter_launcher(details, self._own_comments))}
            case _, {"id": "doctor-stopped", "evidence": str(evidence)}:
                message, newline, stack_trace = evidence.partition("\n")
                kept = _filter_error(message + newline) + filter_log(stack_trace, is_whole=False)
                return {**value, "evidence": self.hide_names(kept)}
            case _, dict():
                return {name: self.filter_field(name, item) for name, item in value.items()}
            case _, list():
                return [self.filter_field(key, item) for item in value]
            case _, str() if value not in self._catalog_texts:
                return self.hide_names(self._filter_string(key, value))
        return value

    def hide_names(self, text: str) -> str:
        return self._account_names.sub("REDACTED_USER", text)

    def _filter_string(self, key: str, text: str) -> str:
        match key:
            case records.LAUNCHER:
                return filter_launcher(text, self._own_comments)
            case "output":
                return filter_log(text, self._messages, is_whole=False)
            case "evidence":
                return "\n".join(self._filter_evidence(text))
            case "hip_failures" | records.GAPS:
                return "\n".join(map(_filter_error, text.split("\n")))
            case "target" | "path" | "python" | "name" | "folder" | "files" | "git_blockers" | "cuda_device":
                return "\n".join(map(filter_path, text.split("\n")))
        return self._filter_prose(text) if key in _PROSE_FIELDS else _LOCATION.sub(_filter_location, text)

    def _filter_evidence(self, text: str) -> Iterator[str]:
        """A merged finding mixes lines that a process printed with cited launcher lines and Radtune's own."""
        for line, kept in zip(
            text.split("\n"), filter_log_lines(text, self._messages, is_whole=False), strict=True
        ):
            is_output = line in self._process_output and not re.match(r"line \d+: ", line)
            if is_output:
                yield kept
            elif arguments := re.match(r"((?:ComfyUI's a|A)rguments: )(.*)", line):
                yield arguments[1] + filter_command_line(arguments[2])
            else:
                yield (
                    filter_launcher_line(line) if re.match(r"[A-Z_\d]+=", line) else self._filter_prose(line)
                )

    def _filter_prose(self, text: str) -> str:
        """Radtune's own sentences, which may quote a launcher, a process's last line or a file name."""
        for quotation, filtered in self._quotations.items():
            text = text.replace(quotation, filtered)
        if cited := _CITED_LINE.match(text):
            text = cited[1] + filter_launcher_line(cited[2]) + (cited[3] or "")
        return replace_words(_LOCATION_OR_FILE.sub(_filter_location, text), self._launcher_words)


def _filter_location(match: re.Match[str]) -> str:
    if match["url"]:
        return filter_url(match[0])
    return filter_path(match[0]) if match["path"] else filter_file_name(match[0])


def _filter_error(message: str) -> str:
    """Radtune's error messages quote another program after a colon."""
    own_text, colon, quoted = message.removesuffix("\n").partition(": ")
    return filter_words(own_text) + colon + filter_message(quoted) + "\n" * message.endswith("\n")


def _compile_account_names() -> re.Pattern[str]:
    """This PC's user and host names, which can also be part of a model's name or a repository's URL."""
    variables = (os.environ.get(name, "") for name in ("USERNAME", "USER", "COMPUTERNAME", "USERDOMAIN"))
    words = re.findall(r"[^\W_]{3,}", " ".join([Path.home().name, socket.gethostname(), *variables]))
    names = "|".join(re.escape(word) for word in words if not is_technical(word)) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])", re.IGNORECASE)
