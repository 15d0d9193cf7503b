"""ComfyUI's own files, at a new install or an update. The user's files among them are left alone."""

import hashlib
import shutil
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from radtune.changes import repository
from radtune.changes.ancestry import LocalHistory, preserve_local_history
from radtune.changes.digests import digest_of, matches
from radtune.changes.download import is_address
from radtune.changes.locks import locked, waiting_for
from radtune.changes.plan import Make, Remove, Stage, Step, WriteFile, WriteFolder, unused_name
from radtune.changes.repository import Tracked, Version
from radtune.changes.scratch import ScratchDirectory
from radtune.changes.transport import cache_folder
from radtune.comfy.install import locate
from radtune.comfy.runtime import constants
from radtune.core.credentials import without_credentials
from radtune.core.errors import BadInputError
from radtune.core.files import decode, read_bytes, sha256_of
from radtune.core.progress import Job
from radtune.core.trees import any_length, move, remove_tree
from radtune.setup.sources import Sources
from radtune.setup.vacancy import USERS_FOLDERS

_COPIED_AT_START = "comfy/zluda.py"
_MAX_ADJACENT_COPIES = 10
_MAX_LISTED_COMMITS = 20
# ComfyUI imports every module in these, so it would import an .edited copy too.
_AUTO_IMPORTED_DIRECTORIES = ("comfy_api_nodes/", "alembic_db/")


class Code(Struct, frozen=True):
    """One version of ComfyUI, ready to be put in place."""

    git: Path
    files: dict[str, Tracked]
    # The remaining fields describe the install that it replaces, if any.
    base_files: dict[str, Tracked] = {}  # Upstream's files at the install's version. Empty if unknown.
    local_history: LocalHistory = LocalHistory()
    replaced_git_digest: str | None = None
    scratch: ScratchDirectory | None = None  # Holds `git`, for as long as this object exists.

    @property
    def version(self) -> str | None:
        return constants(self._text("comfyui_version.py")).get("__version__")

    @property
    def own_requirements(self) -> str:
        return self._text("requirements.txt")

    @property
    def requirements(self) -> str:
        """With the Manager's."""
        manager = self._text("manager_requirements.txt")
        # Without git on the PC, the Manager falls back to pygit2, but does not install it.
        return "\n".join([self.own_requirements, manager, "pygit2" if manager else ""])

    def _text(self, name: str) -> str:
        return decode(self.files[name].content) if name in self.files else ""


class Origin(Struct, frozen=True):
    source: str  # A repository's address or folder, or an archive.
    commit: str | None
    upstream: str  # Where later updates come from, if the source is an archive.

    @property
    def shown(self) -> str:
        return without_credentials(self.source)

    @property
    def is_archive(self) -> bool:
        return not is_address(self.source) and Path(self.source).is_file()


def origin_of(named: str | None, default: str, commit: str | None) -> Origin:
    source = named or default
    if not is_address(source):
        if not Path(source).exists():
            raise BadInputError(f"{source} does not exist. Name a repository or an archive of ComfyUI.")
        source = str(Path(source).absolute())
    return Origin(source, commit, default)


