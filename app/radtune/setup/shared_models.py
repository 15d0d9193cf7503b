"""Let an install read another's models where they lie."""

from pathlib import Path

from radtune.changes.plan import WriteFile
from radtune.comfy.model_paths import add_section, get_model_paths_file
from radtune.core.errors import BadInputError
from radtune.core.files import decode, read_bytes
from radtune.core.untrusted import require_printable_path

_NOT_MODELS = ("custom_nodes", "base_path", "is_default")


def share_models(code: Path, other: Path) -> WriteFile:
    """The other folder is a ComfyUI, the folder above one, or a models folder."""
    other = other.absolute()
    places = (other / "models", other / "ComfyUI" / "models", other)
    models = next((place for place in places if place.is_dir()), None)
    kinds = sorted(path for path in models.iterdir() if path.is_dir()) if models else []
    if not any(kind.name.lower() in ("checkpoints", "diffusion_models", "unet", "loras") for kind in kinds):
        raise BadInputError(f"{other} has no ComfyUI models folder, with checkpoints or loras in it.")
    if models and models.resolve() == (code / "models").resolve():
        raise BadInputError(f"{other} is this very install. Name the other one, whose models it should use.")
    for kind in kinds:
        require_printable_path(kind)
    # Absolute paths: ComfyUI would expand any % or $ in a base_path.
    directories = {kind.name.lower(): str(kind) for kind in kinds if kind.name.lower() not in _NOT_MODELS}
    target = get_model_paths_file(code)
    original = decode(read_bytes(target)) if target.is_file() else ""
    text = add_section(original, f"shared from {models}", directories, target)
    summary = f"Use the models in {models} too, without copying them"
    details = f"{target.name} is a link, so this changes {target.resolve()}" if target.is_symlink() else ""
    return WriteFile(target, text.encode(), summary, details, permissions_from=target, follow_symlink=True)
