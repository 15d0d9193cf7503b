import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from radtune.comfy.flags import Flags, Option
from radtune.core.files import data_folder_for, encode_record
from radtune.core.launch import FOLDER, Command, Flag, Launch, Variable
from radtune.core.processes import child_environment
from radtune.core.progress import Job
from radtune.launcher import document
from radtune.launcher.read import read_launcher
from radtune.machine.detect import detect
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.launch import connected
from radtune.setup.planner import propose
from radtune.setup.tuned import Tuned
from radtune.tuning.candidates import process_candidates
from radtune.tuning.isolation import isolate
from radtune.tuning.places import places_of
from radtune.tuning.policy import in_force, installed_policy, propose_result
from radtune.tuning.records import Config, Description
from radtune.tuning.report import markdown
from radtune.tuning.results import Trial
from radtune.tuning.scratch import Scratch
from radtune.tuning.store import find_result, kept_folder, save_result
from support import standins
from support.standins import SAMPLES, SDK_62, WINDOWS, gaming_pc, hipinfo, snapshot, write, write_json

TORCH = "2.13.0+rocm10.0.0"


@pytest.fixture
def rocm(tmp_path):
    root = standins.install(tmp_path / "AI & art (x86)", torch=TORCH, hip="7.14")

    def look(machine=None):
        recorded = write_json(tmp_path / "m.json", machine or gaming_pc())
        return examine(root, detect(recorded), Request(), Job())

    return root, look


def stored(root, version):
    """A result as that format's release stored it."""
    text = (SAMPLES / f"format-{version}/result.json").read_text()
    name = json.loads(text)["time"].replace(":", "")
    write(data_folder_for(root), {f"results/{name if version == 1 else name[:-5]}.json": text})
    return find_result(root, name[:-5])


def started(root, look):
    launcher = look().install.launcher
    argv = ["cmd", "/d", "/c", launcher.name] if WINDOWS else [launcher]
    done = subprocess.run(
        argv, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )
    return json.loads((root / "seen.json").read_text()), done.stderr


def test_the_launcher_pauses_speed_settings_when_the_stack_changes(rocm):
    root, look = rocm
    process = {"find_mode": "2", "pinned_memory": "off", "blas": "classic"}
    result = replace(stored(root, 1), stamp={"torch": TORCH}, config=Config(process), always=("blas",))
    write(kept_folder(root, result), {"kernels/gfx1031.ufdb.txt": "found"})
    carry_out(propose_result(look(), result), Job(), probe=False)
    assert (propose(look()).plan.steps, [f for f in propose(look()).findings if "launcher" in f.id]) == (
        (),
        [],
    )

    seen, said = started(root, look)
    assert (seen["env"]["MIOPEN_FIND_MODE"], "--disable-pinned-memory" in seen["args"], said) == (
        "2",
        True,
        "",
    )
    assert (root / seen["env"]["MIOPEN_USER_DB_PATH"] / "gfx1031.ufdb.txt").read_text() == "found"

    version = next(root.glob("venv/**/torch/version.py"))
    version.write_text(version.read_text().replace(TORCH, "2.14.0+rocm10.1.0"))
    seen, said = started(root, look)
    assert said.strip() == "Radtune: torch changed, so the launcher's speed settings are paused. Tune again."
    assert [name for name in seen["env"] if "MIOPEN" in name or "BLAS_PREFER" in name] == [
        "TORCH_BLAS_PREFER_HIPBLASLT"
    ]
    assert "--disable-pinned-memory" not in seen["args"]

    shutil.rmtree(root / "custom_nodes/radtune_node")
    assert "MIOPEN_FIND_MODE" not in started(root, look)[0]["env"]


def test_what_the_user_changes_in_the_measured_settings_is_respected(rocm):
    root, look = rocm
    result = replace(
        stored(root, 1),
        stamp={},
        config=Config({"find_mode": "1", "pinned_memory": "off"}, stored(root, 1).config.rules),
    )
    carry_out(propose_result(look(), result), Job(), probe=False)
    launcher = look().install.launcher
    launcher.write_text(
        launcher.read_text().replace(" --disable-pinned-memory", "").replace("MODE=1", "MODE=5")
    )
    setup = look()
    command = propose(setup).command
    assert (command.env["MIOPEN_FIND_MODE"], "--disable-pinned-memory" in command.args) == ("5", False)
    present = in_force(installed_policy(places_of(setup)), setup.choices.tuned, {}, command)
    assert (present.process, [rule.stage for rule in present.rules]) == ({}, ["vae_decode"])


