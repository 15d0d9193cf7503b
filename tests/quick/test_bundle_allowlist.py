"""What the allowlist drops from a whole bundle, and what it keeps."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from radtune.doctor.bundle import save
from radtune.doctor.bundle.replay import open_bundle
from radtune.doctor.log_verdict import judge_log
from radtune.setup.choices import Request
from support import logs
from support import secrets_planted as plant
from support.bundles import LAUNCHER, ailing_install, bundle_of
from support.standins import SAMPLES, gaming_pc, write

ENTRY = json.loads((SAMPLES / "format-1/entry.json").read_bytes())
# RADTUNE_TEST_LOGS names a directory with more logs in its logs* subdirectories.
EXTRA_LOGS = os.environ.get("RADTUNE_TEST_LOGS")
LOG_DIRECTORIES = [SAMPLES / "logs", *(sorted(Path(EXTRA_LOGS).glob("logs*")) if EXTRA_LOGS else [])]
SAMPLE_LOGS = {
    path.stem: path.read_bytes() for each in LOG_DIRECTORIES for path in sorted(each.glob("*.log"))
}
COMPOSED_LOGS = {f"{id}-{index}": text.encode() for index, (id, text) in enumerate(logs.WRITTEN)}
ALWAYS_KEPT = [
    "Radtune: decode keeps the default for this model; with the tuned choice, it gave NaN.",
    "[WARNING] Radtune: torch, driver changed, so speed choices are paused. Tune again.",
    "Radtune: sampling raised RuntimeError: quantile() input tensor is too large",
    " 40%|####      | 8/20 [00:05<00:07,  1.60it/s][WARNING] Radtune: sampling keeps the default.",
    "Segmentation fault (core dumped)",
    "Killed",
    "terminate called after throwing an instance of 'std::bad_alloc'",
    "  what():  std::bad_alloc",
    "Windows fatal exception: access violation",
    "Fatal Python error: Segmentation fault",
    "Prompt outputs failed validation",
    "[ERROR] Failed to validate prompt for output 9:\n[ERROR] * KSampler 3:",
    "[ERROR]   - Required input is missing: positive",
    "[ERROR]   - Value 0 smaller than min of 1: steps",
    "[ERROR]   - Return type mismatch between linked nodes: model, received_type(VAE)",
    "[ERROR] Output will be ignored",
    logs.traceback("AttributeError: 'NoneType' object has no attribute 'tokenize_with_weights'").strip(),
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (154x2048 and 768x320)",
]


def find_leaks(files, planted):
    return [(name, leak) for name, text in files.items() for each in planted for leak in each.leaks(text)]


def get_verdict(findings):
    return [(finding.id, finding.severity) for finding in findings]


@pytest.mark.parametrize("seed", range(6))
def test_credentials_in_unknown_commands_reach_no_file(tmp_path, seed):
    generator = random.Random(seed)
    planted = [plant.launcher_credentials(generator) for _ in range(20)]
    lines = [line for each in planted for line in each.text.split("\n")]
    launcher = "\r\n".join([*lines, LAUNCHER.replace("main.py", "main.py %COMMANDLINE_ARGS%")])
    echoed = "".join(f"C:\\AI\\ComfyUI>{line}\n" for line in lines)
    root = ailing_install(tmp_path / "ComfyUI")
    write(root, {"comfyui-user.bat": launcher, "user/comfyui.log": echoed + logs.NO_GPU})

    files = bundle_of(root, error=f"ComfyUI does not start: {lines[0]}.\n{echoed}").files

    assert find_leaks(files, planted) == []
    assert "set HIP_VISIBLE_DEVICES=0\n" in files["launcher.txt"]
    assert "-set HIP_VISIBLE_DEVICES=0" in files["plan.json"]
    assert "--lowvram" in files["summary.md"]


@pytest.mark.parametrize("seed", range(6))
def test_prompts_with_technical_words_reach_no_file(seed):
    generator = random.Random(seed)
    planted = [plant.technical_prompts(generator) for _ in range(40)]
    log = logs.ROCM + "".join(f"{each.text}\n{plant.ERROR_LINES[0]}\n" for each in planted) + planted[0].text
    error = f"ComfyUI ended with exit code 1: {log.splitlines()[-1].strip()}.\n{log}"

    files = bundle_of(None, log=log.encode(), error=error).files

    assert find_leaks(files, planted) == []
    assert files["comfyui-1.log"].count(plant.ERROR_LINES[0]) == len(planted)


def test_a_prompt_or_media_name_of_technical_words_alone_is_dropped():
    lines = [
        "cannot load the GPU",
        "* load the GPU 2:",
        "  - Value not in list: style: 'memory' not in ['a']",
        "KeyError: 'cannot load the GPU'",
        *(f"OSError: cannot open test.{extension}" for extension in ("mov", "wav", "heic", "data")),
    ]
    files = bundle_of(None, log="\n".join(["got prompt", *lines]).encode()).files
    assert re.findall(r"load the GPU|'memory'|test\.\w+", "".join(files.values())) == []


def test_the_journal_names_no_media_file(tmp_path):
    item = {**ENTRY["items"][0], "target": "zqbeach day.heic", "summary": "Keep your zqbeach day.heic"}
    entry = json.dumps({**ENTRY, "items": [item]})
    root = write(ailing_install(tmp_path / "ComfyUI"), {".radtune/journal/1/entry.json": entry})
    journal = bundle_of(root).files["journal.txt"]
    assert "Keep your" in journal and not re.search("zqbeach|heic", journal)


def test_crashes_and_the_errors_of_comfyui_and_the_node_are_kept_inside_a_job():
    refusal = "invalid prompt: {'type': 'prompt_outputs_failed_validation', 'message': 'Prompt outputs failed"
    lines = [
        *ALWAYS_KEPT,
        "./comfyui-user.sh: line 9:  4242 Killed                  python main.py",
        f"{refusal} validation', 'details': '', 'extra_info': {{}}}}",
        "  - Value not in list: ckpt_name: 'dreamshaper 8.safetensors' not in []",
    ]
    log = "".join(f"got prompt\n{line}\n" for line in lines)
    kept = bundle_of(None, log=log.encode()).files["comfyui-1.log"]
    assert [line for line in ALWAYS_KEPT if f"\n{line}\n" not in kept] == []
    assert "4242 Killed" in kept and refusal in kept and "ckpt_name: dreamshaper 8.safetensors" in kept


def test_it_has_the_policy_and_its_summary_the_flags_capacity_and_failed_nodes(tmp_path):
    policy = {"format": 2, "stamp": {"torch": "2.7.0+cu118"}, "env": {"MIOPEN_FIND_MODE": "2"}, "rules": []}
    names = [f"Otter Pack {index}" for index in range(8)]
    failures = "".join(f"   0.1 seconds (IMPORT FAILED): C:\\AI\\custom_nodes\\{name}\n" for name in names)
    log = f"{logs.device()}Import times for custom nodes:\n{failures}{logs.READY}{logs.JOB * 2500}"
    root = ailing_install(tmp_path / "ComfyUI")
    write(root, {"custom_nodes/radtune_node/policy.json": json.dumps(policy), "user/comfyui.log": log})

    bundle = bundle_of(root)

    assert json.loads(bundle.files.get("policy.json", "null")) == policy
    assert "\n--lowvram --cpu-vae-typo\n" in bundle.summary
    assert re.search(r"RAM: [\d.]+ GB\nFree disk: [\d.]+ [GM]B", bundle.summary)
    assert "\n".join(names) in bundle.summary
    assert "Otter" not in "".join(bundle.without(["comfyui-1.log"]).files.values())


@pytest.mark.parametrize("name", SAMPLE_LOGS | COMPOSED_LOGS)
def test_the_verdict_is_the_same_from_the_bundle_as_from_the_log(tmp_path, name):
    log = (SAMPLE_LOGS | COMPOSED_LOGS)[name]
    bundle = bundle_of(None, gaming_pc(adapters=[], hipinfo=None), log=log)
    save(bundle, tmp_path / "bundle.zip", ["findings.json"])

    expected, actual = judge_log(log), judge_log(bundle.files["comfyui-1.log"])
    replayed, _ = open_bundle(tmp_path / "bundle.zip").findings(Request())

    assert (get_verdict(actual.findings), actual.details) == (
        get_verdict(expected.findings),
        expected.details,
    )
    assert get_verdict(replayed) == get_verdict(expected.findings)
