"""Two things that only Windows' shell can do: make a shortcut, and ask for admin rights."""

import ctypes
import subprocess
import sys
import uuid
from collections.abc import Sequence
from ctypes import wintypes
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

_SHELL_LINK = "00021401-0000-0000-c000-000000000046"
_ISHELL_LINK = "000214f9-0000-0000-c000-000000000046"
_IPERSIST_FILE = "0000010b-0000-0000-c000-000000000046"
# Places in those interfaces' tables of methods.
_QUERY_INTERFACE, _RELEASE, _SAVE, _SET_WORKING_DIRECTORY, _SET_PATH = 0, 2, 6, 9, 20
_KEEP_HANDLE_AND_WAIT = 0x140
_FOREVER = 0xFFFFFFFF


class _Execution(ctypes.Structure):
    """SHELLEXECUTEINFOW"""

    _fields_ = (
        ("size", wintypes.DWORD),
        ("mask", wintypes.ULONG),
        ("window", wintypes.HWND),
        ("verb", wintypes.LPCWSTR),
        ("file", wintypes.LPCWSTR),
        ("parameters", wintypes.LPCWSTR),
        ("unused", ctypes.c_void_p * 8),
        ("process", wintypes.HANDLE),
    )


def save_shortcut(path: Path, program: Path) -> None:
    ole = ctypes.OleDLL("ole32")
    link, file = ctypes.c_void_p(), ctypes.c_void_p()
    ole.CoInitialize(None)
    try:
        link = create_instance(_SHELL_LINK, _ISHELL_LINK)
        call_method(link, _SET_PATH, ctypes.c_wchar_p(str(program)))
        call_method(link, _SET_WORKING_DIRECTORY, ctypes.c_wchar_p(str(program.parent)))
        call_method(link, _QUERY_INTERFACE, _guid(_IPERSIST_FILE), ctypes.byref(file))
        call_method(file, _SAVE, ctypes.c_wchar_p(str(path)), None)
    finally:
        for instance in filter(None, (file, link)):
            call_method(instance, _RELEASE)
        ctypes.WinDLL("ole32").CoUninitialize()


def run_as_admin(argv: Sequence[str]) -> int | None:
    """The exit code, or None if the user said no."""
    kernel32, code = ctypes.WinDLL("kernel32"), wintypes.DWORD()
    arguments = subprocess.list2cmdline(argv[1:])
    execution = _Execution(
        ctypes.sizeof(_Execution), _KEEP_HANDLE_AND_WAIT, None, "runas", argv[0], arguments
    )
    if not ctypes.WinDLL("shell32").ShellExecuteExW(ctypes.byref(execution)):
        return None
    process = wintypes.HANDLE(execution.process)
    kernel32.WaitForSingleObject(process, wintypes.DWORD(_FOREVER))
    kernel32.GetExitCodeProcess(process, ctypes.byref(code))
    kernel32.CloseHandle(process)
    return code.value


def create_instance(kind: str, interface: str) -> ctypes.c_void_p:
    instance = ctypes.c_void_p()
    ctypes.OleDLL("ole32").CoCreateInstance(_guid(kind), None, 1, _guid(interface), ctypes.byref(instance))
    return instance


def _guid(text: str) -> bytes:
    return uuid.UUID(text).bytes_le


def call_method(instance: ctypes.c_void_p, place: int, *args: Any) -> None:
    methods = ctypes.cast(instance, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))).contents
    ctypes.WINFUNCTYPE(ctypes.HRESULT, *[ctypes.c_void_p] * (1 + len(args)))(methods[place])(instance, *args)
