"""Opening someone else's bundle. It gives text to show, and never a path, a command or a fix to apply."""

import zipfile
from pathlib import Path

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.files import decode
from radtune.core.findings import Finding
from radtune.core.untrusted import parse_foreign, read_members
from radtune.doctor.bundle import records
from radtune.doctor.diagnosis import replay
from radtune.doctor.observation import Observation
from radtune.machine.detect import detect
from radtune.setup.choices import Request

_READ = (records.HEADER, records.FINDINGS, records.OBSERVATION, records.PLAN, records.MACHINE)


class Received(Struct, frozen=True):
    path: Path
    members: dict[str, bytes]
    origin: str = ""

    def findings(self, request: Request) -> tuple[list[Finding], list[str]]:
        """Worked out again where the evidence is there, and which of them one click could fix."""
        if records.MACHINE in self.members and (seen := self.record(records.OBSERVATION, Observation)):
            diagnosis = replay(seen, detect(self.path), request)
            return diagnosis.findings, diagnosis.fixable
        if recorded := self.record(records.FINDINGS, records.Findings):
            return recorded.findings, []
        diagnosis = replay(Observation(), detect(self.path), request)
        return diagnosis.findings, []

    def plan(self) -> records.Plan | None:
        return self.record(records.PLAN, records.Plan)

    def record[T](self, name: str, kind: type[T]) -> T | None:
        if name not in self.members:
            return None
        return parse_foreign(decode(self.members[name]), kind, f"The {name} in {self.path}")


def open_bundle(path: Path | None) -> Received | None:
    """None if it is no zip, and so may be a bare machine.json."""
    if path is None or not zipfile.is_zipfile(path):
        return None
    if not (members := read_members(path, _READ)):
        raise BadInputError(f"{path} holds no {records.MACHINE}, so it is not a bundle.")
    header = Received(path, members).record(records.HEADER, records.Header)
    made = f", made by Radtune {header.radtune[:20]} on {header.time[:10]}" if header else ""
    return Received(path, members, f"From a bundle{made}. Its sender could have written anything in it.")
