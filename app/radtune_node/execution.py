"""Evidence that a call ran the network, since a model patch can answer it from a cache instead."""

import bisect
import contextlib
import itertools
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch

_SAMPLE_COUNT = 16
_sampled_names: weakref.WeakKeyDictionary[Any, list[list[str]]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def trace_network(network: Any) -> Iterator[set[int]]:
    """Yield the set of sampled layers that ran, by index. The samples are spread evenly over the weights."""
    if network not in _sampled_names:
        _sampled_names[network] = _sample_layers(network)
    executed: set[int] = set()
    with contextlib.ExitStack() as scope:
        for index, names in enumerate(_sampled_names[network]):
            for name in names:
                with contextlib.suppress(AttributeError):  # A patch has replaced that part.
                    hook = network.get_submodule(name).register_forward_pre_hook(
                        lambda *_, index=index: executed.add(index)
                    )
                    scope.callback(hook.remove)
        yield executed


def covers_network(executed: set[int]) -> bool:
    """Half suffices, because a model can have branches that a workflow does not use."""
    return 2 * len(executed) >= _SAMPLE_COUNT


def suspend_compilation() -> Any:
    """torch.compile would skip temporary hooks, or keep them in its graph."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("force_eager")
    return contextlib.nullcontext()


def _sample_layers(network: Any) -> list[list[str]]:
    """Each layer with the module around it, because a fused kernel reads a layer without calling it."""
    sizes = {
        name: sum(tensor.numel() for tensor in module.parameters(recurse=False))
        for name, module in network.named_modules()
    }
    names, ends = list(sizes), list(itertools.accumulate(sizes.values()))
    offsets = ((index + 0.5) * ends[-1] / _SAMPLE_COUNT for index in range(_SAMPLE_COUNT))
    layers = [names[bisect.bisect_left(ends, offset)] for offset in offsets]
    return [[name, *filter(None, name.rpartition(".")[:1])] for name in layers]
