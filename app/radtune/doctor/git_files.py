"""The files that stop git from updating ComfyUI, and the steps that clear its way without losing them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from radtune.changes import repository
from radtune.changes.plan import Remove, Step, WriteFile, unused_name
from radtune.comfy.install import Install
from radtune.setup.vacancy import USERS_FOLDERS

_NEVER_MOVED = {*USERS_FOLDERS, "venv", "zluda", "python_env"}


def git_blockers(install: Install, details: Mapping[str, str]) -> tuple[str, ...]:
    """The log's names count only where the repository and the folder bear them out."""
    code, named = install.code, details.get("files", "").splitlines()
    tracked = repository.tracked_files(code / ".git") if details.get("problem") != "ownership" else {}
    if tracked and details.get("problem") == "untracked":
        found = [name for name in named if name not in tracked and _is_plain_file(code, name)]
    else:
        found = [
            name
            for name, file in tracked.items()
            if (not named or name in named)
            and _is_plain_file(code, name)
            # Git for Windows changes line ends as it writes.
            and (code / name).read_bytes().replace(b"\r\n", b"\n") != file.content.replace(b"\r\n", b"\n")
        ]
    return tuple(name for name in dict.fromkeys(found) if code / name != install.launcher)


def clear_for_git(code: Path, names: Iterable[str]) -> Iterator[Step]:
    tracked = repository.tracked_files(code / ".git")
    for name in names:
        path, copy = code / name, unused_name(code / name, "edited")
        yield WriteFile(copy, path.read_bytes(), f"Keep your {name} as {copy.name}", permissions_from=path)
        if file := tracked.get(name):
            yield WriteFile(path, file.content, f"Put back ComfyUI's own {name}", executable=file.executable)
        else:
            yield Remove(path, f"Make room for ComfyUI's own {name}")


def _is_plain_file(code: Path, name: str) -> bool:
    """Spelled exactly as its folders list it, so that no "..", link or short name leads elsewhere."""
    parts, path = name.split("/"), code
    if parts[0].lower() in _NEVER_MOVED or parts[0].startswith((".git", ".radtune", ".venv", ".zluda")):
        return False
    for part in parts:
        if not path.is_dir() or part not in (child.name for child in path.iterdir()):
            return False
        path /= part
    return path.is_file() and path.resolve() == code.resolve().joinpath(*parts)
