"""What the earlier pages have settled."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from radtune.setup.choices import Request

if TYPE_CHECKING:
    from radtune.machine.detect import Machine
    from radtune.setup.planner import Proposal
    from radtune.tuning.results import Result


@dataclass
class Answers:
    folder: Path | None = None
    machine: Machine | None = None
    request: Request = field(default_factory=Request)
    applied: Proposal | None = None
    result: Result | None = None
    new_install: bool = False
