"""The user's own workflow, from an output image or an API-format file."""

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from radtune.comfy.server import Graph
from radtune.core.errors import BadInputError
from radtune.core.files import decode, read_bytes

MAX_WORKFLOW_BYTES = 16 * 2**20
MAX_NODES = 5000
_RECENT_IMAGES = 20
_PNG = b"\x89PNG"
_HOW_TO_EXPORT = "In ComfyUI, open it and choose File, Export (API). Or give Radtune a PNG that it made."
MODEL_FILE = re.compile(r"\.(safetensors|sft|ckpt|pth?|bin|gguf)$", re.IGNORECASE)
# The value of a node_id, or a key of NODE_CLASS_MAPPINGS.
_NODE_NAME = re.compile(
    r"""(?:node_?id *= *|^[ \t]*(?=["'][^"'\n]+["']\s*[:,)]))["']([^"'\n]+)["']""",
    re.MULTILINE | re.IGNORECASE,
)


class WorkflowError(BadInputError):
    """The workflow was read, but cannot be tuned on."""


class ConsentRequiredError(WorkflowError):
    """The workflow cannot run without third-party nodes that the user has not allowed."""

    def __init__(self, node_types: Collection[str]) -> None:
        self.node_types = sorted(node_types)
        super().__init__(
            f"The workflow needs custom nodes that you have not allowed: {', '.join(self.node_types)}. "
            "They may save files, send data or call a paid service on each of its many runs."
        )


class Workflow(Struct, frozen=True):
    source: Path
    graph: Graph
    custom: list[str]  # Node types that are not ComfyUI's own.
    is_chosen: bool = False  # The user chose it, which allows its custom nodes, except output nodes.
    allowed_nodes: tuple[str, ...] = ()  # Node types that the user allowed by name.

    def allow_nodes(self, node_types: Collection[str]) -> Workflow:
        used_types = {node["class_type"] for node in self.graph.values()}
        return replace(self, allowed_nodes=tuple(sorted({*self.allowed_nodes, *node_types} & used_types)))

    @property
    def summary(self) -> list[str]:
        values = (value for node in self.graph.values() for value in node["inputs"].values())
        models = sorted({value for value in values if isinstance(value, str) and MODEL_FILE.search(value)})
        return [
            f"{self.source.name}: {len(self.graph)} nodes",
            f"Models: {', '.join(models) or 'none named'}",
            f"Custom nodes, which run their own code many times over: {', '.join(self.custom)}"
            if self.custom
            else "It uses no custom nodes; yours load as at every start",
        ]


def open_workflow(path: Path, code: Path) -> Workflow:
    """Code is ComfyUI's folder, whose source tells its own nodes and its paid ones from the rest."""
    graph = read_graph(path)
    kinds = {node["class_type"] for node in graph.values()}
    others = kinds - _quoted_in([code / "nodes.py", *(code / "comfy_extras").rglob("*.py")])
    if paid := others and others & _quoted_in(list((code / "comfy_api_nodes").glob("nodes*.py"))):
        raise paid_nodes_error(paid)
    return Workflow(path, graph, sorted(others), is_chosen=True)


def read_graph(path: Path) -> Graph:
    return _graph(_text(path), path)


def paid_nodes_error(kinds: set[str]) -> WorkflowError:
    return WorkflowError(
        f"This workflow uses a paid online service ({', '.join(sorted(kinds))}), which Radtune never runs. "
        "Choose another."
    )


def recent_workflow(output: Path, code: Path) -> Workflow | None:
    for _, path in sorted(_images(output), reverse=True)[:_RECENT_IMAGES]:
        try:
            return replace(open_workflow(Path(path), code), is_chosen=False)
        except BadInputError:
            continue
    return None


def _images(folder: Path) -> Iterator[tuple[float, str]]:
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in names if name.lower().endswith(".png"))
        yield from ((path.lstat().st_mtime, str(path)) for path in paths)


def _text(path: Path) -> str:
    from PIL.PngImagePlugin import PngImageFile

    try:
        with path.open("rb") as file:
            if file.read(len(_PNG)) != _PNG:
                return decode(read_bytes(path, MAX_WORKFLOW_BYTES))
            file.seek(0)
            notes = PngImageFile(file).info
    except (OSError, SyntaxError, ValueError) as error:
        raise BadInputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if not isinstance(text := notes.get("prompt") or notes.get("workflow"), str):
        raise BadInputError(f"{path} holds no workflow. Editing or uploading an image usually removes it.")
    return text


def _graph(text: str, path: Path) -> Graph:
    try:
        raw = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path} is neither a PNG nor valid JSON: {error}.") from error
    match raw:
        case {"nodes": list()}:
            raise BadInputError(f"{path} is in the editor's format, which cannot be run. {_HOW_TO_EXPORT}")
        case {"prompt": dict(inner)} if "class_type" not in inner:
            raw = inner
    if not (isinstance(raw, dict) and raw and all(map(_is_node, raw.values()))):
        raise BadInputError(f"{path} is not a complete ComfyUI workflow. {_HOW_TO_EXPORT}")
    if len(raw) > MAX_NODES:
        raise BadInputError(f"{path} has more than {MAX_NODES:,} nodes, the limit for a workflow.")
    return {key: {"class_type": node["class_type"], "inputs": node["inputs"]} for key, node in raw.items()}


def _is_node(node: Any) -> bool:
    return (
        isinstance(node, dict)
        and isinstance(node.get("class_type"), str)
        and isinstance(node.get("inputs"), dict)
    )


def _quoted_in(sources: list[Path]) -> set[str]:
    return {
        name
        for path in sources
        if path.is_file()
        for name in _NODE_NAME.findall(path.read_text("utf-8", "replace"))
    }
