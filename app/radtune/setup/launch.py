"""The launch that a target needs, and the user's settings that would break it."""

import os
import re
from pathlib import Path, PureWindowsPath

from radtune.catalog import routes
from radtune.catalog.routes import Extra
from radtune.comfy.install import Install
from radtune.comfy.runtime import Runtime, python_options
from radtune.core.launch import Copy, Flag, Launch, Variable, reference
from radtune.core.untrusted import require_printable_path
from radtune.launcher.user_section import Objection
from radtune.machine.sdks import sdk_version
from radtune.setup.constraints import constraint_variables, is_stale_constraint
from radtune.setup.examine import Setup
from radtune.setup.overlay import Overlay, overlay_folder
from radtune.setup.target import AMD_ROUTES, Target
from radtune.setup.tuned import Tuned

_SDK_FOLDER = re.compile(r"rocm[\\/]\d|HIP_PATH", re.IGNORECASE)
DEVICE_SETTINGS = ("HIP_VISIBLE_DEVICES", "--cuda-device")


def describe_launch(setup: Setup, tuned: Tuned) -> Launch:
    install, runtime, target, fork_module = setup.install, setup.runtime, setup.target, setup.fork_module
    for path in (install.root, install.code, runtime.python):
        require_printable_path(path)
    route = routes.route(target.route)
    variables = [*_device_variables(target), *route.variables]
    if target.route == "zluda":
        variables += _zluda_variables(install, runtime, target, setup.overlays)
    if setup.constrained:
        variables += constraint_variables(install)
    if target.route == "rocm" and install.windows:
        own_sdk = runtime.torch.folder.parent / "_rocm_sdk_devel"
        value = install.spell(own_sdk) if own_sdk.is_dir() else ""
        reason = "This PyTorch brings its own ROCm; an installed HIP SDK must stay out of it."
        variables += [Variable(name, value, reason) for name in ("HIP_PATH", "ROCM_PATH")]
    measured, measured_flags = tuned.settings(install, target.route, connected(runtime, target))
    variables += measured
    flags = [*route.flags, *measured_flags]
    if install.data != install.code:
        reason = "Comfy Desktop keeps your files apart from its program."
        flags += [Flag((name, value), reason) for name, value in _desktop_flags(install)]
    copies = []
    if fork_module:
        reason = "ComfyUI-Zluda's own launchers refresh this file at every start, and so does this one."
        copies.append(
            Copy(install.spell(fork_module), install.spell(install.code / "comfy" / "zluda.py"), reason)
        )
    return Launch(
        windows=install.windows,
        python=install.spell(runtime.python),
        python_options=python_options(install),
        main="main.py" if install.code == install.root else install.spell(install.code / "main.py"),
        zluda=install.spell(runtime.zluda.program) if target.route == "zluda" and runtime.zluda else None,
        guard=tuned.guard(install),
        variables=tuple(variables),
        flags=tuple(flag for flag in flags if flag.words[0] in runtime.flags.options),
        copies=tuple(copies),
        suggested=("--auto-launch",) * install.windows + ("--enable-manager",) * runtime.manager,
    )


def connected(runtime: Runtime, target: Target) -> list[Extra]:
    zluda = runtime.zluda if target.route == "zluda" else None
    reached: dict[Extra, object] = {
        "miopen": zluda.cudnn_swapped and target.sdk and target.sdk.miopen
        if zluda
        else target.route == "rocm",
        "hipblaslt": zluda.lt_swapped if zluda else target.route != "cpu",
    }
    return [extra for extra, is_reached in reached.items() if is_reached]


def _device_variables(target: Target) -> list[Variable]:
    if target.route not in AMD_ROUTES or target.gpu is None:
        return []
    name = re.sub(r"[^\w ().-]", "", target.gpu.name, flags=re.ASCII)
    return [
        Variable("HIP_VISIBLE_DEVICES", "", "A leftover value can hide the card.")
        if target.hip_index is None
        else Variable("HIP_VISIBLE_DEVICES", str(target.hip_index), f"Uses the {name} and no other GPU."),
        Variable("CUDA_VISIBLE_DEVICES", "", "HIP would obey a leftover value of this one too."),
    ]


