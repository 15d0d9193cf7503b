"""Separate the user's commits in a repository from upstream's."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from dulwich import object_store
from dulwich.objects import Commit, ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo
from msgspec import Struct

from radtune.changes.repository import ARCHIVE_AUTHOR, RELEASE_TAG, UPSTREAM_REF, Version


class LocalHistory(Struct, frozen=True):
    base: str | None = None  # The newest upstream ancestor of HEAD. None if they share no commit.
    commit_subjects: tuple[str, ...] = ()  # Of the commits that only the user has, newest first.
    branch: str | None = None  # Points at the newest of those commits.


def preserve_local_history(git: Path, fetched: Version, upstream_urls: Collection[str]) -> LocalHistory:
    """Find the commits of HEAD that are not upstream's, and create a branch that keeps them reachable."""
    with Repo(git, bare=True) as repo:
        provider = repo.parents_provider()

        @functools.cache
        def get_parents(commit_id: ObjectID) -> list[ObjectID]:
            return provider.get_parents(commit_id) if commit_id in repo else []

        # Radtune's shallow fetches create no remote-tracking refs. A shallow clone, perhaps of a fork, does.
        cloned = _walk_commits(repo.refs.as_dict(Ref(b"refs/remotes")).values(), get_parents)
        tips = [
            _peel(repo, fetched.id).id,
            *repo.get_shallow().difference(cloned),
            *_find_upstream_tips(repo, upstream_urls),
        ]
        upstream = set(_walk_commits(tips, get_parents))

        @functools.cache
        def is_upstream(commit_id: ObjectID) -> bool:
            # An amended commit keeps its author, but has the user as its committer.
            return commit_id in upstream or _peel(repo, commit_id).committer == ARCHIVE_AUTHOR

        reached = _walk_commits([repo.head()], lambda sha: [] if is_upstream(sha) else get_parents(sha))
        bases = [sha for sha in reached if is_upstream(sha)]
        # Each merge of upstream into the user's branch contributes a base.
        superseded = set(_walk_commits([parent for sha in bases for parent in get_parents(sha)], get_parents))
        base = max(
            (sha for sha in bases if sha not in superseded),
            key=lambda sha: _peel(repo, sha).commit_time,
            default=None,
        )
        subjects = tuple(
            _peel(repo, sha).message.decode(errors="replace").partition("\n")[0]
            for sha in reached
            if not is_upstream(sha)
        )
        branch = f"radtune-kept-{repo.head().decode()[:8]}" if subjects else None
        if branch:
            repo.refs.add_if_new(Ref(f"refs/heads/{branch}".encode()), repo.head())
        return LocalHistory(base.decode() if base else None, subjects, branch)


def _walk_commits(
    starts: Iterable[ObjectID], get_parents: Callable[[ObjectID], list[ObjectID]]
) -> list[ObjectID]:
    """Return `starts` and their ancestors, breadth first."""
    ordered = list(dict.fromkeys(starts))
    visited = set(ordered)
    for commit_id in ordered:
        ordered += (parents := [parent for parent in get_parents(commit_id) if parent not in visited])
        visited.update(parents)
    return ordered


def _find_upstream_tips(repo: Repo, upstream_urls: Collection[str]) -> Iterator[ObjectID]:
    """A remote counts only by its URL, because `origin` may be the user's own fork."""
    config, expected_urls = repo.get_config(), set(map(_normalize_url, upstream_urls))
    prefixes = tuple(
        b"refs/remotes/%s/" % section[1]
        for section in config.sections()
        if section[0] == b"remote" and len(section) == 2
        for name, url in config.items(section)
        if name == b"url" and _normalize_url(url.decode(errors="replace")) in expected_urls
    )
    for ref, sha in repo.get_refs().items():
        if ref == UPSTREAM_REF or ref.startswith(prefixes) or _is_release(repo, ref, sha):
            yield _peel(repo, sha).id


def _is_release(repo: Repo, ref: Ref, sha: ObjectID) -> bool:
    """A tag of the user's may look like a release, but the version file does not name it."""
    if RELEASE_TAG.fullmatch(ref):
        with contextlib.suppress(KeyError):
            blob_id = object_store.tree_lookup_path(
                repo.__getitem__, _peel(repo, sha).tree, b"comfyui_version.py"
            )[1]
            return b'"%s"' % ref.removeprefix(b"refs/tags/v") in repo[blob_id].as_raw_string()
    return False


def _normalize_url(url: str) -> str:
    parts = urlsplit(re.sub(r"^git@([^:/]+):", r"ssh://\1/", url))
    return f"{parts.netloc.rpartition('@')[2]}{parts.path}".lower().rstrip("/").removesuffix(".git")


def _peel(repo: Repo, sha: ObjectID) -> Commit:
    commit = object_store.peel_sha(repo.object_store, sha)[1]
    assert isinstance(commit, Commit)
    return commit
