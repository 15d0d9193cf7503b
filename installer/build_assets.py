"""Files that the Windows build makes from others: the icon, and the third-party notices."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

_HERE = Path(__file__).parent
_ALSO_SHIPPED = ("uv", "pyinstaller")  # uv.exe, and the loader inside both programs.
_LICENCE_NAMES = ("licen", "copying", "notice")


def write_icon(svg: Path, ico: Path) -> None:
    reader = QImageReader(str(svg))
    reader.setScaledSize(QSize(256, 256))
    reader.read().save(str(ico.with_suffix(".png")))
    with Image.open(ico.with_suffix(".png")) as image:
        image.save(ico, sizes=[(side, side) for side in (16, 24, 32, 48, 64, 256)])


def write_notices(path: Path) -> None:
    names = tomllib.loads((_HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    shipped = _with_dependencies(names) | {name: metadata.distribution(name) for name in _ALSO_SHIPPED}
    sections = [(_HERE / "notices.txt").read_text("utf-8")]
    python_licence = next(Path(sys.base_prefix).glob("LICENSE*.txt")).read_text("utf-8")
    sections.append(f"Python {sys.version.split()[0]}\n\n{python_licence}")
    for _, package in sorted(shipped.items()):
        about = package.metadata
        files = [file for file in package.files or () if ".dist-info" in file.parts[0]]
        texts = [
            Path(file.locate()).read_text("utf-8", "replace")
            for file in files
            if "licenses" in file.parts or file.name.lower().startswith(_LICENCE_NAMES)
        ]
        licence = (about.get_all("License-Expression") or about.get_all("License") or [""])[0]
        links = [*about.get_all("Home-page", []), *about.get_all("Project-URL", [])]
        sections.append(
            "\n\n".join(
                filter(None, [f"{package.name} {package.version}", licence, "\n".join(links), *texts])
            )
        )
    sections += [file.read_text("utf-8") for file in sorted((_HERE / "licences").iterdir())]
    path.write_text(f"\n\n{'=' * 78}\n".join(sections), "utf-8")


def _with_dependencies(lines: list[str]) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    for requirement in map(Requirement, lines):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            package = metadata.distribution(requirement.name)
            found |= {package.name.lower(): package, **_with_dependencies(package.requires or [])}
    return found
