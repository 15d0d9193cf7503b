"""An update keeps the user's commits and edits."""

import io
import shutil

import pytest
from dulwich import porcelain
from dulwich.repo import Repo

from radtune.changes import repository
from radtune.core.errors import BadInputError
from radtune.core.files import data_folder_for
from radtune.core.progress import Job
from radtune.core.trees import remove_tree
from radtune.machine.detect import detect
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.update import propose_comfyui_update
from support.depot import MAIN, comfyui_files
from support.repositories import commit_local_files
from support.standins import archive, snapshot, write

PATCHED_MAIN = MAIN + "# my patch"
OWN_FILES = {"notes.txt": "my notes", "comfy/my_module.py": "# my module"}


@pytest.fixture(autouse=True)
def installed(install):
    install("--no-probe", "--no-shortcut")


@pytest.fixture
def update(radtune, depot, root):
    return lambda *more, code=0: radtune("update", root, "--yes", *depot.options, *more, code=code)


def read_files(root, names):
    return {name: (root / name).read_text() for name in names if (root / name).is_file()}


def list_edited_copies(root):
    return sorted(path.name for path in root.glob("*.edited*"))


def propose_update(root, depot):
    setup = examine(root, detect(), Request(catalog=depot.catalog, index=depot.index), Job())
    return propose_comfyui_update(setup, Job())


def test_commits_survive_two_updates_and_their_undo(update, radtune, depot, root):
    commit_id = commit_local_files(root, {"main.py": PATCHED_MAIN, **OWN_FILES}, "My patch")
    before = snapshot(root)
    depot.release("0.34.0")

    review = str(update()["steps"])

    assert read_files(root, ["main.py", *OWN_FILES]) == {"main.py": PATCHED_MAIN, **OWN_FILES}
    branch = f"radtune-kept-{commit_id.decode()[:8]}"
    assert ("My patch" in review, branch in review) == (True, True)
    with Repo(root) as repo:
        assert repo.refs[f"refs/heads/{branch}".encode()] == commit_id

    depot.release("0.35.0", {"main.py": MAIN + "# upstream"})
    assert "main.py" in update()["steps"][0]["details"]
    expected = {"main.py": MAIN + "# upstream", "main.edited.py": PATCHED_MAIN, **OWN_FILES}
    assert read_files(root, expected) == expected
    for _ in range(2):
        radtune("undo", root, "--yes")
    assert snapshot(root) == before


def test_commits_pushed_to_the_users_fork_and_tagged_are_still_the_users(update, depot, root, tmp_path):
    depot.repositories.commit("comfyui", comfyui_files("0.33.0", {"comfy/between_releases.py": ""}))
    porcelain.clone(depot.repositories.url("comfyui"), tmp_path / "clone", errstream=io.BytesIO()).close()
    remove_tree(root / ".git")
    for name in (".git", "comfy"):
        shutil.copytree(tmp_path / "clone" / name, root / name, dirs_exist_ok=True)
    commit_id = commit_local_files(root, OWN_FILES, "My files")
    with Repo(root) as repo:
        config = repo.get_config()
        config.set((b"remote", b"mine"), b"url", depot.repositories.url("my-fork").encode())
        config.write_to_path()
        repo.refs[b"refs/remotes/mine/master"] = repo.refs[b"refs/tags/v1.0.0"] = commit_id
    depot.release("0.34.0")
    update()
    assert read_files(root, [*OWN_FILES, "comfy/between_releases.py"]) == OWN_FILES
    assert list_edited_copies(root) == []


@pytest.mark.parametrize("history", ["none", "unrelated"])
def test_edits_are_found_without_upstreams_history(update, depot, root, history):
    remove_tree(root / ".git")
    edits = {"main.py": PATCHED_MAIN, "manager_requirements.txt": "# none", **OWN_FILES}
    write(root, edits)
    if history == "unrelated":
        porcelain.init(root).close()
        commit_local_files(root, edits, "My first commit")
    depot.release("0.34.0", {"main.py": MAIN + "# upstream"})
    update()
    expected = {**edits, "main.py": MAIN + "# upstream", "main.edited.py": PATCHED_MAIN}
    assert (read_files(root, expected), list_edited_copies(root)) == (expected, ["main.edited.py"])


def test_without_a_base_version_every_replaced_file_is_kept(update, root, tmp_path):
    remove_tree(root / ".git")
    edits = {"main.py": PATCHED_MAIN, "comfy_api_nodes/nodes_a.py": "# mine"}
    write(root, edits)
    files = comfyui_files("0.34.0", {"comfy_api_nodes/nodes_a.py": "# upstream"})
    review = str(
        update("--comfyui", write(tmp_path, {"new.zip": archive(files, "zip")}) / "new.zip")["steps"]
    )
    assert (read_files(root / "previous-code.edited", edits), "previous-code.edited" in review) == (
        edits,
        True,
    )
    assert [path.name for path in (root / "comfy_api_nodes").glob("*.py")] == ["nodes_a.py"]


def test_an_update_stops_before_it_replaces_a_directory_of_the_users(update, depot, root):
    before = snapshot(write(root, {"tools/mine.py": "# mine"}))
    depot.release("0.34.0", {"tools": "a file"})
    assert ("mine.py" in update(code=2)["error"], snapshot(root)) == (True, before)


def test_a_branch_created_during_the_review_is_not_lost(depot, root):
    depot.release("0.34.0")
    proposal = propose_update(root, depot)
    with Repo(root) as repo:
        repo.refs[b"refs/heads/mine"] = repo.head()
    before = snapshot(root)
    with pytest.raises(BadInputError, match="Review again"):
        carry_out(proposal, Job(), probe=False)
    assert snapshot(root) == before


def test_two_reviews_do_not_share_a_scratch_directory(depot, root):
    scratch_parent = write(data_folder_for(root) / "update", {"abandoned/code/.git/HEAD": ""})
    reviewed_commit = depot.release("0.34.0")
    proposal = propose_update(root, depot)
    depot.release("0.35.0")
    second_proposal = propose_update(root, depot)

    carry_out(proposal, Job(), probe=False)

    assert repository.head(root / ".git") == reviewed_commit
    with pytest.raises(BadInputError, match="Review again"):
        carry_out(second_proposal, Job(), probe=False)
    assert not (scratch_parent / "abandoned").exists()
