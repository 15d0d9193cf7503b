"""Where the data files and the node's source are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel and the frozen program carry resources/ inside the package; a checkout has it beside app/.
RESOURCES = _PACKAGE / "resources" if (_PACKAGE / "resources").is_dir() else _PACKAGE.parents[1] / "resources"
NODE_SOURCE = _PACKAGE.parent / "radtune_node"


def load_table[T](name: str, kind: type[T]) -> T:
    import tomllib  # The window needs this module for its icon, before its first paint.

    import msgspec

    return msgspec.convert(tomllib.loads((RESOURCES / name).read_text("utf-8")), kind)
