"""Things worth telling the user that do not stop the work."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    id: str
    severity: Literal["error", "warning", "info"]
    message: str
    evidence: str = ""
    fix: str = ""

    @property
    def text(self) -> str:
        return f"{self.message} {self.fix}".strip()
