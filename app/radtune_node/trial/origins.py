"""Which node types run third-party code."""

import sys
from collections.abc import Iterable
from pathlib import Path

import folder_paths

_STOCK_PATHS = ("nodes.py", "comfy_extras", "comfy_api_nodes")


def find_third_party_types(node_types: Iterable[str]) -> list[str]:
    """Filter `node_types` by source file.

    /object_info reports the python_module "nodes" for a class that a pack put under a stock name.
    """
    classes = sys.modules["nodes"].NODE_CLASS_MAPPINGS
    return [name for name in node_types if name in classes and _is_third_party(classes[name])]


def _is_third_party(node_class: type) -> bool:
    stock_paths = [Path(folder_paths.__file__).with_name(name) for name in _STOCK_PATHS]
    class_file = getattr(sys.modules.get(node_class.__module__), "__file__", None)
    if not (class_file and _is_under(class_file, stock_paths)):
        return True
    # A pack can also replace the method of a stock class.
    pack_paths = [Path(path) for path in folder_paths.get_folder_paths("custom_nodes")]
    methods = (getattr(node_class, name, None) for name in (getattr(node_class, "FUNCTION", ""), "execute"))
    codes = (getattr(method, "__code__", None) for method in methods)
    return any(code and _is_under(code.co_filename, pack_paths) for code in codes)


def _is_under(file: str, paths: list[Path]) -> bool:
    # A pack's directory may be a symlink, so its ancestors are resolved one by one.
    ancestors = {path.resolve() for path in (Path(file), *Path(file).parents)}
    return any(path.resolve() in ancestors for path in paths)
