import codecs
import json
import random
import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import troubleshooting
from radtune.catalog import causes
from radtune.core.errors import BadInputError
from radtune.doctor import log_text
from radtune.doctor.log_conditions import CONDITIONS
from radtune.doctor.log_text import BLOCK_BYTES, log_tail
from radtune.doctor.log_verdict import MAX_EVIDENCE, Known, judge_log
from radtune.machine.gpus import Gpu
from support import logs
from support.logs import JOB, PAUSE, READY, ROCM, failed_job, failed_node, traceback
from support.standins import CODE_PAGE

SAMPLES = Path(__file__).parents[1] / "samples" / "logs"
CASES = {
    name: ((SAMPLES / name).read_text("utf-8"), sorted(case["causes"]))
    for name, case in json.loads((SAMPLES / "expected.json").read_text("utf-8")).items()
} | {f"{id}-{number}": (text, [id]) for number, (id, text) in enumerate(logs.WRITTEN)}
CARD = Gpu(name="AMD Radeon RX 7800 XT", vendor="amd", gfx="gfx1101", integrated=False, hip_index=1)
APU = Gpu(name="AMD Radeon 780M", vendor="amd", gfx="gfx1103", integrated=True, hip_index=0)


def problems(source, known=None):
    return sorted(f.id for f in judge_log(source, known or Known()).findings if f.severity != "info")


def errors(source):
    return [f.id for f in judge_log(source).findings if f.severity == "error"]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def hard_wrapped(width):
    return each_line(lambda line: "\n".join(line[at : at + width] for at in range(0, len(line), width)))


def elsewhere(text):
    text = re.sub(r"[CDE]:\\(AI\\)?", r"F:\\Users\\Zoë Ünal\\my error logs (2)\\", text)
    swaps = {"gfx1150": "gfx1103", "890M": "780M", "gfx1030": "gfx1032", "RX 580": "RX 570", "6.2": "6.4"}
    for old, new in (
        swaps | {"2.3.0": "2.3.1", "2.7.0": "2.8.0", "3.9.5": "3.9.2", "line 1": "line 9"}
    ).items():
        text = text.replace(old, new)
    return text


def in_mixed_encodings(text):
    lines = text.splitlines(keepends=True)
    return "".join(lines[:2]).encode("cp850", "replace") + "".join(lines[2:]).encode("utf-16")


DISGUISES = {
    "as it is": str,
    "UTF-8 with a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "a Russian code page": lambda text: text.encode("cp866", "replace"),
    "a Chinese code page": lambda text: text.encode("gbk", "replace"),
    "mixed encodings": in_mixed_encodings,
    "invalid bytes": lambda text: b"\x81\xfe\xc3\n" + text.encode().replace(b"\n", b"\xff\n", 1),
    "coloured": each_line(lambda line: "\x1b[1;31m" + line.replace(": ", ":\x1b[0m ", 1)),
    "colours as arrows": each_line(lambda line: "←[32m" + line.replace(": ", ":←[0m ", 1)),
    "timestamps": each_line(lambda line: f"[2026-06-23 11:37:40.015] {line}"),
    "timestamps to the minute": each_line(lambda line: f"[2024-08-26 18:22] {line}"),
    "report timestamps": each_line(lambda line: f"2025-11-17T21:34:33.632533 - {line}"),
    "cut at 37 columns": hard_wrapped(37),
    "cut at 80 columns": hard_wrapped(80),
    "word-wrapped": each_line(lambda line: textwrap.fill(line, 60)),
    "quoted": lambda text: each_line(lambda line: f"> > {line}")(hard_wrapped(72)(text)),
    "after progress bars": lambda text: "\r 45%|████▌     | 9/20 [00:02<00:03,  3.71it/s]" * 50 + "\n" + text,
    "elsewhere": elsewhere,
}


@pytest.mark.parametrize("case", CASES)
def test_each_log_gets_its_causes_in_every_disguise(case, tmp_path):
    text, expected = CASES[case]
    wrong = {}
    for name, disguise in DISGUISES.items():
        source = disguise(text)
        if isinstance(source, bytes):
            (tmp_path / "comfyui.log").write_bytes(source)
            source = tmp_path / "comfyui.log"
        if (found := problems(source)) != expected:
            wrong[name] = found
    assert wrong == {}


