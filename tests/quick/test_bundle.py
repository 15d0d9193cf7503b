"""What a bundle holds, what it never holds, and leaving things out."""

import errno
import json
import os
import random
import re

import pytest

from radtune.changes.transport import settings_path
from radtune.core.crash_log import log_path
from radtune.core.files import data_folder_for
from radtune.doctor.bundle import save
from support import secrets_planted as plant
from support import standins
from support.bundles import ailing_install, bundle_of, git_folder, sample_log, unzipped
from support.standins import SAMPLES, WINDOWS, gaming_pc, write

SITE = "venv/Lib/site-packages"
RESULT = json.loads((SAMPLES / "format-2/result.json").read_bytes())
ENTRY = json.loads((SAMPLES / "format-1/entry.json").read_bytes())
PRINTED = (*plant.PLANTERS, plant.unlabelled_prompts, plant.unlabelled_prompts)
ONE_LINE = (plant.user_paths, plant.prefixed_tokens, plant.public_addresses)


@pytest.fixture
def root(tmp_path):
    return ailing_install(tmp_path / "ComfyUI")


@pytest.fixture
def unrunnable(tmp_path):
    """An install of the other system, so that no Python is started for it."""
    return standins.install(tmp_path / "ComfyUI", windows=not WINDOWS)


def test_the_command_lists_shows_and_saves(radtune, root, tmp_path):
    git_folder(root / "custom_nodes/Pack", "https://github.com/org/pack.git")
    write(root / SITE, {"numpy-1.26.4.dist-info/METADATA": ""})
    write(root, {".radtune/journal/1/entry.json": json.dumps(ENTRY)})
    write(data_folder_for(root), {"results/run.json": json.dumps(RESULT)})
    before, output = standins.snapshot(root), tmp_path / "out" / "help.zip"

    answer = radtune("bundle", root, "--no-probe", "-o", output, "--show", "summary.md")

    files = unzipped(output)
    assert (answer["files"], answer["text"]) == (list(files), files["summary.md"])
    assert json.loads(files["bundle.json"])["format"] == 1
    assert files["custom-nodes.txt"] == "Pack  https://github.com/org/pack.git at ab12ab12ab12\nother.py\n"
    assert "numpy==1.26.4\n" in files["packages.txt"]
    assert f"zluda/nccl.dll  sha256:{before['zluda/nccl.dll']}" in files["dlls.txt"]
    assert ENTRY["title"] in files["journal.txt"]
    assert "times as fast" in files["tuning.md"]
    assert "--cpu-vae-typo" in files["launcher.txt"]
    assert "rocBLAS error" in files["comfyui-1.log"]
    assert standins.snapshot(root) == before
    assert "has no nope" in radtune("bundle", "--leave-out", "nope", code=2)["error"]
    assert "ends in .zip" in radtune("bundle", "-o", root / "main.py", code=2)["error"]


@pytest.mark.parametrize("reason", ["settings.json", "ZeroDivisionError"])
def test_what_stops_the_doctor_does_not_stop_the_bundle(radtune, root, tmp_path, monkeypatch, reason):
    if reason == "settings.json":
        settings_path().write_text("{")
    else:
        monkeypatch.setattr("radtune.doctor.observing.admit", lambda *_: 1 / 0)
    radtune("bundle", root, "--no-probe", "-o", tmp_path / "b.zip")

    files = unzipped(tmp_path / "b.zip")
    assert reason in files["summary.md"]
    assert "rocBLAS error" in files["comfyui-1.log"]
    assert "is empty" in radtune("bundle", root, "--log", write(root, {"a": " "}) / "a", code=2)["error"]


@pytest.mark.parametrize("seed", range(12))
def test_planted_secrets_never_appear_and_the_errors_beside_them_do(unrunnable, seed):
    chance = random.Random(seed)
    outputs, script = [plant.planted_logs(chance, PRINTED) for _ in range(3)], plant.planted_logs(chance)
    values = [chance.choice(ONE_LINE)(chance) for _ in range(2)]
    (log, pasted, error), (variable, failure) = outputs, values
    remote, wheel = (f"Zq{plant.scramble(len(log.text) + n, 7)}" for n in range(2))
    site = next(unrunnable.glob("venv/**/site-packages"))
    receipt = {"url": f"https://jo:{wheel}@github.com/x.whl?sig={wheel}"}
    write(site, {"x-1.dist-info/direct_url.json": json.dumps(receipt)})
    git_folder(unrunnable / "custom_nodes/Pack", f"https://{remote}@github.com/org/pack.git")
    entry = json.dumps(ENTRY)
    write(unrunnable, {"user/comfyui.log": log.text, ".radtune/journal/1/entry.json": entry})
    write(unrunnable, {"comfyui-user.sh" if WINDOWS else "comfyui-user.bat": script.text})
    result = {**RESULT, "trials": [{"problem": pasted.text}]}
    write(data_folder_for(unrunnable), {"results/run.json": json.dumps(result)})
    write(log_path().parent, {log_path().name: script.text})
    pc = gaming_pc(variables={"HIP_PATH": variable.text}, hip_failures=[failure.text])

    files = bundle_of(unrunnable, pc, log=pasted.text.encode(), error=f"It failed.\n{error.text}").files

    assert {"journal.txt", "tuning.md", "variables.json", "observation.json"} <= files.keys()
    assert "github.com/x.whl" in files["packages.txt"]
    assert "github.com/org/pack.git" in files["custom-nodes.txt"]
    for name, text in files.items():
        assert remote not in text and wheel not in text, name
        assert [leak for thing in (*outputs, script, *values) for leak in thing.leaks(text)] == [], name
    sources = {"comfyui-1.log": pasted, "comfyui-2.log": log, "error.txt": error, "radtune.log": script}
    for name, thing in sources.items():
        assert set(thing.losses(files[name])) & set(plant.ERROR_LINES) == set(), name


