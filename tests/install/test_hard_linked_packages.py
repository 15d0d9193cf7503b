"""Set-up separates an install of the first release from the files that it shares."""

import json
import os

from support.standins import snapshot, write_json


def test_setup_replaces_hard_links_with_copies(install, radtune, root, tmp_path):
    install("--no-probe", "--no-shortcut")
    module = next(root.glob("venv/**/einops/__init__.py"))
    for path in (module, *root.glob("venv/**/einops-*.dist-info/METADATA")):
        os.link(path, tmp_path / path.name)
    assert install("--no-probe")["steps"] == []  # Only the first release's links are Radtune's.
    entry_path = root / ".radtune/journal/0001/entry.json"
    write_json(entry_path, json.loads(entry_path.read_text()) | {"root": None, "steps_complete": None})
    before = snapshot(root / "venv")

    assert len(install("--no-probe")["steps"]) == 1

    (tmp_path / module.name).write_text("raise ImportError")
    assert (snapshot(root / "venv"), install("--no-probe")["steps"]) == (before, [])
    for _ in range(2):
        assert radtune("undo", root, "--yes")["kept_edits"] == []
    assert not root.exists()
