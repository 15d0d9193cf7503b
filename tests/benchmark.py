"""The tuner on real ComfyUI: against stock and the peers' presets, against a sweep, and against noise alone.
And what the node itself costs.

Run with nothing else going on: python tests/benchmark.py presets|sweep|noise|overhead [--install DIR]
"""

import argparse
import contextlib
import itertools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from unittest import mock

import psutil
from msgspec.structs import replace
from PIL import Image, ImageChops, ImageStat

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import cpu_comfyui
from generate_picture import launched, serving
from radtune.catalog.knobs import StageKnob, knob_table
from radtune.catalog.tuning import STAGE_NAMES
from radtune.comfy.install import locate
from radtune.core.files import encode_record
from radtune.core.progress import Job
from radtune.machine.detect import detect
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.tuning.bench import Bench, Terms
from radtune.tuning.graphs import node
from radtune.tuning.lab import Lab
from radtune.tuning.logbook import Logbook
from radtune.tuning.node_files import node_files
from radtune.tuning.pace import Pace
from radtune.tuning.places import places_of
from radtune.tuning.policy import Policy
from radtune.tuning.records import Config, Rule
from radtune.tuning.scratch import Scratch
from radtune.tuning.tuner import run_search
from radtune.tuning.workflow import open_workflow
from radtune.tuning.workloads import load_workflow
from support.real_comfyui import add_models, picture, sampler
from support.standins import write, write_json

ROUNDS = 3
# Each peer's default flags, less those that name an address or a GPU.
PRESETS = {
    "stock": "",
    "ComfyUI-Zluda": "--use-quad-cross-attention --reserve-vram 0.9 "
    "--disable-async-offload --disable-pinned-memory",
    "comfyui-rocm": "--cache-none --disable-smart-memory --disable-pinned-memory",
    "Stability Matrix": "--use-pytorch-cross-attention --preview-method auto --disable-xformers",
}
NOISE = """
import random, time
while True:
    end = time.time() + random.uniform(0.05, 1.5)
    while time.time() < end:
        pass
    time.sleep(random.uniform(0.05, 1.5))
"""


def resized(kind, method, side, **source):
    return node(kind, upscale_method=method, width=side, height=side, crop="disabled", **source)


def workflow(model, pixels, steps, *, cfg=1.0, upscale_from=None, hires=None):
    flux = model == "flux"
    graph = {
        "unet": node("UNETLoader", unet_name=f"{model}.safetensors", weight_dtype="default"),
        "vae": node("VAELoader", vae_name=f"{'flux' if flux else 'sd'}-vae.safetensors"),
        "text": node("Prompt", width={"flux": 4096, "sdxl": 2048}.get(model, 768)),
        "empty": node("EmptyLatentImage", width=pixels, height=pixels, batch_size=1),
        "sample": sampler("unet", "empty", steps=steps, cfg=cfg),
    }
    if hires:
        graph["larger"] = resized("LatentUpscale", "bilinear", hires, samples=["sample", 0])
        graph["refine"] = sampler("unet", "larger", steps=steps, cfg=cfg, denoise=0.5)
    graph["decode"] = node("VAEDecode", vae=["vae", 0], samples=["refine" if hires else "sample", 0])
    if upscale_from:
        graph["smaller"] = resized("ImageScale", "area", upscale_from, image=["decode", 0])
        graph["esrgan"] = node("UpscaleModelLoader", model_name="esrgan.safetensors")
        graph["upscale"] = node("ImageUpscaleWithModel", upscale_model=["esrgan", 0], image=["smaller", 0])
    return graph | {
        "save": node("SaveImage", images=["upscale" if upscale_from else "decode", 0], filename_prefix="b")
    }