def test_what_would_overrule_the_node_is_named(rocm):
    root, look = rocm
    write(root, {"custom_nodes/ovum-cudnn-wrapper/__init__.py": ""})
    with (root / "comfy/cli_args.py").open("a") as parser:
        parser.write('parser.add_argument("--disable-all-custom-nodes", action="store_true")')
    look().install.launcher.write_text("python main.py --disable-all-custom-nodes")
    assert [f.id for f in propose_result(look(), stored(root, 1)).findings[-2:]] == [
        "node-disabled",
        "node-overruled",
    ]


def test_tunableops_findings_do_not_depend_on_the_find_mode(rocm, tmp_path):
    setup = rocm[1]()
    scratch = Scratch(setup, places_of(setup), own_workflow=False, cold=False)
    file = scratch.command_for({"find_mode": "2", "tunableop": "on"}).env["PYTORCH_TUNABLEOP_FILENAME"]
    write(tmp_path, {file % 0: "found"})
    assert "MIOPEN_USER_DB_PATH" not in scratch.command_for({"tunableop": "on"}).env
    scratch.keep_kernels({"tunableop": "on"}, tmp_path / "kept")
    assert (tmp_path / "kept/tunableop0.csv").read_text() == "found"


def test_the_guarded_line_of_a_bat_reads_back():
    variables = (Variable("A", "1", "", guarded=True), Variable("B", f"{FOLDER}k", "", guarded=True))
    flags = (Flag(("--base", f"{FOLDER}x"), ""), Flag(("--b",), "", guarded=True))
    launch = Launch(
        windows=True, python="python", guard="radtune_node\\stack.py", variables=variables, flags=flags
    )
    reading = read_launcher(Path("a.bat"), document.render(launch, []), folder="C:\\a (x86)\\")
    assert (reading.env["A"], reading.env["B"], reading.unfollowed) == ("1", "C:\\a (x86)\\k", [])
    assert reading.args == ("--base", "C:\\a (x86)\\x", "--b")


def test_a_trial_runs_what_the_launcher_would_with_a_private_database_for_each_mode(rocm):
    _, look = rocm
    scratch = Scratch(look(), places_of(look()), own_workflow=False, cold=True)
    fast, full = (scratch.command_for({"find_mode": mode, "async_offload": "off"}) for mode in "21")
    assert (fast.env["MIOPEN_FIND_MODE"], full.env["MIOPEN_FIND_MODE"]) == ("2", "1")
    assert "--disable-async-offload" in fast.args
    folders = {command.env["MIOPEN_USER_DB_PATH"] for command in (fast, full, scratch.command_for({}))}
    assert [folder.startswith(str(scratch.folder.parent)) for folder in folders] == [True] * 3
    searching = scratch.command_for({"find_mode": "2-after-1", "preparing": "on"})
    replaying = scratch.command_for({"find_mode": "2-after-1"})
    assert {
        name: (searching.env[name], value)
        for name, value in replaying.env.items()
        if searching.env[name] != value
    } == {"MIOPEN_FIND_MODE": ("1", "2")}


@pytest.mark.parametrize(
    ("gfx", "options", "expected"),
    [
        ("gfx1100", {}, "find_mode=2 find_mode=5 find_mode=1 pinned_memory=off"),
        ("gfx1200", {"slow": True}, "find_mode=2 pinned_memory=off"),
        (
            "gfx1100",
            {"slow": True, "experiments": True},
            "find_mode=2 find_mode=5 find_mode=1 find_mode=2-after-1 pinned_memory=off wgp=off",
        ),
    ],
)
def test_only_what_this_install_reads_and_this_card_survives_is_offered(rocm, gfx, options, expected):
    setup = rocm[1]({"hipinfo": hipinfo(("AMD Radeon", gfx, False, 16))})
    states = {"find_mode": "5", "pinned_memory": "on", "dynamic_vram": "on", "wgp": "on", "threads": "8"}
    found = Description(True, 0, False, [], {}, states)
    offered = process_candidates(
        setup, propose(setup).command, found, **{"slow": False, "experiments": False} | options
    )
    assert " ".join(f"{knob.name}={value.name}" for knob, value in offered) == expected


