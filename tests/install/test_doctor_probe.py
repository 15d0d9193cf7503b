"""What the probe adds to a diagnosis, and to a fix."""

import time

import pytest

from radtune.comfy.install import locate
from radtune.core.processes import Child
from support import logs
from support.patients import Patient
from support.standins import snapshot, write

FULL = logs.device("AMD Radeon RX 6700 XT", arch="gfx1031") + logs.READY + logs.failed_job(logs.OUT_OF_MEMORY)


@pytest.fixture
def patient(radtune, tmp_path, depot):
    return Patient(radtune, tmp_path, depot).installed_rocm()


def test_the_probe_runs_under_the_launcher_as_it_is(patient):
    assert patient.doctor()["probe"]["device"] == "AMD Radeon RX 6700 XT"
    patient.add(STANDIN_TORCH="wrong")
    error, *rest = patient.doctor(code=1)["findings"]
    assert (error["id"], "wrong numbers" in error["message"]) == ("probe-failed", True)
    assert f"{patient.launcher.name} was changed" in [finding["evidence"] for finding in rest]


def test_a_log_from_before_a_change_is_history_once_the_probe_passes(patient):
    said = logs.traceback("AssertionError: Torch not compiled with CUDA enabled")
    patient.log(said, age=3600)
    assert patient.faults() == []
    patient.log(said, age=0)
    assert patient.faults(code=1) == ["wrong-torch-build"]


def test_a_fix_that_breaks_a_passing_test_is_taken_back(patient):
    torch = patient.site / "torch/__init__.py"
    spoiled = b"\nif os.environ.get('MIOPEN_FIND_MODE'): sys.exit('worse')"
    text = torch.read_bytes() + spoiled
    torch.unlink()  # It may be a link into uv's cache.
    write(torch.parent, {torch.name: text})
    patient.log(FULL.replace(logs.OUT_OF_MEMORY, "RuntimeError: miopenStatusUnknownError"), age=0)
    before = snapshot(patient.root)
    assert "left as it was" in patient.doctor("--fix", "--yes", code=1)["error"]
    assert snapshot(patient.root) == before


def test_several_repairs_to_one_environment_are_one_change(patient, radtune):
    patient.pip("uninstall", "einops", "torch")
    patient.add("--normalvram")
    before = snapshot(patient.root)
    answer = patient.doctor("--fix", "--yes")
    assert answer["fixed"] == ["wrong-torch-build", "bad-launch-flag", "requirements-out-of-date"]
    assert (answer["probe"] is not None, patient.faults()) == (True, [])
    radtune("undo", patient.root, "--yes")
    assert snapshot(patient.root) == before


def test_the_gpu_is_left_alone_while_comfyui_runs(patient):
    with Child([locate(patient.root).python, "main.py"], {"RUN_FOR": "60"}, patient.root) as comfyui:
        while comfyui.exit_code is None and not comfyui.output:
            time.sleep(0.05)
        answer = patient.doctor()
    assert (answer["probe"], "probe-skipped" in [f["id"] for f in answer["findings"]]) == (None, True)
