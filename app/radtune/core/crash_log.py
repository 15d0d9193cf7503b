"""A record of faults that nobody expected."""

import contextlib
import logging
import logging.handlers
import platform
import traceback
from pathlib import Path

from radtune import __version__
from radtune.core.credentials import without_credentials
from radtune.core.files import data_folder

MAX_LOG_BYTES = 2**20


def log_path() -> Path:
    return data_folder() / "logs" / "radtune.log"


def record_fault(error: BaseException) -> str:
    """Add it to the log, and return the same details for the user to copy."""
    stack_trace = without_credentials("".join(traceback.format_exception(error)))
    details = f"Radtune {__version__} on {platform.platform()}\n{stack_trace}"
    with contextlib.suppress(OSError):  # A full disk may be the very fault.
        log_path().parent.mkdir(parents=True, exist_ok=True)
        handler = logging.handlers.RotatingFileHandler(
            log_path(), "a", MAX_LOG_BYTES, 2, "utf-8", errors="replace"
        )
        with contextlib.closing(handler):
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            handler.handle(logging.makeLogRecord({"msg": details}))
    return details


def fault_message() -> str:
    return (
        f"Radtune hit a fault of its own. Please report it with these details, which are also in {log_path()}"
    )
