"""Tuning through the real window. The tuner is real, and its times are replayed."""

import json

import pytest
from msgspec.structs import replace

from radtune.core.files import data_folder_for
from support.replayed_install import ReplayedInstall, make_graph
from support.standins import png, write, write_json


@pytest.fixture
def replayed(tmp_path, pc, radtune):
    with ReplayedInstall(tmp_path).replaying() as install:
        pc.return_value = install.machine.evidence
        radtune("setup", install.root, "--yes", "--no-probe")
        yield install


def test_a_driver_change_brings_the_banner_and_one_click_rechecks(replayed, open_window, pc):
    ui = open_window()
    ui.click("Tuning", "Start tuning", "Apply")
    assert "times as fast" in ui.text
    assert "Changed since" not in ui.text
    card, *others = pc.return_value.adapters
    pc.return_value = replace(pc.return_value, adapters=(replace(card, driver="32.0.22001.1000"), *others))
    ui = open_window()
    assert "driver 32.0.21045.1000 to 32.0.22001.1000" in ui.text
    ui.click("Re-check now", "Apply")
    assert ui.window.navigator.place == "home"
    assert "Changed since" not in ui.text


def test_a_workflow_with_custom_nodes_is_not_preselected(replayed, open_window):
    png(replayed.root / "output/new.png", prompt=json.dumps(make_graph("a", "Render", "Glow")))
    ui = open_window()
    ui.click("Tuning", "Start tuning")
    assert replayed.executed_models == {"built-in"}
    ui.click("Other runs", "My own workflow", "Start tuning")
    assert "Glow" in replayed.executed_nodes


def test_an_output_node_that_computes_needs_its_own_tick(replayed, open_window):
    sampler = "Sampler & <b>preview"
    png(replayed.root / "output/new.png", prompt=json.dumps(make_graph("a", sampler)))
    ui = open_window()
    ui.click("Tuning", "My own workflow", "Start tuning")
    assert replayed.executed_nodes == set()
    assert not ui.button("Run Sampler").isChecked()
    ui.click(
        "Choose another workload", "My own workflow", "Start tuning", "Run Sampler", "Start tuning", "Apply"
    )
    assert sampler in replayed.executed_nodes
    replayed.update_torch()
    ui.click("Home", "Re-check now", "Apply")
    assert "Changed since" not in ui.text


def test_home_is_not_green_until_every_applied_workflow_is_rechecked(
    replayed, open_window, radtune, tmp_path
):
    for model in "ab":
        path = write_json(tmp_path / f"{model}.json", make_graph(model))
        radtune("tune", replayed.root, "--workflow", path, "--budget", "1", "--apply")
        replayed.update_comfyui()
    ui = open_window()
    assert "Needs a re-check" in ui.text
    replayed.executed_models.clear()
    ui.click("Re-check now", "Apply")
    assert replayed.executed_models == {"a.safetensors", "b.safetensors"}
    assert "Needs a re-check" not in ui.text


def test_home_and_tuning_name_a_damaged_result_and_show_the_rest(replayed, open_window, radtune):
    radtune("tune", replayed.root, "--budget", "1", "--apply")
    write(data_folder_for(replayed.root), {"results/2026-01-01T100000.json": "", "unfinished-task.json": ""})
    ui = open_window()
    assert "Not tuned yet" not in ui.text
    assert "2026-01-01T100000.json" in ui.text
    assert "interrupted" not in ui.text
    ui.click("Tuning")
    assert ("2026-01-01T100000.json" in ui.text, ui.window.primary.text()) == (True, "Start tuning")


def test_cancelling_and_closing_in_the_middle_of_tuning(replayed, open_window):
    waiting = []
    replayed.meddle = lambda _, job: (waiting.append(job), job.sleep(600))
    ui = open_window()
    ui.click("Tuning")
    ui.click("Start tuning", wait=False)
    ui.until(lambda: waiting)
    ui.click("Cancel")
    ui.click("Resume tuning", wait=False)
    ui.until(lambda: len(waiting) == 2)
    ui.close_in_the_middle()
    later = open_window()
    later.click("Go on tuning")
    assert later.window.primary.text() == "Resume tuning"
