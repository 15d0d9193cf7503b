import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radtune.core.errors import BadInputError
from radtune.launcher.read import gaps, known_args, known_env, read_launcher
from support.standins import SAMPLES, write

EXPECTED = json.loads((SAMPLES / "launchers/expected.json").read_text())
START = "\npython main.py %ARGS%\n"


def read(text, name="a.bat"):
    return read_launcher(
        Path(name), text, folder="C:\\C\\" if name == "a.bat" else "/c/", inherited={"HOME": "/h"}
    )


@pytest.mark.parametrize("encoding", [None, "utf-16", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("name", EXPECTED)
def test_samples_however_they_were_saved(tmp_path, name, encoding):
    case, path = EXPECTED[name], SAMPLES / "launchers" / name
    if encoding:
        path = write(tmp_path, {name: path.read_text("utf-8-sig").encode(encoding)}) / name
    reading = read_launcher(path, folder=case["script_dir"], inherited=case["inherited_env"])
    assert known_env(reading) == case["env"] | dict.fromkeys(case["unset"], "")
    assert (reading.python, reading.via_zluda, list(reading.args)) == (
        case["python"],
        case["via_zluda"],
        case["args"],
    )


def test_the_command(radtune, monkeypatch):
    monkeypatch.setenv("EXTRA_ARGS", "--inherited")
    answer = radtune("launcher", SAMPLES / "launchers/rocm-conditional.bat")
    assert answer["args"][-1] == "--inherited"
    assert Path(answer["env"]["TRITON_CACHE_DIR"]) == SAMPLES / "launchers/triton-cache"
    assert (answer["unset"], answer["via_zluda"]) == ([], False)
    assert [finding["id"] for finding in answer["findings"]] == ["launcher-inert-variable"]


@pytest.mark.parametrize(
    ("script", "args"),
    [
        ("set ARGS=--a\nsetlocal\nset ARGS=--b\nendlocal", ["--a"]),
        ("set ARGS=--a\ngoto :go\nset ARGS=--b\n:GO", ["--a"]),
        ("set ARGS=--a\n(\nset ARGS=--b\nset ARGS=%ARGS% --c\n)", ["--a", "--c"]),
        ("if 10 gtr 9 (set ARGS=--a) else set ARGS=--b", ["--a"]),
        ('if "a"=="b" (\nrem not this )\nset ARGS=--a\n) else if not 1==2 (\nset ARGS=--b\n)', ["--b"]),
        ("set X=--abcdef\nset ARGS=%X:~0,4% %X:bcde=%", ["--ab", "--af"]),
        ("set ARGS=--a 100%% >nul 2>&1", ["--a", "100%"]),
        ('set ARGS=--a "x & y"', ["--a", "x & y"]),
        ("set ARGS=--a\nif errorlevel 1 set ARGS=%ARGS% --maybe", ["--a"]),
        ("set ARGS=--a\nif errorlevel 1 (\npython main.py --cpu\n)", ["--a"]),
        ('start "ComfyUI" /wait py -3.12 -s "%~dp0main.py" --a', ["--a"]),
    ],
)
def test_cmd_rules(script, args):
    assert known_args(read(script + START)) == args


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("set A=1\ngoto go and words\nset A=2\n:go", "1"),
        ("set A=1\ngoto go\nset A=2\n: go", "1"),
        ("set A=1\ngoto go\nset A=2\n@:go", "1"),
        (":go\nset A=%A%1\ngoto go\nset A=no\n:go\nset A=%A%2", "12"),
        ("set A=1\ngoto :eof\n:eof\nset A=2", "1"),
        ("if 010 equ 8 if 0x10 equ 16 if +5 equ 5 if 08 neq 8 set A=1", "1"),
        ('if "10" lss "9" set A=1', "1"),
        ("set A=1\nif a lss B set A=2", None),
        ('set A=1\nif exist "%NEVER%" set A=2', "1"),
        ("if exist nul set A=1", "1"),
        ("set A=%NEVER:a=b%", "a=b"),
        ("set B=abcdef\nset A=%B:~,3%-%B:~ 4%", "abc-ef"),
        ("set B=abc\nset A=%B:=x%", None),
        ("set A=1 3>nul", "1 "),
        ("2>nul set A=1", "1"),
        ("set A=1\nset B=b ^\n\nset A=2", "1"),
    ],
)
def test_cmds_odd_corners(script, value):
    assert known_env(read(script + START)).get("A") == value


def test_what_only_running_would_tell_is_reported_as_unknown():
    script = (
        'for /f "delims=" %%i in (\'sdk path\') do set "ROOT=%%i"\nset COPY=%ROOT%\\bin\nset /p PORT=Port? '
    )
    reading = read(script + "\nset KNOWN=1\ncall other.bat" + START)
    assert known_env(reading) == {"KNOWN": "1"}
    assert [line.number for line in reading.unfollowed] == [1, 2, 3, 5]
    assert "ROOT, COPY, PORT" in gaps(reading)[0].message


def test_a_loop_that_never_starts_comfyui_ends():
    assert not read(":menu\necho main.py\ngoto menu" + START).starts_comfyui


def test_a_shell_script():
    script = (
        '#!/bin/bash\ncd "$(dirname "$0")"\nsource venv/bin/activate # first\nFLAGS="--a --b"\n'
        "export A='x $y' B=\"$HOME/z\"\nunset C\nif [ -d x ]; then export D=1; fi\n"
        'E=2 python main.py $FLAGS \\\n  --out "a b" "$@" > log.txt 2>&1\n'
    )
    reading = read(script, "a.sh")
    assert known_env(reading) == {"A": "x $y", "B": "/h/z", "C": "", "E": "2"}
    assert (reading.python, reading.args) == ("python", ("--a", "--b", "--out", "a b"))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("set A=xx\n" + "set A=%A%%A%\n" * 60, "expands to over"),
        ("(" * 500, "nested"),
        ("x" * 9000, "longer than"),
    ],
    ids=["doubling", "nesting", "line"],
)
def test_input_past_the_limits_is_refused(script, cause):
    with pytest.raises(BadInputError, match=cause):
        read(script)


PIECES = [
    *"()\"^&|<>%!=:@ \n\\$'`{};#",
    "if ",
    "else ",
    "set ",
    "for ",
    " do ",
    "goto ",
    "a",
    "main.py",
    "python ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=35), st.sampled_from(["a.bat", "a.sh"]))
def test_any_text_gives_a_reading_that_survives_a_leading_comment(pieces, name):
    text, comment = "".join(pieces), "rem x\n" if name == "a.bat" else "# x\n"
    plain, shifted = read(text, name), read(comment + text, name)
    assert (plain.env, plain.args) == (shifted.env, shifted.args)


def test_an_unclosed_block_starts_nothing():
    assert not read("if 1==1 (" + START).starts_comfyui


def test_an_unclosed_quote_ends_a_shell_script():
    reading = read('export A=1\nexport B="2\npython main.py\n', "a.sh")
    assert (reading.env, reading.starts_comfyui) == ({"A": "1"}, False)
    assert [line.number for line in reading.unfollowed] == [2]


def test_a_shell_scripts_tilde_is_the_home_folder():
    reading = read("export A=~/a B='~/b'\npython main.py ~/c\n", "a.sh")
    assert (reading.env, reading.args) == ({"A": "/h/a", "B": "~/b"}, ("/h/c",))
