"""The installed program, and a stand-in Radeon in this Windows' registry and System32."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
import winreg
from pathlib import Path

from radtune import __version__
from workshop import REPO

INSTALLER = REPO / "dist" / f"Radtune-{__version__}-Setup.exe"
STANDINS = REPO / "build" / "standins"
APP_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\Radtune"
DISPLAY = "{4d36e968-e325-11ce-bfc1-08002be10318}"
CARD_VRAM = 12868124672


def install(folder=None, *switches, installer=INSTALLER):
    # /D comes last, and takes no quotes even around spaces.
    return subprocess.run(
        f'"{installer}" /S {" ".join(switches)}' + (f" /D={folder}" if folder else "")
    ).returncode


def uninstall(folder):
    subprocess.run([folder / "uninstall.exe", "/S"], check=True)
    # It goes on from a copy of itself, and removes the entry last.
    wait_until(
        lambda: not (folder / "uninstall.exe").exists() and entry().get("InstallLocation") != str(folder)
    )


def entry():
    with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, APP_KEY) as key:
        return dict(winreg.EnumValue(key, index)[:2] for index in range(winreg.QueryInfoKey(key)[1]))
    return {}


def shortcuts():
    found = []
    for place, number in (("start menu", 0x02), ("desktop", 0x10)):
        path = ctypes.create_unicode_buffer(260)
        ctypes.windll.shell32.SHGetFolderPathW(None, number, None, 0, path)
        found += [place] * Path(path.value, "Radtune.lnk").exists()
    return found


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


def run_frozen(folder, *args, code=0, **variables):
    argv = [folder / "radtune.exe", *map(str, args), "--json"]
    done = subprocess.run(
        argv, env={**os.environ, **variables}, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == code, done.stderr.decode(errors="replace")
    return json.loads(done.stdout)


@contextlib.contextmanager
def registry_key(path, values):
    path = rf"SYSTEM\CurrentControlSet\{path}"
    kinds = {int: winreg.REG_QWORD, str: winreg.REG_SZ}
    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
        for name, value in values.items():
            winreg.SetValueEx(key, name, 0, kinds[type(value)], value)
    try:
        yield
    finally:
        winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, path)


@contextlib.contextmanager
def adapter(number, name, device, bus, vram):
    model = f"VEN_1002&DEV_{device}&SUBSYS_2409148C&REV_C1"
    driver = {
        "DriverDesc": name,
        "DriverVersion": f"32.0.21045.10{number[-2:]}",
        "RadeonSoftwareVersion": "26.10.1",
        "MatchingDeviceId": f"PCI\\VEN_1002&DEV_{device}",
        "HardwareInformation.qwMemorySize": vram,
    }
    instance = {
        "ClassGUID": DISPLAY,
        "Driver": f"{DISPLAY}\\{number}",
        "LocationInformation": f"@pci.sys,#65536;PCI bus %1, device %2, function %3;({bus},0,0)",
    }
    with contextlib.ExitStack() as keys:
        keys.enter_context(registry_key(rf"Control\Class\{DISPLAY}\{number}", driver))
        with contextlib.suppress(PermissionError):  # Real Windows lets only the system add devices.
            keys.enter_context(registry_key(rf"Enum\PCI\{model}", {}))
            keys.enter_context(registry_key(rf"Enum\PCI\{model}\4&1&0", instance))
        yield


@contextlib.contextmanager
def driver_library(name):
    path = Path(os.environ["SYSTEMROOT"], "System32", name)
    with path.open("xb") as file:  # Never over a real one.
        file.write((STANDINS / name).read_bytes())
    try:
        yield
    finally:
        path.unlink()
