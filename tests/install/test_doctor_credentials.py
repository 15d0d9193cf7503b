import json

from support.depot import comfyui_files
from support.logs import traceback
from support.patients import Patient
from support.standins import hipinfo


def test_the_code_repair_prints_no_password(radtune, depot, tmp_path):
    patient = Patient(radtune, tmp_path, depot)
    patient.pc = {
        "hipinfo": hipinfo(("Radeon RX 580 Series", "gfx803", False, 8)),
        "hip_sdks": [{"path": "C:\\ROCm\\5.7", "version": "5.7", "targets": ["gfx803"]}],
    }
    modules = {f"comfy/{name}.py": "" for name in ("zluda", "customzluda/zluda-default")}
    depot.repositories.commit("fork", comfyui_files("0.40.0", modules))
    patient.installed_zluda().log(traceback("AttributeError: module 'torch' has no attribute 'uint64'"))
    url = depot.repositories.url("fork")

    answer = patient.doctor("--fix", "--dry-run", "--comfyui", url.replace("://", "://me:zqsecret@"), code=1)

    assert answer["steps"][0]["details"].splitlines()[0] == f"From {url}"
    assert "zqsecret" not in json.dumps(answer)
