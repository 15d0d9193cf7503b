"""Request every address in the catalogue, and record the hash and size of each file that has none.

A hash that is already pinned is never replaced: a file that has changed is a failure, for a person to judge.
"""

import argparse
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import requests
from packaging.requirements import Requirement

from radtune.catalog.files import File
from radtune.catalog.packs import load_catalog
from radtune.catalog.resources import RESOURCES
from radtune.catalog.stack import Repository
from radtune.changes import download, repository
from radtune.changes.transfer import HEADERS
from radtune.core.errors import RadtuneError
from radtune.core.files import sha256_of
from radtune.core.progress import Job

Check = tuple[str, Callable[[], object]]


def checks(path: Path, raw: dict[str, Any], scratch: Path) -> Iterator[Check]:
    catalog = load_catalog(path)
    stack = catalog.stack
    entries = [*raw["packs"], *raw["stack"]["zluda_builds"]]
    for file, entry in zip([*catalog.packs, *stack.zluda_builds], entries, strict=True):
        yield file.url, partial(_pin, file, entry)
    # Its makers replace this file with each release, so it can have no hash.
    yield stack.seven_zip.url, partial(download.fetch, stack.seven_zip, None, Job())
    for page in (stack.sdk_page, stack.vc_runtime):
        yield page, partial(_page, page)
    recipes = [stack.rocm, *stack.zluda.values(), stack.cpu_windows, stack.cpu_linux]
    for number, code in enumerate(dict.fromkeys(recipe.code for recipe in recipes)):
        yield f"{code.url} {code.commit or ''}", partial(_clone, code, scratch / str(number))
    for recipe in recipes:
        for line in recipe.torch if recipe.index else ():
            yield f"{recipe.index} {line}", partial(_listed, str(recipe.index), line)


def layout(value: Any, indent: str = "") -> str:
    """JSON with one pack, build or field of a recipe on each line, so that differences can be read."""
    inner = indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
        lines = (f"{inner}{json.dumps(key)}: {layout(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value)


def _pin(file: File, entry: dict[str, Any]) -> None:
    fetched = download.fetch(file, None, Job())
    entry.update(sha256=sha256_of(fetched), size=fetched.stat().st_size)
    fetched.unlink()


def _page(url: str) -> requests.Response:
    response = requests.get(url, headers=HEADERS, timeout=60)
    response.raise_for_status()
    return response


def _clone(code: Repository, folder: Path) -> None:
    repository.create(folder, code.url)
    repository.fetch(folder / ".git", code.url, repository.find_version(code.url, code.commit), Job())


def _listed(index: str, line: str) -> None:
    wanted = Requirement(re.sub(r"\[.*\]", "", line))
    listing = unquote(_page(f"{index.rstrip('/')}/{wanted.name}/").text)
    if not any(wanted.specifier.filter(re.findall(rf"\b{wanted.name}-(\d[^-]*)-", listing))):
        raise RadtuneError("The index no longer lists this version.")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, nargs="?", default=RESOURCES / "catalog.json")
    path = parser.parse_args(argv).catalog
    raw, failures = json.loads(path.read_bytes()), 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["RADTUNE_HOME"] = scratch  # A cached file would prove nothing.
        for name, check in checks(path, raw, Path(scratch)):
            try:
                check()
                print(f"ok      {name}", flush=True)
            except (RadtuneError, requests.RequestException) as error:
                failures += 1
                print(f"FAILED  {name}: {error}", flush=True)
    path.write_text(layout(raw) + "\n", "utf-8", newline="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
