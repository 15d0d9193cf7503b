"""Where each stage enters ComfyUI's code, and a way to stand around it."""

import functools
import importlib
import logging
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch.utils._pytree import tree_flatten

_PATCH_OPTIONS = ("wrappers", "patches", "patches_replace")


@dataclass(frozen=True)
class Hook:
    stage: str
    module: str
    owner: str
    method: str
    network: Callable[[Any], Any] = lambda owner: owner
    dtype: Callable[[Any], Any] = lambda owner: owner.dtype
    # From output and input to channels-first values worth comparing.
    comparable: Callable[[Any, Any], Any] = lambda output, _: output
    measured: bool = True


class Call(NamedTuple):
    hook: Hook
    original: Callable[..., Any]
    owner: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def tensor(self) -> Any:
        return next(iter((*self.args, *self.kwargs.values())), None)

    @property
    def size(self) -> int:
        """Values in one image of the batch."""
        return max(1, math.prod(self.tensor.shape[1:]))

    @property
    def shape(self) -> str:
        """What decides the kernels that run: the method, every input's shape, and the kinds of patch."""
        options = self.kwargs.get("transformer_options", {})
        inputs = tree_flatten([self.args, [v for v in self.kwargs.values() if v is not options]])[0]
        shapes = ["x".join(map(str, value.shape)) for value in inputs if hasattr(value, "shape")]
        if self.hook.stage == "vae_decode":  # The sides of a tiled decode's tiles.
            shapes += [str(value) for value in inputs if isinstance(value, int)]
        patches = sorted(str(name) for key in _PATCH_OPTIONS for name in options.get(key, ()))
        return " ".join([self.hook.method, *shapes, *patches])

    @property
    def dtype(self) -> Any:
        return self.hook.dtype(self.owner)

    def run(self) -> Any:
        """The call itself, leaving its arguments fit for another."""
        return self.original(self.owner, *_fresh(self.args), **_fresh(self.kwargs))

    def replace_tensor(self, tensor: Any) -> "Call":
        if self.args:
            return self._replace(args=(tensor, *self.args[1:]))
        return self._replace(kwargs=self.kwargs | {next(iter(self.kwargs)): tensor})

    def remove_patches(self) -> "Call":
        """Without the patches that ComfyUI passes in the options, whose state a repeated call would alter."""
        if "transformer_options" not in self.kwargs:
            return self
        options = {k: v for k, v in self.kwargs["transformer_options"].items() if k not in _PATCH_OPTIONS}
        return self._replace(kwargs=self.kwargs | {"transformer_options": options})

    def comparable(self, output: Any) -> Any:
        """Video frames are stacked into one tall image."""
        values = self.hook.comparable(output.float().cpu(), self.tensor.float().cpu())
        return values.reshape(*values.shape[:2], -1, values.shape[-1])


def _vae_hook(method: str, *, measured: bool = True) -> Hook:
    return Hook(
        "vae_decode",
        "comfy.sd",
        "VAE",
        method,
        network=lambda vae: vae.first_stage_model,
        dtype=lambda vae: vae.vae_dtype,
        comparable=lambda output, _: output.movedim(-1, 1),
        measured=measured,
    )


HOOKS = (
    # One step, not the whole run: runs drift apart under any rounding change, and steps do not.
    Hook(
        "sampling",
        "comfy.model_base",
        "BaseModel",
        "apply_model",
        network=lambda model: model.diffusion_model,
        dtype=lambda model: model.manual_cast_dtype or model.get_dtype(),
        comparable=lambda denoised, noisy: denoised - noisy,  # The network's own prediction.
    ),
    # Not measured, but kept away from a library that spoils sampling.
    *(
        Hook("sampling", "comfy.controlnet", owner, "get_control", measured=False)
        for owner in ("ControlNet", "T2IAdapter")
    ),
    _vae_hook("decode"),
    _vae_hook("decode_tiled"),
    # The same kinds of convolution: a library that spoils decoding is not trusted with encoding.
    _vae_hook("encode", measured=False),
    _vae_hook("encode_tiled", measured=False),
    Hook(
        "upscale",
        "spandrel",
        "ImageModelDescriptor",
        "__call__",
        network=lambda descriptor: descriptor.model,
    ),
)


_inside = threading.local()


def install(stages: Iterable[str], around: Callable[[Call], Any]) -> set[str]:
    """Route these stages through around. Returns the stages that this ComfyUI has a hook for."""
    hooked = set()
    for hook in (hook for hook in HOOKS if hook.stage in stages):
        try:
            owner = getattr(importlib.import_module(hook.module), hook.owner)
            setattr(owner, hook.method, _wrap(getattr(owner, hook.method), hook, around))
        except (ImportError, AttributeError):
            logging.warning(
                "Radtune: this ComfyUI has no %s.%s, so it is left alone.", hook.owner, hook.method
            )
        else:
            hooked.add(hook.stage)
    return hooked


def _wrap(original: Callable[..., Any], hook: Hook, around: Callable[[Call], Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapper(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(_inside, "a_stage", False):  # The outer call's setting holds.
            return original(owner, *args, **kwargs)
        _inside.a_stage = hook.measured
        try:
            return around(Call(hook, original, owner, args, kwargs))
        finally:
            _inside.a_stage = False

    return wrapper


def _fresh(value: Any, depth: int = 3) -> Any:
    """Copies of the containers, since a UNet empties the lists of ControlNet outputs that it is given."""
    if depth and type(value) in (list, tuple):
        return type(value)(_fresh(item, depth - 1) for item in value)
    if depth and type(value) is dict:
        # Custom nodes keep state in the options from step to step, so those stay the same object.
        return {
            k: item if k == "transformer_options" else _fresh(item, depth - 1) for k, item in value.items()
        }
    return value
