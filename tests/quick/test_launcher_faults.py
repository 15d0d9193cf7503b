import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from radtune.catalog import routes
from radtune.catalog.knobs import knob_table
from radtune.catalog.variables import variable_table
from radtune.comfy.boost import boost_patch, half_cu_note
from radtune.comfy.flags import Flags, Option, read_flags
from radtune.comfy.install import locate
from radtune.core.launch import FOLDER, Launch
from radtune.core.progress import Job
from radtune.launcher import document
from radtune.launcher.faults import find_faults
from radtune.machine.detect import detect
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.launch import describe_launch
from radtune.setup.tuned import Tuned
from support import standins
from support.standins import SAMPLES, gaming_pc, write, write_json

START = "\npython main.py %COMMANDLINE_ARGS%\n"
SWITCHES = {
    "attention": (
        "--use-quad-cross-attention",
        "--use-split-cross-attention",
        "--use-pytorch-cross-attention",
    ),
    "vram": ("--cpu", "--lowvram", "--highvram"),
    None: (
        *(
            "--auto-launch",
            "--bf16-vae",
            "--cache-none",
            "--listen",
            "--async-offload",
            "--disable-cuda-malloc",
        ),
        *(
            "--disable-smart-memory",
            "--disable-pinned-memory",
            "--disable-async-offload",
            "--disable-dynamic-vram",
        ),
    ),
}
FLAGS = Flags(
    {name: Option(group, needs_value=False) for group, names in SWITCHES.items() for name in names}
    | dict.fromkeys(
        ("--port", "--reserve-vram", "--output-directory", "--preview-method"), Option(None, True)
    )
)
# Each sample's faults: id, severity and line.
EXPECTED = {
    "quoted-set.bat": [],
    "caret-uppercase.bat": [],
    "rocm-conditional.bat": [("launcher-inert-variable", "info", 8)],
    "quotes-and-trailing-spaces.bat": [
        ("launcher-stray-value", "warning", 4),
        ("launcher-wrong-nvrtc", "warning", 7),
        ("launcher-stray-value", "info", 6),
    ],
    "bom-lf.bat": [
        ("launcher-args-not-passed", "warning", 6),
        ("launcher-stray-value", "warning", 3),
        ("launcher-stray-name", "warning", 4),
    ],
}


def summary(findings):
    return [(f.id, f.severity, int(re.match(r"line (\d+): ", f.evidence)[1])) for f in findings]


@pytest.fixture(autouse=True)
def no_extra_args(monkeypatch):
    monkeypatch.delenv("EXTRA_ARGS", raising=False)
    monkeypatch.delenv("COMMANDLINE_ARGS", raising=False)


@pytest.fixture
def check(tmp_path):
    def run(text, flags=FLAGS, name="a.bat", **options):
        saved = text.replace("\n", "\r\n") if isinstance(text, str) and name == "a.bat" else text
        return find_faults(write(tmp_path, {name: saved}) / name, flags, **options)

    return run


def test_every_sample_has_its_expectation():
    assert set(EXPECTED) == {path.name for path in (SAMPLES / "launchers").glob("*.bat")}


@pytest.mark.parametrize("flags", [FLAGS, None], ids=["install", "alone"])
@pytest.mark.parametrize("name", EXPECTED)
def test_samples_as_they_are(name, flags):
    findings = find_faults(SAMPLES / "launchers" / name, flags)
    assert summary(findings) == [("launcher-bom", "warning", 1)] * (name == "bom-lf.bat") + EXPECTED[name]
    assert all(finding.fix and finding.message.endswith(".") for finding in findings)


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(
    ("encoding", "extra"),
    [
        ("utf-8", []),
        ("cp1252", []),
        ("utf-8-sig", [("launcher-bom", "warning", 1)]),
        ("utf-16", [("launcher-utf16", "error", 1)]),
        ("utf-16-le", [("launcher-utf16", "error", 1)]),
    ],
)
@pytest.mark.parametrize("name", EXPECTED)
def test_samples_saved_another_way(check, name, encoding, extra, newline):
    text = (SAMPLES / "launchers" / name).read_text("utf-8-sig")
    assert summary(check(text.replace("\n", newline).encode(encoding))) == extra + EXPECTED[name]


@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
@pytest.mark.parametrize("name", EXPECTED)
def test_samples_with_other_letters_folders_versions_and_targets(check, name, case):
    text = (SAMPLES / "launchers" / name).read_text("utf-8-sig")
    text = re.sub(r"(?i)\bset\b|\b[A-Z_]+_[A-Z_]+\b|nvrtc\.dll|zluda\.exe", lambda m: case(m[0]), text)
    text = text.replace("%~dp0zluda", "E:\\Tools (old)\\ZLUDA").replace("venv", ".venv")
    text = re.sub(r"(?i)gfx103\d", "gfx1201", text).replace("python_env", "Python3.12")
    assert summary(check(text, name="My AI/run.cmd")) == EXPECTED[name]


