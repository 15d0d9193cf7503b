"""The prompts that trials run: a built-in suite, or the user's workflow with its outputs disarmed."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from radtune.catalog.tuning import Pipeline, Suite, tuning_table
from radtune.comfy.server import Graph
from radtune.tuning.workflow import (
    MODEL_FILE,
    ConsentRequiredError,
    Workflow,
    WorkflowError,
    paid_nodes_error,
)

_UPSCALER = "esrgan"
_MEDIA = ("IMAGE", "LATENT", "VIDEO", "AUDIO")
_WILDCARDS = ("*", "COMFY_MATCHTYPE_V3")  # What a switch gives.
_RESULTS = (*_MEDIA, *_WILDCARDS)
_PLAIN_DATA = (*_RESULTS, "MASK", "STRING", "INT", "FLOAT", "BOOLEAN", "COMBO")
_MODELS = ("MODEL", "GUIDER", "VAE", "UPSCALE_MODEL")


class NodeType(Struct, frozen=True):
    """As the running ComfyUI reports it."""

    output: list[Any] = []
    output_node: bool = False
    api_node: bool | None = None
    is_third_party: bool = True


def node(class_type: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}


def suite_models(suite: Suite) -> list[str]:
    vaes = (tuning_table().models[pipeline.model].vae for pipeline in suite.pipelines)
    return list(dict.fromkeys([*(pipeline.model for pipeline in suite.pipelines), *vaes, _UPSCALER]))


def suite_title(suite: Suite) -> str:
    parts = (f"{tuning_table().models[p.model].title} at {p.pixels} px" for p in suite.pipelines)
    return f"the built-in workload ({', '.join(parts)})"


def suite_graph(suite: Suite) -> Graph:
    return {key: value for pipeline in suite.pipelines for key, value in _pipeline(pipeline).items()}


def _pipeline(pipeline: Pipeline) -> Graph:
    model, graph = tuning_table().models[pipeline.model], {}

    def add(class_type: str, key: str = "", **inputs: Any) -> list[Any]:
        key = key or f"{pipeline.model} {class_type}"
        graph[key] = node(class_type, **inputs)
        return [key, 0]

    prompt = add("RadtunePrompt", tokens=model.tokens, width=model.width, pooled=model.pooled)
    latent = add(
        "KSampler",
        model=add("UNETLoader", unet_name=f"{pipeline.model}.safetensors", weight_dtype="default"),
        positive=prompt,
        negative=[prompt[0], 1],
        latent_image=add("EmptyLatentImage", width=pipeline.pixels, height=pipeline.pixels, batch_size=1),
        seed=0,
        steps=pipeline.steps,
        cfg=model.cfg,
        sampler_name="euler",
        scheduler="normal",
        denoise=1.0,
    )
    image = add(
        "VAEDecode", vae=add("VAELoader", model.vae, vae_name=f"{model.vae}.safetensors"), samples=latent
    )
    if side := pipeline.upscale_from:
        smaller = add(
            "ImageScale", image=image, upscale_method="area", width=side, height=side, crop="disabled"
        )
        upscaler = add("UpscaleModelLoader", model_name=f"{_UPSCALER}.safetensors")
        image = add("ImageUpscaleWithModel", upscale_model=upscaler, image=smaller)
    add("RadtuneSink", value=image, name=pipeline.model, saves=True)
    return graph


def disarm(workflow: Workflow, types: Mapping[str, NodeType]) -> Graph:
    """A sink for each result that the workflow would save or show, and the nodes that those need.

    An output node remains only if the result depends on it. A stock one writes into the trial's private
    directories; a third-party one must be in `workflow.allowed_nodes`.
    """
    graph = workflow.graph
    if missing := {n["class_type"] for n in graph.values()} - types.keys():
        raise WorkflowError(f"This ComfyUI lacks nodes that the workflow uses: {', '.join(sorted(missing))}.")
    wiring = _Wiring(graph, types)
    sinks = {
        f"radtune {key} {number}": node("RadtuneSink", value=link, name=f"{key} {number}", saves=True)
        for key in graph
        for number, link in enumerate(wiring.results_of(key))
    }
    if not sinks:
        raise WorkflowError("This workflow saves or shows no image, so there is nothing to time.")
    kept: Graph = {}
    waiting = [*sinks.items(), *((key, graph[key]) for key in graph if wiring.computes(key))]
    while waiting:
        key, current = waiting.pop()
        if key not in kept:
            kept[key] = current
            waiting += [(source, graph[source]) for source, _ in wiring.links(current).values()]
    kinds = {n["class_type"] for key, n in kept.items() if key in graph}
    if paid := {kind for kind in kinds if types[kind].api_node}:
        raise paid_nodes_error(paid)
    restricted = {
        kind
        for kind in kinds
        if types[kind].is_third_party and (types[kind].output_node or not workflow.is_chosen)
    }
    if unapproved := restricted.difference(workflow.allowed_nodes):
        raise ConsentRequiredError(unapproved)
    return dict(sorted(kept.items()))


class _Wiring:
    def __init__(self, graph: Graph, types: Mapping[str, NodeType]) -> None:
        self._graph, self._types = graph, types
        self._origins: dict[tuple[str, int], list[Any]] = {}

    def links(self, of: dict[str, Any]) -> dict[str, list[Any]]:
        found = {}
        for name, value in of["inputs"].items():
            match value:
                case [str(source), int(index)]:
                    if source not in self._graph or index not in range(len(self._type(source).output)):
                        raise WorkflowError(
                            f"This workflow is broken: {of['class_type']} has no source for {name}."
                        )
                    found[name] = [source, index]
        return found

    def results_of(self, key: str) -> Iterator[list[Any]]:
        if not self._type(key).output_node:
            return
        outputs = [[key, index] for index, kind in enumerate(self._type(key).output) if kind in _RESULTS]
        if outputs and self.computes(key):
            yield from outputs
        else:
            inputs = self.links(self._graph[key]).values()
            yield from (self._find_origin(link) for link in inputs if self._carries(link) in _RESULTS)

    def computes(self, key: str) -> bool:
        """Whether `key` is an output node that may run a model, such as a sampler with a preview."""
        node_type, current = self._type(key), self._graph[key]
        if not node_type.output_node:
            return False
        input_types = [self._carries(link) for link in self.links(current).values()]
        if any(output in _MEDIA for output in node_type.output):
            names_model = any(isinstance(v, str) and MODEL_FILE.search(v) for v in current["inputs"].values())
            return names_model or any(isinstance(t, str) and t not in _PLAIN_DATA for t in input_types)
        # It may sample or decode, and save the image itself.
        takes_model = any(input_type in _MODELS for input_type in input_types)
        return (
            node_type.is_third_party
            and takes_model
            and "LATENT" in input_types
            and "IMAGE" not in input_types
        )

    def _find_origin(self, link: list[Any]) -> list[Any]:
        """Follow a sink's `link` upstream, past output nodes that run no model.

        Such a node may alter the image, but only the sink reads it, so no stage is affected. The same
        node before any other consumer is not bypassed.
        """
        visited: set[tuple[str, int]] = set()
        while (output := (link[0], link[1])) not in visited:  # A broken workflow may have a cycle.
            visited.add(output)
            if output in self._origins:
                link = self._origins[output]
                break
            if not self._type(link[0]).output_node or self.computes(link[0]):
                break
            carried = self._carries(link)
            inputs = [x for x in self.links(self._graph[link[0]]).values() if self._carries(x) in _RESULTS]
            exact = [x for x in inputs if self._carries(x) == carried]
            wildcard = [x for x in inputs if carried in _WILDCARDS or self._carries(x) in _WILDCARDS]
            link = (exact or wildcard or [link])[0]
        self._origins |= dict.fromkeys(visited, link)
        return link

    def _type(self, key: str) -> NodeType:
        return self._types[self._graph[key]["class_type"]]

    def _carries(self, link: list[Any]) -> Any:
        return self._type(link[0]).output[link[1]]
