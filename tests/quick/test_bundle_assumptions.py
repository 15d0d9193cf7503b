"""Each assumption can hold, fail and go untested."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from radtune.core.progress import Job
from radtune.doctor.bundle.assumptions import ASSUMPTIONS, Observed, judge_assumptions
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.probe import Probe
from radtune.tuning.results import Result
from support import standins
from support.bundles import ailing_install, bundle_of, machine_of
from support.standins import IGPU, RX_6700_XT, SAMPLES, SDK_62

CARD = RX_6700_XT["Name"]
HIP = f"""device# 0
Name: {IGPU["Name"]}
isIntegrated: 1
gcnArchName: gfx1036
device# 1
Name: {CARD}
pciBusID: 3
totalGlobalMem: 11.98 GB
gcnArchName: gfx1031"""
MEMORY = "HardwareInformation.qwMemorySize"


def machine(card=(), **changes):
    adapters = [
        {**RX_6700_XT, MEMORY: 12 * 2**30, "BusNumber": 3, **dict(card)},
        {**IGPU, "DriverVersion": "1"},
    ]
    recording = {"adapters": adapters, "hipinfo": HIP, "hip_sdks": [SDK_62], "windows": {"build": 19045}}
    return machine_of(recording | changes)


def result(*trials):
    return msgspec.convert(
        {**json.loads((SAMPLES / "format-2/result.json").read_bytes()), "trials": trials}, Result
    )


def having(outcome, seen):
    return {assumption.id for assumption in judge_assumptions(seen) if assumption.outcome == outcome}


@pytest.fixture(scope="module")
def zluda(tmp_path_factory):
    root = standins.zluda_install(tmp_path_factory.mktemp("ComfyUI"))
    return examine(
        standins.write(root, {".radtune/overlay/rocblas/rocblas.dll": ""}), machine(), Request(), Job()
    )


def test_a_pc_without_a_radeon_tests_nothing():
    assert having("not tested", Observed(machine_of({}))) == ASSUMPTIONS.keys()


@pytest.mark.parametrize(
    ("id", "odd"),
    [
        ("hip-answers", {"hip_failures": ["HIP 6 did not answer"]}),
        ("registry-lists-gpus", {"card": {"DriverVersion": None}}),
        ("registry-memory", {"card": {MEMORY: 4 * 2**30}}),
        ("registry-bus", {"card": {"BusNumber": 7}}),
        ("gpu-table", {"hipinfo": HIP.replace("gfx1031", "gfx1030")}),
    ],
)
def test_detection(id, odd):
    assert id in having("held", Observed(machine()))
    assert having("failed", Observed(machine(**odd))) == {id}


def test_zluda(zluda):
    ours = Probe(
        f"{CARD} [ZLUDA]",
        False,
        {"matmul": 1e-6},
        {"rocblas.dll": r"C:\C\.radtune\overlay\rocblas\rocblas.dll"},
    )
    cudnn = {"stage": "vae_decode", "setting": {"library": "on"}}
    good = Observed(
        machine(),
        zluda,
        ours,
        result=result({**cudnn, "problem": "x"}, {"stage": "sampling", "seconds": [1]}),
    )
    other = Probe(f"{IGPU['Name']} [ZLUDA]", True, {}, {"rocblas.dll": r"C:\ROCm\6.2\bin\rocblas.dll"})
    bad = Observed(machine(), zluda, other, "It opened the iGPU", result(cudnn))
    ids = {
        "index-selects-card",
        "zluda-computes",
        "overlay-loads",
        "cudnn-fails-on-zluda",
        "stages-are-timed",
    }
    assert ids <= having("held", good)
    assert ids == having("failed", bad)


def test_rocm(zluda):
    rocm = replace(zluda, target=replace(zluda.target, route="rocm"))
    trial = {"stage": "sampling", "setting": {"immediate": "on"}, "seconds": [1]}
    good = Observed(machine(), rocm, Probe(CARD, False, {"matmul": 1e-6}, {}), result=result(trial))
    ids = {"rocm-computes", "rocm-on-windows-10", "rocm-beside-sdk", "miopen-immediate"}
    assert ids <= having("held", good)
    assert ids == having(
        "failed", Observed(machine(), rocm, None, "It crashed", result({**trial, "problem": "x"}))
    )
    elsewhere = replace(good, machine=machine(hip_sdks=[], windows={"build": 26100}))
    assert {"rocm-on-windows-10", "rocm-beside-sdk"} <= having("not tested", elsewhere)


def test_the_bundle_and_its_page_list_them_all(tmp_path):
    bundle = bundle_of(ailing_install(tmp_path))
    outcomes = {each["id"]: each["outcome"] for each in json.loads(bundle.files["assumptions.json"])}
    assert (outcomes["gpu-table"], outcomes["zluda-computes"]) == ("held", "not tested")
    page = (SAMPLES.parents[1] / "docs" / "radeon-check.md").read_text("utf-8")
    assert [id for id in ASSUMPTIONS if f"| `{id}` | {ASSUMPTIONS[id][0]} |" not in page] == []