@pytest.mark.parametrize(
    ("line", "severity", "fix"),
    [
        ("set COMFYUI_ENABLE_MIOPEN=1 ", "warning", 'set "COMFYUI_ENABLE_MIOPEN=1"'),
        ('set MIOPEN_FIND_MODE="2"', "warning", 'set "MIOPEN_FIND_MODE=2"'),
        ("set MIOPEN_FIND_MODE=FAST ", "warning", 'set "MIOPEN_FIND_MODE=FAST"'),
        ("set MIOPEN_FIND_MODE=2 ", "info", 'set "MIOPEN_FIND_MODE=2"'),
        ("set MIOPEN_FIND_MODE=2 :: fast", "warning", 'set "MIOPEN_FIND_MODE=2"'),
        ("set MIOPEN_FIND_MODE =2", "warning", 'set "MIOPEN_FIND_MODE=2"'),
        ('set "MIOPEN_FIND_MODE"="2"', "warning", 'set "MIOPEN_FIND_MODE=2"'),
        ("set HIP_VISIBLE_DEVICES=\u201c1\u201d", "warning", 'set "HIP_VISIBLE_DEVICES=1"'),
        ('set PATH="C:\\ROCm\\bin";%PATH%', "warning", 'set "PATH=C:\\ROCm\\bin;%PATH%"'),
        ('set ZLUDA_NVRTC_LIB="%~dp0nvrtc_cuda.dll"', "warning", 'set "ZLUDA_NVRTC_LIB=%~dp0nvrtc_cuda.dll"'),
        ("set COMMANDLINE_ARGS = --cpu", "warning", 'set "COMMANDLINE_ARGS=--cpu"'),
    ],
)
def test_stray_characters_come_with_a_line_that_cures_them(check, line, severity, fix):
    [finding] = check(line + START)
    assert (finding.severity, finding.fix) == (severity, f"Write it exactly so: {fix}")
    assert check(fix + START) == []


@pytest.mark.parametrize(
    "script",
    [
        'set OUT="D:\\My Pictures" \nset COMMANDLINE_ARGS= --output-directory %OUT% ',
        "set PATH=C:\\x;%PATH%",
        "set COMFYUI_ENABLE_MIOPEN=1 \nset COMFYUI_ENABLE_MIOPEN=1",
        "set HSA_OVERRIDE_GFX_VERSION=",
        "set VENV_DIR=venv\nset PATH=%VENV_DIR%\\Scripts",
        "rem set BOOST_FORCE_MP_COUNT=72 ^ \n:: --normalvram\necho --medvram ^ ",
        "if 1==2 set COMMANDLINE_ARGS=--medvram",
        "set COMMANDLINE_ARGS=--lowvram --lowvram --auto --port=1 --reserve-vram -1 --listen",
        "set ZLUDA_NVRTC_LIB=%~dp0venv\\Lib\\site-packages\\torch\\lib\\nvrtc_cuda.dll",
        "chcp 65001 >nul\nset HF_HOME=D:\\Modèles",
        "goto go\n:go",
        "set ZLUDA_NVRTC_LIB=%~dp0" + "x" * 300,
        "set A=50%& set B=5%",
    ],
)
def test_what_only_looks_wrong(check, monkeypatch, script):
    monkeypatch.setenv("PATH", '"C:\\Program Files" ')
    assert check(script + START) == []


