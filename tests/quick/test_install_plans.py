"""Plans for an empty folder on recorded PCs. Nothing is downloaded."""

import itertools
import shutil
from pathlib import PureWindowsPath

import pytest

import gpu_table
from radtune.catalog.gpus import all_targets, chip_by_target
from radtune.catalog.packs import load_catalog
from radtune.core.errors import BadInputError
from radtune.core.progress import Job
from radtune.machine.detect import interpret
from radtune.machine.evidence import Evidence, Sdk, Windows
from radtune.setup import preflight
from radtune.setup.choices import Request
from radtune.setup.fresh import options_for, propose_install
from radtune.setup.sources import Sources
from support.standins import gaming_pc, hipinfo, write_json

SDKS = (None, "5.7", "6.1", "6.2", "6.4", "7.1", "7.2")
CATALOG = load_catalog()


@pytest.fixture(autouse=True)
def no_python_and_a_large_disk(monkeypatch, tmp_path):
    monkeypatch.setattr("radtune.setup.base_python.installed_pythons", lambda *_: [])
    usage = shutil.disk_usage(tmp_path)._replace(free=2**40)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


def pc(gfx, sdk=None, system="windows"):
    sdks = (Sdk(f"C:\\Program Files\\AMD\\ROCm\\{sdk}", sdk),) if sdk else ()
    card = ("AMD Radeon", gfx, chip_by_target(gfx).integrated, 8)
    return interpret(Evidence(os=system, hipinfo=hipinfo(card), hip_sdks=sdks))


@pytest.mark.parametrize("gfx", all_targets())
def test_every_target_sdk_and_route_gets_a_whole_plan_or_a_reason(gfx, tmp_path_factory):
    root = tmp_path_factory.mktemp("a") / "ComfyUI"
    assert CATALOG.stack.routes_of(gfx), "the catalogue does not know this target"
    for sdk, route in itertools.product(SDKS, ("rocm", "zluda", "cpu")):
        machine, sources = pc(gfx, sdk), Sources(CATALOG, Request(route=route))
        options = {option.route: option for option in options_for(machine, sources)}
        assert next(iter(options.values())).support != "not supported"
        if options[route].support == "not supported":
            with pytest.raises(BadInputError, match=r"not supported here\. .+\. Use "):
                propose_install(root, machine, sources, Job())
            continue
        proposal = propose_install(root, machine, sources, Job())
        plan = "\n".join(f"{step.summary} {step.details}" for step in proposal.plan.steps)
        found = {finding.id for finding in proposal.findings}
        assert all(part in plan for part in ("Python 3.12", "PyTorch", "Install ComfyUI", "comfyui-user.bat"))
        assert (f"torch[device-{gfx}]" in plan) == (route == "rocm")
        assert ("route-experimental" in found) == (options[route].support == "experimental")
        fits = route != "zluda" or sdk in CATALOG.stack.routes_of(gfx).sdks
        assert [finding.id for finding in proposal.blockers] == ["hip-sdk-not-found"] * (not fits), (
            sdk,
            route,
        )
        if route == "zluda":
            used = proposal.setup.target.sdk.version
            assert f"Download ZLUDA 3.9.5 for HIP {used}" in plan
            assert ("torch==2.2.1" in plan) == (used == "5.7")
            assert f"kernels for your card ({gfx}" in plan or gfx in (
                "gfx1030",
                "gfx1100",
                "gfx1101",
                "gfx1102",
                "gfx1200",
                "gfx1201",
            )
    assert not root.exists()


@pytest.mark.parametrize(
    ("gfx", "system", "route"),
    [
        ("gfx1031", "windows", "rocm"),
        ("gfx803", "windows", "zluda"),
        ("gfx803", "linux", "cpu"),
        ("gfx904", "windows", "cpu"),
    ],
)
def test_the_recommendation(gfx, system, route):
    assert options_for(pc(gfx, system=system), Sources(CATALOG, Request()))[0].route == route


def test_the_page_of_supported_gpus_is_current():
    assert gpu_table.PAGE.read_text("utf-8") == gpu_table.page(), "Run scripts/gpu_table.py"


def test_a_missing_sdk_stops_the_install_and_says_what_to_fetch(radtune, tmp_path):
    machine = write_json(tmp_path / "machine.json", gaming_pc(hip_sdks=[]))
    answer = radtune("setup", tmp_path / "new", "--route", "zluda", "--machine", machine, "--yes", code=2)
    assert all(
        part in answer["error"] for part in ("HIP SDK 6.2.4", "amd.com", "Untick", "Nothing was changed")
    )
    assert (answer["applied"], (tmp_path / "new").exists()) == (False, False)


@pytest.mark.parametrize(
    ("path", "route", "severity", "word"),
    [
        ("C:/Users/Jörg/ComfyUI", "zluda", "error", "plain English"),
        ("C:/100%/ComfyUI", "cpu", "error", "%"),
        ("C:/My AI/ComfyUI", "rocm", "warning", "space"),
        ("C:/rocm-stuff/ComfyUI", "zluda", "error", "rocm"),
        ("C:/" + "a" * 70, "rocm", "error", "70 characters"),
        ("C:/Users/a/OneDrive/ComfyUI", "cpu", "error", "OneDrive"),
        ("C:/Program Files/ComfyUI", "cpu", "error", "protects"),
        ("C:/Users/Jörg/My ComfyUI", "cpu", None, None),
    ],
)
def test_the_folders_path_is_judged(path, route, severity, word, monkeypatch):
    monkeypatch.setenv("PROGRAMFILES", "C:\\Program Files")
    found = preflight.path_findings(PureWindowsPath(path), route, Evidence(windows=Windows(long_paths=False)))
    assert [(f.severity, word in f.message) for f in found] == [(severity, True)] * bool(severity)


def test_windows_itself_is_judged(radtune, tmp_path):
    def findings(**changes):
        machine = write_json(tmp_path / "machine.json", gaming_pc(**changes))
        answer = radtune("setup", tmp_path / "new", "--dry-run", "--machine", machine)
        return {f["id"]: f["severity"] for f in answer["findings"] if f["id"] != "bad-install-path"}

    assert findings(windows={"build": 26100, "vc_runtime": True, "smart_app_control": False}) == {}
    assert findings(
        adapters=[{**gaming_pc()["adapters"][0], "RadeonSoftwareVersion": "24.12.1"}],
        windows={"build": 19045, "vc_runtime": False, "smart_app_control": True, "page_file_mb": 0},
        variables={"ROCBLAS_TENSILE_LIBPATH": "C:\\old"},
    ) == {
        "windows-too-old": "warning",
        "vc-runtime-broken": "error",
        "smart-app-control": "error",
        "pagefile-too-small": "warning",
        "driver-too-old": "warning",
        "stale-variable": "warning",
    }


def test_a_small_disk_blocks_the_install(radtune, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "1.0 GB is free" in radtune("setup", tmp_path / "new", "--route", "cpu", "--yes", code=2)["error"]
