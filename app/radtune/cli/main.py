"""The entry point. Imports wait until needed, so that the window, --help and the HIP query start fast."""

import io
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A piped console may lack a path's letters.
    if list(argv[:1]) == ["query-hip"]:
        return _query_hip(argv[1])
    if not argv:
        return _open_window(None)
    from radtune.cli.arguments import build_parser

    options = build_parser().parse_args(argv)
    if exit_code := _validate_paths(vars(options)):
        return exit_code
    if options.command in (None, "window"):
        return _open_window(options.folder)

    import truststore

    truststore.inject_into_ssl()
    from radtune.cli.commands import run_command
    from radtune.core.elevation import COPY_INTO_SDK, UNDO_IN_SDK
    from radtune.tuning.leftovers import remove_orphaned_scratch

    if options.command not in (COPY_INTO_SDK, UNDO_IN_SDK):  # These run with admin rights.
        remove_orphaned_scratch()
    return run_command(options)


def _validate_paths(options: Mapping[str, object]) -> int:
    """Report the first path option that has a control character, and return the exit code, or 0."""
    paths = [
        value
        for name, value in options.items()
        if isinstance(value, Path) or (name in ("mirror", "comfyui") and isinstance(value, str))
    ]
    from radtune.cli.console import Console
    from radtune.core.errors import BadInputError
    from radtune.core.untrusted import require_printable_path

    try:
        for path in paths:
            require_printable_path(str(path))
    except BadInputError as error:
        Console(as_json=bool(options["json"])).fail(error.message, error.details)
        return error.exit_code
    return 0


def _open_window(folder: Path | None) -> int:
    from radtune.gui.app import open_window
    from radtune.tuning.leftovers import remove_orphaned_scratch

    remove_orphaned_scratch()
    return open_window(folder)


def _query_hip(library: str) -> int:
    from radtune.machine.hip_library import list_devices
    from radtune.machine.hipinfo import format_hipinfo

    try:
        print(format_hipinfo(list_devices(library)), flush=True)
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
