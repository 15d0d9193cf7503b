"""The doctor on stand-in installs. tests/install/test_doctor_fixes.py has a case for every fix."""

import io
import shutil
from types import SimpleNamespace

import pytest

from radtune.catalog.causes import all_causes
from radtune.changes import journal
from radtune.core.errors import BadInputError
from radtune.core.files import encode_record, parse_record
from radtune.core.progress import Job
from radtune.doctor import remedies
from radtune.doctor.checks import goes_with_torchvision
from radtune.doctor.diagnosis import diagnose, replay
from radtune.doctor.fixes import apply_fix, propose_fix
from radtune.doctor.observation import Observation
from radtune.machine.detect import detect
from radtune.setup import last_good
from radtune.setup.choices import Request
from support import logs, standins
from support.logs import failed_job, traceback
from support.patients import Patient
from support.standins import PACK_1031, SAMPLES, WINDOWS, gaming_pc, snapshot, write, write_json

ROCM = logs.device("AMD Radeon RX 6700 XT", arch="gfx1031") + logs.READY
PACK = standins.archive(standins.pack_files("gfx1031"))
FULL = ROCM + failed_job(logs.OUT_OF_MEMORY)


@pytest.fixture
def patient(radtune, tmp_path, mirror):
    mirror.files[PACK_1031] = PACK
    options = ["--mirror", mirror.url, "--catalog", standins.catalog_for(mirror, tmp_path / "catalog.json")]
    return Patient(radtune, tmp_path, SimpleNamespace(options=options))


def examined(patient, log=None):
    machine = detect(patient.options[1])
    return diagnose(patient.root, machine, Request(), Job(), log=log, probe=False)


def ids(diagnosis):
    return [finding.id for finding in diagnosis.findings if finding.severity != "info"]


def test_every_one_click_cause_has_a_remedy():
    assert {cause.id for cause in all_causes() if cause.one_click} <= remedies._REMEDIES.keys()


def test_a_log_alone_and_the_pc_alone(radtune, tmp_path):
    answer = radtune("doctor", "--log", SAMPLES / "logs/zluda-rocblas-no-kernels.log", code=1)
    assert ([f["id"] for f in answer["findings"]], answer["fixable"]) == (["rocblas-arch-missing"], [])
    radtune("doctor", "--log", SAMPLES / "logs/healthy-zluda-warnings.log")
    pc = write_json(tmp_path / "pc.json", gaming_pc(windows={"smart_app_control": True}))
    found = radtune("doctor", "--machine", pc, code=1)["findings"]
    assert [f["id"] for f in found] == ["smart-app-control", "half-cu-count"]
    for bad in (["--log", tmp_path / "absent.log"], ["--fix"], [tmp_path / "absent"]):
        radtune("doctor", *bad, code=2)


def test_a_fix_needs_consent_and_a_dry_run_changes_nothing(patient, monkeypatch):
    patient.rocm().add(HIP_VISIBLE_DEVICES="0")
    before = snapshot(patient.root)
    planned = patient.doctor("--fix", "--dry-run", code=1)
    assert (planned["applied"], "+rem Switched off" in planned["steps"][0]["details"]) == (False, True)
    for reply, code in (("n\n", 1), ("", 2)):
        monkeypatch.setattr("sys.stdin", io.StringIO(reply))
        assert patient.doctor("--fix", code=code)["findings"][0]["id"] == "igpu-selected"
    assert snapshot(patient.root) == before


def test_a_cause_that_comes_back_gets_the_next_remedy_until_none_is_left(patient):
    patient.rocm()
    for flag in ("--use-quad-cross-attention", "--disable-smart-memory", "--reserve-vram"):
        patient.log(FULL, age=0)
        after = patient.doctor("--fix", "--yes")["findings"]
        assert (flag in patient.launch.args, "log-before-fix" in [f["id"] for f in after]) == (True, True)
    patient.log(FULL, age=0)
    answer = patient.doctor("--fix", "--yes", code=1)
    assert (answer["findings"][0]["id"], answer["fixable"], answer["applied"]) == (
        "vram-exhausted",
        [],
        False,
    )


