"""A short account of each install that was found, broken ones included."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct

from radtune.catalog import routes
from radtune.catalog.routes import RouteName
from radtune.comfy.install import KIND_NAMES, Install, Kind
from radtune.comfy.runtime import inspect
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.machine.detect import Machine
from radtune.setup.target import installed_route


class Summary(Struct, frozen=True):
    path: Path
    kind: Kind
    python: Path | None
    python_version: str | None = None
    torch: str | None = None
    route: RouteName | None = None
    zluda_version: str | None = None
    comfyui_version: str | None = None
    flags: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def line(self) -> str:
        if self.route is None:
            return self.problem or ""
        parts = [
            KIND_NAMES[self.kind],
            self.comfyui_version and f"version {self.comfyui_version}",
            f"{routes.route(self.route).title} {self.zluda_version or ''}".strip(),
            f"PyTorch {self.torch}",
            self.python_version and f"Python {self.python_version}",
        ]
        return ", ".join(part for part in parts if part)


def survey(installs: Sequence[Install], machine: Machine, job: Job) -> list[Summary]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda install: _summarise(install, machine, job), installs))


def _summarise(install: Install, machine: Machine, job: Job) -> Summary:
    try:
        runtime = inspect(install, job)
    except BadInputError as error:
        return Summary(install.root, install.kind, install.python, problem=error.message)
    return Summary(
        install.root,
        install.kind,
        runtime.python,
        runtime.python_version,
        runtime.torch.version,
        installed_route(runtime, machine),
        runtime.zluda.version if runtime.zluda else None,
        runtime.comfyui_version,
        tuple(runtime.flags.options),
    )