def test_every_cause_has_a_log():
    failures = {cause.id for cause in causes.all_causes() if cause.severity != "info"}
    assert {id for _, expected in CASES.values() for id in expected} == failures
    assert len(failures - {causes.UNKNOWN_FAILURE}) == 44


def test_the_rules_name_only_what_exists():
    table = causes.cause_table()
    choices = [choice for shared in table.shared for choice in shared.choices]
    named = {id for cause in table.causes for id in cause.explains} | {c.cause for c in choices if c.cause}
    assert named <= {cause.id for cause in table.causes}
    assert {c.when for c in choices if c.when} == set(CONDITIONS) == set(table.conditions)


def test_causes_rank_before_their_consequences():
    for cause in causes.all_causes():
        assert [id for id in cause.explains if causes.rank(id) <= causes.rank(cause.id)] == []
        assert causes.rank(cause.id) < causes.rank("an-id-from-elsewhere")


def test_the_troubleshooting_page_is_current():
    assert troubleshooting.PAGE.read_text("utf-8") == troubleshooting.render(), (
        "Run scripts/troubleshooting.py"
    )


def test_harmless_messages_are_explained():
    healthy = "".join(text for text, expected in CASES.values() if not expected)
    healthy += "WARNING: You need pytorch with cu130 or higher\n" + failed_node("KeyError: 'x'")
    findings = judge_log(healthy).findings
    assert {f.id for f in findings} == {c.id for c in causes.all_causes() if c.severity == "info"}
    assert all("harmless" in f.message and f.evidence for f in findings)


@pytest.mark.parametrize(
    ("text", "known", "expected"),
    [
        (logs.no_kernels("gfx1103"), Known(), "rocblas-arch-missing"),
        (logs.no_kernels("gfx1103"), Known(gpus=[APU, CARD]), "igpu-selected"),
        (logs.no_kernels("gfx1103"), Known(gpus=[APU, CARD], gfx="gfx1103"), "rocblas-arch-missing"),
        (logs.no_kernels("gfx1036"), Known(gfx="gfx1036"), "rocblas-arch-missing"),
        ("Detected GPU: AMD Radeon RX 6600\n" + logs.no_kernels("gfx90c"), Known(), "igpu-selected"),
        (
            traceback(logs.cannot_load("cublas64_11.dll")),
            Known(zluda_missing=True),
            "antivirus-removed-zluda",
        ),
        (logs.NO_DRIVER, Known(route="rocm"), "wrong-torch-build"),
        (logs.NO_DRIVER, Known(route="zluda"), "zluda-not-injected"),
        (logs.LAUNCHING + logs.NO_DRIVER, Known(), "zluda-driver-mismatch"),
        (logs.NO_GPU, Known(gpus=[CARD], route="zluda"), "zluda-driver-mismatch"),
        ("HIP_VISIBLE_DEVICES=1\n" + logs.NO_GPU, Known(gpus=[CARD]), "stale-visible-devices"),
        ("HIP_VISIBLE_DEVICES=1\n" + logs.NO_GPU, Known(gpus=[APU, CARD]), "gpu-not-supported-by-runtime"),
        ("RuntimeError: CUDA error: invalid kernel file", Known(), "igpu-selected"),
        ("RuntimeError: CUDA error: invalid kernel file", Known(gpus=[CARD]), "wheel-arch-mismatch"),
        (logs.NO_DEVICE, Known(gfx="gfx803"), "gpu-not-supported-by-runtime"),
        (logs.NO_DEVICE, Known(gfx="gfx1100"), "vc-runtime-broken"),
    ],
)
def test_what_is_known_tells_causes_apart(text, known, expected):
    assert problems(text, known) == [expected]


