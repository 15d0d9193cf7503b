"""The node's source, as it is copied into a trial or an install."""

from pathlib import Path

from radtune.catalog.resources import NODE_SOURCE
from radtune.changes.plan import WriteFolder


def node_files(*, for_trial: bool) -> dict[str, bytes]:
    paths = NODE_SOURCE.rglob("*.py") if for_trial else NODE_SOURCE.glob("*.py")
    return {path.relative_to(NODE_SOURCE).as_posix(): path.read_bytes() for path in sorted(paths)}


def is_node_outdated(node_directory: Path) -> bool:
    """Whether `node_directory` holds another version's code, which may check images less strictly."""
    current = WriteFolder(node_directory, node_files(for_trial=False), "")
    return (node_directory / "__init__.py").is_file() and not current.is_done()
