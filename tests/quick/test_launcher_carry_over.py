"""A carried-over launcher must do what the original did, or the review must name the line."""

import json
import subprocess

import pytest

from radtune.launcher.read import MAX_LAUNCHER_BYTES, known_env, read_launcher
from support import standins
from support.standins import WINDOWS, snapshot, write

requires_sh = pytest.mark.skipif(WINDOWS, reason="compares with sh")
START = "venv/bin/python main.py"


@pytest.fixture
def set_up(radtune):
    return lambda root, code=0: radtune("setup", root, "--route", "cpu", "--yes", "--no-probe", code=code)


def run_sh(root):
    subprocess.run(
        ["sh", "./comfyui-user.sh"], cwd=root, check=True, capture_output=True, stdin=subprocess.DEVNULL
    )
    recorded = json.loads((root / "seen.json").read_text())
    return {name: value for name, value in recorded["env"].items() if name.startswith("V_")}


SCRIPTS = {
    "test-and": "[ -d missing ] && export V_A=1",
    "command-and": "grep -q missing main.py && export V_A=1 && export V_B=2",
    "and-across-lines": "test -d missing &&\nexport V_A=1\nexport V_B=2",
    "or-then-and": "true || false && test -d missing && export V_A=1",
    "conditional-exit": "[ -d missing ] && exit 1\nexport V_A=1",
    "subshell": "(\nexport V_A=1\n)\nexport V_B=2",
    "pipe": "export V_A=1 | cat\nexport V_B=2 &\nwait",
    "function-in-branch": "if false; then\nf() { echo; }\nexport V_A=1\nfi\nexport V_B=2",
    "case": "case a in\nb) export V_A=1;;\nesac\nexport V_B=2",
    "heredoc": "cat <<EOF\nexport V_A=1\nEOF\nexport V_B=2",
    "two-heredocs": "cat<<-'A' <<\"B\" >/dev/null\n\texport V_A=1\n\tA\nexport V_C=it's\nB\nexport V_B=2",
    "substitution": 'echo "$(echo "\nexport V_A=1\n")" $(echo $(echo)\nexport V_C=3\n)\nexport V_B=2',
    "empty": "export V_A=\"\" V_B=\nV_C=''\nexport V_C V_NEVER_SET",
    "spaces-and-quotes": "export V_A=' a ' V_B='\"b\"'",
    "multi-line-value": "export V_A='a\nexport HIP_VISIBLE_DEVICES=7\n\ntouch executed\n'",
    "unicode-line-separator": "# note\u2028export V_A=1\nexport V_B='a\x85b'",
    "defaults": 'export V_A="${V_A:-$HOME/a}" V_B="${1:-b}" V_C="$1"',
    "allexport": "V_A=0\nset -ea\nV_A=1\nV_B=$V_A\nset +a\nV_C=3\nset -o allexport\nV_D=4",
    "conditional-allexport": "[ -d missing ] && set -a\nV_A=1\nexport V_B=2",
    "quoted-redirection": 'echo > "a; export V_A=1 ;"\nexport V_B=2',
}


@requires_sh
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_carried_over_script_sets_what_sh_set(set_up, tmp_path, name):
    root = write(standins.install(tmp_path), {"comfyui-user.sh": f"{SCRIPTS[name]}\n{START}\n"})
    expected = run_sh(root)
    set_up(root)
    assert run_sh(root) == expected
    assert set_up(root)["steps"] == []


@requires_sh
def test_a_dropped_flag_with_a_line_break_stays_a_comment(set_up, tmp_path):
    script = f"{START} --no-such-flag 'a\ntouch executed\n#' --output-directory 'b\nc'\n"
    root = write(standins.install(tmp_path), {"comfyui-user.sh": script})
    set_up(root)
    run_sh(root)
    assert not (root / "executed").exists()
    assert json.loads((root / "seen.json").read_text())["args"] == ["--output-directory", "b\nc", "--cpu"]


@requires_sh
def test_a_default_value_still_yields_to_the_environment(set_up, tmp_path, monkeypatch):
    root = write(standins.install(tmp_path), {"comfyui-user.sh": f'export V_A="${{V_A:-1}}"\n{START}\n'})
    set_up(root)
    assert run_sh(root) == {"V_A": "1"}
    monkeypatch.setenv("V_A", "2")
    assert run_sh(root) == {"V_A": "2"}


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("comfyui-user.sh", "export V_A=1\n[ -d models ] && export V_A=2"),
        ("comfyui-user.bat", "set V_A=1\nwhere tool && set V_A=2"),
    ],
)
def test_an_undecidable_assignment_is_named_with_the_one_it_replaces(set_up, tmp_path, name, script):
    root = standins.install(tmp_path, windows=name.endswith(".bat"))
    answer = set_up(write(root, {name: f"{script}\npython main.py\n"}))
    assert answer["env"] == {}
    assert [note.partition(": ")[2] for note in answer["carry_over"]] == script.split("\n")


def test_a_bat_assignment_keeps_its_condition(set_up, tmp_path):
    script = (
        'set V_A=1\nif exist "%~dp0drive" set V_A=2\nif "%V_B%"=="" set V_B=3\nif not defined V_C set V_C=4\n'
    )
    root = standins.install(tmp_path, windows=True)
    write(root, {"comfyui-user.bat": script + "python main.py", "drive": ""})
    assert set_up(root)["env"] == {"V_A": "2", "V_B": "3", "V_C": "4"}
    (root / "drive").unlink()
    env = known_env(read_launcher(root / "comfyui-user.bat", inherited={"V_B": "x", "V_C": "y"}))
    assert {name: value for name, value in env.items() if name.startswith("V_")} == {"V_A": "1"}


@pytest.mark.parametrize("name", ["comfyui-user.sh", "comfyui-user.bat"])
def test_a_rewrite_does_not_split_a_comment_at_a_unicode_line_separator(set_up, tmp_path, name):
    root = standins.install(tmp_path, windows=name.endswith(".bat"))
    set_up(root)
    marker = "rem " if name.endswith(".bat") else "# "
    comment = f"{marker}note\u2028echo executed\n".encode()
    end = f"{marker}==== End".encode()
    write(root, {name: (root / name).read_bytes().replace(end, comment + end)})
    set_up(root)
    assert comment.rstrip() in (root / name).read_bytes()


def test_a_launcher_just_under_the_size_limit_stays_readable(set_up, radtune, tmp_path):
    lines = [f"set V_{index:03}={'x' * 1013}\n" for index in range(MAX_LAUNCHER_BYTES // 1024 - 1)]
    script = "".join(lines) + f"set V_LAST={'x' * 900}\npython main.py\n"
    root = write(standins.install(tmp_path, windows=True), {"comfyui-user.bat": script})
    set_up(root)
    assert radtune("launcher", root / "comfyui-user.bat")["env"]["V_LAST"] == "x" * 900
    assert set_up(root)["steps"] == []


@pytest.mark.parametrize(
    "script",
    [
        f"A={'x' * 4000}\n" + "".join(f"export V_{index}=$A\n" for index in range(140)),
        "export V_A='a\n# ==== End of your settings ====\ntouch executed'\n",
    ],
    ids=["too-large", "section-marker"],
)
def test_a_launcher_that_could_not_be_read_back_is_not_written(set_up, tmp_path, script):
    root = write(standins.install(tmp_path, windows=False), {"comfyui-user.sh": script + "python main.py\n"})
    before = snapshot(root)
    assert "could not read the result" in set_up(root, code=2)["error"]
    assert snapshot(root) == before
