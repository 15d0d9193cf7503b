"""A bundle before it is saved: its files, leaving some out, and writing the zip."""

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog import causes
from radtune.core.errors import BadInputError
from radtune.core.files import encode_record, parse_record, save_bytes
from radtune.core.findings import Finding
from radtune.doctor.bundle import records
from radtune.doctor.bundle.summary import summarise

_EVIDENCE = {
    *records.COMFYUI_LOGS,
    *(records.LAUNCHER, records.MACHINE, records.PACKAGES, records.PROBE, records.VARIABLES),
}
# Each of these restates the others, and so goes when one of them does.
_MADE_FROM = {
    records.OBSERVATION: _EVIDENCE,
    records.PLAN: {records.LAUNCHER, records.MACHINE, records.VARIABLES},
    records.FLAGS: {records.LAUNCHER},
    records.FAILED_NODES: set(records.COMFYUI_LOGS),
    records.ASSUMPTIONS: {records.MACHINE, records.PROBE, records.TUNING},
}


class Bundle(Struct, frozen=True):
    files: dict[str, str]  # Already redacted.

    @property
    def summary(self) -> str:
        return summarise(self.files)

    @property
    def descriptions(self) -> dict[str, str]:
        return {name: records.DESCRIPTIONS[name] for name in self.files}

    def text_of(self, name: str) -> str:
        if name not in self.files:
            raise BadInputError(f"This bundle has no {name}. It has {', '.join(self.files)}.")
        return self.files[name]

    def without(self, left_out: Iterable[str]) -> Bundle:
        """Also without what the other files quote from those."""
        gone = set(left_out)
        for name in gone:
            self.text_of(name)
        gone |= {name for name, sources in _MADE_FROM.items() if sources & gone}
        files = {name: text for name, text in self.files.items() if name not in {*gone, records.SUMMARY}}
        if records.VARIABLES in gone and records.MACHINE in files:
            machine = json.loads(files[records.MACHINE])
            files[records.MACHINE] = encode_record({**machine, "variables": {}}).decode()
        if gone & _EVIDENCE and records.FINDINGS in files:
            files[records.FINDINGS] = _findings_without_quotations(files)
        if records.SUMMARY in self.files.keys() - gone:
            files = {records.SUMMARY: summarise(files), **files}
        return Bundle(files)


def save(bundle: Bundle, path: Path, left_out: Iterable[str] = ()) -> None:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in bundle.without(left_out).files.items():
            archive.writestr(name, text.encode(errors="replace"))
    save_bytes(path, packed.getvalue())


def _findings_without_quotations(files: dict[str, str]) -> str:
    """Evidence does not say where it is from, so a line stays only if a remaining file has it too."""
    remaining = "\n".join(text for name, text in files.items() if name != records.FINDINGS)
    stock = {cause.id: causes.finding(cause.id) for cause in causes.all_causes()}
    findings = [
        replace(
            stock.get(finding.id) or Finding(finding.id, "info", "Its details were left out."),
            severity=finding.severity,
            evidence="\n".join(line for line in finding.evidence.splitlines() if line.strip() in remaining),
        )
        for finding in parse_record(files[records.FINDINGS], records.Findings, records.FINDINGS).findings
    ]
    return encode_record(records.Findings(findings=findings)).decode()
