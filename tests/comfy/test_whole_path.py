import json
import shutil
import subprocess
import sys

import psutil
import pytest

from generate_picture import launched
from radtune.comfy.server import PromptError
from radtune.core.files import data_folder
from radtune.gui.tuning.bars import Bars
from radtune.tuning.node_files import node_files
from support.real_comfyui import add_models, picture
from support.standins import snapshot, write
from support.wizard import Driver
from workshop import REPO, python_in

OFF = {"library": "off"}


def test_what_is_chosen_on_the_users_own_image_is_what_comfyui_then_uses(radtune, comfyui):
    root = comfyui.root
    add_models(root)
    assert radtune("setup", root, "--yes")["probe"]["errors"]["convolution"] < 1e-4
    with launched(root) as (client, _):
        _, own_image = comfyui.generate(client, 1)
    write(
        root,
        {"temp/preview.png": "the user's", "custom_nodes/ComfyUI-Manager/__init__.py": "open('ran', 'w')"},
    )
    set_up = snapshot(root)
    comfyui.spoil({"sampling on": "slow", "vae_decode on": "corner", "upscale off": "slow"})

    answer = radtune("tune", root, "--workflow", own_image, "--budget", "1", "--apply", "--yes")

    assert (answer["workload"], answer["was_broken"]) == ("your workflow", True)
    assert {c["stage"]: (c["setting"], c["why"]) for c in answer["choices"]} == {
        "sampling": (OFF, "speed"),
        "vae_decode": (OFF, "correctness"),
        "upscale": ({}, "default"),
    }
    assert [(rejected["stage"], rejected["setting"]) for rejected in answer["rejected"]] == [
        ("vae_decode", {})
    ]
    ours = ("custom_nodes/radtune_node", ".radtune")
    assert {name for name, _ in snapshot(root).items() ^ set_up.items() if not name.startswith(ours)} == set()
    assert not list(data_folder().rglob("*.pt"))
    assert "safetensors" not in radtune("report", root)["markdown"]
    again = radtune("tune", root, "--recheck")
    assert (again["speedup"], again["was_broken"], again["config"]) == (1, False, answer["config"])
    shutil.rmtree(root / "custom_nodes/ComfyUI-Manager")
    comfyui.take_log()

    chosen = {"sampling": [False], "vae_decode": [False], "vae_encode": [False], "upscale": [True]}
    with launched(root) as (client, child):
        states, image = comfyui.generate(client, 2)
        assert (states, image.read_bytes()[:4]) == (chosen, b"\x89PNG")
        # At another size, a choice made for speed is first held against the default.
        assert comfyui.generate(client, 3, pixels=48)[0]["sampling"] == [True, False]
        comfyui.spoil({"sampling off": "corner"})
        assert comfyui.generate(client, 4, pixels=64)[0]["sampling"] == [True, False]
        assert comfyui.generate(client, 5, pixels=64)[0]["sampling"] == [True]
        with pytest.raises(PromptError, match="could not answer"):
            client.get("/radtune/describe")
    with launched(root) as (client, child):
        comfyui.spoil({})
        assert comfyui.generate(client, 6, pixels=48)[0]["sampling"] == [False]
        comfyui.spoil({"sampling off": "nan"})
        assert comfyui.generate(client, 7)[0]["sampling"] == [False, True]
        assert "values that are not numbers" in child.output

    policy = root / "custom_nodes/radtune_node/policy.json"
    stored = json.loads(policy.read_text())
    policy.write_text(json.dumps({**stored, "stamp": {**stored["stamp"], "torch": "2.0.0"}}))
    with launched(root) as (client, child):
        assert comfyui.generate(client, 8)[0] == {**chosen, "sampling": [True]}
        assert "torch changed, so speed choices are paused" in child.output


def test_where_the_default_is_off_switching_on_is_checked_first(radtune, comfyui):
    """As on a newer Radeon, where ComfyUI starts with MIOpen off."""
    radtune("setup", comfyui.root, "--yes", "--no-probe")
    add_models(comfyui.root)
    rule = {
        "architecture": "",
        "model": "",
        "size": 0,
        "setting": {"library": "on"},
        "safe": {"library": "on"},
    }
    policy = {
        "format": 2,
        "stamp": {},
        "env": {},
        "rules": [rule | {"stage": s} for s in ("sampling", "vae_decode")],
    }
    node = {**node_files(for_trial=False), "policy.json": json.dumps(policy)}
    write(comfyui.root / "custom_nodes/radtune_node", node)
    write(comfyui.root, {"custom_nodes/off.py": "import torch; torch.backends.mkldnn.enabled = False"})
    comfyui.spoil({"vae_decode on": "corner"})
    with launched(comfyui.root) as (client, _):
        first, second = (comfyui.generate(client, seed)[0] for seed in (1, 2))
        comfyui.spoil({"sampling off": "error"})
        with pytest.raises(PromptError, match="find an engine"):  # With no reference, no choice runs.
            client.run(picture(3, pixels=48), 600)
    assert (first["sampling"], first["vae_decode"]) == ([False, True], [False, True])
    assert second == {"sampling": [True], "vae_decode": [False], "vae_encode": [False], "upscale": [False]}


def test_clicking_from_the_first_page_to_apply(qapp, comfyui, small_suite):
    comfyui.spoil({"upscale on": "slow"})
    wizard = Driver(comfyui.root)
    for button in ("Next", "Next", "Set up", "Next"):
        wizard.click(button)

    wizard.click("Start tuning", wait=False)
    wizard.sees("Checking the image")
    wizard.click("Cancel")
    assert not [
        child for child in psutil.Process().children(recursive=True) if "main.py" in str(child.cmdline())
    ]
    assert not list(data_folder().rglob("*.safetensors"))

    wizard.click("Resume tuning")
    assert len(wizard.window.findChildren(Bars)) == 4
    assert "times as fast with oneDNN off" in wizard.text
    wizard.click("Apply")

    assert "ComfyUI is ready" in wizard.text
    policy = json.loads((comfyui.root / "custom_nodes/radtune_node/policy.json").read_text())
    assert policy["rules"][-1]["setting"]["library"] == "off"
    print(f"Longest pause of the window: {wizard.longest_stall * 1000:.0f} ms")
    assert wizard.longest_stall < 2  # Any job on the window's thread would take many times this.
    wizard.quit()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(comfyui, tmp_path, source):
    def run(*argv):
        return subprocess.run(argv, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, REPO)
        package = next(tmp_path.glob("*.whl"))
    elif (REPO / ".git").exists():
        package = f"git+{REPO.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(sys.executable, "-m", "venv", "elsewhere")
    python = python_in(tmp_path / "elsewhere")
    run(python, "-m", "pip", "install", "--quiet", package)
    answer = json.loads(
        run(python.with_name("radtune"), "tune", comfyui.root, "--budget", "1", "--apply", "--json")
    )
    assert (len(answer["choices"]), answer["rejected"]) == (3, [])
    assert (comfyui.root / "custom_nodes/radtune_node/hooks.py").is_file()
