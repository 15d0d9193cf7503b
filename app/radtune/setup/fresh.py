"""From an empty folder to a working ComfyUI."""

import functools
from pathlib import Path

from msgspec.structs import replace

from radtune.catalog import routes
from radtune.catalog.routes import RouteName
from radtune.catalog.stack import Recipe, Stack
from radtune.changes.plan import Make, Stage, Step, WriteFile
from radtune.comfy import runtime
from radtune.comfy.flags import Flags, Option
from radtune.comfy.install import Install
from radtune.comfy.zluda import Zluda
from radtune.core.errands import Errand
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.machine.detect import Machine
from radtune.machine.sdks import sdk_major, sdk_version
from radtune.setup import preflight
from radtune.setup.base_python import download_python, find_python
from radtune.setup.choices import Choices, updated
from radtune.setup.comfyui_code import Code, code_steps, fetch_code, origin_of
from radtune.setup.environment import Torch, build_new
from radtune.setup.examine import Setup, with_libraries
from radtune.setup.planner import Proposal
from radtune.setup.recommend import RouteOption, route_options
from radtune.setup.sdk_choice import choose_sdk
from radtune.setup.shared_models import share_models
from radtune.setup.shortcut import desktop_shortcut
from radtune.setup.sources import Download, Sources
from radtune.setup.staging import staged
from radtune.setup.target import Target, choose_target, intended_gpu
from radtune.setup.zluda_plan import wire_zluda

_FORK_MODULE = "comfy/customzluda/zluda-default.py"  # The other one needs Triton, and so a C++ compiler.


def options_for(machine: Machine, sources: Sources) -> list[RouteOption]:
    gpu = intended_gpu(machine, updated(Choices(), sources.request, machine))
    return route_options(gpu, sources.catalog.stack, windows=machine.evidence.os == "windows")


def recipe_for(target: Target, stack: Stack, *, windows: bool) -> Recipe | None:
    if target.route == "zluda":
        return stack.zluda.get(sdk_major(target.sdk)) if target.sdk else None
    return {"rocm": stack.rocm, "cpu": stack.cpu_windows if windows else stack.cpu_linux}.get(target.route)


def propose_install(root: Path, machine: Machine, sources: Sources, job: Job) -> Proposal:
    job.report("Planning the install")
    request, stack = sources.request, sources.catalog.stack
    options = options_for(machine, sources)
    option = _chosen(options, request.route)
    expected, findings = _expected(root, option.route, machine, sources)
    install, target = expected.install, expected.target
    recipe = recipe_for(target, stack, windows=install.windows)
    if recipe is None:
        raise BadInputError("The catalogue has no PyTorch for this HIP SDK.")

    origin = origin_of(request.comfyui, recipe.code.url, recipe.code.commit)
    code = Errand(lambda job: fetch_code(origin, sources, job))
    steps: list[Step | Stage] = []
    base = find_python(recipe, request.python, job) if install.runs_here else None
    if base is None:
        step, base = download_python(root, recipe, windows=install.windows)
        steps.append(step)
    torch = Torch(recipe, target.gfx, sources)
    build = functools.partial(
        build_new, base, torch, lambda job: _checked(code.result(job), target).requirements
    )
    environment = Make(root / "venv", "Install PyTorch and ComfyUI's packages", build)
    using = "" if steps else f"\nWith the Python in {base}"
    steps.append(
        Stage(environment.target, environment.summary, torch.details + using, lambda _: [environment])
    )
    summary = "Install ComfyUI-Zluda" if target.route == "zluda" else "Install ComfyUI, with its Manager"
    version = (
        ""
        if origin.is_archive
        else f", at commit {origin.commit[:8]}"
        if origin.commit
        else ", the latest release"
    )
    steps.append(
        Stage(
            root,
            summary,
            f"From {origin.shown}{version}",
            lambda job: code_steps(root, code.result(job), summary),
        )
    )
    if target.route == "zluda":
        wiring = wire_zluda(expected, pinned=True, new_torch=True)
        expected = wiring.expected
        steps += [*wiring.steps, _plain_fork_module(root)]

    proposal = staged(
        expected,
        "Install",
        steps,
        afterwards=[
            *([share_models(root, request.models_from)] if request.models_from else []),
            *([] if request.no_shortcut else desktop_shortcut(install)),
        ],
        errands=[code],
        downloads=[Download(origin.source), torch.download],
    )
    findings += [
        *(
            [Finding("route-experimental", "warning", f"This route is experimental. {option.reason}")]
            * (option.support == "experimental")
        ),
        *preflight.path_findings(root, target.route, machine.evidence),
        *preflight.disk_findings(root, recipe),
        *preflight.system_findings(target.route, target.gpu, recipe, machine.evidence, stack),
    ]
    size = (
        f"About {recipe.download_gb:g} GB to download, and {recipe.disk_gb:g} GB on disk before any models."
    )
    return replace(proposal, findings=[*findings, *proposal.findings], routes=options, size=size)


def _chosen(options: list[RouteOption], route: RouteName | None) -> RouteOption:
    option = next((option for option in options if route in (None, option.route)), None)
    if option is None:
        raise BadInputError("Radtune does not install ComfyUI for NVIDIA cards. It can tune one that exists.")
    if option.support == "not supported":
        title = routes.route(option.route).title
        raise BadInputError(
            f"The {title} route is not supported here. {option.reason} Use {options[0].title}."
        )
    return option


def _expected(
    root: Path, route: RouteName, machine: Machine, sources: Sources
) -> tuple[Setup, list[Finding]]:
    """The install as it should turn out, and what the user must fetch first."""
    windows = machine.evidence.os == "windows"
    python = root / "venv" / ("Scripts/python.exe" if windows else "bin/python")
    choices = updated(Choices(), replace(sources.request, python=None), machine)
    zluda, missing = None, []
    if route == "zluda" and (gpu := intended_gpu(machine, choices)):
        choice = choose_sdk(gpu, machine.evidence, sources.catalog)
        choices = replace(choices, sdk=sdk_version(choice.sdk))
        zluda = Zluda(root / "zluda" / "zluda.exe", hip_major=sdk_major(choice.sdk))
        if choice.missing:
            missing.append(choice.missing)
            machine = replace(machine, evidence=replace(machine.evidence, hip_sdks=(choice.sdk,)))
    torch = runtime.Torch(
        root / "venv/Lib/site-packages/torch",
        "",
        "11.8" if zluda else None,
        "HIP" if route == "rocm" else None,
    )
    flags = Flags({flag.words[0]: Option(None, False) for flag in routes.route(route).flags})
    future = runtime.Runtime(python, None, torch, zluda, None, flags, manager=True)
    setup = Setup(
        install=Install(root, root, root, python, "zluda-fork" if zluda else "git"),
        runtime=future,
        machine=machine,
        target=choose_target(future, machine, choices, sources.catalog),
        choices=choices,
        sources=sources,
        existing=None,
        fork_module=root / _FORK_MODULE if zluda else None,
        constrained=True,
    )
    return with_libraries(setup), missing


def _checked(code: Code, target: Target) -> Code:
    if (_FORK_MODULE in code.files) != (target.route == "zluda"):
        raise BadInputError("The ZLUDA route needs ComfyUI-Zluda, and the other routes need ComfyUI itself.")
    return code


def _plain_fork_module(root: Path) -> Stage:
    target, summary = (
        root / "comfy" / "zluda.py",
        "Choose ComfyUI-Zluda's start-up file that needs no compiler",
    )
    return Stage(
        target, summary, "", lambda _: [WriteFile(target, (root / _FORK_MODULE).read_bytes(), summary)]
    )