@pytest.mark.parametrize(
    ("script", "line", "advice"),
    [
        ("python main.py --cpu ^ \n  --port 1\n", 1, "Delete everything after the ^ on line 1"),
        ("python main.py --cpu ^\n  --listen\n  --port 1\n", 3, "End the line before"),
        ('set "A=--cpu ^\n  --listen"' + START, 1, "on one line"),
        ("set A=--cpu ^\nset B=1" + START, 1, "Delete the ^ at the end of line 1"),
        ("set A=--cpu ^" + START, 1, "Delete the ^ at the end of line 1"),
        ("set A=--cpu ^\n" + START, 1, "Delete the ^ at the end of line 1"),
    ],
)
def test_broken_carets(check, script, line, advice):
    [finding] = [f for f in check(script) if f.id != "launcher-unknown"]
    assert summary([finding]) == [("launcher-broken-caret", "warning", line)]
    assert advice in finding.fix


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("a.bat", b"goto go\n:go\npython main.py\n", ("launcher-line-ends", "warning", 1)),
        ("a.sh", b"#!/bin/sh\r\npython main.py\r\n", ("launcher-line-ends", "error", 1)),
        ("a.sh", codecs.BOM_UTF8 + b"#!/bin/sh\npython main.py\n", ("launcher-bom", "warning", 1)),
        ("a.sh", b"python main.py --listen \\ \n --cpu\n", ("launcher-broken-caret", "warning", 1)),
        (
            "a.sh",
            b"export COMMANDLINE_ARGS=--cpu\npython main.py\n",
            ("launcher-args-not-passed", "warning", 1),
        ),
        ("a.bat", "set HF_HOME=D:\\Modèles\r\npython main.py".encode(), ("launcher-code-page", "warning", 1)),
        (
            "a.bat",
            b'python main.py --output-directory "D:\\a b\\" --cpu',
            ("launcher-stray-value", "warning", 1),
        ),
        (
            "a.bat",
            b"python main.py --async-offload --disable-async-offload",
            ("launcher-flag-overruled", "info", 1),
        ),
        ("a.bat", "set A=e\u0300\r\npython main.py".encode(), ("launcher-code-page", "warning", 1)),
        ("a.bat", b"set BOOST_FORCE_MP_COUNT=72\r\npython main.py", ("launcher-gpu-boost", "warning", 1)),
        ("a.bat", b"set /p PORT=Port?\r\npython main.py --port %PORT%", ("launcher-unknown", "info", 1)),
    ],
)
def test_one_fault_one_finding(check, name, data, expected):
    assert summary(check(data, name=name)) == [expected]


@pytest.mark.parametrize(
    ("args", "message", "known_without_an_install"),
    [
        ("--normalvram", "removed in ComfyUI 0.22.0", True),
        ("--use-zluda", "a different program", True),
        ("--lowvram --highvram", "--lowvram and --highvram cannot", True),
        ("--reserve-vram --cpu", "--reserve-vram lacks its value", True),
        ('"--cpu --listen"', "Quotes make one word", True),
        ("--cpu \u2013listen", "two plain hyphens", True),
        ("--cpu :: slow", "The :: among the flags", True),
        ("--output-directory D:\\My Pictures", "put it in quotes", True),
        ("lowvram", "is not a flag", True),
        ("--lowv --highv", "--lowvram and --highvram cannot", False),
        ("--lowvarm", "or write --lowvram", False),
        ("--disable", "no flag --disable", False),
    ],
)
def test_bad_flags(check, args, message, known_without_an_install):
    script = f"@echo off\nset COMMANDLINE_ARGS={args}{START}"
    findings = check(script)
    assert summary(findings) == [("bad-launch-flag", "error", 2)]
    assert message in findings[0].text
    assert summary(check(script, None)) == [("bad-launch-flag", "warning", 2)] * known_without_an_install


def test_the_installs_own_flags_overrule_what_is_generally_known(check):
    assert check("python main.py --normalvram", Flags({"--normalvram": Option(None, False)})) == []


@pytest.mark.parametrize(
    ("setting", "inert", "read"),
    [
        ("HSA_OVERRIDE_GFX_VERSION=10.3.0", {}, {"windows": False}),
        ("COMFYUI_ENABLE_MIOPEN=1", {"route": "zluda"}, {"route": "rocm"}),
        ("TORCH_BACKENDS_CUDNN_ENABLED=0", {"route": "rocm"}, {}),
        ("CUDA_CACHE_PATH=D:\\cache", {"route": "zluda"}, {"route": "cuda"}),
    ],
)
def test_a_variable_is_inert_only_where_nothing_reads_it(check, setting, inert, read):
    assert summary(check(f"set {setting}{START}", **inert)) == [("launcher-inert-variable", "info", 1)]
    assert check(f"set {setting}{START}", **read) == []


def test_the_launcher_shows_its_own_route_and_system(check):
    [finding] = check("set COMFYUI_ENABLE_MIOPEN=1\nzluda.exe -- python main.py")
    assert "only on native ROCm" in finding.message
    assert check("export HSA_OVERRIDE_GFX_VERSION=10.3.0\npython main.py\n", name="a.sh") == []


def test_every_entry_of_the_table_can_be_reached(check):
    for rule in variable_table().inert:
        for name in rule.names:
            script = f"set {name.replace('*', 'X')}={rule.values[0] if rule.values else 7}{START}"
            [finding] = check(script, route=rule.routes[0] if rule.routes else None)
            assert finding.message.endswith(rule.reason)


