"""Tell one model from another, cheaply."""

import hashlib
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from .hooks import Call


class Identity(NamedTuple):
    architecture: str
    model: str


_known: weakref.WeakKeyDictionary[Any, Identity] = weakref.WeakKeyDictionary()


def identify(call: Call) -> Identity | None:
    """None for a call that is not of the kind that Radtune measures."""
    if torch.is_grad_enabled():  # Training.
        return None
    try:
        if not call.hook.measured or call.tensor.ndim < 3 or not call.dtype.is_floating_point:
            return None
        network = call.hook.network(call.owner)
        if network not in _known:
            _known[network] = _fingerprint(network)
    except (AttributeError, TypeError, RuntimeError):
        return None
    return Identity(*(_digest([part, call.dtype]) for part in _known[network]))


def _fingerprint(network: Any) -> Identity:
    """Shapes, and the values of some biases and scales: they are small, and never quantised."""
    parameters = list(_parameters(network))
    shapes = [tuple(tensor.shape) for tensor, _ in parameters]
    vectors = [parameter for parameter in parameters if parameter[0].ndim == 1] or parameters
    values = [
        vector.detach().flatten()[:32].to(dtype).float().tolist()
        for vector, dtype in vectors[:: len(vectors) // 16 + 1]
    ]
    return Identity(_digest(shapes), _digest([shapes, values]))


def _parameters(network: Any) -> Iterator[tuple[Any, Any]]:
    """Each with the type that the model gives it. Dynamic VRAM keeps the file's own types and order."""
    for module in network.modules():
        for name, tensor in sorted(module.named_parameters(recurse=False), key=lambda p: p[0] == "bias"):
            yield tensor, getattr(module, f"{name}_comfy_model_dtype", None) or tensor.dtype


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
