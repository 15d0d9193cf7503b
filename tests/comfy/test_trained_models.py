"""The whole journey, and the node's checks, on trained weights."""

import json
import subprocess

import pytest
from msgspec.structs import replace
from PIL import Image, ImageChops, ImageStat

import cpu_comfyui
from generate_picture import launched
from radtune.catalog.knobs import knob_table
from radtune.catalog.resources import NODE_SOURCE
from radtune.comfy.install import locate
from support.standins import snapshot, write, write_json
from support.wizard import Driver
from trained_models import add_trained_models, build_workflow
from workshop import REPO

WORKFLOW = build_workflow(steps=6, batch_size=1, pixels=32)
# Makes the default convolution lose, so that the image comes from a tuned choice on any processor.
SLOW_DEFAULT = """
import time, torch
convolve = torch.nn.Conv2d._conv_forward
def convolve_slowly(self, *args):
    if self.out_channels == 3 and torch.backends.mkldnn.enabled:
        time.sleep(0.5)
    return convolve(self, *args)
torch.nn.Conv2d._conv_forward = convolve_slowly
NODE_CLASS_MAPPINGS = {}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    root = cpu_comfyui.make_install(tmp_path / "ComfyUI")
    add_trained_models(root)
    return write(root, {"custom_nodes/slow_default.py": SLOW_DEFAULT})


def generate_image(root):
    """Returns the image and ComfyUI's log."""
    with launched(root) as (client, child):
        (saved,) = client.run(WORKFLOW, 600).outputs["save"]["images"]
    with Image.open(root / "output" / saved["filename"]) as image:
        return image.copy(), child.output


def assert_tuned_image_matches(root, stock_image):
    rules = json.loads((root / "custom_nodes/radtune_node/policy.json").read_text())["rules"]
    assert {rule["stage"]: rule["setting"]["library"] for rule in rules} == {
        "sampling": "off",
        "vae_decode": "off",
    }
    image, log = generate_image(root)
    assert [line.partition("Radtune: ")[2] for line in log.splitlines() if "Radtune: " in line] == [
        "measured settings apply to sampling, vae_decode."
    ]
    assert min(ImageStat.Stat(stock_image).stddev) > 10
    assert max(ImageStat.Stat(ImageChops.difference(image, stock_image)).rms) < 1
    assert not (root / "custom_nodes/radtune_node/.cache/checked.json").exists()  # The tuner checked these.


def list_changed_files(root, before):
    """Less what ComfyUI itself writes when it runs."""
    changed = {name for name, _ in snapshot(root).items() ^ before.items() if "__pycache__" not in name}
    return {name for name in changed if not name.startswith(("output", "user", "temp", "input", "models"))}


def test_set_up_tune_launch_and_undo_on_the_command_line(radtune, install, tmp_path):
    before = snapshot(install)
    radtune("setup", install, "--yes")
    stock_image, _ = generate_image(install)
    workflow = write_json(tmp_path / "workflow.json", WORKFLOW)

    answer = radtune("tune", install, "--workflow", workflow, "--budget", "1", "--apply", "--yes")

    assert (answer["rejected"], answer["was_broken"], answer["decibels"] > 60) == ([], False, True)
    assert_tuned_image_matches(install, stock_image)
    for _ in range(2):
        assert radtune("undo", install, "--yes")["kept_edits"] == []
    assert list_changed_files(install, before) == set()


def test_set_up_tune_launch_and_undo_in_the_window(qapp, install, small_suite, tmp_path, monkeypatch):
    library_only = replace(knob_table(), stage=knob_table().stage[:1])  # The window has no budget of 1 s.
    monkeypatch.setattr("radtune.tuning.search.knob_table", lambda: library_only)
    before = snapshot(install)
    wizard = Driver(install)
    wizard.click("Next", "Next", "Set up", "Next")
    stock_image, _ = generate_image(install)

    assert wizard.drop(write_json(tmp_path / "workflow.json", WORKFLOW))
    wizard.click("Start tuning", "Apply")

    assert_tuned_image_matches(install, stock_image)
    wizard.click("Finish", "History")
    for _ in range(2):
        with wizard.answering("Undo"):
            wizard.click("Undo")
    wizard.quit()
    assert list_changed_files(install, before) == set()


def test_the_checks_and_limits_of_the_node(install):
    cases = REPO / "tests/support/trained_checks.py"
    command = [locate(install).python, "-B", cases, NODE_SOURCE.parent]
    done = subprocess.run(command, cwd=install, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
