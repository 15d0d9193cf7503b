"""Build an install's Python environment off to the side: a new one, or a changed copy of the present one."""

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from radtune.catalog.stack import Recipe
from radtune.changes.uv import run_uv
from radtune.changes.wheels import fetch_wheels
from radtune.comfy.packages import TORCH_PACKAGES, installed_packages
from radtune.core.errands import Errand
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.core.trees import link_tree, remove_tree
from radtune.setup.sources import Download, Sources

_PARTS_OF_TORCH = re.compile(r"torch(vision|audio)?|rocm(-.*)?|amd-torch.*")
MIN_LINKED_BYTES = 2**20
_INSTALLING = "Installing ComfyUI's packages"


class Torch(Struct, frozen=True):
    """A recipe's packages for one target."""

    recipe: Recipe
    gfx: str | None
    sources: Sources

    @property
    def requirements(self) -> list[str]:
        return [line.replace("{gfx}", self.gfx or "") for line in self.recipe.torch]

    @property
    def download(self) -> Download:
        return Download(self.sources.torch_index(self.recipe) or "https://pypi.org/simple")

    @property
    def details(self) -> str:
        return f"{', '.join(self.requirements)}\nFrom {self.download.url}"


def make_empty(base: Path, destination: Path, job: Job) -> Path:
    """Returns its Python."""
    # Relocatable, because it is built under another name.
    run_uv(
        "Making the Python environment",
        ["venv", "--no-project", "--relocatable", "--python", base, destination],
        job,
    )
    return next(
        path for name in ("Scripts/python.exe", "bin/python") if (path := destination / name).exists()
    )


def build_new(
    base: Path, torch: Torch, requirements: Callable[[Job], str], destination: Path, job: Job
) -> None:
    python = make_empty(base, destination, job)
    # Custom nodes expect pip.
    _install_with_torch(python, torch, lambda job: f"pip\n{requirements(job)}", destination, job)


def environment_of(python: Path, root: Path) -> Path:
    """The folder to replace as a whole."""
    folder = python.parent.parent if python.parent.name.lower() in ("scripts", "bin") else python.parent
    if root.is_relative_to(folder):
        raise BadInputError(f"{python} shares its folder with ComfyUI, so Radtune cannot swap its packages.")
    if not ((folder / "pyvenv.cfg").is_file() or root in folder.parents):
        raise BadInputError(f"Other programs may rely on {python}, so Radtune will not change its packages.")
    return folder


def is_satisfied(python: Path, requirements: str, job: Job) -> bool:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        work = Path(scratch)
        (work / "wanted.txt").write_text(requirements, "utf-8")
        args = ["pip", "install", "--check", "--offline", "-r", "wanted.txt", "--python", str(python)]
        return run_uv("Checking the packages", args, job, cwd=work, may_fail=True).exit_code == 0


def build_changed(
    python: Path,
    folder: Path,
    requirements: str,
    torch: Torch | None,
    sources: Sources,
    destination: Path,
    job: Job,
) -> None:
    """The copy shares only large files with the original, which undo restores. Small ones get edited."""
    job.report("Copying the Python environment")
    link_tree(folder, destination, job, copied=lambda file: Path(file).stat().st_size < MIN_LINKED_BYTES)
    if (settings := destination / "pyvenv.cfg").is_file() and b"relocatable" not in settings.read_bytes():
        settings.write_bytes(settings.read_bytes().rstrip() + b"\nrelocatable = true\n")
    copy, present = destination / python.relative_to(folder), installed_packages(destination)
    if torch:
        if old := [name for name in present if _PARTS_OF_TORCH.fullmatch(name)]:
            run_uv("Removing the old PyTorch", ["pip", "uninstall", *old, "--python", copy], job)
        _install_with_torch(copy, torch, lambda _: requirements, destination, job)
        return
    kept = [f"{name}=={present[name]}" for name in TORCH_PACKAGES if name in present]
    with _workplace(destination) as work:
        _install(copy, [requirements, *kept], sources, work, job)


def _install_with_torch(
    python: Path, torch: Torch, requirements: Callable[[Job], str], folder: Path, job: Job
) -> None:
    sources = torch.sources
    with _workplace(folder) as work:
        index = sources.torch_index(torch.recipe)
        wheels = Errand(lambda job: fetch_wheels(torch.requirements, index, python, work, job))
        try:
            wheels.start()
            wanted = [requirements(job), *torch.recipe.packages]
            # While torch downloads. Left to itself, uv would fetch PyPI's build of it as well.
            (work / "without.txt").write_text("\n".join(TORCH_PACKAGES), "utf-8")
            _install(python, wanted, sources, work, job, "--excludes=without.txt")
            present = installed_packages(folder)
            files = [
                f"{name} @ {path.resolve().as_uri()}"
                for name, path in wheels.result(job).items()
                if name not in present or "+" in path.name  # PyPI has no build such as triton 3.8+rocm10.
            ]
        finally:
            wheels.stop()
        # Unpacked on the install's own drive, and not a second time into the lasting cache.
        _install(
            python,
            [*wanted, *files],
            sources,
            work,
            job,
            message="Installing PyTorch",
            disposable_cache=work / "cache",
        )


def _install(
    python: Path,
    lines: Sequence[str],
    sources: Sources,
    work: Path,
    job: Job,
    *options: str,
    message: str = _INSTALLING,
    disposable_cache: Path | None = None,
) -> None:
    (work / "wanted.txt").write_text("\n".join(lines), "utf-8")
    args = ["pip", "install", "-r", "wanted.txt", *options, "--python", str(python)]
    run_uv(message, args, job, index=sources.index, cwd=work, disposable_cache=disposable_cache)


@contextlib.contextmanager
def _workplace(beside: Path) -> Iterator[Path]:
    """uv splits some of its paths at spaces, so it is given bare names, from here."""
    work = beside.with_suffix(".work")
    work.mkdir(parents=True, exist_ok=True)
    try:
        yield work
    finally:
        remove_tree(work)
