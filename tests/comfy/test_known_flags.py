"""What Radtune knows of ComfyUI's flags, against ComfyUI's own parser."""

import json
import subprocess

from radtune.catalog.flags import known_flags
from radtune.comfy.flags import Flags, Option
from radtune.comfy.install import locate
from radtune.comfy.isolation import private_args
from radtune.core.launch import Command
from radtune.tuning.isolation import isolate

SCRIPT = """
import json
from comfy.cli_args import parser
groups = [[a.option_strings[0] for a in g._group_actions] for g in parser._mutually_exclusive_groups]
print(json.dumps([groups, {action.option_strings[0]: action.nargs is None for action in parser._actions}]))
"""


def test_the_table_agrees_with_the_parser(comfyui):
    command = [locate(comfyui.root).python, "-B", "-c", SCRIPT]
    groups, takes_one = json.loads(subprocess.check_output(command, cwd=comfyui.root))
    known = known_flags()
    current = [{name for name in group if not known.why_absent(name)} for group in groups]

    assert [group for group in current if not any(group <= set(ours) for ours in known.exclusive)] == []
    assert {name: name in known.one_value for name in takes_one} == takes_one


def test_a_private_start_gets_no_add_on():
    args = ["--enable-manager", "--enable-agent", "--enable-assets", "--enable-triton-backend"]
    flags = Flags(dict.fromkeys(args, Option(None, needs_value=False)))

    assert private_args(args, flags, {}, users_folders=True) == ("--enable-triton-backend",)


def test_a_trial_has_its_own_previews_directory(tmp_path):
    flags = Flags(dict.fromkeys(["--base-directory", "--previews-directory"], Option(None, needs_value=True)))
    command = Command(("python",), tmp_path / "main.py", ("--previews-directory", "mine"), {}, tmp_path)

    isolated = isolate(command, flags, tmp_path / "trial", tmp_path / "custom_nodes")

    assert isolated.args == ("--previews-directory", str(tmp_path / "trial/previews"))
