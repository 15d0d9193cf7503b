"""Every record that Radtune writes can be read back."""

import json

import pytest

from radtune.core import files
from radtune.core.errors import RadtuneError
from support.standins import comfyui_code, write


def test_a_journal_entry_of_20000_files_opens(radtune, tmp_path):
    summary = "Install ComfyUI, with its Manager"
    items = [
        {"summary": summary, "target": f"web/assets/{index}.js", "replaced": False, "digest": "0" * 64}
        for index in range(20_000)
    ]
    entry = {"format": 2, "title": "Install", "time": "2027-01-01T00:00:00+00:00", "finished": True}
    text = json.dumps({**entry, "items": items, "new_folders": []}, indent=2)
    assert len(text) > files.MAX_TEXT_BYTES
    root = write(comfyui_code(tmp_path), {".radtune/journal/0001/entry.json": text})
    assert len(radtune("history", root)["changes"][0]["items"]) == 20_000


def test_a_copy_of_a_large_workflow_is_read_back(tmp_path):
    graph = {"1": {"inputs": {"image": "A" * 5 * 2**20}}}
    files.save_record(tmp_path / "workflow.json", graph)
    assert files.load_record(tmp_path / "workflow.json", dict) == graph


def test_an_oversized_record_is_refused_and_the_previous_one_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_BYTES", 100)
    files.save_record(tmp_path / "record.json", ["small"])
    with pytest.raises(RadtuneError, match="exceeds the limit"):
        files.save_record(tmp_path / "record.json", ["x" * 100])
    assert files.load_record(tmp_path / "record.json", list) == ["small"]
