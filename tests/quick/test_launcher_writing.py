import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radtune.comfy.install import locate
from radtune.core.files import decode
from radtune.core.launch import Flag, Launch, Variable
from radtune.launcher import document
from radtune.launcher.read import read_launcher
from support import standins
from support.standins import WINDOWS, gaming_pc, write, write_json

NASTY = st.text(" &|<>^()!%\"'$`\\;,=aé#*", min_size=1, max_size=12)


@given(NASTY, st.lists(NASTY, max_size=3), st.booleans())
def test_any_text_reads_back_as_written(value, words, windows):
    launch = Launch(
        windows=windows,
        python="python",
        variables=(Variable("A", value, value),),
        flags=(Flag(("--a", *words), ""),),
    )
    text = decode(document.encode(document.render(launch, []), windows=windows))
    reading = read_launcher(Path("a.bat" if windows else "a.sh"), text)
    assert (reading.env["A"], reading.args) == (value, ("--a", *words))


@pytest.fixture
def root(tmp_path):
    return standins.install(tmp_path / "ComfyUI", windows=True, torch="2.13.0+rocm10.0.0", hip="7.14")


@pytest.fixture
def setup(radtune, root, tmp_path):
    machine = write_json(tmp_path / "machine.json", gaming_pc())
    return lambda *more, code=0: radtune(
        "setup", root, "--machine", machine, "--yes", "--no-probe", *more, code=code
    )


def edit(root, old, new):
    launcher = root / "comfyui-user.bat"
    assert old in launcher.read_text()
    launcher.write_text(launcher.read_text().replace(old, new, 1), newline="\r\n")


def test_a_native_launcher_selects_the_card_and_keeps_the_sdk_out(setup, root):
    assert setup()["env"] == {"HIP_VISIBLE_DEVICES": "1"}
    assert read_launcher(root / "comfyui-user.bat").env["HIP_PATH"] == ""


def test_the_users_section_survives_a_rewrite_word_for_word(setup, root):
    setup()
    mine = 'rem mine\ncall "my tools.bat"\nset  "Foo=a b"\nset COMMANDLINE_ARGS=%COMMANDLINE_ARGS% --port 1\n'
    edit(root, "rem ==== End", mine + "rem ==== End")
    answer = setup("--route", "cpu")
    assert mine in (root / "comfyui-user.bat").read_text()
    assert (answer["env"], answer["args"]) == ({"FOO": "a b"}, ["--cpu", "--auto-launch", "--port", "1"])
    assert not list(root.glob("*before-radtune*"))


def test_an_edit_outside_the_users_section_moves_into_it(setup, root):
    setup()
    edit(root, "main.py", "main.py --port 8190")
    edit(root, "rem ==== Your", "set MINE=1\nrem ==== Your")
    edited = (root / "comfyui-user.bat").read_bytes()
    answer = setup()
    assert (answer["env"]["MINE"], answer["args"]) == ("1", ["--auto-launch", "--port", "8190"])
    assert (root / "comfyui-user.before-radtune.bat").read_bytes() == edited
    assert setup()["steps"] == []


def test_a_wrong_line_in_the_users_section_is_commented_out_once(setup, root):
    setup()
    edit(root, "rem ==== End", "set HIP_VISIBLE_DEVICES=0\nrem ==== End")
    assert setup()["env"]["HIP_VISIBLE_DEVICES"] == "1"
    assert "number 1.\nrem set HIP_VISIBLE_DEVICES=0" in (root / "comfyui-user.bat").read_text()
    assert setup()["steps"] == []


def test_carried_settings_keep_their_references_and_lose_their_stray_spaces(setup, root):
    old = (
        "set PATH=%~dp0tools;%PATH%\nset COMFYUI_ENABLE_MIOPEN=1 \nset SPACED = 1\nset "
        "COMMANDLINE_ARGS=--lowvram\n"
        'python main.py --output-directory "%USERPROFILE%\\Größe & co" %NOT_SET_ANYWHERE%\n'
    )
    write(root, {"comfyui-user.bat": old.encode(standins.CODE_PAGE)})
    notes = setup()["carry_over"]
    new = (root / "comfyui-user.bat").read_text("utf-8")
    assert 'set "PATH=%~dp0tools;%PATH%"\nset "COMFYUI_ENABLE_MIOPEN=1"\n' in new
    assert '% --output-directory "%USERPROFILE%\\Größe & co"\n' in new
    assert "chcp 65001" in new
    assert [any(word in note for note in notes) for word in ("SPACED", "--lowvram")] == [True, True]
    assert setup()["steps"] == []