@pytest.mark.parametrize("disguise", ["as it is", "cut at 37 columns", "quoted", "timestamps", "coloured"])
@pytest.mark.parametrize(
    ("words", "details"),
    [
        ("--normalvram", {"problem": "unknown", "flags": "--normalvram --medvram"}),
        ("not allowed with", {"problem": "conflict", "flags": "--lowvram --highvram"}),
        ("installed first", {"problem": "package", "flags": "--use-sage-attention"}),
        ("Your local changes", {"problem": "edited", "files": "comfyui.bat\ncomfy/Zluda file.py"}),
        ("named 'comfy_aimdo'", {"module": "comfy_aimdo"}),
        ("arch : gfx1150", {"gfx": "gfx1150"}),
        ("running sage", {"attention": "sage"}),
        ("scaled_dot_product", {"attention": "pytorch"}),
        ("amdhip64_7.dll was", {"dll": "amdhip64_7.dll"}),
        ("DEVICES=1", {"variable": "HIP_VISIBLE_DEVICES", "value": "1"}),
    ],
)
def test_details_hold_what_a_fix_needs(words, details, disguise):
    text, (id,) = next(case for case in CASES.values() if words in case[0])
    assert judge_log(DISGUISES[disguise](text)).details == {id: details}


@pytest.mark.parametrize("case", CASES)
def test_a_failure_before_a_good_start_is_history(case):
    text, _ = CASES[case]
    assert errors(text + ROCM + JOB) == []


@pytest.mark.parametrize("case", [name for name in CASES if name.endswith(".log")])
def test_a_good_run_does_not_hide_a_later_failure(case):
    text, expected = CASES[case]
    assert problems("[START] Security scan\n" + ROCM + JOB + PAUSE + text) == expected


def test_history_is_told_and_only_the_last_failure_is_an_error():
    verdict = judge_log(logs.NO_DRIVER + PAUSE + ROCM + failed_job(logs.OUT_OF_MEMORY))
    assert [(f.id, f.severity) for f in verdict.findings] == [
        ("vram-exhausted", "error"),
        ("zluda-not-injected", "info"),
    ]


def test_a_start_that_has_said_nothing_yet_does_not_clear_the_failure():
    assert errors(logs.NO_DRIVER + PAUSE + "[START] Security scan\n") == ["zluda-not-injected"]


@pytest.mark.parametrize("rest", [READY + JOB, ""])
@pytest.mark.parametrize(
    "error",
    [
        "ModuleNotFoundError: No module named 'cv2'",
        "ModuleNotFoundError: No module named 'scipy'",
        "AssertionError: Torch not compiled with CUDA enabled",
        "AttributeError: module 'torch.distributed' has no attribute 'Store'",
        logs.cannot_load("cudnn64_9.dll"),
    ],
)
def test_a_custom_node_that_does_not_load_is_no_error(error, rest):
    findings = judge_log(logs.device() + failed_node(error) + rest).findings
    assert "custom-node-failed" in [f.id for f in findings]
    assert [f for f in findings if f.severity == "error"] == []


@pytest.mark.parametrize(
    "line",
    [
        "Prompt: a poster that says CUDA out of memory. Tried to allocate, neon",
        '{"text": "RuntimeError: No HIP GPUs are available, Traceback (most recent call last)"}',
        "Saved C:\\out\\Torch not compiled with CUDA enabled (2).png",
        "Loading C:\\models\\rocblas_error_0xC0000005.safetensors",
        "a photo of an error, out of memory, access violation, exception",
        'Using "C:\\AI\\zluda\\zluda.exe" and C:\\Windows\\System32\\amdhip64_6.dll',
        traceback(
            "aiohttp.ClientConnectorError: Cannot connect", "custom_nodes\\manager.py", "fetch", "get()"
        ),
    ],
)
def test_a_mention_of_an_error_is_not_one(line):
    assert problems(ROCM + JOB + line + "\n") == []


def test_a_warning_becomes_the_error_when_a_job_fails_of_it():
    text = next(text for id, text in logs.WRITTEN if id == "triton-build-tools-missing")
    assert errors(text) == ["triton-build-tools-missing"]


def test_running_out_of_memory_is_an_error_only_if_it_ended_a_job():
    assert errors(ROCM + JOB.replace("100%", f"Retrying: {logs.OUT_OF_MEMORY}\n100%")) == []
    assert errors(ROCM + failed_job(logs.OUT_OF_MEMORY) + JOB) == ["vram-exhausted"]


