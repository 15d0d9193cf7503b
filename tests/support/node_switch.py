"""A custom node for the benchmark. It times the loading of Radtune's node, and takes its hooks out and in."""

import importlib
import time

_started = time.perf_counter()
_hooks = importlib.import_module("radtune_node.hooks")
print(f"node loaded in {time.perf_counter() - _started}", flush=True)

_places = [(getattr(importlib.import_module(h.module), h.owner), h.method) for h in _hooks.HOOKS]
_wrappers = {place: getattr(*place) for place in _places}


class Switch:
    FUNCTION, RETURN_TYPES, OUTPUT_NODE = "run", (), True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"hooked": ("BOOLEAN",)}}

    def run(self, hooked):
        for place, wrapper in _wrappers.items():
            setattr(*place, wrapper if hooked else wrapper.__wrapped__)
        return ()


NODE_CLASS_MAPPINGS = {"Switch": Switch}
