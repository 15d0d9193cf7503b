"""One call's inputs and reference output, on disk, so that every process is tried on the same ones."""

import os
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from .. import backend, compare, execution, fallbacks, settings
from ..attempts import describe_error
from ..hooks import Call
from ..stress import check_on_noise
from .meter import now, peak_bytes, reset_peak
from .previews import Previews

_EXIT_DEVICE_LOST = 70
_NOT_REPEATABLE = "a model patch keeps state or a cache between calls, so they cannot be compared"


class Case:
    def __init__(self, call: Call, folder: Path) -> None:
        self._folder, call = folder, call.remove_patches()
        self._checked_on_noise: list[settings.Setting] = []
        options = {key: value for key, value in call.kwargs.items() if key == "transformer_options"}
        leaves, shape = tree_flatten((call.args, {k: v for k, v in call.kwargs.items() if k not in options}))
        live = {index: leaf for index, leaf in enumerate(leaves) if type(leaf) is torch.Tensor}
        path = folder / "inputs.pt"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            _save({index: tensor.to("cpu", copy=True) for index, tensor in live.items()}, path)
        stored = torch.load(path, weights_only=True)
        self.drift = 0.0  # How far the workflow's own inputs are from the stored ones.
        for index, tensor in live.items():
            if index in stored:
                leaves[index] = stored[index].to(tensor.device)
                self.drift = max(self.drift, _distance(tensor, leaves[index]))
        args, kwargs = tree_unflatten(leaves, shape)
        self._call = call._replace(args=args, kwargs={**kwargs, **options})

    def attempt(
        self, setting: settings.Setting, previews: Previews, *, small: bool, as_reference: bool
    ) -> dict[str, Any]:
        call = _quarter(self._call) if small else self._call
        path = self._folder / ("small.pt" if small else "whole.pt")
        failure = None
        reset_peak()
        try:
            with fallbacks.noticed() as fell_back:
                output, seconds, executed = _run_traced(call, setting)
            memory_bytes = peak_bytes()
            if as_reference and not self._is_repeatable(call, setting, output, executed):
                return {"problem": _NOT_REPEATABLE}
        except Exception as error:
            failure = {"problem": describe_error(error), "out_of_memory": backend.is_out_of_memory(error)}
        if failure:
            if not backend.recover():  # Every later call would fail, and be blamed on the next setting.
                os._exit(_EXIT_DEVICE_LOST)
            return failure
        tiled = "tiles" in fell_back
        answer = {"seconds": seconds, "peak_bytes": memory_bytes, "fallbacks": sorted(fell_back)}
        if as_reference:
            if not (problem := compare.defect(output)):
                _save({"output": output.cpu(), "tiled": tiled, "executed": sorted(executed)}, path)
            if not small:
                for outcome in ["wrong"] if problem else ["reference", "right"]:
                    previews.draw(outcome, call, output)
            return {
                **answer,
                "problem": problem,
                "blank": not problem and compare.is_blank(call.comparable(output)),
            }
        reference = torch.load(path, weights_only=True)
        if tiled and not reference["tiled"]:
            return {**answer, "problem": fallbacks.TILED}
        if reference["tiled"] and not tiled:
            return {**answer, "problem": "it could not be checked, since the reference only fits in tiles"}
        if "attention" in fell_back and "attention" in setting:
            return {**answer, "problem": fallbacks.OTHER_ATTENTION}
        if sorted(executed) != reference["executed"]:
            return {**answer, "problem": _NOT_REPEATABLE}
        problem = settings.fault(call, setting, output, reference["output"])
        if not problem and setting not in self._checked_on_noise:
            self._checked_on_noise.append(setting)
            problem = check_on_noise(call, setting, output).failure
        if problem or not small:
            previews.draw("wrong" if problem else "right", call, output)
        return {**answer, "problem": problem, "lossy": settings.is_lossy(call, setting)}

    def _is_repeatable(self, call: Call, setting: settings.Setting, output: Any, executed: set[int]) -> bool:
        """A patch that replaces a part of the network cannot be removed from the call."""
        if call.hook.stage != "sampling" or not compare.is_finite(output):
            return bool(executed)
        marker = self._folder / "not-repeatable"  # A later call may happen to miss the cache.
        if not marker.exists():
            repeated, _, executed_again = _run_traced(call, setting)
            is_computed = execution.covers_network(executed) and executed_again == executed
            if not is_computed or settings.fault(call, setting, repeated, output):
                marker.touch()
        return not marker.exists()


def _run_traced(call: Call, setting: settings.Setting) -> tuple[Any, float, set[int]]:
    """Returns the output, the duration in seconds, and the sampled layers that ran."""
    with (
        backend.same_random_numbers(),
        execution.suspend_compilation(),
        execution.trace_network(call.hook.network(call.owner)) as executed,
    ):
        torch.manual_seed(0)
        started = now()
        output = settings.run(call, setting)
        return output, now() - started, executed


def _save(value: Any, path: Path) -> None:
    torch.save(value, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def _distance(live: Any, stored: Any) -> float:
    if live.shape != stored.shape:
        # The two prompts go through together or one by one, depending on the free memory.
        part, whole = sorted((live, stored), key=torch.numel)
        split = (
            part.ndim and part.numel() and part.shape[1:] == whole.shape[1:] and not len(whole) % len(part)
        )
        return min(_distance(part, other) for other in whole.split(len(part))) if split else 1.0
    difference = (live.float() - stored.float()).norm() / stored.float().norm().clamp(min=1e-6)
    return float(difference.nan_to_num(nan=1.0, posinf=1.0))


def _quarter(call: Call) -> Call:
    height, width = call.tensor.shape[-2:]
    return call.replace_tensor(call.tensor[..., : -(-height // 2), : -(-width // 2)])
