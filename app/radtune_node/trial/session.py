"""Runs a workflow under Radtune's orders.

The workflow can pause at the first call of each site (a stage, a model and a size). There Radtune tries
settings on that one call, with the models, patches and memory pressure of the real run.
"""

import math
import queue
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import backend, compare, hooks
from ..checks import Checks
from ..identity import Identity, identify
from ..policy import Policy
from ..rules import Rule, rule_for
from . import offers
from .cases import Case
from .meter import now, peak_bytes, reset_peak
from .previews import Previews

Message = dict[str, Any]


class Session:
    def __init__(self, scratch: Path, running_node: Callable[[], str]) -> None:
        self._scratch, self._running_node = scratch, running_node
        self._orders: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._policy = Policy([], Checks(None, {}))
        self._pausing, self._paused_seconds = False, 0.0
        self._usage: dict[str, Message] = {}
        self._nodes: set[str] = set()
        self.event: Message = {}
        self.pictures: list[tuple[str, Any]] = []
        self.stages = hooks.install({hook.stage for hook in hooks.HOOKS}, self._around)

    def take(self, order: Message) -> Message:
        """Called on the server's thread."""
        self.event = {}
        if "rules" in order:
            self._policy.rules = [Rule(**rule) for rule in order["rules"]]
        if order["do"] == "begin":
            self._pausing, self._paused_seconds, self._usage = order["pausing"], 0.0, {}
            self.pictures.clear()
            self._policy.mishap = None
            reset_peak()
        elif order["do"] == "end":
            return self._end(order["keep_as"], order["against"])
        else:
            self._orders.put(order)
        return {}

    def _around(self, call: hooks.Call) -> Any:
        self._nodes.add(self._running_node())
        # Timing a call makes the processor wait for the GPU, which a run that is timed as a whole must not.
        if not self._pausing or (identity := identify(call)) is None:
            return self._policy.run(call)
        site = f"{call.hook.stage}-{identity.model}-{round(math.log2(call.size))}"
        if site not in self._usage:
            started = now()
            self._pause(site, call, identity)
            self._paused_seconds += now() - started
        usage = self._usage.setdefault(site, {"calls": 0, "seconds": 0.0})
        started = now()
        output = self._policy.run(call)
        usage.update(calls=usage["calls"] + 1, seconds=usage["seconds"] + now() - started)
        return output

    def _pause(self, site: str, call: hooks.Call, identity: Identity) -> None:
        case = Case(call, self._scratch / "cases" / site)
        self.event = {
            "site": {
                "id": site,
                "stage": call.hook.stage,
                **identity._asdict(),
                "size": call.size,
                "shape": call.remove_patches().shape,
                "pixels": offers.pixels(call),
                "offers": offers.stage_offers(call),
                "setting": rule_for(self._policy.rules, call, identity).setting,
                "family": offers.family(call),
                "drift": case.drift,
            }
        }
        while (order := self._orders.get())["do"] != "go on":
            if order["do"] == "look up":
                rules = [Rule(**rule) for rule in order["under"]]
                self.event = {"setting": rule_for(rules, call, identity).setting}
            else:
                previews = Previews(self._scratch, order["previews"])
                run = case.attempt(
                    order["setting"], previews, small=order["small"], as_reference=order["as_reference"]
                )
                self.event = {"run": run}

    def _end(self, keep_as: str | None, against: str | None) -> Message:
        # Sinks run in any order, and one that is given a list runs once for each item.
        pictures = [value for _, value in sorted(self.pictures, key=lambda named: named[0])]
        answer = {
            "usage": self._usage,
            "nodes": sorted(map(str, self._nodes)),
            "peak_bytes": peak_bytes(),
            "paused_seconds": self._paused_seconds,
        }
        problem = next(filter(None, map(compare.defect, pictures)), self._policy.mishap)
        if against and pictures and not problem:
            theirs = torch.load(self._scratch / f"{against}.pt", weights_only=True)
            alike = [one.shape for one in pictures] == [other.shape for other in theirs]
            answer["decibels"] = min(map(compare.psnr, pictures, theirs)) if alike else 0.0
        if keep_as:
            torch.save(pictures, self._scratch / f"{keep_as}.pt")
        tunable = getattr(torch.cuda, "tunable", None) if backend.on_gpu() else None
        if tunable and tunable.is_enabled() and hasattr(tunable, "write_file"):
            tunable.write_file()  # Older builds would write it only at a clean exit.
        return {**answer, "problem": problem}