def test_pasted_text_has_no_date_so_only_the_same_text_counts_as_old(patient):
    patient.rocm()
    after = apply_fix(propose_fix(examined(patient, FULL.encode()), ["vram-exhausted"], Job()), Job())
    assert ids(after) == []
    assert ids(examined(patient, FULL.replace("2.40", "2.41").encode())) == ["vram-exhausted"]
    journal.undo(patient.root)
    assert ids(examined(patient, FULL.encode())) == ["vram-exhausted"]


def test_the_newest_log_that_can_be_read_is_judged(patient):
    user = patient.rocm().root / "user"
    paths = [
        patient.log("", age=10, path=user / "comfyui.log"),
        patient.log(FULL, age=20, path=user / "comfyui_8188.prev.log"),
        patient.log(ROCM + logs.JOB, age=30),
    ]
    diagnosis = examined(patient)
    assert (diagnosis.logs, ids(diagnosis)) == (paths, ["vram-exhausted"])


def test_the_install_explains_the_log_and_each_cause_is_named_once(patient):
    patient.zluda().add("--normalvram", "--medvram", HIP_VISIBLE_DEVICES="0")
    patient.log(logs.zluda() + logs.no_kernels("gfx1031"))
    diagnosis = examined(patient)
    assert ids(diagnosis) == ["igpu-selected", "bad-launch-flag"]
    assert all(flag in diagnosis.findings[1].message for flag in ("--normalvram", "--medvram"))
    assert ids(apply_fix(propose_fix(diagnosis, diagnosis.fixable, Job()), Job())) == []


def test_only_the_chosen_causes_are_fixed(patient):
    patient.rocm().add("--normalvram")
    patient.log(FULL)
    diagnosis = examined(patient)
    assert ids(apply_fix(propose_fix(diagnosis, ["bad-launch-flag"], Job()), Job())) == ["vram-exhausted"]
    for wrong in ([], ["gpu-hang"]):
        with pytest.raises(BadInputError, match="no fix"):
            propose_fix(diagnosis, wrong, Job())


def test_a_flag_inside_a_block_is_left_to_the_user(patient):
    block = "if exist main.py set COMMANDLINE_ARGS=%COMMANDLINE_ARGS% --normalvram"
    patient.rocm().edit("rem ==== End", f"{block}\r\nrem ==== End")
    assert "Remove it in Notepad" in patient.doctor("--fix", "--yes", code=2)["error"]


@pytest.mark.parametrize(
    "log",
    [
        traceback("ModuleNotFoundError: No module named 'comfy_evil'"),
        logs.USAGE + "main.py: error: argument --port: invalid int value\n",
        "error: The following untracked working tree files would be overwritten by merge:\n\t../outside.txt\n"
        "\tmodels/checkpoints/mine.safetensors\n\tcomfy/../custom_nodes/other.py\n\t.git/HEAD\nAborting\n",
        logs.TRITON + "error: unsupported target: 'gfx803'\n" + ROCM,
    ],
)
def test_a_name_that_only_the_log_gives_never_reaches_a_fix(patient, log):
    patient.rocm().add(TRITON_OVERRIDE_ARCH="gfx1031")
    write(patient.root.parent, {"outside.txt": "", "ComfyUI/requirements.txt": "torch"})
    patient.track("main.py")
    diagnosis = examined(patient, log.encode())
    assert (len(ids(diagnosis)), diagnosis.fixable) == (1, [])


def test_an_untracked_file_in_gits_way_is_renamed(patient):
    patient.rocm().track("main.py")
    write(patient.root, {"comfy/new.py": "mine"})
    said = (
        "error: The following untracked working tree files would be overwritten by merge:\n\tcomfy/new.py\n"
    )
    patient.log(f"{said}Please move or remove them.\n{ROCM}")
    patient.doctor("--fix", "--yes")
    assert [path.name for path in patient.root.glob("comfy/new*")] == ["new.edited.py"]


