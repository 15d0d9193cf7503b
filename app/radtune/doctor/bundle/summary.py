"""A bundle as Markdown. It reads only the bundle's files, so it cannot say more than they do."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping

from radtune.core.files import parse_record
from radtune.core.progress import format_bytes
from radtune.doctor.bundle import records
from radtune.machine import describe
from radtune.machine.detect import interpret
from radtune.machine.evidence import Evidence

_WIDTH = 100
_SECTION_CHARACTERS = 7000  # All of them together fit the 65,536 of a GitHub issue.
_ERROR_LINES = 40


def summarise(files: Mapping[str, str]) -> str:
    sections: dict[str, tuple[str, Callable[[str], Iterable[str]]]] = {
        records.ERROR: ("The error", _error),
        records.FINDINGS: ("Findings", _findings),
        records.MACHINE: ("This PC", _machine),
        records.CAPACITY: ("Memory and disk", _format_capacity),
        records.VERSIONS: ("Versions", _versions),
        records.FLAGS: ("Launch flags", _format_flags),
        records.FAILED_NODES: ("Custom nodes that failed", str.splitlines),
        records.ASSUMPTIONS: ("Assumptions", _assumptions),
        records.GAPS: ("Could not be read", str.splitlines),
    }
    parts = ["## Radtune report"]
    for name, (title, lines) in sections.items():
        if name in files:
            parts += f"### {title}", _verbatim("\n".join(lines(files[name])) or "None.")
    parts.append(f"Files: {', '.join(name for name in files if name != records.SUMMARY)}")
    return "\n\n".join(parts) + "\n"


def _verbatim(text: str) -> str:
    """In a fence that the text cannot close, no link, image, HTML or @mention has any effect."""
    if len(text) > _SECTION_CHARACTERS:
        text = text[:_SECTION_CHARACTERS] + "\n... (cut short)"
    return "```text\n" + re.sub("`{3,}", "'''", text) + "\n```"


def _error(text: str) -> list[str]:
    first, *rest = text.splitlines() or [""]
    return [*textwrap.wrap(first[:1000], _WIDTH), *(line[:170] for line in rest[-_ERROR_LINES:])]


def _findings(text: str) -> Iterator[str]:
    for finding in parse_record(text, records.Findings, records.FINDINGS).findings:
        sentence = f"{finding.severity.capitalize()} ({finding.id}): {finding.message}"
        yield textwrap.fill(sentence, _WIDTH, subsequent_indent="  ")
        if finding.evidence and finding.severity != "info":
            yield textwrap.indent(finding.evidence, "    ")


def _machine(text: str) -> Iterator[str]:
    machine = interpret(evidence := parse_record(text, Evidence, records.MACHINE))
    yield evidence.os.capitalize() + (f", build {evidence.windows.build}" if evidence.windows.build else "")
    for number, gpu in enumerate(machine.gpus):
        yield f"{'*' if number == machine.selected else ' '} {gpu.name}: {describe.gpu_details(gpu)}"
    yield from (describe.sdk_line(sdk, None) for sdk in evidence.hip_sdks)


def _format_capacity(text: str) -> list[str]:
    capacity = parse_record(text, records.Capacity, records.CAPACITY)
    return [
        f"RAM: {format_bytes(capacity.ram_bytes)}",
        f"Free disk: {format_bytes(capacity.free_disk_bytes)}",
    ]


def _format_flags(text: str) -> list[str]:
    return textwrap.wrap(" ".join(json.loads(text)), _WIDTH, break_on_hyphens=False)


def _versions(text: str) -> Iterator[str]:
    return (f"{name}: {version}" for name, version in json.loads(text).items())


def _assumptions(text: str) -> Iterator[str]:
    assumptions = parse_record(text, list[records.Assumption], records.ASSUMPTIONS)
    for outcome in ("failed", "held"):
        if ids := [assumption.id for assumption in assumptions if assumption.outcome == outcome]:
            yield textwrap.fill(f"{outcome.capitalize()}: {', '.join(ids)}", _WIDTH, break_on_hyphens=False)
    yield f"Not tested: {sum(assumption.outcome == 'not tested' for assumption in assumptions)}"
