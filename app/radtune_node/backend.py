"""The device, and its convolution library: cuDNN or MIOpen on a GPU, oneDNN on a CPU."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

import comfy.model_management
import torch

from . import stack

# As torch's allocators, HIP, the BLAS libraries, MIOpen and the processor's allocator put it.
_NO_MEMORY = re.compile(
    "out ?of ?memory|alloc_?failed|can't allocate memory|not enough memory", re.IGNORECASE
)

_switching = threading.Lock()
_asked: dict[tuple[Any, str], dict[object, bool]] = {}  # A flag's own value, then each that is wanted now.


def device() -> Any:
    return comfy.model_management.get_torch_device()


def on_gpu() -> bool:
    return bool(device().type == "cuda")


def is_capturing_graph() -> bool:
    """While a CUDA graph is recorded, nothing may wait for the device."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def library() -> Any:
    return torch.backends.mkldnn if device().type == "cpu" else torch.backends.cudnn


@contextlib.contextmanager
def switched(owner: Any, name: str, value: bool) -> Iterator[None]:
    """Not torch's own flags(), which also resets every other setting to its default.

    A flag is the whole process's, and with several GPUs ComfyUI's threads leave in any order.
    """
    turn = object()
    with _switching:
        asked = _asked.setdefault((owner, name), {None: getattr(owner, name)})
        setattr(owner, name, value)
        asked[turn] = value
    try:
        yield
    finally:
        with _switching:
            del asked[turn]
            setattr(owner, name, next(reversed(asked.values())))
            if len(asked) == 1:
                del _asked[owner, name]


@contextlib.contextmanager
def using_library(on: bool) -> Iterator[None]:
    with contextlib.ExitStack() as scope:
        if on and on_gpu() and not library().enabled:
            # --fast sets this. It overrules MIOpen's find mode with a full search, which the user has been
            # spared so far.
            scope.enter_context(switched(library(), "benchmark", False))
        scope.enter_context(switched(library(), "enabled", on))
        yield


def same_random_numbers() -> Any:
    """Some model patches draw at every call. After this block, the same numbers are drawn again."""
    return torch.random.fork_rng(devices=[device()] if on_gpu() else [])


def is_out_of_memory(error: Exception) -> bool:
    return bool(_NO_MEMORY.search(str(error))) or isinstance(error, torch.cuda.OutOfMemoryError)


def recover() -> bool:
    """Clear what a failed call left, once its traceback has let go. False if the device is lost for good."""
    for _ in range(2):  # An allocation that the driver refused is reported once more, by the next kernel.
        with contextlib.suppress(Exception):
            # Weights that were fetched ahead stay pinned, and look current, until the whole node ends.
            getattr(sys.modules.get("comfy.model_prefetch"), "cleanup_prefetch_queues", bool)()
            comfy.model_management.soft_empty_cache()
            torch.ones(1, device=device()).add(1).item()
            return True
    return False


def stamp() -> dict[str, str]:
    """The part of the stack that this device depends on."""
    found = stack.installed()
    if not on_gpu():
        return {"torch": found["torch"], "device": device().type}
    name = torch.cuda.get_device_name(device())
    unused = () if name.endswith("[ZLUDA]") else ("zluda",) if torch.version.hip else ("zluda", "hip")
    return {**{key: value for key, value in found.items() if key not in unused}, "device": name}
