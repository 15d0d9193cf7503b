"""The packages in a Python environment, read from its folders."""

from pathlib import Path

from packaging.utils import canonicalize_name

TORCH_PACKAGES = ("torch", "torchvision", "torchaudio")
SITE_PACKAGES = ("Lib/site-packages", "lib/python*/site-packages")


def installed_packages(folder: Path) -> dict[str, str]:
    """Versions by name. The folder is an environment, or its site-packages."""
    stamps = (path for site in (".", *SITE_PACKAGES) for path in folder.glob(f"{site}/*.dist-info"))
    pairs = (path.stem.partition("-") for path in stamps if not path.name.startswith("~"))
    return dict(sorted((canonicalize_name(name), version) for name, _, version in pairs))