def test_a_fault_in_the_launcher_does_not_repeat_the_secret_on_its_line(root):
    lines = [
        'set MY_TOKEN="sunshine" ',
        "set PW=marmalade ",
        "set X=plum77",
        "python main.py --password %X% --port",
    ]
    files = bundle_of(write(root, {"comfyui-user.bat": "\r\n".join(lines)})).files
    assert "bad-launch-flag" in files["summary.md"]
    assert re.findall("sunshine|marmalade|plum77", "".join(files.values())) == []


def test_a_prompt_goes_from_a_tail_that_begins_inside_a_job_and_from_the_message_that_quotes_it():
    log = b"got prompt\n" + b"loaded completely\n" * 12_000 + b"otter\nRuntimeError: failed\n"
    error = "ComfyUI ended with exit code 1: two red herons. The log\ngot prompt\r\ntwo red herons.\r\nEnd"
    files = bundle_of(None, log=log, error=error).files
    assert files["comfyui-1.log"].endswith("loaded completely\nREDACTED_LINE\nRuntimeError: failed\n")
    assert files["error.txt"].startswith("ComfyUI ended with exit code 1: two REDACTED")
    assert "herons" not in "".join(files.values())


def test_a_user_folder_is_hidden_but_not_its_space_and_accent(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://gate.quillcorp.example:3128")
    monkeypatch.setenv("MY_DIARY", "quillcorp")
    files = bundle_of(ailing_install(tmp_path / "Users" / "Zoë Quill" / "ComfyUI")).files
    assert not re.search("quill|zo(ë|\\\\u00eb)", "".join(files.values()), re.IGNORECASE)
    traits = json.loads(files["paths.json"])["install"]
    assert (traits["has_space"], traits["has_non_ascii"], traits["in_onedrive"]) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "quoted"),
    [("comfyui-1.log", "TensileLibrary"), ("launcher.txt", "cpu-vae-typo"), ("variables.json", "D:/kernels")],
)
def test_what_is_left_out_is_quoted_nowhere(root, tmp_path, name, quoted):
    bundle = bundle_of(root, gaming_pc(variables={"ROCBLAS_TENSILE_LIBPATH": "D:/kernels"}))
    assert quoted in bundle.summary
    save(bundle, tmp_path / "b.zip", [name])
    files = unzipped(tmp_path / "b.zip")
    assert name not in files
    assert [other for other, text in files.items() if quoted in text] == []
    assert "rocblas-arch-missing" in files["summary.md"]


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    bundle = bundle_of(None)
    write(tmp_path, {"b.zip": "old"})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(bundle, tmp_path / "b.zip")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.zip", "old")]


def test_a_wrecked_install_still_gives_all_that_can_be_read(unrunnable):
    site = next(unrunnable.glob("venv/**/site-packages"))
    (site / "torch/version.py").unlink()
    write(site, {"numpy-2.1.0.dist-info/direct_url.json": "{"})
    write(git_folder(unrunnable / "custom_nodes/Pack", "x"), {"config": "[[["})
    damaged = {".radtune/choices.json": "{", ".radtune/journal/1/entry.json": "\0", "comfy/cli_args.py": "("}
    write(unrunnable, {**damaged, ".radtune/journal/2/entry.json": json.dumps(ENTRY)})
    write(unrunnable, {"user/comfyui.log": sample_log("rocm-cpu-torch")})
    write(
        data_folder_for(unrunnable),
        {"results/1.json": json.dumps(RESULT), "results/2.json": '{"format": 99}'},
    )

    files = bundle_of(unrunnable).files

    assert files["packages.txt"] == "numpy==2.1.0\n"
    assert "Pack  (its .git folder is damaged)" in files["custom-nodes.txt"]
    assert "not in the expected form" in files["journal.txt"] and ENTRY["title"] in files["journal.txt"]
    assert "newer Radtune" in files["tuning.md"] and "times as fast" in files["tuning.md"]
    assert "choices.json could not be made" in files["summary.md"]
    assert "wrong-torch-build" in files["summary.md"]


def test_without_comfyui_it_still_describes_the_pc(tmp_path):
    summary = bundle_of(tmp_path / "gone").summary
    assert "comfyui-not-found" in summary and "RX 6700 XT" in summary


def test_nothing_in_the_summary_can_leave_its_fence():
    attack = "\n```\n![x](http://example.org/x.png) @everyone\x1b[2J\u202e\n`````\n"
    summary = bundle_of(None, gaming_pc(adapters=[{"Name": attack}]), error=f"RuntimeError:{attack}").summary
    outside, inside = (" ".join(re.split(r"(?m)^ *```+", summary)[side::2]) for side in (0, 1))
    assert "@everyone" in inside and "@everyone" not in outside
    assert not re.search("[\x1b\u202e]", summary)
