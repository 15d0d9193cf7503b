"""Git without the git program: fetch one version into a .git folder, and read its files."""

import re
import stat
from pathlib import Path

import requests.utils
import urllib3
from dulwich import client, errors, graph, index, object_store
from dulwich.config import ConfigDict
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.refs import HEADREF, Ref
from dulwich.repo import Repo
from msgspec import Struct

from radtune.changes.download import is_address
from radtune.changes.transport import proxies_for
from radtune.core.errors import BadInputError, RadtuneError
from radtune.core.progress import Job

RELEASE_TAG = re.compile(rb"refs/tags/v(\d+)\.(\d+)\.(\d+)")
UPSTREAM_REF = Ref(b"refs/radtune/upstream")  # The commit that Radtune last checked out.
ARCHIVE_AUTHOR = b"Radtune <radtune@localhost>"
_ORIGIN = (b"remote", b"origin")
_TIMEOUT_SECONDS = 30
FAILURES = (
    errors.GitProtocolError,
    errors.NotGitRepository,
    client.HTTPUnauthorized,
    client.HTTPProxyUnauthorized,
    urllib3.exceptions.HTTPError,
    KeyError,
)


class Version(Struct, frozen=True):
    id: ObjectID  # Of a commit, or of a tag that names one.
    tag: Ref | None = None


class Tracked(Struct, frozen=True):
    content: bytes
    executable: bool


def find_version(source: str, commit: str | None) -> Version:
    """The pinned commit, else the highest release, else the source's own head."""
    if commit:
        return Version(ObjectID(commit.encode()))
    refs = _list_refs(source)
    releases = {tuple(map(int, match.groups())): ref for ref in refs if (match := RELEASE_TAG.fullmatch(ref))}
    tag = releases[max(releases)] if releases else None
    if not (found := refs.get(tag or HEADREF)):
        raise BadInputError(f"The repository at {source} is empty.")
    return Version(found, tag)


def find_release(source: str, number: str) -> Version | None:
    tag = Ref(f"refs/tags/v{number}".encode())
    return Version(sha, tag) if (sha := _list_refs(source).get(tag)) else None


def _list_refs(source: str) -> dict[Ref, ObjectID | None]:
    remote, path = _connect(source)
    try:
        return remote.get_refs(path, ref_prefix=[b"refs/tags/v", HEADREF]).refs
    except FAILURES as error:
        raise _failure(source, error) from error


def create(folder: Path, origin: str) -> None:
    """An empty repository in folder/.git."""
    folder.mkdir(parents=True)
    with Repo.init(folder) as repo:
        config = repo.get_config()
        config.set(_ORIGIN, b"url", origin.encode())
        config.set(_ORIGIN, b"fetch", b"+refs/heads/*:refs/remotes/origin/*")
        config.write_to_path()


def fetch(git: Path, source: str, version: Version, job: Job) -> None:
    """Without history, unless the repository has its own."""
    remote, path = _connect(source)

    def report(line: bytes) -> None:
        job.report("Downloading ComfyUI", detail=line.decode(errors="replace").strip().rpartition("\r")[2])

    with Repo(git, bare=True) as repo:
        if version.id in repo:
            return
        depth = 1 if repo.get_shallow() or not _head_of(repo) else None
        try:
            remote.fetch(
                path, repo, lambda refs, depth=None: [version.id], report, depth, ref_prefix=[HEADREF]
            )
            repo[version.id]
        except FAILURES as error:
            raise _failure(source, error) from error


def commit_folder(git: Path, folder: Path) -> Version:
    """Files from an archive become a commit, so that an update can tell them from the user's."""
    paths = [
        path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts
    ]
    blobs = {
        path.relative_to(folder).as_posix().encode(): Blob.from_string(path.read_bytes()) for path in paths
    }
    with Repo(git, bare=True) as repo:
        repo.object_store.add_objects(
            [(blob, None) for blob in {blob.id: blob for blob in blobs.values()}.values()]
        )
        commit = Commit()
        commit.tree = index.commit_tree(
            repo.object_store, [(name, blob.id, 0o100644) for name, blob in blobs.items()]
        )
        commit.author = commit.committer = ARCHIVE_AUTHOR
        commit.author_time = commit.commit_time = commit.author_timezone = commit.commit_timezone = 0
        commit.message = b"ComfyUI, from an archive\n"
        repo.object_store.add_object(commit)
        return Version(commit.id)


