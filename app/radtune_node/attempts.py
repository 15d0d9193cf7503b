"""Run a computation that may fail, and keep only what describes the failure."""

from collections.abc import Callable
from typing import Any, NamedTuple

import comfy.model_management

from . import backend, compare, fallbacks


class Attempt(NamedTuple):
    output: Any = None
    failure: str | None = None
    is_out_of_memory: bool = False


def attempt_computation(compute: Callable[[], Any]) -> Attempt:
    """The exception is dropped, because its traceback holds the activations."""
    try:
        with fallbacks.noticed() as fell_back:
            output = compute()
        defect = compare.defect(output)
    except comfy.model_management.InterruptProcessingException:
        raise
    except Exception as error:
        return Attempt(None, describe_error(error), backend.is_out_of_memory(error))
    if "tiles" in fell_back:
        return Attempt(output, defect or fallbacks.TILED, is_out_of_memory=not defect)
    return Attempt(output, defect)


def describe_error(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0]
    return f"it failed: {reason.rstrip('.') or type(error).__name__}"