WORKFLOWS = {
    "SD1.5, 256 px, 2 steps": workflow("sd15", 256, 2),
    "Reduced SD1.5, 128 px then 320 px, 1 step each": workflow("sd15-small", 128, 1, hires=320),
    "Flux-like, 192 px, 2 steps, 4x upscale from 96 px": workflow("flux", 192, 2, upscale_from=96),
}
GPU_WORKFLOWS = {
    "SD1.5, 512 px, 20 steps, 4x upscale": workflow("sd15", 512, 20, cfg=1.5, upscale_from=512),
    "SDXL, 1024 px, 20 steps": workflow("sdxl", 1024, 20, cfg=1.5),
}
SWEPT = workflow("sd15-small", 144, 1, upscale_from=48)
SPACE = {
    "sampling": [a | b for a in ({}, {"attention": "pytorch"}) for b in ({}, {"convolution": "winograd"})],
    "vae_decode": [{}, {"library": "off"}, {"convolution": "winograd"}, {"layout": "channels_last"}],
    "upscale": [a | b for a in ({}, {"convolution": "winograd"}) for b in ({}, {"layout": "channels_last"})],
}
PROCESSES = [{}, {"huge_pages": "on"}]


def radtune(*args):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "radtune", *map(str, args), "--json"], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout), time.perf_counter() - started


def tune(root, graph, *options):
    return radtune(
        "tune", root, "--workflow", write_json(root.parent / "workflow.json", graph), "--yes", *options
    )


def seeded(graph, seed):
    return {
        k: n | {"inputs": n["inputs"] | {"seed": seed}} if "seed" in n["inputs"] else n
        for k, n in graph.items()
    }


def decibels(one, other):
    with Image.open(one) as a, Image.open(other) as b:
        error = statistics.mean(rms**2 for rms in ImageStat.Stat(ImageChops.difference(a, b)).rms)
    return 10 * math.log10(255**2 / error) if error else math.inf


def ratio(slower, faster):
    return statistics.median(a / b for a, b in zip(slower, faster, strict=True))


def _newest_child():
    return max(psutil.Process().children(recursive=True), key=psutil.Process.create_time)


def on_cpu(root):
    return radtune("setup", root, "--dry-run")[0]["route"] == "cpu"


def add_models_of(root, *graphs):
    inputs = (str(value) for graph in graphs for n in graph.values() for value in n["inputs"].values())
    add_models(root, {Path(name).stem for name in inputs if name.endswith(".safetensors")})


def by_outside_clock(root, graph, peers):
    """A live server for each side, taking turns. The clock runs from the request to the saved image."""
    plain = [
        locate(root).python,
        "main.py",
        *["--cpu"] * on_cpu(root),
        "--disable-all-custom-nodes",
        "--whitelist-custom-nodes",
        "users_nodes.py",
    ]
    times, images = {}, {}
    with contextlib.ExitStack() as stack:
        servers = {name: serving([*plain, *PRESETS[name].split()], root) for name in peers} | {
            "tuned": launched(root)
        }
        # Asking often, or another side's clean-up after its turn, would take a core from the side being
        # timed.
        stack.enter_context(mock.patch("radtune.comfy.server._POLL_SECONDS", 0.5))
        sides = [(name, stack.enter_context(server)[0], _newest_child()) for name, server in servers.items()]
        for seed in range(ROUNDS + 1):
            for name, client, own in sides[:: -1 if seed % 2 else 1]:
                for *_, process in sides:
                    process.resume() if process is own else process.suspend()
                time.sleep(1)
                started = time.time()
                (image,) = client.run(seeded(graph, seed + 1), 3600).outputs["save"]["images"]
                images.setdefault(name, []).append(saved := root / "output" / image["filename"])
                times.setdefault(name, []).append(saved.stat().st_mtime - started)
    return {name: seconds[1:] for name, seconds in times.items()}, min(
        map(decibels, images["stock"], images["tuned"], strict=True)
    )


