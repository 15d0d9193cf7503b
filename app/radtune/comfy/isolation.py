"""What every private start of ComfyUI shares: it has no address of the user's, and installs nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from radtune.comfy.flags import Flags, split_flags

WRITTEN_FOLDERS = ("output", "temp", "user", "previews")
# The beginnings of flags that name an address, a file or an add-on.
_REPLACED = (
    "--listen",
    "--port",
    "--tls-",
    "--enable-cors-header",
    "--auto-launch",
    "--windows-standalone-build",
    "--database-url",
    "--front-end-",
    "--enable-manager",
    "--enable-agent",
    "--enable-asset",
    "--multi-user",
    "--verbose",
    "--whitelist-custom-nodes",
    "--disable-all-custom-nodes",
    "--quick-test-for-ci",
    *(f"--{name}-directory" for name in WRITTEN_FOLDERS),
)


def private_args(
    args: Sequence[str], flags: Flags, ours: Mapping[str, Sequence[str]], *, users_folders: bool
) -> tuple[str, ...]:
    kept = [
        word
        for words in split_flags(args)
        if not (name := flags.name_of(words[0]) or "").startswith(_REPLACED)
        and (users_folders or not name.endswith(("-directory", "-paths-config")))
        for word in words
    ]
    added = {
        "--database-url": ["sqlite:///:memory:"],  # No folder moves the database.
        "--disable-auto-launch": [],
        "--disable-assets": [],  # A newer ComfyUI would scan the user's models.
        "--offline" if "--offline" in flags.options else "--disable-api-nodes": [],
        **ours,
    }
    return (
        *kept,
        *(word for name, values in added.items() if name in flags.options for word in (name, *values)),
    )


def without_installers(scratch: Path) -> dict[str, str]:
    """ComfyUI-Zluda runs pip at start, uninstalls included. An invalid option stops every pip command."""
    return {
        "PIP_RETRIES": "blocked-while-radtune-measures",
        "UV_CONFIG_FILE": str(scratch / "blocked-while-radtune-measures"),
    }