def fetch_code(origin: Origin, sources: Sources, job: Job) -> Code:
    """Into the cache, which other installs share."""
    job.report("Downloading ComfyUI")
    version = None if origin.is_archive else repository.find_version(origin.source, origin.commit)
    identity = f"{origin} {version.id.decode() if version else sha256_of(Path(origin.source))}"
    folder = cache_folder() / "comfyui" / hashlib.sha256(identity.encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with waiting_for(folder.with_suffix(".lock"), job):
        if not folder.is_dir():
            part = folder.with_suffix(".part")
            remove_tree(part)
            _create_repository(part, origin)
            repository.move_head(part / ".git", _import_version(part, origin, version, sources, job))
            move(part, folder)
    return _code_in(folder, origin)


def fetch_onto(code: Path, scratch_parent: Path, origin: Origin, sources: Sources, job: Job) -> Code:
    """Into a private copy of the install's own repository, so that its history and branches stay."""
    job.report("Looking for a newer ComfyUI")
    if (code / ".git").is_file():
        raise BadInputError(
            f"{code} is a git worktree or submodule, whose commits Radtune cannot keep. Update it with git."
        )
    version = None if origin.is_archive else repository.find_version(origin.source, origin.commit)
    scratch = ScratchDirectory(scratch_parent)
    directory = scratch.path / "code"
    git = directory / ".git"
    with locked(locate(code).root):  # Not held during the download or the review; code_steps checks again.
        git_digest = digest_of(code / ".git", by_dates=True)
        if has_history := repository.head(code / ".git") is not None:
            _copy_git(code / ".git", git, job)
        else:
            _create_repository(directory, origin)
    version = _import_version(directory, origin, version, sources, job)
    history = (
        preserve_local_history(git, version, _get_upstream_urls(sources)) if has_history else LocalHistory()
    )
    base = history.base or _fetch_installed_release(code, git, origin, job)
    repository.move_head(git, version)
    return replace(
        _code_in(directory, origin),
        base_files=repository.tracked_files(git, base) if base else {},
        local_history=history,
        replaced_git_digest=git_digest,
        scratch=scratch,
    )


def code_steps(code: Path, new: Code, summary: str) -> list[Step | Stage]:
    if new.replaced_git_digest is not None and not matches(code / ".git", new.replaced_git_digest):
        raise BadInputError("ComfyUI was changed after this review was made. Review again.")
    old, changed = new.base_files, _list_changed_files(new)
    # Removals come first and apart: on Windows, a file renamed only in its letter case is the same file.
    return [
        *_plan_edit_backups(code, _list_edited_files(code, new)),
        *(Remove(code / name, summary) for name in changed if name not in new.files and not _is_users(name)),
        Stage(
            code,
            summary,
            "",
            lambda _: [
                *(
                    WriteFile(code / name, file.content, summary, executable=file.executable)
                    for name in changed
                    if (file := new.files.get(name))
                    and not (_is_users(name) and _differs(code / name, old.get(name)))
                ),
                Make(code / ".git", summary, lambda to, job: _copy_git(new.git, to, job)),
            ],
        ),
    ]


def describe_local_changes(code: Path, new: Code) -> list[str]:
    """Return the review's lines about the user's commits and edits."""
    lines, subjects = [], new.local_history.commit_subjects
    if subjects:
        lines.append(f"Your commits stay on the branch {new.local_history.branch}:")
        lines += [f"  {subject}" for subject in subjects[:_MAX_LISTED_COMMITS]]
        if omitted_count := len(subjects[_MAX_LISTED_COMMITS:]):
            lines.append(f"  and {omitted_count} more")
        lines.append("Files that you added or changed stay as they are, unless the new version changes them.")
    if edited := _list_edited_files(code, new):
        directory = _choose_backup_directory(code, edited)
        location = f"in {directory.name}" if directory else "beside them, with .edited in the name"
        subject = "Your versions of these" if new.base_files else "These may hold edits of yours, so they"
        lines.append(f"{subject} are kept {location}: {', '.join(edited)}")
    return lines


def _list_changed_files(new: Code) -> list[str]:
    return [name for name in new.base_files | new.files if new.base_files.get(name) != new.files.get(name)]


def _list_edited_files(code: Path, new: Code) -> list[str]:
    """Return the files that the new version replaces or removes, and that match neither version."""
    names = [name for name in _list_changed_files(new) if not _is_users(name) and name != _COPIED_AT_START]
    for name in names:
        contents = (code / name).rglob("*") if (code / name).is_dir() else ()
        for path in contents:
            if (
                path.is_file()
                and path.suffix != ".pyc"
                and path.relative_to(code).as_posix() not in new.base_files
            ):
                raise BadInputError(
                    f"The new ComfyUI would replace the directory {code / name}, which holds your file "
                    f"{path.name}. Move that directory, then try again."
                )
    return [
        name
        for name in names
        if (code / name).is_file()
        and all(_differs(code / name, files.get(name)) for files in (new.base_files, new.files))
    ]


def _choose_backup_directory(code: Path, edited: list[str]) -> Path | None:
    """Return None if each copy can be stored beside its file."""
    if len(edited) > _MAX_ADJACENT_COPIES or any(
        name.startswith(_AUTO_IMPORTED_DIRECTORIES) for name in edited
    ):
        return unused_name(code / "previous-code", "edited")
    return None


def _plan_edit_backups(code: Path, edited: list[str]) -> list[Step]:
    if directory := _choose_backup_directory(code, edited):
        files = {name: (code / name).read_bytes() for name in edited}
        return [WriteFolder(directory, files, f"Keep your versions of changed files in {directory.name}")]
    copies = {name: unused_name(code / name, "edited") for name in edited}
    return [
        WriteFile(copy, (code / name).read_bytes(), f"Keep your {name} as {copy.name}")
        for name, copy in copies.items()
    ]


def _differs(path: Path, tracked: Tracked | None) -> bool:
    """Whether something other than this version is there."""
    if not (tracked and path.is_file()):
        return path.exists()
    # Git for Windows changes line ends as it writes.
    return path.read_bytes().replace(b"\r\n", b"\n") != tracked.content.replace(b"\r\n", b"\n")


def _is_users(name: str) -> bool:
    return name.partition("/")[0] in USERS_FOLDERS


def _copy_git(source: Path, destination: Path, job: Job) -> None:
    """Without hard links, which would tie the install to the cache."""

    def copy_file(source_file: str, destination_file: str) -> None:
        job.check()
        shutil.copy2(source_file, destination_file)

    shutil.copytree(any_length(source), any_length(destination), symlinks=True, copy_function=copy_file)


def _create_repository(directory: Path, origin: Origin) -> None:
    repository.create(directory, origin.upstream if origin.is_archive else origin.source)


def _import_version(
    directory: Path, origin: Origin, version: Version | None, sources: Sources, job: Job
) -> Version:
    """Add `version`, or for None the archive's files, to the repository in `directory`. HEAD stays."""
    git, unpacked = directory / ".git", directory / "unpacked"
    if version:
        repository.fetch(git, origin.source, version, job)
        return version
    sources.unpack(Path(origin.source), unpacked, job)
    tops = [path.parent for path in unpacked.rglob("main.py") if path.with_name("comfy").is_dir()]
    if not tops:
        raise BadInputError(f"{origin.source} holds no ComfyUI: no main.py has a comfy folder beside it.")
    version = repository.commit_folder(git, min(tops, key=lambda top: len(top.parts)))
    remove_tree(unpacked)
    return version


def _get_upstream_urls(sources: Sources) -> list[str]:
    stack = sources.catalog.stack
    recipes = (stack.rocm, stack.cpu_windows, stack.cpu_linux, *stack.zluda.values())
    return [*(recipe.code.url for recipe in recipes), *filter(None, [sources.request.comfyui])]


def _fetch_installed_release(code: Path, git: Path, origin: Origin, job: Job) -> str | None:
    """For an install without upstream's history: fetch the release that its version file names."""
    version_file = code / "comfyui_version.py"
    if origin.is_archive or origin.commit or not version_file.is_file():  # A pinned fork has no releases.
        return None
    number = constants(decode(read_bytes(version_file))).get("__version__")
    if not (release := repository.find_release(origin.source, number) if number else None):
        return None
    repository.fetch(git, origin.source, release, job)
    return release.id.decode()


def _code_in(folder: Path, origin: Origin) -> Code:
    files = repository.tracked_files(folder / ".git")
    if not {"main.py", "comfy/cli_args.py", "requirements.txt"} <= files.keys():
        raise BadInputError(f"{origin.source} is not ComfyUI: it lacks main.py, comfy or requirements.txt.")
    return Code(folder / ".git", files)
