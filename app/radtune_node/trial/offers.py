"""What this ComfyUI does when left alone, and which other values it would really obey."""

import os
import sys
from typing import Any

import comfy.model_management
import torch
from comfy.ldm.modules import attention

from .. import backend
from ..arithmetic import has_nnpack
from ..hooks import Call
from ..settings import DTYPES, names_its_attention

_EXACT_ATTENTION = ("pytorch", "sub_quad", "split", "flash", "xformers")  # The others round to 8 bits.
_TILES = (512, 256, 1024)
_FIND_MODES = {"NORMAL": "1", "FAST": "2", "HYBRID": "3", "DYNAMIC_HYBRID": "5", "": "5"}

Offers = dict[str, list[str]]  # For each knob: ComfyUI's own value, then the others.


def describe_process() -> dict[str, Any]:
    return {
        "gpu": backend.on_gpu(),
        "memory_bytes": int(comfy.model_management.get_total_memory(backend.device())),
        "library_on": bool(backend.library().enabled),
        "stamp": backend.stamp(),
        "process": _find_mode() | (_gpu_process() if backend.on_gpu() else _cpu_process()),
    }


def stage_offers(call: Call) -> Offers:
    gpu, offers = _runs_on_gpu(call), _dtypes(call)
    if gpu == backend.on_gpu():
        offers["library"] = _first(_state(backend.library().enabled), ["on", "off"])
    if gpu and torch.version.hip and hasattr(getattr(torch.backends, "miopen", None), "immediate"):
        offers["immediate"] = _first(_state(torch.backends.miopen.immediate), ["on", "off"])
    if call.hook.stage == "sampling":
        offers.update(_attention(call))
    if call.tensor.ndim != 4:
        return offers
    if not _has_image_convolutions(call):
        return {knob: values for knob, values in offers.items() if knob in ("dtype", "attention")}
    nnpack = not gpu and has_nnpack()
    offers["convolution"] = ["direct", "winograd", *["nnpack"] * nnpack]
    own_layout = "channels_last" if call.tensor.stride(1) == 1 else "channels_first"
    offers["layout"] = _first(own_layout, ["channels_last", "channels_first"])
    if call.hook.stage == "vae_decode":
        side = max(pixels(call))
        offers["tile"] = ["off", *(str(tile) for tile in _TILES if side > max(tile, _TILES[0]))]
    return offers


def family(call: Call) -> str:
    config = getattr(call.owner, "model_config", None)
    return type(config).__name__ if config else ""


def pixels(call: Call) -> list[int]:
    """Width and height: of the image for a decode, of the input for an upscale, and roughly for sampling."""
    if call.hook.stage == "vae_decode":
        scale = call.owner.spacial_compression_decode()
    else:
        scale = (
            1
            if call.hook.stage == "upscale"
            else getattr(call.owner.latent_format, "spacial_downscale_ratio", 8)
        )
    return [int(side * scale) for side in call.tensor.shape[:-3:-1]]


def _runs_on_gpu(call: Call) -> bool:
    """--cpu-vae leaves the VAE on the processor."""
    return backend.on_gpu() and not (call.hook.stage == "vae_decode" and call.owner.device.type == "cpu")


def _has_image_convolutions(call: Call) -> bool:
    return any(isinstance(module, torch.nn.Conv2d) for module in call.hook.network(call.owner).modules())


def _dtypes(call: Call) -> Offers:
    own = next((name for name, dtype in DTYPES.items() if dtype == call.dtype), None)
    if own is None:
        return {}
    names = [name for name in DTYPES if name == "fp32" or _runs_on_gpu(call) or _processor_has(name)]
    if call.hook.stage == "sampling":
        # Sampling magnifies rounding by an amount that depends on the seed, so no check could clear it.
        names = [name for name in names if torch.finfo(DTYPES[name]).eps <= torch.finfo(call.dtype).eps]
        # A model that ComfyUI keeps from fp16 overflows in it, and some hide that by clipping.
        fit = (torch.float32, *call.owner.model_config.supported_inference_dtypes)
        names = [name for name in names if DTYPES[name] in fit]
    elif call.hook.stage == "upscale":
        supported = {"fp32": True, "fp16": call.owner.supports_half, "bf16": call.owner.supports_bfloat16}
        names = [name for name in names if supported[name]]
    return {"dtype": _first(own, names)}


def _processor_has(dtype: str) -> bool:
    """Emulated, these types are up to hundreds of times slower."""
    return bool(getattr(torch.ops.mkldnn, f"_is_mkldnn_{dtype}_supported", bool)())


def _attention(call: Call) -> Offers:
    functions = getattr(attention, "REGISTERED_ATTENTION_FUNCTIONS", {})
    names = [name for name in _EXACT_ATTENTION if name in functions]
    own = next((name for name in names if functions[name] is attention.optimized_attention), None)
    return {"attention": _first(own, names)} if own and not names_its_attention(call) else {}


def _find_mode() -> dict[str, str]:
    if torch.version.hip and torch.backends.cudnn.enabled and torch.backends.cudnn.benchmark:
        return {}  # --fast has overruled it.
    mode = os.environ.get("MIOPEN_FIND_MODE", "").strip().upper()
    return {"find_mode": _FIND_MODES.get(mode, mode)}


def _gpu_process() -> dict[str, str]:
    memory = comfy.model_management
    # An older ComfyUI keeps one stream when it is off.
    streams = getattr(memory, "NUM_STREAMS", 0)
    found = {
        # Unset, it is on in some builds for ROCm 7 and off in the rest, so both values are worth a trial.
        "nhwc": {"1": "on", "0": "off"}.get(os.environ.get("PYTORCH_MIOPEN_SUGGEST_NHWC", ""), "unknown"),
        "wgp": _state(os.environ.get("GPU_ENABLE_WGP_MODE") != "0"),
        "async_offload": _state(streams > 1 or (streams and memory.args.async_offload)),
        "pinned_memory": _state(getattr(memory, "MAX_PINNED_MEMORY", 0) > 0),
        "dynamic_vram": _state(getattr(sys.modules.get("comfy.memory_management"), "aimdo_enabled", False)),
    }
    if hasattr(torch.backends.cuda, "preferred_blas_library"):
        found["blas"] = (
            "lt" if str(torch.backends.cuda.preferred_blas_library()).endswith("Cublaslt") else "classic"
        )
    if hasattr(torch.cuda, "tunable"):
        found["tunableop"] = _state(torch.cuda.tunable.is_enabled())
    return found


def _cpu_process() -> dict[str, str]:
    found = {"threads": str(torch.get_num_threads())}
    if sys.platform == "linux":
        found["huge_pages"] = _state(os.environ.get("THP_MEM_ALLOC_ENABLE") == "1")
    return found


def _state(on: object) -> str:
    return "on" if on else "off"


def _first(own: str, values: list[str]) -> list[str]:
    return [own, *(value for value in values if value != own)]
