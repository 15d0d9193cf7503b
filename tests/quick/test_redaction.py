"""The filters for log and launcher lines, without a bundle around them."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radtune.doctor.bundle.launcher_filter import filter_launcher, filter_launcher_line
from radtune.doctor.bundle.log_filter import filter_log, filter_log_lines
from support import secrets_planted as plant

KEPT_LOG_LINES = [
    *plant.ERROR_LINES,
    "100%|██████████| 20/20 [00:05<00:00,  3.71it/s]",
    "Device: cuda:0 AMD Radeon RX 7900 XTX : native",
    "pytorch version: 2.10.0+rocm7.12.0a20260204",
    "loaded completely; 10120.40 MB usable, 8770.12 MB loaded, full load: True",
    "ValueError: steps must be positive: got -1",
    "ModuleNotFoundError: No module named 'insightface'",
    "RuntimeError: The size of tensor a (64) must match the size of tensor b (32) at dimension 1",
    "RuntimeError: Expected all tensors to be on the same device, but found at least two devices",
    "safetensors_rust.SafetensorError: Error while deserializing header: MetadataIncompleteBuffer",
    "OSError: [Errno 10048] error while attempting to bind on address ('127.0.0.1', 8188)",
    r"   0.0 seconds (IMPORT FAILED): C:\AI\ComfyUI\custom_nodes\was-node-suite",
    r'  File "C:\AI\ComfyUI\venv\Lib\site-packages\insightface\app\face_analysis.py", line 4, in <module>',
    '\tMissing key(s) in state_dict: "conv_in.weight", "bias". ',
    "\tsize mismatch for conv_in.weight: copying a param with shape torch.Size([3, 3]) from checkpoint",
    "RuntimeError: upsample_bicubic2d is not implemented for x.dtype",
    "Python version: 3.14.8 | packaged by conda-forge | (main, Oct 12 2026, 17:35:27) [GCC 15.3.0]",
    r"HIP_PATH = C:\Program Files\AMD\ROCm\6.2",
]
KEPT_LAUNCHER_LINES = [
    "@echo off",
    'cd /d "%~dp0"',
    'cd "$(dirname "$0")" || exit 1',
    "set PYTORCH_HIP_ALLOC_CONF=garbage_collection_threshold:0.8,max_split_size_mb:512",
    "set COMFYUI_ENABLE_MIOPEN=1 && set MIOPEN_FIND_MODE=FAST ",
    r'set "PATH=%~dp0zluda;C:\Program Files\AMD\ROCm\6.2\bin;%PATH%"',
    'export LD_LIBRARY_PATH="/opt/rocm/lib:${LD_LIBRARY_PATH}"',
    'set "PARAMS=!PARAMS! --use-quad-cross-attention"',
    'if /I "!GPU_ARCH!"=="GFX1030" (',
    ":: set HIP_VISIBLE_DEVICES=1",
    " --reserve-vram 1.2 ^",
    r'.\zluda\zluda.exe -- "%PYTHON%" main.py %COMMANDLINE_ARGS% --listen 0.0.0.0 --port=8190 %*',
    'set -- --preview-method auto "$@"',
    'exec "$PWD/venv/bin/python" main.py "$@"',
]


def test_planted_secrets_are_dropped_from_a_log_and_the_errors_beside_them_kept():
    planters = (*plant.PLANTERS, plant.unlabelled_prompts, *[plant.technical_prompts] * 8)
    for seed in range(400):
        log = plant.planted_logs(random.Random(seed), planters)
        filtered = filter_log(log.text.replace("\r", ""), is_whole=True)
        assert (log.leaks(filtered), log.losses(filtered)) == ([], []), seed


def test_planted_secrets_are_dropped_from_a_launcher():
    planters = (*plant.PLANTERS, *[plant.launcher_credentials] * 9)
    for seed in range(400):
        launcher = plant.planted_logs(random.Random(seed), planters)
        assert launcher.leaks(filter_launcher(launcher.text.replace("\r", ""))) == [], seed


def test_an_error_that_a_console_wrapped_is_kept_whole():
    errors = [line for line in plant.ERROR_LINES if len(line) > 60]
    wrapped = "".join(f"> {line[:60]}\n> {line[60:]}\n" for line in errors)
    assert filter_log(wrapped, is_whole=False).splitlines() == errors != []


def test_repeated_lines_of_equal_length_are_not_joined_with_the_next():
    log = "".join(f"Prompt executed in {seconds}.00 seconds\nKilled\n" for seconds in range(5))
    assert filter_log(log, is_whole=False) == log


@given(st.text())
def test_any_text_keeps_its_line_numbers(text):
    assert len(list(filter_log_lines(text, is_whole=True))) == text.count("\n") + 1
    assert filter_launcher(text).count("\n") == text.count("\n")


@pytest.mark.parametrize("line", KEPT_LOG_LINES)
def test_a_technical_log_line_is_unchanged(line):
    assert filter_log(line, is_whole=False) == line


@pytest.mark.parametrize("line", KEPT_LAUNCHER_LINES)
def test_a_technical_launcher_line_is_unchanged(line):
    assert filter_launcher_line(line) == line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (r"OSError: C:\Users\AMD\AMD\x.dll", r"OSError: C:\Users\REDACTED_USER\AMD\x.dll"),
        (r"OSError: D:\Jo Bloggs\ComfyUI is full", r"OSError: D:\REDACTED\ComfyUI is full"),
        (r"OSError: \\server\models\a.ckpt", r"OSError: \\REDACTED_PC\models\a.ckpt"),
        ("OSError: /opt/ComfyUI/input/test/1", "OSError: /opt/ComfyUI/input/REDACTED/REDACTED"),
        ("OSError: /opt/user/workflows/test.json", "OSError: /opt/user/workflows/REDACTED"),
        ("OSError: https://jo:pw@github.com/a/b?c=d", "OSError: https://github.com/a/b"),
        ("OSError: http://proxy.local:3128/a", "OSError: http://REDACTED"),
        ("OSError: cannot reach 8.25.16.192 now", "OSError: cannot reach REDACTED"),
        ("KeyError: 'a red otter' is missing", "KeyError: 'REDACTED' is missing"),
        ("ValueError: bad value for otter on the GPU", "ValueError: bad value for REDACTED"),
        ("OSError: Datei zu klein (os error 1455)", "OSError: REDACTED os error 1455)"),
        (
            "Radtune: sampling is not tuned, because it failed: bad tag otter.",
            "Radtune: sampling is not tuned, because it failed: bad tag REDACTED",
        ),
        (
            "  - Custom validation failed for node: image - Invalid image file: my otter.png",
            "  - Custom validation failed for node: image - Invalid image file: REDACTED",
        ),
        (
            "Found comfy_kitchen backend hip: {'available': False, 'disabled': False, "
            "'unavailable_reason': 'HIP runtime not available', 'capabilities': []}",
            "Found comfy_kitchen backend hip: {'available': False, 'disabled': False, "
            "'unavailable_reason': 'HIP runtime not available'}",
        ),
        ("Prompt: CUDA error: out of memory", "REDACTED_LINE"),
    ],
)
def test_only_the_free_text_of_an_error_is_replaced(line, expected):
    assert filter_log(line, is_whole=False) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('set "PIN=1234" && pause', 'set "PIN=REDACTED" && pause'),
        ("set X=a&pause", "set X=REDACTED"),
        ("set HF_HUB_TOKEN=1234", "set HF_HUB_TOKEN=REDACTED"),
        ("python main.py --code 1234 --lowvram", "python main.py --code REDACTED --lowvram"),
        ("python main.py --listen 2a02:1f::3", "python main.py --listen REDACTED"),
        ("pause & login cuda & pause", "pause &REDACTED"),
    ],
)
def test_an_unknown_value_or_command_is_replaced_however_technical_it_reads(line, expected):
    assert filter_launcher_line(line) == expected


def test_no_break_spaces_are_read_as_spaces():
    assert filter_log(plant.ERROR_LINES[2].replace(" ", "\xa0"), is_whole=False) == plant.ERROR_LINES[2]