def test_an_earlier_backup_is_never_overwritten(setup, root):
    for text in ("python main.py --port 1", "python main.py --port 2"):
        write(root, {"comfyui-user.bat": text})
        setup()
    assert sorted(path.read_text()[-1] for path in root.glob("*before-radtune*")) == ["1", "2"]


def test_a_newer_radtunes_launcher_is_left_alone(setup, root):
    setup()
    edit(root, "format 1", "format 2")
    assert "newer Radtune" in setup(code=2)["error"]


@pytest.mark.skipif(WINDOWS, reason="the windows lane runs the .bat")
def test_sh_runs_the_launcher_from_an_awkward_folder(radtune, tmp_path):
    root = standins.install(tmp_path / "Größe & (co) !^ $HOME `x` 'q'")
    old = 'export MINE="a \\$b & c"\npython main.py --output-directory "$PWD/my out"\n'
    write(root, {"comfyui-user.sh": old})
    answer = radtune("setup", root, "--yes", "--no-probe")
    done = subprocess.run(
        [locate(root).launcher, "--port", "1 2"], env={**os.environ, "EXIT_WITH": "7"}, check=False
    )
    seen = json.loads((root / "seen.json").read_text())
    assert seen["args"] == [*answer["args"], "--port", "1 2"]
    assert answer["args"] == ["--output-directory", f"{root}/my out", "--cpu"]
    assert (done.returncode, seen["cwd"], seen["env"]["MINE"]) == (7, str(root), "a $b & c")


def test_a_wrong_setting_inside_a_block_is_overruled_and_the_block_kept(setup, root):
    setup()
    mine = 'if 1==1 (\nset "HF_HOME=D:\\hf" & set "HIP_VISIBLE_DEVICES=0")\n'
    edit(root, "rem ==== End", mine + "rem ==== End")
    assert setup()["env"] == {"HIP_VISIBLE_DEVICES": "1", "HF_HOME": "D:\\hf"}
    assert mine in (root / "comfyui-user.bat").read_text()
    assert setup()["steps"] == []


@pytest.mark.parametrize(
    ("old", "env", "args", "note"),
    [
        (
            'set TEMP=D:\\t\npython main.py --output-directory "%TEMP%"',
            {"TEMP"},
            ["--output-directory", "D:\\t"],
            None,
        ),
        ("set P=--lowvram\npython main.py %P%", set(), ["--lowvram"], None),
        ("if exist unplugged (set A=1) else set B=1\npython main.py", {"B"}, [], "set A=1"),
        ("python main.py\nrobocopy output E:\\backup", set(), [], "robocopy"),
        ("python -X utf8 main.py", set(), [], "-X utf8"),
        (
            "set /p C=\nif %C%==2 goto b\npython main.py --listen\nexit\n:b\npython main.py",
            set(),
            [],
            "several ways",
        ),
    ],
    ids=["used-twice", "flag-list", "other-branch", "afterwards", "python-options", "menu"],
)
def test_everything_is_carried_over_or_named(setup, root, old, env, args, note):
    write(root, {"comfyui-user.bat": old})
    answer = setup()
    assert (set(answer["env"]) - {"HIP_VISIBLE_DEVICES"}, answer["args"]) == (env, args)
    assert note in "\n".join(answer["carry_over"]) if note else answer["carry_over"] == []


def test_a_variable_from_above_the_users_section_still_comes_first(setup, root):
    setup()
    edit(root, "rem ==== Your", "set MODELS=D:\\m\nrem ==== Your")
    edit(root, "rem ==== End", "set HF_HOME=%MODELS%\\hf\nrem ==== End")
    assert setup()["env"]["HF_HOME"] == "D:\\m\\hf"
    assert (root / "comfyui-user.bat").read_text().count("HF_HOME") == 1


def test_a_users_choice_of_shell_is_kept(radtune, tmp_path):
    root = standins.install(tmp_path / "ComfyUI", windows=False)
    radtune("setup", root, "--yes", "--no-probe")
    launcher = locate(root).launcher
    launcher.write_text(launcher.read_text().replace("#!/bin/sh", "#!/bin/bash"))
    radtune("setup", root, "--yes", "--no-probe")
    assert launcher.read_text().startswith("#!/bin/bash\n")
