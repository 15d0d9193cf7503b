"""What the user chose for an install, kept inside it so that every later run agrees."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.gpus import all_targets
from radtune.catalog.routes import Extra, RouteName, route
from radtune.changes.entries import STATE_FOLDER
from radtune.core.errors import BadInputError
from radtune.core.files import load_record
from radtune.core.untrusted import require_printable_path
from radtune.machine.detect import Machine
from radtune.setup.tuned import Tuned


class Choices(Struct, frozen=True, kw_only=True):
    """None leaves the matter to detection, which then follows the PC as it changes."""

    format: Literal[2] = 2
    route: RouteName | None = None
    gpu_name: str | None = None
    gpu_twin: int = 0  # Which one, among GPUs of that name.
    gfx: str | None = None
    python: str | None = None
    sdk: str | None = None  # The HIP SDK that the install was made for.
    tuned: Tuned = Tuned()

    @property
    def overrides(self) -> list[str]:
        way = self.route and route(self.route).title
        return [choice for choice in (way, self.gpu_name, self.gfx, self.python) if choice]


class Request(Struct, frozen=True, kw_only=True):
    """Overrides for this run."""

    route: RouteName | None = None
    gpu: int | None = None
    gfx: str | None = None
    python: Path | None = None
    catalog: Path | None = None
    mirror: str | None = None
    index: str | None = None
    torch_index: str | None = None
    comfyui: str | None = None
    models_from: Path | None = None
    extension: Path | None = None
    hipblaslt: bool = False
    into_sdk: bool = False
    no_shortcut: bool = False
    auto: bool = False  # Forget earlier choices.
    may_recover: bool = False  # The user has approved rolling back an interrupted change.

    @property
    def extras(self) -> list[Extra]:
        asked: dict[Extra, object] = {"miopen": self.extension, "hipblaslt": self.hipblaslt}
        return [extra for extra, wanted in asked.items() if wanted]


def choices_path(root: Path) -> Path:
    return root / STATE_FOLDER / "choices.json"


def load_choices(root: Path) -> Choices:
    path = choices_path(root)
    return load_record(path, Choices, [_from_format_1]) if path.is_file() else Choices()


def updated(choices: Choices, request: Request, machine: Machine) -> Choices:
    for path in filter(None, (request.python, request.models_from, request.extension)):
        require_printable_path(path.absolute())
    if request.gpu is not None:
        if request.gpu not in range(len(machine.gpus)) or machine.gpus[request.gpu].vendor != "amd":
            raise BadInputError(f"Number {request.gpu} in the list of GPUs is not an AMD GPU.")
        name = machine.gpus[request.gpu].name
        twin = sum(gpu.name == name for gpu in machine.gpus[: request.gpu])
        same_gpu = (name, twin) == (choices.gpu_name, choices.gpu_twin)
        choices = replace(choices, gpu_name=name, gpu_twin=twin, gfx=choices.gfx if same_gpu else None)
    return replace(
        choices,
        route=request.route or choices.route,
        gfx=_known_target(request.gfx) if request.gfx else choices.gfx,
        python=str(request.python.absolute()) if request.python else choices.python,
    )


def _known_target(gfx: str) -> str:
    if gfx.lower() not in all_targets():
        raise BadInputError(f"{gfx} is not a target that Radtune knows. It knows {', '.join(all_targets())}.")
    return gfx.lower()


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """That format's node has no guard script, so its find mode stays on until the next tuning."""
    process = {"find_mode": old["find_mode"]} if old.get("find_mode") else {}
    return {**old, "tuned": {"process": process, "always": list(process)}}
