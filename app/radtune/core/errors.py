"""Failures that have a message for the user."""

import errno
import shutil

from radtune.core.credentials import without_credentials

ANTIVIRUS_ADVICE = (
    "Antivirus programs often remove ZLUDA's files, which its makers call a false alarm. Look in Windows "
    "Security under Protection history. Whether to allow the file is your decision."
)
_VIRUS_ERRORS = (225, 226)  # Windows' "contains a virus" and "was removed for one".


class RadtuneError(Exception):
    """Something failed. The message is one plain paragraph; details are for copying."""

    exit_code = 1

    def __init__(self, message: str, details: str = "") -> None:
        self.message = without_credentials(message)
        self.details = without_credentials(details)
        super().__init__(self.message)


class BadInputError(RadtuneError):
    """What the user named or asked for cannot work."""

    exit_code = 2


class CancelledError(RadtuneError):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


def explain(error: OSError) -> RadtuneError:
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):
        _, path, reason = error.args[0][0]  # A folder's copy lists every file that failed, as text.
        full = reason.startswith((f"[Errno {errno.ENOSPC}]", "[WinError 112]"))
        error = OSError(errno.ENOSPC if full else 0, reason, path)
    where = f" at {error.filename}" if error.filename else ""
    if error.errno == errno.ENOSPC:
        return RadtuneError(f"The disk is full{where}. Free some space and try again.")
    if getattr(error, "winerror", None) in _VIRUS_ERRORS:
        return RadtuneError(f"Antivirus software blocked the file{where}. {ANTIVIRUS_ADVICE}")
    if isinstance(error, PermissionError):
        return RadtuneError(f"Access was denied{where}: it is read-only, or open in another program.")
    return RadtuneError(f"A file operation failed{where}: {error.strerror or error}.")
