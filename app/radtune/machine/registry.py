"""Reading Windows' registry, where a missing key is just empty."""

import sys
import winreg
from typing import Any

assert sys.platform == "win32"

_SYSTEM_VARIABLES = r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment"


def subkeys(path: str) -> list[str]:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return [winreg.EnumKey(key, index) for index in range(winreg.QueryInfoKey(key)[0])]
    except OSError:
        return []


def values(path: str, hive: int = winreg.HKEY_LOCAL_MACHINE) -> dict[str, Any]:
    """By their names in lower case."""
    try:
        with winreg.OpenKey(hive, path) as key:
            found = [winreg.EnumValue(key, index) for index in range(winreg.QueryInfoKey(key)[1])]
    except OSError:
        return {}
    return {name.lower(): value for name, value, _ in found}


def stored_variables() -> dict[str, str]:
    """What a newly started program would inherit, including what was set since we started."""
    both = values(_SYSTEM_VARIABLES) | values("Environment", winreg.HKEY_CURRENT_USER)
    return {name.upper(): str(value) for name, value in both.items()}
