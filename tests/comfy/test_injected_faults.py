"""Faults injected into real ComfyUI. Each would win on time, since the right setting is slowed."""

import io
import json
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace
from PIL import Image, ImageChops

from radtune.catalog.knobs import knob_table
from radtune.comfy.install import locate
from radtune.core.files import data_folder
from radtune.tuning.graphs import node
from radtune.tuning.previews import load_previews
from radtune.tuning.store import find_result
from support.real_comfyui import add_models, picture, sampler
from support.standins import png, write, write_json

STAGES = ("sampling", "vae_decode", "upscale")


def libraries(answer):
    return {choice["stage"]: choice["setting"].get("library", "on") for choice in answer["choices"]}


def causes(answer):
    return {rejected["stage"]: rejected["sentence"] for rejected in answer["rejected"]}


def unlike(pair):
    reference, image = (Image.open(io.BytesIO(data)) for data in (pair.reference, pair.image))
    assert len(set(reference.tobytes())) > 1
    return max(high for _, high in ImageChops.difference(reference, image).getextrema()) > 8


@pytest.fixture
def workflow(comfyui, tmp_path):
    add_models(comfyui.root)
    return write_json(tmp_path / "workflow.json", picture())


@pytest.mark.parametrize(
    "faults",
    [
        {"nan": "not numbers", "error": "find an engine", "crash": "exit code 5"},
        {"noise": "image is wrong", "after reload": "image is wrong", "corner": "image is wrong"},
    ],
    ids=["loud", "silent"],
)
def test_a_broken_default_is_replaced_by_a_slower_setting(radtune, comfyui, small_suite, faults):
    slow = {f"{stage} off": "slow" for stage in STAGES}
    comfyui.spoil(slow | {f"{stage} on": fault for stage, fault in zip(STAGES, faults, strict=True)})
    answer = radtune("tune", comfyui.root, "--budget", "1")
    assert (libraries(answer), answer["was_broken"]) == (dict.fromkeys(STAGES, "off"), True)
    assert [cause in causes(answer)[stage] for stage, cause in zip(STAGES, faults.values(), strict=True)] == [
        True
    ] * 3
    assert not (comfyui.root / "custom_nodes/radtune_node").exists()
    previews = load_previews(comfyui.root, find_result(comfyui.root, None))
    drawn = [fault for fault in faults if fault not in ("error", "crash")]
    assert [[unlike(pair) for pair in kind.values()] for kind in (previews.tuned, previews.rejected)] == [
        [False] * 3,
        [True] * len(drawn),
    ]


def test_a_rival_that_is_wrong_only_after_a_reload_is_not_chosen(radtune, comfyui, workflow):
    comfyui.spoil({"vae_decode on": "slow", "vae_decode off": "after reload", "sampling on": "slow"})
    answer = radtune("tune", comfyui.root, "--workflow", workflow, "--yes", "--budget", "1")
    assert (libraries(answer)["vae_decode"], libraries(answer)["sampling"]) == ("on", "off")
    assert (list(causes(answer)), answer["speedup"] > 1) == (["vae_decode"], True)


CACHE_NODES = """
def build_cache():
    last = []
    def compute_once(compute, x):
        if not last or not last[0].equal(x):
            last[:] = x, compute()
        return last[1]
    return compute_once

class Cache:
    FUNCTION, RETURN_TYPES = "run", ("MODEL",)
    INPUT_TYPES = classmethod(lambda _: {"required": {"model": ("MODEL",), "kind": ("STRING",)}})
    def run(self, model, kind):
        model, cache, network = model.clone(), build_cache(), model.model.diffusion_model
        def wrap(run, x, *args, **kwargs):
            return cache(lambda: run(x, *args, **kwargs), x)
        if kind == "wrapper":
            model.add_wrapper("diffusion_model", wrap)
        else:
            forward = type(network).forward.__get__(network)
            model.add_object_patch("diffusion_model.forward", lambda *a, **k: wrap(forward, *a, **k))
        return (model,)
NODE_CLASS_MAPPINGS = {"Cache": Cache}
"""