def presets(root):
    workflows = WORKFLOWS if on_cpu(root) else GPU_WORKFLOWS
    add_models_of(root, *workflows.values())
    gains = []
    for title, graph in workflows.items():
        result, seconds = tune(root, graph, "--apply")
        times, quality = by_outside_clock(root, graph, PRESETS)
        radtune("undo", root, "--yes")
        ratios = {name: ratio(times[name], times["tuned"]) for name in PRESETS}
        gains.append(min(ratios.values()))
        print(
            f"{title}: tuned in {seconds:.0f} s to {statistics.median(times['tuned']):.2f} s, "
            f"{quality:.0f} dB from stock"
        )
        print("  " + ", ".join(f"{gain:.2f}x {name}" for name, gain in ratios.items()))
        print(
            f"  claimed {result['speedup']:.2f}x, {result['speedup'] / ratios['stock'] - 1:+.1%} from the "
            f"outside clock; launcher {result['config']['process']}"
        )
        total = sum(statistics.median(choice["before"]) for choice in result["choices"])
        for choice in result["choices"]:
            print(f"  {statistics.median(choice['before']) / total:.0%} {choice['sentence']}", flush=True)
    print(f"Geometric mean over the best preset of each: {statistics.geometric_mean(gains):.2f}x")


@contextlib.contextmanager
def lab_for(root, graph):
    setup = examine(root, detect(), Request(), Job())
    with (
        Scratch(setup, places_of(setup), own_workflow=True, cold=False) as scratch,
        Lab(scratch.command_for, 600, Job()) as lab,
    ):
        load_workflow(
            lab, open_workflow(write_json(root.parent / "workflow.json", graph), setup.install.code)
        )
        yield lab


def warm_time(lab, config):
    while (run := lab.run(config, 600)).cold:
        pass
    return run.seconds


def sweep(root):
    add_models(root)
    result, tuning = tune(root, SWEPT, "--apply")
    same_stack = radtune("tune", root, "--recheck")[1]
    policy = root / "custom_nodes/radtune_node/policy.json"
    write_json(policy, json.loads(policy.read_text()) | {"stamp": {"torch": "an older one"}})
    again, new_stack = radtune("tune", root, "--recheck")
    radtune("undo", root, "--yes")
    print(
        f"Tuning: {tuning:.0f} s for {result['speedup']:.2f}x. Re-check: {same_stack / tuning:.2f} of that "
        f"on the same stack, {new_stack / tuning:.2f} on a changed one, for {again['speedup']:.2f}x",
        flush=True,
    )
    rules = [Rule(**rule) for rule in result["config"]["rules"]]
    combinations = [
        Config(
            process,
            tuple(replace(rule, setting=setting) for rule, setting in zip(rules, settings, strict=True)),
        )
        for process in PROCESSES
        for settings in itertools.product(*(SPACE[rule.stage] for rule in rules))
    ]
    started = time.perf_counter()
    with lab_for(root, SWEPT) as lab:
        swept = sorted(combinations, key=lambda config: warm_time(lab, config))
        sweeping = time.perf_counter() - started
        finalists = [Config(result["config"]["process"], tuple(rules)), *swept[:3]]
        times = [[] for _ in finalists]
        for turn in range(2):
            for index, config in sorted(
                enumerate(finalists), key=lambda f: str(f[1].process), reverse=bool(turn)
            ):
                times[index] += [warm_time(lab, config) for _ in range(ROUNDS + 1)]
    print(f"Sweep of {len(combinations)}: {sweeping:.0f} s. Tuning took {tuning / sweeping:.2f} of that.")
    for name, config, seconds in zip(("tuned", "first", "second", "third"), finalists, times, strict=True):
        noise = statistics.stdev(seconds) / statistics.mean(seconds)
        print(
            f"  {name}: {statistics.median(seconds):.3f} s, noise {noise:.1%}, {config.process} "
            f"{[r.setting for r in config.rules]}"
        )


