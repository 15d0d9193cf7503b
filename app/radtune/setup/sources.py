"""Where downloads come from: the catalogue, and the user's mirrors."""

from pathlib import Path

from msgspec import Struct

from radtune.catalog.files import File
from radtune.catalog.packs import Catalog, load_catalog
from radtune.catalog.stack import Recipe
from radtune.changes import archives, download
from radtune.changes.uv import users_index
from radtune.core.errands import interruptibly
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job
from radtune.setup.choices import Request
from radtune.setup.preferences import load_preferences


class Download(Struct, frozen=True):
    url: str
    sha256: str | None = None


class Sources(Struct, frozen=True):
    catalog: Catalog
    request: Request

    @property
    def index(self) -> str | None:
        return self.request.index or users_index()

    def torch_index(self, recipe: Recipe) -> str | None:
        return self.request.torch_index or recipe.index or self.index

    def download_of(self, file: File) -> Download:
        return Download(download.source_of(file, self.request.mirror), file.sha256)

    def describe(self, file: File) -> str:
        return download.describe(file, self.request.mirror)

    def fetch(self, file: File, job: Job) -> Path:
        return interruptibly(lambda job: download.fetch(file, self.request.mirror, job), job)

    def discard(self, file: File) -> None:
        """For a file that turned out to be wrong, so that the next try fetches it again."""
        download.cached_path(file, self.request.mirror).unlink(missing_ok=True)

    def unpack(self, archive: Path, folder: Path, job: Job) -> None:
        archives.unpack(archive, folder, job, self._seven_zip)

    def _seven_zip(self, job: Job) -> Path:
        file = self.catalog.stack.seven_zip
        program = self.fetch(file, job)
        if not archives.is_program(program):
            self.discard(file)
            raise RadtuneError(f"The {program.name} that was downloaded is not a Windows program.")
        return program


def sources_for(request: Request) -> Sources:
    request = load_preferences().under(request)
    return Sources(load_catalog(request.catalog), request)
