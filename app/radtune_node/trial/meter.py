"""Time and peak memory."""

import time

import comfy.model_management
import torch

from .. import backend


def now() -> float:
    if backend.on_gpu():
        torch.cuda.synchronize(backend.device())
    return time.perf_counter()


def reset_peak() -> None:
    if backend.on_gpu():
        torch.cuda.reset_peak_memory_stats(backend.device())


def peak_bytes() -> int | None:
    if not backend.on_gpu():
        return None
    return int(torch.cuda.max_memory_allocated(backend.device())) + _dynamic_weight_bytes()


def _dynamic_weight_bytes() -> int:
    """Dynamic VRAM keeps weights outside torch's allocator."""
    patchers = [loaded.model for loaded in comfy.model_management.current_loaded_models]
    return sum(
        int(patcher.loaded_size() - patcher.model.model_loaded_weight_memory)
        for patcher in patchers
        if getattr(patcher, "is_dynamic", bool)()
    )