def noise(root):
    """The real search, with one knob that the node does not know, beside a process that takes a
    core in bursts.
    """
    add_models(root)
    table = replace(knob_table(), stage=(StageKnob("placebo", "{value}"),))
    terms = Terms(
        route="cpu",
        gpu=False,
        miopen=False,
        budget=600,
        first_limit=600,
        images_per_size=1,
        present=Config(),
        start={},
    )
    changed, spreads = 0, []
    with subprocess.Popen([sys.executable, "-c", NOISE]) as other, contextlib.ExitStack() as stack:
        stack.callback(other.kill)
        lab = stack.enter_context(lab_for(root, picture(pixels=16)))
        stack.enter_context(mock.patch("radtune.tuning.search.knob_table", lambda: table))
        reach = lab.next_site
        lab.next_site = lambda *args: (
            (site := reach(*args)) and replace(site, offers={"placebo": list("abcd")})
        )
        for _ in range(20):
            bench = Bench(
                lab, Logbook(root.parent / "logbook.json", "", ""), Pace(600, lab.now, Job()), terms
            )
            lineup = run_search(bench, None)[2].lineup
            bench.logbook.close()
            changed += any(pick.setting for pick in lineup.picks.values())
            spreads += [
                max(t.seconds) / min(t.seconds) for t in bench.trials.values() if len(t.seconds) >= ROUNDS
            ]
    print(
        f"{changed} of 20 runs changed anything. A setting's slowest round was typically "
        f"{statistics.median(spreads):.2f}x its fastest."
    )


def overhead(root, rounds=40):
    """The node with a choice that changes nothing, hooked in and out of one ComfyUI by turns."""
    graph = picture() if on_cpu(root) else workflow("sd15", 512, 20, cfg=1.5, upscale_from=128)
    add_models_of(root, graph)
    rules = [Rule(stage, "", "", 0, {"library": "on"}, {}) for stage in STAGE_NAMES]
    policy = encode_record(Policy(stamp={}, rules=tuple(rules)))
    write(root / "radtune_node", {**node_files(for_trial=False), "policy.json": policy})
    switch = Path(shutil.copy(Path(__file__).with_name("support") / "node_switch.py", root / "custom_nodes"))
    loaders = {key: n for key, n in graph.items() if "Loader" in n["class_type"]}
    times = {True: [], False: []}
    for start, turns in (("first", 0), ("second", rounds + 2)):
        with launched(root) as (client, child):
            loading = float(re.search(r"node loaded in (\S+)", child.output)[1])
            print(f"At the {start} start, the node loads in {loading * 1000:.0f} ms", flush=True)
            for turn in range(turns):
                for hooked in (bool(turn % 2), not turn % 2):
                    # With the loaders beside it, or ComfyUI would drop them from its cache.
                    client.run(loaders | {"switch": node("Switch", hooked=hooked)}, 60)
                    times[hooked].append(client.run(seeded(graph, 2 * turn + hooked), 600).seconds)
    switch.unlink()
    added = [with_node / without - 1 for with_node, without in zip(*times.values(), strict=True)][2:]
    print(
        f"It adds {statistics.mean(added):.2%} (standard error {statistics.stdev(added) / rounds**0.5:.2%}, "
        f"median {statistics.median(added):.2%}) to {statistics.median(times[False]):.2f} s"
    )
    guard = [locate(root).python, root / "radtune_node/stack.py"]
    seconds = statistics.median(timeit.repeat(lambda: subprocess.run(guard, check=True), number=1, repeat=9))
    print(f"The launcher's guard takes {seconds * 1000:.0f} ms")


def main():
    parts = {part.__name__: part for part in (presets, sweep, noise, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--install", type=Path, help="a disposable ComfyUI, on a GPU perhaps; default: the test one"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RADTUNE_HOME"] = folder
        root = options.install or cpu_comfyui.make_install(Path(folder, "ComfyUI"))
        radtune("setup", root, "--yes")
        parts[options.part](root)


if __name__ == "__main__":
    main()
