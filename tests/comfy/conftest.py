import pytest
from msgspec.structs import replace

import cpu_comfyui
from radtune.catalog.knobs import knob_table
from radtune.catalog.tuning import Pipeline, tuning_table
from support.real_comfyui import Watched


@pytest.fixture
def comfyui(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # With two threads on busy cores, times vary fortyfold.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # As on a user's PC.
    return Watched(cpu_comfyui.make_install(tmp_path / "My Comfy & (UI)"), monkeypatch)


@pytest.fixture
def small_suite(monkeypatch):
    """The built-in workload at a size that a test can afford, whatever the budget, and no process knobs."""
    table = tuning_table()
    suite = replace(table.suites[0], pipelines=(Pipeline("sd15-small", 64, 1, 16),))
    monkeypatch.setattr("radtune.tuning.workloads.tuning_table", lambda: replace(table, suites=(suite,)))
    monkeypatch.setattr("radtune.tuning.candidates.knob_table", lambda: replace(knob_table(), process=()))