def _zluda_variables(
    install: Install, runtime: Runtime, target: Target, overlays: list[Overlay]
) -> list[Variable]:
    assert runtime.zluda and target.sdk and target.gfx
    sdk, route = PureWindowsPath(target.sdk.path), routes.route("zluda")
    folders = [*(install.spell(overlay_folder(install.root, name)) for name in overlays), str(sdk / "bin")]
    nvrtc = runtime.zluda.nvidia_nvrtc or runtime.torch.folder / "lib" / "nvrtc_cuda.dll"
    variables = [
        *(route.with_hipblaslt if runtime.zluda.lt_swapped else route.without_hipblaslt),
        Variable(
            "ZLUDA_NVRTC_LIB",
            install.spell(nvrtc),
            "NVIDIA's original compiler library, which ZLUDA forwards to.",
        ),
        Variable(
            "HIP_PATH", f"{sdk}\\", f"The HIP SDK that fits this ZLUDA and card: {sdk_version(target.sdk)}."
        ),
        Variable(
            "PATH", ";".join([*folders, reference("PATH")]), "Where ZLUDA finds AMD's libraries, in order."
        ),
        Variable(
            "TRITON_OVERRIDE_ARCH", target.gfx, "Triton, if installed, would guess this from the card's name."
        ),
    ]
    variables += [
        Variable(
            f"{name.upper()}_TENSILE_LIBPATH",
            install.spell(overlay_folder(install.root, name) / "library"),
            "Kernels for this card, which the HIP SDK lacks.",
        )
        for name in overlays
        if name != "miopen"
    ]
    if install.code.joinpath("comfy", "customzluda").is_dir() and "miopen" not in connected(runtime, target):
        reason = "cuDNN is not connected to AMD's MIOpen here, so it stays off until a benchmark clears it."
        variables.append(Variable("TORCH_BACKENDS_CUDNN_ENABLED", "0", reason))
    return variables


def get_database_url(install: Install) -> str:
    return f"sqlite:///{(install.data / 'user' / 'comfyui.db').as_posix()}"


def _desktop_flags(install: Install) -> list[tuple[str, str]]:
    optional = {
        "--front-end-root": install.code / "web_custom_versions" / "desktop_app",
        "--extra-model-paths-config": Path(
            os.environ.get("APPDATA", ""), "ComfyUI", "extra_models_config.yaml"
        ),
    }
    return [
        ("--base-directory", install.spell(install.data)),
        ("--database-url", get_database_url(install)),
        *((name, str(path)) for name, path in optional.items() if path.exists()),
    ]


def objections(launch: Launch, target: Target) -> Objection:
    ours = {variable.name: variable.value for variable in launch.variables}
    without_lt = ours.get("DISABLE_ADDMM_CUDA_LT") == "1"

    def objection(name: str, value: str) -> str | None:
        if value == ours.get(name):
            return None
        if name in ours and is_stale_constraint(name, value, ours[name]):
            return "it names Radtune's constraints file by a path that is no longer valid."
        if name in DEVICE_SETTINGS and target.gpu and target.hip_index is not None:
            allowed = {str(index) for index in (target.hip_index, *target.other_cards)}
            listed = {entry.strip() for entry in value.split(",")}
            if value != "all" and not (str(target.hip_index) in listed and listed <= allowed):
                return f"it does not select the chosen card, which is number {target.hip_index}."
        if target.route != "zluda":
            return None
        if name == "ZLUDA_NVRTC_LIB" and ('"' in value or _is_shim(value, ours[name])):
            return "it must name NVIDIA's original library, without quotes, not ZLUDA's own."
        if (
            name in ("TORCH_BLAS_PREFER_HIPBLASLT", "TORCH_BLAS_PREFER_CUBLASLT")
            and value.strip() == "1"
            and without_lt
        ):
            return "this ZLUDA is not connected to hipBLASLt."
        if name in ("HIP_PATH", "ROCBLAS_TENSILE_LIBPATH") and name in ours:
            return "it would mix other AMD libraries with the ones chosen for this card."
        if name == "PATH" and _puts_an_sdk_first(value, ours[name]):
            return "it would put a HIP SDK ahead of the libraries chosen for this card."
        if name == "DISABLE_ADDMM_CUDA_LT" and without_lt:
            return "ZLUDA needs it to be exactly 1."
        if name == "TRITON_OVERRIDE_ARCH":
            return f"this card is {target.gfx}."
        return None

    return objection


def _puts_an_sdk_first(path: str, ours: str) -> bool:
    their_start, our_start = (value.partition(reference("PATH"))[0] for value in (path, ours))
    return not path.startswith(our_start) and _SDK_FOLDER.search(their_start) is not None


def _is_shim(value: str, original: str) -> bool:
    """After the DLL swap, torch's own file name holds ZLUDA's shim too."""
    name = PureWindowsPath(value).name.lower()
    swapped = PureWindowsPath(original).name == "nvrtc_cuda.dll"
    return name == "nvrtc.dll" or (swapped and name == "nvrtc64_112_0.dll" and "torch" in value.lower())
