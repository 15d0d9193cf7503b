"""Starting a child on Windows so that it inherits nothing of ours and ends when we do."""

import ctypes
import functools
import subprocess
import sys
import threading
from collections.abc import Callable
from ctypes import wintypes

import psutil

assert sys.platform == "win32"

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = wintypes.HANDLE
_kernel32.OpenProcess.restype = wintypes.HANDLE
_spawn_lock = threading.Lock()

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x101
_NO_ERROR_DIALOGS = 0x8003


@functools.cache
def _job() -> wintypes.HANDLE:
    """A job whose only handle is ours, so Windows ends its members however we end."""
    job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
    limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION on x64
    limits[4] = _KILL_ON_JOB_CLOSE  # BasicLimitInformation.LimitFlags
    _kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
    return job


def start_tied(start: Callable[[int], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    with _spawn_lock:
        # Children inherit both: a frozen Radtune's DLL folder would shadow torch's runtime,
        # and a crash or missing-DLL dialog would wait for a click that never comes.
        _kernel32.SetDllDirectoryW(None)
        error_mode = _kernel32.SetErrorMode(_NO_ERROR_DIALOGS)
        try:
            # Suspended, so that it cannot start a child of its own before it joins the job.
            process = start(subprocess.CREATE_NO_WINDOW | _CREATE_SUSPENDED)
        finally:
            _kernel32.SetErrorMode(error_mode)
            _kernel32.SetDllDirectoryW(getattr(sys, "_MEIPASS", None))
        handle = wintypes.HANDLE(_kernel32.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process.pid))
        _kernel32.AssignProcessToJobObject(_job(), handle)
        _kernel32.CloseHandle(handle)
    psutil.Process(process.pid).resume()
    return process