def test_a_patch_that_caches_does_not_hide_a_wrong_image_from_the_tuner(radtune, comfyui, tmp_path):
    """A wrapper is left out of the races. A replaced method cannot be, so its site is left alone."""
    add_models(comfyui.root, ["sd15-small"])
    write(comfyui.root, {"custom_nodes/cache.py": CACHE_NODES})
    graph = {key: picture()[key] for key in ("unet", "text")}
    for kind, pixels in (("wrapper", 32), ("object", 64)):
        graph |= {
            f"{kind} model": node("Cache", model=["unet", 0], kind=kind),
            f"{kind} latent": picture(pixels=pixels)["empty"],
            f"{kind} sample": sampler(f"{kind} model", f"{kind} latent"),
            f"{kind} save": node("SaveLatent", samples=[f"{kind} sample", 0], filename_prefix="test"),
        }
    comfyui.spoil({"sampling on": "corner"})

    workflow = write_json(tmp_path / "workflow.json", graph)
    answer = radtune("tune", comfyui.root, "--workflow", workflow, "--yes", "--budget", "1")

    assert [(c["label"], c["setting"], c["why"]) for c in answer["choices"]] == [
        ("SD15 sampling at 32x32", {"library": "off"}, "correctness")
    ]
    assert any("64x64" in r["sentence"] and "model patch" in r["sentence"] for r in answer["rejected"])


def test_with_no_reference_at_full_size_a_wrong_image_is_still_caught(radtune, comfyui, small_suite):
    comfyui.spoil({"vae_decode off": "memory", "vae_decode on": "corner", "upscale off": "memory"})
    png(comfyui.root / "output/its models are gone.png", prompt=json.dumps(picture()))
    answer = radtune("tune", comfyui.root, "--budget", "1", "--yes")
    assert "built-in" in answer["workload"]
    assert list(libraries(answer)) == ["sampling", "upscale"]
    assert any("VAE decode at 64x64 has no setting that is known to work" in note for note in answer["notes"])
    assert [trial["compared"] for trial in answer["trials"] if trial["stage"] == "upscale"] == [True, True]


def test_each_find_mode_gets_its_own_process_and_database_and_a_hang_is_cut_off(
    radtune, comfyui, workflow, monkeypatch
):
    """There is no MIOpen on a CPU: oneDNN plays it, slowed or hung by the mode in its process."""
    for module in ("tuning.tuner", "tuning.scratch", "tuning.candidates", "setup.launch"):
        monkeypatch.setattr(f"radtune.{module}.connected", lambda *_: ["miopen"])
    modes = replace(knob_table().process[0], routes=("cpu",))
    table = replace(knob_table(), stage=knob_table().stage[:1], process=(modes,))
    for module in ("tuning.search", "tuning.candidates", "setup.tuned"):
        monkeypatch.setattr(f"radtune.{module}.knob_table", lambda: table)
    monkeypatch.setattr("radtune.tuning.bench.LIMIT_FLOOR_SECONDS", 10)
    comfyui.spoil({"upscale off": "slow", "upscale on None": "slow", "upscale on 1": "hang"})

    answer = radtune("tune", comfyui.root, "--workflow", workflow, "--sizes", "many", "--apply", "--yes")

    first_process = {}
    for _, _, mode, database, pid in comfyui.take_log():
        first_process.setdefault(mode, (database, pid))
    assert list(first_process) == [None, "2", "1"]
    assert [len(set(column)) for column in zip(*first_process.values(), strict=True)] == [3, 3]
    assert (answer["find_mode"], libraries(answer)["upscale"]) == ("2", "on")
    assert "did not finish within" in causes(answer)["upscale"]
    assert radtune("launcher", locate(comfyui.root).launcher)["env"]["MIOPEN_FIND_MODE"] == "2"
    assert radtune("setup", comfyui.root, "--dry-run")["steps"] == []


def test_a_killed_run_leaves_no_comfyui_behind_and_resumes_without_its_culprit(radtune, comfyui, workflow):
    write(comfyui.root, {"custom_nodes/off.py": "import torch; torch.backends.mkldnn.enabled = False"})
    comfyui.spoil({"sampling off": "slow"})
    arguments = ["tune", comfyui.root, "--workflow", workflow, "--yes", "--budget", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "radtune", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as tuner:
        next(line for line in tuner.stdout if "Racing the settings of VAE" in line)
        comfyui.take_log()
        comfyui.spoil({"sampling off": "slow", "upscale on": "hang"})
        while ["upscale", True] not in [entry[:2] for entry in comfyui.take_log()]:
            assert tuner.poll() is None
            time.sleep(0.2)
        children = psutil.Process(tuner.pid).children(recursive=True)
        tuner.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert children
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert not list(data_folder().rglob("*.pt"))

    answer = radtune(*arguments)

    assert "An interrupted run was resumed." in answer["notes"]
    assert [answer["choices"][index]["setting"] for index in (0, 2)] == [{"library": "on"}, {}]
    assert "Radtune was killed" in causes(answer)["upscale"]
    assert ["upscale", True] not in [entry[:2] for entry in comfyui.take_log()]
