"""Add a section to ComfyUI's extra_model_paths.yaml.

A load and dump would lose comments and duplicate keys, and could change scalars that ComfyUI's YAML 1.1
parser accepts. So the parser locates the end of the root mapping, the emitter writes the section, and the
result must parse to the original events plus that section.
"""

import io
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from radtune.core.errors import BadInputError


def get_model_paths_file(code_directory: Path) -> Path:
    return code_directory / "extra_model_paths.yaml"


def add_section(text: str, name: str, directories: Mapping[str, str], source: Path) -> str:
    """Return text unchanged if it has a section with this name."""
    from ruamel.yaml.error import YAMLError  # Imported on demand, to keep start-up fast.

    try:
        return _insert_section(text, name, directories)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise BadInputError(
            f"Radtune cannot add model directories to {source} ({location}{problem}). "
            "Correct or rename that file. Nothing was changed."
        ) from error


def _insert_section(text: str, name: str, directories: Mapping[str, str]) -> str:
    from ruamel.yaml import YAML, MappingNode

    root, events = YAML(typ="safe", pure=True).compose(text), _parse_events(text)
    is_mapping = isinstance(root, MappingNode)
    if not is_mapping and root is not None and root.value != "":
        raise ValueError("expected a mapping of sections at the top level")
    if is_mapping and any(key.value == name for key, _ in root.value):
        return text

    is_flow_style = is_mapping and bool(root.flow_style)
    yaml: Any = YAML(typ="safe", pure=True)  # Its stubs declare default_style as None.
    yaml.default_flow_style, yaml.default_style, yaml.width = is_flow_style, '"', 2**20
    stream = io.StringIO()
    yaml.dump({name: dict(directories)}, stream)
    section = stream.getvalue()
    # The events end with the root's last value, the root's end, the document's end and the stream's end.
    if is_flow_style:
        index = events[-4].end_mark.index
        insertion = (", " if root.value else "") + section.strip()[1:-1]
    else:
        index = events[-2].start_mark.index if root else len(text)
        indent = " " * events[3].start_mark.column if is_mapping else ""
        insertion = ("\n" if text[:index].rpartition("\n")[2] else "") + textwrap.indent(section, indent)
    result = text[:index] + insertion.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[index:]

    original_entries = _describe_entries(events) if is_mapping else []
    expected_entries = [*original_entries, *_describe_entries(_parse_events(section))]
    if _describe_entries(_parse_events(result)) != expected_entries:
        raise ValueError("adding a section would change the meaning of the existing ones")
    return result


def _parse_events(text: str) -> list[Any]:
    from ruamel.yaml import YAML

    return list(YAML(typ="safe", pure=True).parse(text))


def _describe_entries(events: list[Any]) -> list[tuple[object, ...]]:
    """The events inside the root mapping. ComfyUI ignores a value's trailing newlines, and so does this."""
    return [
        (type(event), getattr(event, "anchor", None), getattr(event, "value", "").rstrip("\n"))
        for event in events[3:-3]
    ]