def test_a_measurement_displaces_the_users_flag_only_with_a_note(rocm):
    _, look = rocm
    launcher = look().install.launcher
    launcher.write_text("python main.py --lowvram --disable-pinned-memory --port 8190")
    carry_out(propose(look()), Job(), probe=False)
    proposal = propose(look(), tuned=Tuned({"pinned_memory": "on"}, node="custom_nodes/radtune_node"))
    assert proposal.command.args == ("--lowvram", "--port", "8190")
    assert ["--disable-pinned-memory" in note and "measured better" in note for note in proposal.notes] == [
        True
    ]


@pytest.fixture
def zluda_setup(tmp_path):
    root = standins.zluda_install(tmp_path / "ComfyUI")

    def look(*, swapped, miopen):
        write(root, {"zluda/cudnn.dll": "NVIDIA's cuDNN" if swapped else "ZLUDA's cuDNN"})
        machine = gaming_pc(hip_sdks=[{**SDK_62, "targets": ["gfx1031"], "miopen": miopen}])
        return examine(root, detect(write_json(tmp_path / "m.json", machine)), Request(), Job())

    return root, look


def test_under_zluda_miopen_needs_both_the_shim_and_the_library(zluda_setup):
    _, look = zluda_setup
    setups = [look(swapped=swapped, miopen=miopen) for swapped, miopen in ((1, True), (1, False), (0, True))]
    assert ["miopen" in connected(setup.runtime, setup.target) for setup in setups] == [True, False, False]


def test_a_measured_find_mode_displaces_the_users_only_with_a_note(zluda_setup):
    root, look = zluda_setup
    write(root, {"comfyui-user.bat": "set MIOPEN_FIND_MODE=1\npython main.py"})
    setup, tuned = (
        look(swapped=True, miopen=True),
        Tuned({"find_mode": "2"}, node="custom_nodes/radtune_node"),
    )
    remembered = replace(setup, choices=replace(setup.choices, tuned=tuned))
    assert propose(remembered).command.env["MIOPEN_FIND_MODE"] == "1"
    measured = propose(setup, tuned=tuned)
    assert measured.command.env["MIOPEN_FIND_MODE"] == "2"
    assert "measured better" in measured.notes[0]


def test_a_trial_keeps_speed_flags_and_cannot_reach_the_users_places_or_pip(tmp_path):
    names = [
        "--listen",
        "--port",
        "--output-directory",
        "--base-directory",
        "--auto-launch",
        "--reserve-vram",
    ]
    flags = Flags({name: Option(None, needs_value=False) for name in names})
    args = ("--listen", "--port=1", "--output-dir", "D:\\out", "--reserve-vram", "2", "--auto-launch")
    command = isolate(Command(("python",), tmp_path, args, {"A": "1"}, tmp_path), flags, tmp_path, None)
    assert (command.args, command.env["A"]) == (
        (
            "--reserve-vram",
            "2",
            "--base-directory",
            str(tmp_path / "base"),
            "--output-directory",
            str(tmp_path / "output"),
        ),
        "1",
    )
    pip = [sys.executable, "-m", "pip", "uninstall", "--yes", "no-such-package"]
    done = subprocess.run(
        pip, env=child_environment(command.env), capture_output=True, text=True, check=False
    )
    assert "blocked-while-radtune-measures" in done.stdout + done.stderr
    assert done.returncode != 0


