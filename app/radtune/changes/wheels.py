"""PyTorch's packages, through Radtune's own downloader: uv would not resume a file of several gigabytes."""

import tomllib
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from radtune.catalog.files import File
from radtune.changes import download
from radtune.changes.uv import run_uv
from radtune.core.credentials import with_credentials_of
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job

# Torch's own indexes carry few versions of these, and a mirror of one may carry none.
_FROM_PYPI = ("numpy", "pillow", "filelock", "fsspec", "jinja2", "networkx", "sympy", "typing-extensions")


def fetch_wheels(
    requirements: Sequence[str], index: str | None, python: Path, work: Path, job: Job
) -> dict[str, Path]:
    """By name, with the builds that they need, from this index alone so that no other build can slip in."""
    (work / "torch.txt").write_text("\n".join(requirements), "utf-8")
    (work / "from-pypi.txt").write_text("\n".join(_FROM_PYPI), "utf-8")
    args = [
        "pip",
        "compile",
        "torch.txt",
        "--excludes=from-pypi.txt",
        "-o",
        "pylock.toml",
        "--python",
        str(python),
    ]
    output = run_uv("Finding PyTorch's packages", args, job, index=index, cwd=work).output
    if "does not have an extra named" in output:  # To uv, only a warning.
        raise RadtuneError("This index has no PyTorch kernels for your card.", output)
    local, remote = {}, {}
    for package in tomllib.loads((work / "pylock.toml").read_text("utf-8"))["packages"]:
        file = (package.get("wheels") or [package.get("sdist")])[0]
        if "path" in file:
            local[package["name"]] = work / file["path"]
        elif download.is_address(file["url"]):
            url = with_credentials_of(index or "", file["url"])  # uv leaves them out of its list.
            remote[package["name"]] = File(url, file.get("hashes", {}).get("sha256"), file.get("size"))
        else:
            local[package["name"]] = Path(urllib.request.url2pathname(urlsplit(file["url"]).path))
    return local | dict(zip(remote, download.fetch_all(list(remote.values()), "PyTorch", job), strict=True))
