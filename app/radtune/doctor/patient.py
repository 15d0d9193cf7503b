"""An install that may be too broken for set-up to examine, and the set-up that it should have."""

import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.routes import RouteName
from radtune.comfy.flags import read_flags
from radtune.comfy.install import Install
from radtune.comfy.packages import SITE_PACKAGES
from radtune.comfy.runtime import NoTorchError, Runtime, Torch, inspect
from radtune.comfy.zluda import ESSENTIAL_FILES, Zluda, read_zluda
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.doctor.observation import ZLUDA_CUDA
from radtune.launcher.merge import Existing
from radtune.launcher.read import read_launcher
from radtune.launcher.trace import Reading
from radtune.machine.detect import Machine
from radtune.machine.sdks import sdk_major, sdk_version
from radtune.setup.choices import Choices, load_choices, updated
from radtune.setup.examine import Setup, existing_launcher, python_of, setup_of
from radtune.setup.last_good import State, last_good
from radtune.setup.recommend import route_options
from radtune.setup.sdk_choice import choose_sdk
from radtune.setup.sources import Sources
from radtune.setup.target import AMD_ROUTES, installed_route, intended_gpu


class Patient(Struct, frozen=True, kw_only=True):
    install: Install
    machine: Machine
    sources: Sources
    choices: Choices
    existing: Existing | None
    reading: Reading | None
    runtime: Runtime  # With no PyTorch, that has an empty version.
    zluda: Zluda | None  # Also beside a PyTorch that cannot use it.
    good: State | None

    @property
    def packages(self) -> Path:
        return self.runtime.torch.folder.parent

    @property
    def route(self) -> RouteName:
        """A replaced PyTorch no longer shows the route, so it comes from what is left."""
        installed = installed_route(self.runtime, self.machine)
        gpu = intended_gpu(self.machine, self.choices)
        theirs = self.existing.users_settings().args if self.existing else ()
        if self.choices.route:
            return self.choices.route
        if installed != "cpu" or gpu is None:
            return installed
        if {"--cpu", "--directml"} & set(theirs) or "+xpu" in self.runtime.torch.version:
            return "cpu"
        if self.good and self.good.route in AMD_ROUTES:
            return self.good.route
        if self.zluda or self.install.kind == "zluda-fork":
            return "zluda"
        windows = self.machine.evidence.os == "windows"
        best = route_options(gpu, self.sources.catalog.stack, windows=windows)[0]
        return "rocm" if best.route == "rocm" else "cpu"

    def as_found(self) -> Setup:
        return setup_of(self.install, self.runtime, self.machine, self.choices, self.existing, self.sources)

    def as_meant(self, *, new_zluda: bool = False) -> Setup:
        """With the PyTorch of its route, and a whole ZLUDA that fits an SDK on this PC."""
        route, torch, zluda, choices = self.route, self.runtime.torch, None, self.choices
        if route == "rocm":
            torch = replace(torch, hip=torch.hip or "HIP", cuda=None)
        elif route == "zluda":
            torch = replace(torch, hip=None, cuda=ZLUDA_CUDA)
            assert self.zluda
            zluda = replace(self.zluda, missing=())
            sdks = self.machine.evidence.hip_sdks
            has_sdk = any(zluda.hip_major in (None, sdk_major(sdk)) for sdk in sdks)
            if (new_zluda or not has_sdk) and (gpu := intended_gpu(self.machine, choices)):
                choice = choose_sdk(gpu, self.machine.evidence, self.sources.catalog)
                if choice.missing:
                    raise BadInputError(choice.missing.text)
                zluda = replace(zluda, hip_major=sdk_major(choice.sdk))
                choices = replace(choices, sdk=sdk_version(choice.sdk))
        runtime = replace(self.runtime, torch=torch, zluda=zluda)
        return replace(self, runtime=runtime, choices=choices).as_found()


def admit(install: Install, machine: Machine, sources: Sources, job: Job) -> Patient:
    """Raises if its Python does not run, or ComfyUI's own files or the launcher cannot be read."""
    choices = updated(load_choices(install.root), sources.request, machine)
    existing = existing_launcher(install)
    reading = read_launcher(existing.path, existing.text) if existing else None
    install = replace(install, python=python_of(install, choices, reading))
    try:
        runtime = inspect(install, job)
    except NoTorchError:
        runtime = _without_torch(install)
    good = None
    with contextlib.suppress(BadInputError):  # Without it, only the list of changes is lost.
        good = last_good(install.root)
    zluda = runtime.zluda or read_zluda(install, runtime.torch.folder / "lib")
    patient = Patient(
        install=install,
        machine=machine,
        sources=sources,
        choices=choices,
        existing=existing,
        reading=reading,
        runtime=runtime,
        zluda=zluda,
        good=good,
    )
    if zluda is None and patient.route == "zluda":
        return replace(patient, zluda=Zluda(install.code / "zluda" / "zluda.exe", ESSENTIAL_FILES))
    return patient


def site_packages_of(python: Path) -> Path | None:
    sites = (path for base in python.parents[:2] for site in SITE_PACKAGES for path in base.glob(site))
    return next(sites, None)


def _without_torch(install: Install) -> Runtime:
    python = install.python
    assert python
    folder = (site_packages_of(python) or python.parent) / "torch"
    return Runtime(python, None, Torch(folder, "", None, None), None, None, read_flags(install.code))
