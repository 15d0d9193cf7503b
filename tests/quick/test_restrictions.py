"""Pinned and excluded knobs in the real search, and which runs count as one workload."""

import msgspec
import pytest
from msgspec.structs import replace

from radtune.core.errors import BadInputError
from radtune.core.files import save_record
from radtune.tuning.comparison import compare
from radtune.tuning.pinning import narrowed
from radtune.tuning.restrictions import Restrictions, parse_restrictions
from radtune.tuning.results import Result
from radtune.tuning.store import WORKFLOW_FILE, kept_folder, save_result
from support import standins
from support.replay import OWN_PROCESS, Replay, site, values_of
from support.replayed_install import ReplayedInstall

DECODE = site("vae_decode", dtype="fp32 fp16", layout="channels_first channels_last")
MEMORY = values_of("pinned_memory")


@pytest.fixture(autouse=True)
def quick_logbook(monkeypatch):
    monkeypatch.setattr("radtune.tuning.logbook.save_record", lambda *_: None)


def seconds(_, knobs):
    slowed = {"library": "on", "dtype": "fp32", "pinned_memory": "off", "layout": "channels_last"}
    return 2 ** len(slowed.items() & knobs.items())


def test_a_slower_pin_is_kept_and_an_excluded_knob_is_never_tried(tmp_path):
    lab = Replay([DECODE], seconds)
    confirmed = lab.tune(tmp_path, restrictions=Restrictions({"library": "on"}, ("dtype",)))
    assert (lab.chosen, confirmed.speedup) == ({"vae_decode": {"library": "on"}}, pytest.approx(0.5, rel=0.1))
    assert {knobs["dtype"] for _, knobs in lab.tried} == {"fp32"}


def test_a_pin_with_a_wrong_image_is_dropped_alone(tmp_path):
    lab = Replay([DECODE], seconds, lambda _, k: "wrong" if k["library"] == "on" else None)
    lab.tune(tmp_path, restrictions=Restrictions({"library": "on", "layout": "channels_last"}))
    assert lab.chosen == {"vae_decode": {"dtype": "fp16", "layout": "channels_last"}}


def test_a_right_image_comes_before_an_exclusion(tmp_path):
    lab = Replay(
        [site("upscale", library="on off")],
        lambda *_: 1,
        lambda _, k: "wrong" * (k["library"] == "on") or None,
    )
    lab.tune(tmp_path, restrictions=Restrictions(excluded=("library",)))
    assert lab.chosen == {"upscale": {"library": "off"}}


@pytest.mark.parametrize(("fault", "process"), [(None, {"pinned_memory": "off"}), ("wrong", {})])
def test_a_launcher_pin_needs_no_budget_but_a_right_image(tmp_path, fault, process):
    lab = Replay([site("upscale")], seconds, lambda _, k: fault if k["pinned_memory"] == "off" else None)
    pins = Restrictions({"pinned_memory": "off"})
    candidates = narrowed(pins, MEMORY, MEMORY, OWN_PROCESS)
    assert lab.tune(tmp_path, budget=1, restrictions=pins, candidates=candidates).lineup.process == process


def test_launcher_knobs_that_are_excluded_or_not_on_offer():
    assert narrowed(Restrictions(excluded=("pinned_memory",)), MEMORY, MEMORY, OWN_PROCESS) == []
    with pytest.raises(BadInputError, match="does not offer MIOpen find mode NORMAL"):
        narrowed(Restrictions({"find_mode": "1"}), MEMORY, MEMORY, OWN_PROCESS)


@pytest.mark.parametrize(
    ("pins", "excluded", "message"),
    [
        (["library"], [], "KNOB=VALUE"),
        (["library=on", "library=off"], [], "two values"),
        (["library=on"], ["library"], "both pinned and excluded"),
        (["attention=pytorch"], [], "It can be: sub_quad, split, flash"),
        ([], ["threads"], "no knob threads"),
    ],
)
def test_a_pin_that_cannot_work_is_refused(pins, excluded, message):
    with pytest.raises(BadInputError, match=message):
        parse_restrictions(pins, excluded).require_known("zluda")


def test_the_command_line_pins_and_a_recheck_keeps_the_pin(radtune, tmp_path, monkeypatch):
    with ReplayedInstall(tmp_path).replaying() as install:
        monkeypatch.setattr("radtune.cli.tuning.detect", lambda: install.machine)
        answer = radtune("tune", install.root, "--budget", "1", "--pin", "library=on", "--exclude", "dtype")
        again = radtune("tune", install.root, "--recheck")
        assert "leave out" in radtune("tune", install.root, "--recheck", "--pin", "tile=off", code=2)["error"]
    for run in (answer, again):
        assert run["restrictions"] == {"pinned": {"library": "on"}, "excluded": ["dtype"]}
        assert [choice["setting"].get("library") for choice in run["choices"]] == ["on", None, "on"]


def test_own_workflows_compare_across_seeds_but_not_across_steps(tmp_path):
    sample = msgspec.json.decode((standins.SAMPLES / "format-2/result.json").read_bytes(), type=Result)

    def tuned(name, **inputs):
        root, run = standins.comfyui_code(tmp_path / name), replace(sample, workload="your workflow")
        save_result(root, run)
        save_record(kept_folder(root, run) / WORKFLOW_FILE, {"1": {"class_type": "K", "inputs": inputs}})
        return root

    one = tuned("one", seed=1, steps=20)
    assert compare(one, tuned("two", seed=2, steps=20)).faster is None
    with pytest.raises(BadInputError, match="on another workflow"):
        compare(one, tuned("three", seed=1, steps=30))
    with pytest.raises(BadInputError, match="has not been tuned yet"):
        compare(one, standins.comfyui_code(tmp_path / "four"))
