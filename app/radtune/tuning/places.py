"""The user's folders, wherever their launcher has moved them."""

from pathlib import Path

from msgspec import Struct

from radtune.setup.examine import Setup
from radtune.setup.planner import propose


class Places(Struct, frozen=True):
    node: Path
    output: Path


def places_of(setup: Setup) -> Places:
    args = propose(setup).command.args

    def folder(flag: str, default: Path) -> Path:
        moved = setup.runtime.flags.value_of(flag, args)
        return setup.install.root / moved if moved else default

    base = folder("--base-directory", setup.install.data)
    return Places(base / "custom_nodes" / "radtune_node", folder("--output-directory", base / "output"))