def test_a_missing_part_that_a_job_works_around_is_no_error():
    caught = "[Cache] Failed to enable: No module named 'torch._C._distributed_c10d'\n100%"
    assert errors(ROCM + JOB.replace("100%", caught)) == []
    assert errors(
        ROCM + failed_job("AttributeError: module 'torch.distributed' has no attribute 'Store'")
    ) == ["torch-distributed-missing"]


def test_an_error_report_is_not_history_because_its_log_follows():
    report = f"# ComfyUI Error Report\n- **Exception Message:** {logs.OUT_OF_MEMORY}\n## Logs\n" + ROCM
    assert errors(report) == ["vram-exhausted"]


def test_an_unknown_failure_shows_the_end_of_its_last_traceback():
    frames = "step()\n" + '  File "C:\\AI\\ComfyUI\\comfy\\ops.py", line 5, in step\n    step()\n' * 200
    text = (
        ROCM
        + failed_job(logs.OUT_OF_MEMORY)
        + failed_job("KeyError: 'a'")
        + failed_job("KeyError: 'é'", frames)
    )
    known, unknown = judge_log(text).findings
    assert (known.id, unknown.id) == ("vram-exhausted", "unknown-failure")
    assert unknown.evidence.startswith("Traceback") and unknown.evidence.endswith("KeyError: 'é'")
    assert len(unknown.evidence) <= MAX_EVIDENCE


def test_evidence_is_the_real_line(tmp_path):
    line = logs.cannot_load("cublas64_11.dll", words="Модуль не найден")
    (tmp_path / "log").write_text(traceback(line), encoding="utf-16")
    assert [f.evidence for f in judge_log(tmp_path / "log").findings] == [line]


@pytest.mark.parametrize("filler", [JOB, "x", "\r 45%|██  | 9/20 [00:02<00:03]", "RuntimeError: again\n"])
@pytest.mark.parametrize("at", [BLOCK_BYTES - 2**15 - 20, BLOCK_BYTES - 20])
def test_a_cause_is_found_where_blocks_meet(filler, at, tmp_path):
    padding = (filler.encode() * (at // len(filler) + 1))[:at]
    (tmp_path / "log").write_bytes(padding + b" operator torchvision::nms does not exist " + padding)
    finding = judge_log(tmp_path / "log").findings[0]
    assert (finding.id, finding.severity) == ("torchvision-mismatch", "error")
    assert "torchvision::nms" in finding.evidence and len(finding.evidence) <= MAX_EVIDENCE


@given(st.lists(st.sampled_from(sorted(causes.cause_table().messages)) | st.text(max_size=8), max_size=12))
def test_any_jumble_of_messages_gets_one_finding_per_cause(pieces):
    ids = [finding.id for finding in judge_log("a log of some length\n" * 9 + "\n".join(pieces)).findings]
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (" \r\n".encode("utf-16"), "empty"),
        (bytes(5000), "empty"),
        (random.Random(1).randbytes(5000), "binary"),
        (b"MZ\x90\0\3\0\0\0\4\0\0\0" * 500, "binary"),
    ],
    ids=range(5),
)
def test_what_is_not_a_log_is_refused(content, words, tmp_path):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(BadInputError, match=f"log is .*{words}"):
        judge_log(tmp_path / "log")


def test_a_folder_a_missing_file_and_an_oversized_log_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(log_text, "MAX_LOG_BYTES", 100)
    for source, words in [
        (tmp_path, "a folder"),
        (tmp_path / "none", "cannot be read"),
        (ROCM, "larger than"),
    ]:
        with pytest.raises(BadInputError, match=words):
            judge_log(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", CODE_PAGE])
def test_the_tail_is_clean_whole_lines(encoding, tmp_path):
    end = "\r 10%|#  | 1/9 [00:01]\r100%|###| 9/9 [00:09]\r\n\x1b[31mGrößter Fehler\x1b[0m\r\n"
    (tmp_path / "log").write_bytes(("an earlier line\r\n" * 70_000 + end).encode(encoding))
    assert log_tail(tmp_path / "log", 60) == "an earlier line\n\n100%|###| 9/9 [00:09]\nGrößter Fehler\n"
