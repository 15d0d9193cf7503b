"""Turn the user's launch into one that keeps every speed setting and writes to nothing of theirs."""

import json
import os
from pathlib import Path

from msgspec.structs import replace

from radtune.changes.plan import WriteFolder
from radtune.comfy.flags import Flags
from radtune.comfy.isolation import WRITTEN_FOLDERS, private_args, without_installers
from radtune.core.errors import BadInputError
from radtune.core.launch import Command
from radtune.core.progress import Job
from radtune.tuning.node_files import node_files

_TRIAL_NODE = "radtune_trial"
_MODEL_FOLDERS = ("diffusion_models", "vae", "upscale_models")
_SAVED_MODEL_FOLDERS = (
    "checkpoints",
    "clip",
    "vae",
    "diffusion_models",
    "loras",
)  # ComfyUI reads these in output too.


def prepare_scratch(scratch: Path, users_output: Path) -> None:
    for folder in (
        "web",
        "input",
        *WRITTEN_FOLDERS,
        "base/custom_nodes",
        *(f"models/{n}" for n in _MODEL_FOLDERS),
    ):
        (scratch / folder).mkdir(parents=True)
    node = scratch / "nodes" / _TRIAL_NODE
    WriteFolder(node, node_files(for_trial=True), "").build(node, Job())
    places = {
        "radtune": {"custom_nodes": "nodes", **{name: f"models/{name}" for name in _MODEL_FOLDERS}},
        "saved": {name: str(users_output / name) for name in _SAVED_MODEL_FOLDERS},
    }
    (scratch / "paths.yaml").write_text(json.dumps(places, ensure_ascii=False), "utf-8")  # JSON is YAML.


def isolate(command: Command, flags: Flags, scratch: Path, users_nodes: Path | None) -> Command:
    """With the user's custom_nodes folder, the trial can read their nodes, models and inputs."""
    if "--base-directory" not in flags.options:
        raise BadInputError(
            "This ComfyUI is too old to benchmark safely: it has no --base-directory. Update it."
        )
    ours = {
        **({} if users_nodes else {"--base-directory": [str(scratch / "base")]}),
        **{f"--{name}-directory": [str(scratch / name)] for name in WRITTEN_FOLDERS},
        "--extra-model-paths-config": [str(scratch / "paths.yaml")],
        "--front-end-root": [str(scratch / "web")],
    }
    packs = sorted(path.name for path in users_nodes.glob("*")) if users_nodes else []
    # The Manager would go online and install things. With no list at all, nodes from other folders load too.
    wanted = [name for name in packs if "comfyui-manager" not in name.lower() and not name.startswith("-")]
    if "--whitelist-custom-nodes" in flags.options and (not users_nodes or wanted != packs):
        ours |= {"--disable-all-custom-nodes": [], "--whitelist-custom-nodes": [_TRIAL_NODE, *wanted]}
    env = {
        **command.env,
        "RADTUNE_TRIAL_OWNER": str(os.getpid()),
        "PYTHONHASHSEED": "0",  # It decides which of a workflow's outputs runs first.
        **without_installers(scratch),
    }
    args = private_args(command.args, flags, ours, users_folders=users_nodes is not None)
    return replace(command, interpreter=(*command.interpreter, "-B"), args=args, env=env)
