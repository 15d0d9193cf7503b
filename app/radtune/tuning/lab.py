"""One isolated ComfyUI at a time, started again whenever a trial takes it down."""

import itertools
import time
import urllib.parse
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Self

import msgspec
import psutil
from msgspec.structs import replace

from radtune.catalog.knobs import Setting
from radtune.comfy.server import Client, Graph, PromptError, ServerLostError, start_server
from radtune.core.launch import Command
from radtune.core.progress import Job
from radtune.tuning.graphs import NodeType, node
from radtune.tuning.previews import draft_names
from radtune.tuning.records import Config, Description, Purpose, Rule, Run, Site, key_of

_LOAD_SAMPLE_SECONDS = 0.25


class Lab:
    """Radtune's end of radtune_node/trial/session.py. A workflow that fails outside a trial raises."""

    def __init__(self, command_for: Callable[[Setting], Command], compile_limit: float, job: Job) -> None:
        self.graph: Graph = {}
        self._command_for, self._compile_limit, self._job = command_for, compile_limit, job
        self._client: Client | None = None
        self._process: Setting = {}
        self._prompt: str | None = None
        self._paused: Site | None = None
        self._rules: Sequence[Rule] = ()
        self._warm: set[str] = set()
        self._staged_nodes: list[str] = []
        self._serials = itertools.count()

    def now(self) -> float:
        return time.monotonic()

    def idle_load(self) -> float:
        """The share of the processor that other programs use."""
        self._job.check()
        return psutil.cpu_percent(_LOAD_SAMPLE_SECONDS) / 100

    def runs(self, process: Setting) -> bool:
        return self._client is not None and process == self._process

    def describe(self, process: Setting) -> Description:
        return msgspec.convert(self._connect(process).get("/radtune/describe"), Description)

    def node_types(self, kinds: Iterable[str]) -> dict[str, NodeType]:
        # One by one: listing them all runs code in every node, and some of it makes folders.
        client = self._connect(self._process)
        answers = (client.get(f"/object_info/{urllib.parse.quote(kind, safe='')}") for kind in kinds)
        infos = {kind: info for answer in answers for kind, info in answer.items()}
        third_party = client.post("/radtune/third_party", {"node_types": list(infos)})
        return {
            kind: msgspec.convert(info | {"is_third_party": kind in third_party}, NodeType)
            for kind, info in infos.items()
        }

    def write_model(self, name: str) -> None:
        self._connect(self._process).run({"write": node("RadtuneWriteModel", name=name)}, 1200)

    def next_site(self, config: Config, passed: Collection[str], limit: float) -> Site | None:
        """Run the workflow on to a site that is not among those passed. None: it has ended."""
        self._connect(config.process)
        self._rules = config.rules
        return self._advance(lambda site: site.id not in passed, limit)

    def setting_under(self, rules: Sequence[Rule]) -> Setting:
        """What these rules would give the call that the workflow is paused at."""
        self._order("look up", under=msgspec.to_builtins(rules))
        return dict(self._event(60)["setting"])

    def attempt(self, site: Site, setting: Setting, purpose: Purpose, limits: tuple[float, float]) -> Run:
        """Limits are for this call, and for getting back to it after a crash."""
        if self._paused is None and self._advance(lambda other: other.id == site.id, limits[1]) is None:
            raise PromptError("The workflow does not do the same work each time it runs.")
        cold = self._is_cold(site.id, setting, "small" in purpose)
        try:
            self._order(
                "try",
                setting=setting,
                small="small" in purpose,
                as_reference="reference" in purpose,
                previews=draft_names(site.id, self._process, setting),
            )
            return replace(msgspec.convert(self._event(limits[0])["run"], Run), cold=cold)
        except ServerLostError as error:
            return Run(problem=error.message.rstrip("."))

    def run(
        self, config: Config, limit: float, keep_as: str | None = None, against: str | None = None
    ) -> Run:
        """The whole workflow, as it will run in daily use."""
        self._connect(config.process)
        self._rules = config.rules
        self._begin(pausing=False)
        self._event(limit)
        return self.finish(keep_as, against)

    def finish(self, keep_as: str | None = None, against: str | None = None) -> Run:
        assert self._client and self._prompt
        prompt, self._prompt = self._prompt, None
        try:
            seconds = self._client.outcome(prompt, 60).seconds
        except PromptError:
            self.stop()  # After a GPU error, every later call in that process can fail too.
            raise
        run = msgspec.convert(self._order("end", keep_as=keep_as, against=against), Run)
        self._staged_nodes = run.nodes
        return replace(run, seconds=seconds, cold=self._is_cold(msgspec.to_builtins(self._rules)))

    def reload(self) -> None:
        """Drop every model, so that the next run loads it again."""
        if self._client:
            self._client.post("/free", {"unload_models": True, "free_memory": True})
            self._event(120)
            self._warm.clear()

    def stop(self) -> None:
        if self._client:
            self._client.stop()
        self._client = self._prompt = self._paused = None
        self._warm.clear()

    def _advance(self, wanted: Callable[[Site], bool], limit: float) -> Site | None:
        while True:
            if self._paused:
                self._order("go on", rules=msgspec.to_builtins(self._rules))
            else:
                self._begin(pausing=True)
            site = self._event(limit).get("site")
            self._paused = msgspec.convert(site, Site) if site else None
            if self._paused is None or wanted(self._paused):
                return self._paused

    def _begin(self, *, pausing: bool) -> None:
        client = self._connect(self._process)
        self._order("begin", pausing=pausing, rules=msgspec.to_builtins(self._rules))
        # An unknown input with a new value reruns that node and all after it. Loaders stay cached.
        serial = {"radtune_serial": next(self._serials)}
        rerun = {
            k: n | {"inputs": n["inputs"] | serial}
            for k, n in self.graph.items()
            if k in self._staged_nodes or _reruns_with_each_image(n)
        }
        self._prompt = client.submit(self.graph | rerun)

    def _is_cold(self, *what: object) -> bool:
        cold = key_of(*what) not in self._warm
        self._warm.add(key_of(*what))
        return cold

    def _connect(self, process: Setting) -> Client:
        if process != self._process:
            self.stop()
            self._process = process
        if self._client is None:
            self._client = start_server(self._command_for(process), self._compile_limit, self._job)
        return self._client

    def _order(self, do: str, **details: Any) -> Any:
        return self._ask(lambda client: client.post("/radtune/order", {"do": do, **details}))

    def _event(self, limit: float) -> Any:
        return self._ask(lambda client: client.await_answer("/radtune/event", limit, self._compile_limit))

    def _ask(self, question: Callable[[Client], Any]) -> Any:
        assert self._client
        try:
            return question(self._client)
        except ServerLostError:
            self.stop()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _reruns_with_each_image(node: dict[str, Any]) -> bool:
    """A sampler that goes around ComfyUI's own code is no stage, but its time counts."""
    return node["class_type"] == "RadtuneSink" or not {"seed", "noise_seed"}.isdisjoint(node["inputs"])
