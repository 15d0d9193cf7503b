# PyInstaller's recipe. Run it through scripts/build_installer.py.
import logging
import os
import re
import shutil
import sys
from pathlib import Path

import uv
from packaging.version import Version
from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.config import CONF
from PyInstaller.utils.win32 import versioninfo

ROOT = Path(CONF["specpath"])
OUTPUT = Path(CONF["distpath"])
sys.path[:0] = [str(ROOT / "app"), str(ROOT / "installer")]

import build_assets  # noqa: E402

from radtune import __version__  # noqa: E402

# Widgets need none of these: OpenGL, networking, translations, other platforms' and formats' plug-ins.
UNUSED_QT = re.compile(
    r"PySide6/(opengl32sw|Qt6?(Network|OpenGL|Pdf|Qml|Quick|VirtualKeyboard)|translations/"
    r"|plugins/(?!platforms/qwindows|styles/|imageformats/q(svg|ico)\.|iconengines/))"
)
# Part of Windows 10 and later.
SYSTEM_LIBRARIES = re.compile(r"api-ms-win-|(ucrtbase|icuuc)\.dll")


def version_resource(name, description):
    numbers = (*Version(__version__).release, 0)
    texts = {
        "CompanyName": "Radtune",
        "ProductName": "Radtune",
        "FileDescription": description,
        "OriginalFilename": f"{name}.exe",
        "FileVersion": __version__,
        "ProductVersion": __version__,
    }
    table = versioninfo.StringTable("040904B0", [versioninfo.StringStruct(*item) for item in texts.items()])
    language = versioninfo.VarFileInfo([versioninfo.VarStruct("Translation", [0x0409, 1200])])
    fixed = versioninfo.FixedFileInfo(filevers=numbers, prodvers=numbers)
    return versioninfo.VSVersionInfo(ffi=fixed, kids=[versioninfo.StringFileInfo([table]), language])


def wanted(entries):
    names = {entry: Path(entry[0]).as_posix() for entry in entries}
    return [
        entry for entry, name in names.items() if not (UNUSED_QT.match(name) or SYSTEM_LIBRARIES.match(name))
    ]


def stop_at_a_missing_library(record):
    """PyInstaller only warns, and then builds a program that cannot start."""
    if "could not resolve" in record.getMessage():
        raise SystemExit(record.getMessage())
    return True


for handler in logging.getLogger().handlers:
    handler.addFilter(stop_at_a_missing_library)
os.environ["PATH"] += os.pathsep + str(Path(sys.base_prefix, "Library", "bin"))  # A conda Python's DLLs.
build_assets.write_icon(ROOT / "resources/icon.svg", OUTPUT / "radtune.ico")
# The node runs in ComfyUI's Python, so it ships as source.
node = [(str(f), str(f.parent.relative_to(ROOT / "app"))) for f in (ROOT / "app/radtune_node").rglob("*.py")]
analysis = Analysis(
    [str(ROOT / "app/radtune/__main__.py")],
    pathex=[str(ROOT / "app")],
    datas=[(str(ROOT / "resources"), "radtune/resources"), *node],
    excludes=[
        "torch",
        "numpy",
        *(f"PIL.{name}" for name in ("_avif", "_webp", "_imagingft", "_imagingcms", "_imagingtk", "ImageQt")),
        "tkinter",
        "setuptools",
        "yaml",
        "uv",  # Only its program is needed, which is copied below.
        "PySide6.QtNetwork",
        "pydoc",
        "unittest",
    ],
)
modules = PYZ(analysis.pure)
# Windows ignores letter case, so the window's program cannot be called Radtune.exe.
programs = [
    EXE(
        modules,
        analysis.scripts,
        name=name,
        console=console,
        exclude_binaries=True,
        upx=False,
        icon=str(OUTPUT / "radtune.ico"),
        manifest=str(ROOT / "installer/radtune.manifest"),
        version=version_resource(name, description),
    )
    for name, description, console in (
        ("RadtuneWizard", "Radtune", False),
        ("radtune", "Radtune command line", True),
    )
]
COLLECT(*programs, wanted(analysis.binaries), wanted(analysis.datas), name="Radtune", upx=False)
shutil.copy(uv.find_uv_bin(), OUTPUT / "Radtune/_internal")
build_assets.write_notices(OUTPUT / "Radtune/THIRD-PARTY-NOTICES.txt")
