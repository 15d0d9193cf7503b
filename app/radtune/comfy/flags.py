"""The flags that an installed ComfyUI accepts, read from its parser's source without running it."""

import ast
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from radtune.core.errors import BadInputError
from radtune.core.files import read_bytes


class Option(Struct, frozen=True):
    group: str | None  # Two flags of one group end ComfyUI with an error.
    needs_value: bool


class Flags(Struct, frozen=True):
    options: dict[str, Option]

    def name_of(self, word: str) -> str | None:
        """The flag that a word gives, allowing for --flag=value and argparse's abbreviations."""
        name = word.partition("=")[0]
        if name in self.options:
            return name
        longer = [option for option in self.options if name.startswith("--") and option.startswith(name)]
        return longer[0] if len(longer) == 1 else None

    def clash(self, one: str, other: str) -> bool:
        group = self.options[one].group
        return one == other or (group is not None and group == self.options[other].group)

    def value_of(self, name: str, args: Iterable[str]) -> str | None:
        values = [
            words[0].partition("=")[2] or "".join(words[1:2])
            for words in split_flags(args)
            if self.name_of(words[0]) == name
        ]
        return values[-1] if values else None


def split_flags(args: Iterable[str]) -> list[tuple[str, ...]]:
    """Group arguments into flags, each with the values that follow it."""
    groups: list[list[str]] = []
    for word in args:
        if word.startswith("--") or not groups:
            groups.append([])
        groups[-1].append(word)
    return [tuple(group) for group in groups]


def read_flags(code: Path) -> Flags:
    source = code / "comfy" / "cli_args.py"
    try:
        tree = ast.parse(read_bytes(source))
    except (SyntaxError, ValueError) as error:
        raise BadInputError(f"This ComfyUI is damaged: {source} is not valid Python ({error}).") from error
    exclusive = {
        ast.unparse(node.targets[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and "add_mutually_exclusive_group" in ast.unparse(node.value)
    }
    options = {}
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr="add_argument")):
                settings = {keyword.arg: ast.unparse(keyword.value).strip("'") for keyword in node.keywords}
                is_switch = settings.get("action") in ("store_true", "store_false", "store_const", "count")
                option = Option(
                    owner if owner in exclusive else None,
                    needs_value=not is_switch and settings.get("nargs") not in ("?", "*"),
                )
                options.update(
                    {str(name.value): option for name in node.args if isinstance(name, ast.Constant)}
                )
    return Flags(options)
