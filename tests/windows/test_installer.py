import ctypes
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pefile

from radtune import __version__
from radtune.core.files import data_folder
from support import standins
from support.standins import snapshot, write
from support.windows_pc import (
    INSTALLER,
    STANDINS,
    entry,
    install,
    run_frozen,
    shortcuts,
    uninstall,
    wait_until,
)

WM_CLOSE = 0x10
GRAB = """
import sys
from PySide6.QtGui import QGuiApplication
QGuiApplication.setDesktopSettingsAware(False)
app = QGuiApplication(["grab", "-platform", "windows"])
image = app.primaryScreen().grabWindow(int(sys.argv[1])).toImage()
image.save(sys.argv[2])
print(len({image.pixel(x, y) for x in range(0, image.width(), 3) for y in range(0, image.height(), 3)}))
"""


def test_the_installer_is_small_and_its_hash_is_beside_it():
    assert INSTALLER.stat().st_size <= 50_000_000
    digest = hashlib.sha256(INSTALLER.read_bytes()).hexdigest()
    assert INSTALLER.with_suffix(".exe.sha256").read_text().split() == [digest, INSTALLER.name]


def test_install_open_upgrade_and_uninstall(radeon, tmp_path, monkeypatch):
    monkeypatch.delenv("QT_QPA_PLATFORM")
    folder = Path(os.environ["LOCALAPPDATA"], "Programs", "Radtune")
    assert install() == 0
    assert (entry()["DisplayVersion"], entry()["InstallLocation"], shortcuts()) == (
        __version__,
        str(folder),
        ["start menu"],
    )
    assert set(run_frozen(folder, "detect")) >= {"gpus", "selected", "hip_sdks", "installs"}
    comfyui = standins.install(tmp_path / "ComfyUI")
    run_frozen(folder, "setup", comfyui, "--yes", "--no-probe")
    write(folder, {"my notes.txt": "mine"})
    before, set_up, data = snapshot(folder), snapshot(comfyui), snapshot(data_folder())

    with subprocess.Popen([folder / "RadtuneWizard.exe"]) as wizard:
        try:
            window = wait_until(lambda: ctypes.windll.user32.FindWindowW(None, "Radtune"))
            assert install() == 3
            assert snapshot(folder) == before
            time.sleep(10)  # For detection to fill the page in; a busy window asks before it closes.
            grab = [sys.executable, "-c", GRAB, str(window), INSTALLER.with_name("window.png")]
            assert (
                int(subprocess.run(grab, capture_output=True, check=True).stdout) > 20
            )  # Not a blank window.
            ctypes.windll.user32.PostMessageW(window, WM_CLOSE, 0, 0)
            assert wizard.wait(60) == 0
        finally:
            wizard.kill()

    write(folder, {"_internal/radtune/resources/gpus.csv": "an older version's"})
    assert install(None, "/SHORTCUT") == 0
    assert install() == 0
    assert (snapshot(folder), shortcuts()) == (before, ["start menu", "desktop"])

    uninstall(folder)
    assert (list(snapshot(folder)), shortcuts(), entry()) == (["my notes.txt"], [], {})
    assert (snapshot(comfyui), snapshot(data_folder())) == (set_up, data)
    subprocess.run("cmd /d /c comfyui-user.bat", cwd=comfyui, check=True, capture_output=True)
    assert (comfyui / "seen.json").exists()
    (folder / "my notes.txt").unlink()
    folder.rmdir()


def test_what_is_shipped(installed):
    for name, subsystem in (("RadtuneWizard.exe", 2), ("radtune.exe", 3)):
        content = (installed / name).read_bytes()
        image = pefile.PE(data=content)
        assert image.OPTIONAL_HEADER.Subsystem == subsystem
        assert image.FileInfo[0][0].StringTable[0].entries[b"ProductVersion"] == __version__.encode()
        assert all(mark in content for mark in (b"longPathAware", b"PerMonitorV2", b"asInvoker"))
    names = " ".join(snapshot(installed)).lower()
    assert [part for part in ("torch", "opengl32sw", "qml", "qt6network") if part in names] == []
    assert "qmodernwindowsstyle.dll" in names
    assert subprocess.run([installed / "_internal/uv.exe", "-V"], capture_output=True).stdout.startswith(
        b"uv 0."
    )
    notices = (installed / "THIRD-PARTY-NOTICES.txt").read_text("utf-8")
    assert [
        name for name in ("Python 3.", "\nPySide6", "\npy7zr", "\nurllib3", "\nuv ") if name not in notices
    ] == []


def test_an_upgrade_removes_what_only_the_old_version_had(tmp_path):
    folder = tmp_path / "Radtune"
    assert install(folder, installer=STANDINS / "Radtune-0.0.1-Setup.exe") == 0
    assert (entry()["DisplayVersion"], (folder / "_internal/retired.dll").exists()) == ("0.0.1", True)
    assert install() == 0
    assert (entry()["DisplayVersion"], (folder / "_internal/retired.dll").exists()) == (__version__, False)
    assert "gpus" in run_frozen(folder, "detect")
    uninstall(folder)
    assert not folder.exists()


def test_another_programs_folder_is_left_alone(tmp_path):
    before = snapshot(write(tmp_path, {"uninstall.exe": "theirs", "_internal/python311.dll": "theirs"}))
    assert install(tmp_path) == 0
    uninstall(tmp_path / "Radtune")
    assert snapshot(tmp_path) == before