@pytest.mark.parametrize(
    ("damage", "id"),
    [
        ({"main.py": None}, "comfyui-not-found"),
        ({"venv": None}, "install-broken"),
        ({"comfy/cli_args.py": "def"}, "install-broken"),
        ({"venv/Lib/site-packages/torch": None}, "wrong-torch-build"),
        ({"zluda": None}, "antivirus-removed-zluda"),
        ({"comfyui-user.bat": "x" * 9000}, "launcher-unreadable"),
        ({".radtune/choices.json": "{"}, "choices-damaged"),
        ({".radtune/journal/0002/new": ""}, "change-interrupted"),
        ({".radtune/journal/0002/entry.json": "["}, "journal-damaged"),
        ({".radtune/overlay/rocblas/pack.json": "["}, "setup-blocked"),
        ({"main.py": "import boost_v11_plus", ".git/objects/x": "", ".git/HEAD": "?"}, "gpu-boost-patch"),
    ],
)
def test_damage_is_a_finding_and_nothing_is_changed(patient, damage, id):
    last_good.remember(examined(patient.zluda()).setup)
    for name, content in damage.items():
        path = patient.root / name
        if content is not None:
            write(patient.root, {name: content})
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    before = snapshot(patient.root)
    assert (ids(examined(patient)), snapshot(patient.root)) == ([id], before)


def test_a_missing_sdk_is_advice_because_only_the_user_can_accept_its_licence(patient):
    patient.zluda().pc["hip_sdks"] = []
    answer = patient.doctor(code=1)
    assert (answer["findings"][0]["id"], answer["fixable"]) == ("hip-sdk-not-found", [])
    assert "HIP SDK 6.2.4" in answer["findings"][0]["fix"]


def test_what_changed_since_the_last_good_state(patient):
    last_good.remember(examined(patient.zluda()).setup)
    assert "changed-since-good" not in [finding.id for finding in examined(patient).findings]
    (patient.site / "numpy-2.3.0.dist-info").mkdir()
    write(patient.root, {"zluda/nvcuda.dll": "another"})
    patient.pc["adapters"] = [{**standins.RX_6700_XT, "DriverVersion": "33.0"}, standins.IGPU]
    assert examined(patient).findings[-1].evidence.splitlines() == [
        "driver: 32.0.21045.1000 -> 33.0",
        "zluda/nvcuda.dll was changed",
        "numpy: none -> 2.3.0",
    ]


def test_an_observation_gives_the_same_verdict_without_the_install(patient):
    patient.zluda().add("--normalvram", HIP_VISIBLE_DEVICES="5")
    patient.log(FULL)
    here = examined(patient)
    stored = encode_record(here.observation).decode()
    shutil.rmtree(patient.root)
    there = replay(parse_record(stored, Observation, "it"), here.machine, Request())
    assert (there.findings, there.remedies) == (here.findings, here.remedies)
    assert there.fixable == ["stale-visible-devices", "bad-launch-flag", "vram-exhausted"]
    with pytest.raises(BadInputError, match="on this PC"):
        propose_fix(there, there.fixable, Job())


def test_a_failed_launch_ends_with_the_doctors_answer(radtune, tmp_path, monkeypatch):
    machine = detect(write_json(tmp_path / "pc.json", {"os": "windows" if WINDOWS else "linux"}))
    monkeypatch.setattr("radtune.cli.doctoring.detect", lambda: machine)
    root = write(standins.install(tmp_path / "ComfyUI"), {"main.py": "import comfy_aimdo"})
    radtune("setup", root, "--yes", "--no-probe", "--machine", tmp_path / "pc.json")
    answer = radtune("launch", root, "--no-browser", code=1)
    assert answer["findings"][0]["id"] == "requirements-out-of-date"


def test_a_log_is_judged_again_once_it_has_grown(radtune, tmp_path):
    log = tmp_path / "comfyui.log"
    log.write_text("Starting server\n")
    assert radtune("doctor", "--log", log)["findings"] == []
    log.write_text("Starting server\nPort 8188 is already in use on address 127.0.0.1.\n")
    assert [f["id"] for f in radtune("doctor", "--log", log, code=1)["findings"]] == ["port-in-use"]


@pytest.mark.parametrize(
    ("torch", "vision", "fits"),
    [
        ("2.7.0+cu118", "0.22.0+cu118", True),
        ("2.7.0", "0.23.0", False),
        ("2.16.0", "0.28.0", False),
        ("2.13.0", "0.29.1", False),
        ("2.16.0", "0.29.2", True),
        ("2.16.0", "", True),
    ],
)
def test_which_torchvision_goes_with_which_torch(torch, vision, fits):
    assert goes_with_torchvision(torch, vision) == fits
