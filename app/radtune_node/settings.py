"""Run one call under a setting: a value for each knob that differs from ComfyUI's own."""

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import backend, compare
from .arithmetic import Arithmetic
from .hooks import Call

Setting = dict[str, str]
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
ATTENTION_OVERRIDE = "optimized_attention_override"
# The reference path. It needs only matrix products, which set-up tests, and little memory.
PLAIN_SETTING = {"library": "off", "tile": "256", "attention": "sub_quad"}

_attention_slots: weakref.WeakKeyDictionary[Any, list[tuple[Any, str]]] = weakref.WeakKeyDictionary()


def run(call: Call, setting: Setting) -> Any:
    if call.hook.stage == "sampling" and (name := setting.get("attention")):
        call = override_attention(call, lambda default, *a, **k: select_attention(default, name)(*a, **k))
    with apply_setting(setting):
        output = call.run()
    return output.to(call.tensor.dtype) if "dtype" in setting and call.hook.stage == "upscale" else output


@contextlib.contextmanager
def apply_setting(setting: Setting) -> Iterator[None]:
    """Every knob but attention, which is an argument of the call."""
    with contextlib.ExitStack() as scope:
        if "library" in setting:
            scope.enter_context(backend.using_library(setting["library"] == "on"))
        if "immediate" in setting and hasattr(torch.backends, "miopen"):
            scope.enter_context(
                backend.switched(torch.backends.miopen, "immediate", setting["immediate"] == "on")
            )
        dtype = DTYPES.get(setting.get("dtype", ""))
        tile_side = int(setting["tile"]) if setting.get("tile", "").isdecimal() else 0
        if any(arithmetic := (dtype, setting.get("layout"), setting.get("convolution"), tile_side)):
            scope.enter_context(Arithmetic(*arithmetic))
        yield


def names_its_attention(call: Call) -> bool:
    """The workflow can, and so can a model's file, layer by layer. An override would hide either."""
    from comfy.ldm.modules import attention

    if ATTENTION_OVERRIDE in call.kwargs.get("transformer_options", {}):
        return True
    if (kind := getattr(attention, "ComfyAttention", None)) is None:
        return False
    network = call.hook.network(call.owner)
    if network not in _attention_slots:  # The places, since a patch can swap what is in them.
        _attention_slots[network] = [
            (module._modules, name)
            for module in network.modules()
            for name, child in module.named_children()
            if isinstance(child, kind)
        ]
    return any(getattr(children.get(name), "function", None) for children, name in _attention_slots[network])


def is_lossy(call: Call, setting: Setting) -> bool:
    return bool(get_coarsest_dtype(call, setting) != call.dtype)


def fault(call: Call, setting: Setting, output: Any, reference: Any) -> str | None:
    """How the output differs from the reference, if by more than rounding explains."""
    ours, theirs = call.comparable(output), call.comparable(reference)
    if problem := compare.defect(ours, theirs):
        return problem
    if is_lossy(call, setting) and (decibels := compare.psnr(ours, theirs)) < compare.LOSSY_STAGE_DECIBELS:
        return f"it changes the image too much ({decibels:.0f} dB)"
    min_contrast = 0 if call.hook.stage == "sampling" else compare.MIN_PICTURE_CONTRAST
    return compare.mismatch(
        ours, theirs, get_coarsest_dtype(call, setting), min_contrast, lenient=not setting
    )


def get_coarsest_dtype(call: Call, setting: Setting) -> Any:
    return max(call.dtype, DTYPES.get(setting.get("dtype", ""), call.dtype), key=lambda t: torch.finfo(t).eps)


def override_attention(call: Call, override: Callable[..., Any]) -> Call:
    if names_its_attention(call):
        return call
    options = {ATTENTION_OVERRIDE: override, **call.kwargs.get("transformer_options", {})}
    return call._replace(kwargs={**call.kwargs, "transformer_options": options})


def select_attention(default: Any, name: str | None) -> Any:
    """A layer that calls another function than ComfyUI's usual one keeps it."""
    from comfy.ldm.modules import attention

    is_usual = default is inspect.unwrap(attention.optimized_attention)
    return attention.get_attention_function(name) if name and is_usual else default