def move_head(git: Path, version: Version) -> None:
    """As a checkout would, less the files. A branch follows only if that loses none of its commits."""
    with Repo(git, bare=True) as repo:
        commit = object_store.peel_sha(repo.object_store, version.id)[1]
        assert isinstance(commit, Commit)
        repo.refs[UPSTREAM_REF] = commit.id
        if version.tag:
            repo.refs[version.tag] = version.id
        if _head_of(repo) and graph.can_fast_forward(repo, repo.head(), commit.id):
            repo.refs[HEADREF] = commit.id
        else:
            (git / "HEAD").write_bytes(commit.id + b"\n")
        staged = index.Index(git / "index", read=False)
        for path, mode, sha in object_store.iter_tree_contents(repo.object_store, commit.tree):
            # With no size or time recorded, git compares the contents.
            staged[path] = index.IndexEntry(0, 0, 0, 0, mode, 0, 0, 0, sha)
        staged.write()


def head(git: Path) -> str | None:
    if not (git / "objects").is_dir():
        return None
    with Repo(git, bare=True) as repo:
        return commit.decode() if (commit := _head_of(repo)) else None


def descends_from(git: Path, ancestor: str) -> bool:
    with Repo(git, bare=True) as repo:
        return graph.can_fast_forward(repo, ObjectID(ancestor.encode()), repo.head())


def origin(git: Path) -> str | None:
    if head(git) is None:
        return None
    with Repo(git, bare=True) as repo:
        return next((url.decode() for name, url in repo.get_config().items(_ORIGIN) if name == b"url"), None)


def tracked_files(git: Path, commit: str | None = None) -> dict[str, Tracked]:
    """Those of `commit`, by default the head commit."""
    if (commit := commit or head(git)) is None:
        return {}
    files = {}
    with Repo(git, bare=True) as repo:
        top = object_store.peel_sha(repo.object_store, ObjectID(commit.encode()))[1]
        assert isinstance(top, Commit)
        for path, mode, sha in object_store.iter_tree_contents(repo.object_store, top.tree):
            if not index.validate_path(path, index.validate_path_element_ntfs) or re.search(rb"[:\\]", path):
                raise RadtuneError(
                    f"This ComfyUI was refused: its file {path!r} would land outside its folder."
                )
            if stat.S_ISREG(mode):
                files[path.decode()] = Tracked(repo[sha].as_raw_string(), bool(mode & stat.S_IXUSR))
    return files


def _head_of(repo: Repo) -> ObjectID | None:
    """None in a new repository, whose HEAD names a branch that does not exist yet."""
    return repo.refs.follow(HEADREF)[1]


def _connect(source: str) -> tuple[client.GitClient, bytes]:
    if not is_address(source):
        return client.LocalGitClient(), source.encode()
    config = ConfigDict()
    # Dulwich looks only at the environment for a proxy, and Windows keeps its own in the registry.
    if proxy := requests.utils.select_proxy(source, proxies_for(source)):
        config.set(b"http", b"proxy", proxy.encode())
    remote, path = client.get_transport_and_path(source, config, timeout=_TIMEOUT_SECONDS)
    return remote, path.encode()


def _failure(source: str, error: Exception) -> RadtuneError:
    if isinstance(error, errors.NotGitRepository):
        return BadInputError(f"{source} is not a git repository or an archive of ComfyUI.")
    if isinstance(error, KeyError):
        return RadtuneError(f"{source} does not have the version of ComfyUI that is needed.", repr(error))
    return RadtuneError(f"ComfyUI could not be downloaded from {source}. Check the connection.", repr(error))