def test_torchs_own_nvrtc_name_is_wrong_only_after_the_swap(check, tmp_path):
    script = "set ZLUDA_NVRTC_LIB=%~dp0venv\\lib\\nvrtc64_112_0.dll" + START
    write(tmp_path, {"zluda/nvrtc.dll": "ZLUDA's", "venv/lib/nvrtc64_112_0.dll": "NVIDIA's"})
    assert check(script) == []
    write(tmp_path, {"venv/lib/nvrtc64_112_0.dll": "ZLUDA's"})
    assert summary(check(script)) == [("launcher-wrong-nvrtc", "warning", 1)]


def test_the_command_asks_the_comfyui_beside_the_launcher_for_its_flags(radtune, tmp_path):
    path = write(tmp_path, {"a.bat": "python main.py --cpu --lowvarm"}) / "a.bat"
    assert radtune("launcher", path)["findings"] == []
    standins.comfyui_code(tmp_path)
    [finding] = radtune("launcher", path, code=1)["findings"]
    assert (finding["id"], finding["severity"]) == ("bad-launch-flag", "error")
    write(tmp_path, {"comfy/cli_args.py": "not Python"})
    assert radtune("launcher", path)["findings"] == []


def tunings(route):
    yield Tuned()
    for knob in knob_table().process:
        for value in [value.name for value in knob.values] or ["4"]:
            for always in [(), (knob.name,)] * (route in knob.routes):
                yield Tuned({knob.name: value}, always, "custom_nodes/radtune_node")


@pytest.mark.parametrize("windows", [True, False], ids=["bat", "sh"])
@pytest.mark.parametrize("route", ["rocm", "zluda", "cuda", "cpu"])
def test_radtunes_own_launchers_are_clean_however_tuned(tmp_path, route, windows):
    root = write(tmp_path / "AI & art (x86)", {"main.py": "", "comfy/cli_args.py": ""})
    path = root / ("comfyui-user.bat" if windows else "comfyui-user.sh")
    for tuned in tunings(route):
        variables, flags = tuned.settings(locate(root), route, ["miopen", "hipblaslt"])
        launch = Launch(
            windows=windows,
            python=FOLDER + "python",
            guard=tuned.guard(locate(root)),
            variables=(*routes.route(route).variables, *variables),
            flags=(*routes.route(route).flags, *flags),
        )
        path.write_bytes(document.encode(document.render(launch, []), windows=windows))
        assert find_faults(path, FLAGS, windows=windows, route=route) == [], tuned
        assert find_faults(path, None) == [], tuned


@pytest.mark.parametrize("route", ["rocm", "zluda", "cpu"])
def test_the_launcher_that_set_up_plans_is_clean(tmp_path, route):
    root = tmp_path / "AI (x86)"
    if route == "zluda":
        standins.zluda_install(root)
    else:
        standins.install(
            root, windows=True, **({"torch": "2.13.0+rocm10.0.0", "hip": "7.14"} if route == "rocm" else {})
        )
    setup = examine(root, detect(write_json(tmp_path / "m.json", gaming_pc())), Request(), Job())
    launch = describe_launch(replace(setup, constrained=True), Tuned())
    setup.install.launcher.write_bytes(document.encode(document.render(launch, []), windows=True))
    assert setup.target.route == route
    assert find_faults(setup.install.launcher, read_flags(root), route=route) == []


PIECES = [
    *'"^ \n%=\\-é',
    "set ",
    "--cpu",
    "--port",
    "python main.py ",
    "COMMANDLINE_ARGS",
    "ZLUDA_NVRTC_LIB=",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["a.bat", "a.sh"]))
def test_any_text_gives_readable_findings_with_advice(tmp_path_factory, pieces, name):
    path = write(tmp_path_factory.getbasetemp(), {name: "".join(pieces)}) / name
    for finding in find_faults(path, FLAGS):
        assert finding.fix
        assert not re.search("[\x01-\x03]", finding.text + finding.evidence)


def test_the_boost_patch_is_found_in_an_installs_files(tmp_path):
    code = standins.comfyui_code(tmp_path)
    write(code, {"boost_v11_plus.py": "", "custom_nodes/a/__init__.py": "# Not AMD-GPU-BOOST"})
    assert boost_patch(code) == []
    write(code, {"main.py": "import os\nimport boost_v11_plus\n", "main.py.boost_backup": ""})
    [finding] = boost_patch(code)
    assert (finding.id, finding.evidence) == ("gpu-boost-patch", "main.py, line 2: import boost_v11_plus")
    assert "main.py.boost_backup" in finding.fix
    assert "normal" in finding.message
    assert half_cu_note().severity == "info"