def test_files_of_format_1_open_whole(rocm):
    root, look = rocm
    old = json.loads((SAMPLES / "format-1/result.json").read_text())
    result = stored(root, 1)
    assert [(t.stage, t.setting["library"] == "on", t.seconds, t.problem) for t in result.trials] == [
        (t["stage"], t["library_on"], t["seconds"], t["problem"]) for t in old["trials"]
    ]
    assert (result.speedup, result.sentences[0], result.was_broken) == (
        old["speedup"],
        old["choices"][0]["sentence"],
        True,
    )
    assert "| Sampling | oneDNN off |" in markdown(result)

    files = {
        ".radtune/choices.json": "choices.json",
        "custom_nodes/radtune_node/policy.json": "policy.json",
        ".radtune/journal/0001/entry.json": "entry.json",
    }
    write(root, {place: (SAMPLES / "format-1" / name).read_bytes() for place, name in files.items()})
    setup = look()
    assert (setup.target.gfx, propose(setup).command.env["MIOPEN_FIND_MODE"]) == ("gfx1031", "2")
    policy = installed_policy(places_of(setup))
    assert in_force(policy, Tuned(), old["stamp"], propose(setup).command).rules == result.config.rules
    paused = in_force(policy, setup.choices.tuned, {"torch": "9"}, propose(setup).command)
    assert (paused.process, [(r.stage, r.setting) for r in paused.rules]) == (
        {"find_mode": "2"},
        [("vae_decode", {"library": "off"})],
    )


def test_a_launcher_of_format_1_is_still_ours_and_unedited():
    path = SAMPLES / "format-1/comfyui-user.sh"
    own = document.recognise(path.read_text(), path)
    assert (own.edited_elsewhere, own.user_lines[-1], read_launcher(path).args) == (
        False,
        'set -- "$@"',
        ("--cpu",),
    )


def test_files_of_format_2_open_whole(rocm):
    root, look = rocm
    samples = [(SAMPLES / f"format-2/{name}.json").read_text() for name in ("result", "policy", "choices")]
    write(root, {"custom_nodes/radtune_node/policy.json": samples[1], ".radtune/choices.json": samples[2]})
    opened = stored(root, 2), installed_policy(places_of(look())), look().choices
    for record, sample in zip(opened, samples, strict=True):
        assert json.loads(encode_record(record)).items() >= json.loads(sample).items()


def test_any_run_can_be_restored_and_status_names_what_changed(radtune, tmp_path):
    root = standins.install(tmp_path / "ComfyUI")
    radtune("setup", root, "--route", "cpu", "--yes", "--no-probe")
    assert "not been tuned" in radtune("tune", root, "--recheck", code=2)["error"]
    before, old = snapshot(root), stored(root, 1)
    newer = replace(old, time="2027-02-01T10:00:00+00:00", config=Config({"threads": "3"}), versions={})
    save_result(root, newer)
    assert [run["run"] for run in radtune("history", root)["runs"]] == [old.id, "2027-02-01T100000"]
    launcher = radtune("setup", root, "--dry-run")["launcher"]

    radtune("restore", root, "--yes")
    assert radtune("launcher", launcher)["env"]["OMP_NUM_THREADS"] == "3"
    radtune("restore", root, old.id, "--yes")
    assert "OMP_NUM_THREADS" not in radtune("launcher", launcher)["env"]
    status = radtune("status", root)
    assert (status["applied_run"], status["changed"][0]) == (
        old.id,
        f"PyTorch {old.versions['PyTorch']} to 2.7.0+cpu",
    )
    assert "no run" in radtune("restore", root, "../x", code=2)["error"]
    for _ in range(2):
        radtune("undo", root, "--yes")
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("problem", "told"),
    [
        ("it failed: cannot open C:\\Users\\Secret\\model.safetensors", "an error"),
        (
            "ComfyUI ended with exit code 5. Its last line was: it gave a secret prompt",
            "ended with exit code 5",
        ),
        ("it failed: HIP out of memory in /home/secret", "out of memory"),
        ("its image is wrong: off by 1.4% overall and 11.2% in the worst part", "11.2% in the worst part"),
    ],
)
def test_a_report_tells_the_kind_of_an_error_and_none_of_its_text(tmp_path, problem, told):
    text = markdown(replace(stored(tmp_path, 1), trials=[Trial(stage="upscale", problem=problem)]))
    assert (f"{told} |" in text, "secret" in text.lower()) == (True, False)
