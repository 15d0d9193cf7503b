"""What the steps that download an archive into the install have in common."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from radtune.catalog.files import File
from radtune.core.errors import ANTIVIRUS_ADVICE, CancelledError, RadtuneError
from radtune.core.files import encode_record, load_record, sha256_of
from radtune.core.progress import Job
from radtune.core.trees import remove_tree
from radtune.setup.sources import Sources

RECEIPT = "pack.json"


class Receipt(Struct, frozen=True):
    format: Literal[1]
    url: str
    sha256: str
    hip: str


def receipt_in(folder: Path) -> Receipt | None:
    return load_record(folder / RECEIPT, Receipt) if (folder / RECEIPT).is_file() else None


class Unpacked(Struct, frozen=True):
    target: Path
    file: File
    hip: str
    sources: Sources

    @property
    def details(self) -> str:
        return f"{self.sources.describe(self.file)} It is an unsigned community build."

    def receipt(self) -> Receipt | None:
        return receipt_in(self.target)

    def fetch(self, job: Job) -> Path:
        return self.sources.fetch(self.file, job)

    def arrange(self, unpacked: Path, destination: Path, job: Job) -> None:
        """Check the archive's contents, and move what is wanted of them."""
        raise NotImplementedError

    def build(self, destination: Path, job: Job) -> None:
        unpacked = destination.with_suffix(".unpacked")
        try:
            archive = self.fetch(job)
            destination.mkdir()
            receipt = Receipt(1, self.file.url, sha256_of(archive), self.hip)
            self.sources.unpack(archive, unpacked, job)
            self.arrange(unpacked, destination, job)
        except FileNotFoundError as error:
            message = f"A file of {self.file.file_name} vanished as it was written. {ANTIVIRUS_ADVICE}"
            raise RadtuneError(message, str(error)) from error
        except CancelledError:
            raise
        except RadtuneError:
            self.sources.discard(self.file)
            raise
        (destination / RECEIPT).write_bytes(encode_record(receipt))
        remove_tree(unpacked)
