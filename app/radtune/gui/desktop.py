"""What Windows does for long work: progress on the taskbar button, and no sleep. Failing is harmless."""

import contextlib
import ctypes
import sys
from typing import Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

_TASKBAR_LIST = "56fdf344-fd6d-11d0-958a-006097c9a090"
_ITASKBAR_LIST_3 = "ea1afb91-9e28-4b86-90e9-9e9f8a5eefaf"
_INITIALISE, _SET_VALUE, _SET_STATE = 3, 9, 10  # Places in that interface's table of methods.
_NO_PROGRESS, _INDETERMINATE, _NORMAL = range(3)
_CONTINUOUS, _SYSTEM_REQUIRED = 0x80000000, 1
_STEPS = 1000


def keep_awake(awake: bool) -> None:
    """Holds for the calling thread. The screen may still switch off."""
    if sys.platform == "win32":
        state = _CONTINUOUS | (_SYSTEM_REQUIRED if awake else 0)
        ctypes.WinDLL("kernel32").SetThreadExecutionState(ctypes.c_uint32(state))


class Taskbar:
    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._list: ctypes.c_void_p | None = None

    def show(self, fraction: float | None) -> bool:
        """Whether Windows took it."""
        if fraction is None:
            return self._call(_SET_STATE, _INDETERMINATE)
        return self._call(_SET_STATE, _NORMAL) and self._call(_SET_VALUE, round(fraction * _STEPS), _STEPS)

    def clear(self) -> None:
        self._call(_SET_STATE, _NO_PROGRESS)

    def _call(self, place: int, *args: Any) -> bool:
        if sys.platform == "win32" and QGuiApplication.platformName() == "windows":
            from radtune.core.win32_shell import call_method, create_instance

            with contextlib.suppress(OSError):
                if self._list is None:  # Qt has set COM up on this thread.
                    self._list = create_instance(_TASKBAR_LIST, _ITASKBAR_LIST_3)
                    call_method(self._list, _INITIALISE)
                call_method(self._list, place, int(self._window.winId()), *args)
                return True
        return False
