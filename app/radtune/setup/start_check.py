"""Check that ComfyUI starts: an isolated instance must answer an HTTP request on loopback."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from radtune.comfy.flags import Flags
from radtune.comfy.isolation import private_args, without_installers
from radtune.comfy.server import ServerLostError, start_server
from radtune.core.errors import RadtuneError
from radtune.core.launch import Command
from radtune.core.progress import Job


def check_start(command: Command, flags: Flags, timeout_seconds: float, job: Job) -> None:
    """The server is killed after its first response, because HIP and ZLUDA can hang or crash at exit."""
    job.report("Testing that ComfyUI starts")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name in ("custom_nodes", "user"):
            Path(scratch, name).mkdir()
        overrides = {"--base-directory": [scratch], "--disable-all-custom-nodes": []}
        isolated = replace(
            command,
            args=private_args(command.args, flags, overrides, users_folders=False),
            env={**command.env, **without_installers(Path(scratch))},
        )
        try:
            start_server(isolated, timeout_seconds, job, exit_with_parent=True).stop()
        except ServerLostError as error:
            reason = error.message.removeprefix("ComfyUI ").rstrip(".")
            raise RadtuneError(f"ComfyUI does not start: it {reason}.", error.details) from error
