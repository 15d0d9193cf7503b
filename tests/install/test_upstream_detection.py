"""Commits of the user's that resemble upstream's are still kept by an update."""

import io
import shutil

from dulwich import porcelain
from dulwich.repo import Repo

from radtune.changes.repository import ARCHIVE_AUTHOR
from radtune.core.trees import remove_tree
from support.depot import MAIN, comfyui_files
from support.standins import archive, write

OWN_FILES = {"main.py": MAIN + "# my patch", "notes.txt": "my notes"}


def read_own_files(root):
    return {name: (root / name).read_text() for name in OWN_FILES if (root / name).is_file()}


def test_a_shallow_clone_of_the_users_fork_keeps_its_files(install, radtune, depot, root, tmp_path):
    install("--no-probe", "--no-shortcut")
    for changes in ({}, OWN_FILES):
        depot.repositories.commit("own-fork", comfyui_files("0.33.0", changes))
    url = depot.repositories.url("own-fork")
    porcelain.clone(url, tmp_path / "clone", depth=1, errstream=io.BytesIO()).close()
    remove_tree(root / ".git")
    shutil.copytree(tmp_path / "clone" / ".git", write(root, OWN_FILES) / ".git")
    depot.release("0.34.0")
    radtune("update", root, "--yes", "--comfyui", depot.repositories.url("comfyui"), *depot.options)
    assert (read_own_files(root), "0.34.0" in (root / "comfyui_version.py").read_text()) == (OWN_FILES, True)


def test_an_amended_archive_commit_keeps_its_files(install, radtune, depot, root, tmp_path):
    write(tmp_path, {"comfyui.zip": archive(comfyui_files("0.33.0"), "zip")})
    install("--no-probe", "--no-shortcut", "--comfyui", tmp_path / "comfyui.zip")
    with Repo(write(root, OWN_FILES)) as repo:
        porcelain.add(repo, [root / name for name in OWN_FILES])
        porcelain.commit(repo, b"My patch", ARCHIVE_AUTHOR, committer=b"User <user@localhost>", amend=True)
    depot.release("0.34.0")
    radtune("update", root, "--yes", *depot.options)
    assert (read_own_files(root), "0.34.0" in (root / "comfyui_version.py").read_text()) == (OWN_FILES, True)
