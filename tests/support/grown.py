"""What years of use leave in an install. Scale 1 is the usual size, and 10 a hoarder's."""

import io
import json
import random

from PIL import Image, PngImagePlugin

from log_benchmark import JOB, write_log
from radtune.core.files import data_folder_for
from radtune.tuning.graphs import node
from support.bundles import git_folder
from support.standins import SAMPLES, write

KERNEL_BYTES = 2**19
# Every job prints a prompt of its own, which is the most work for redaction.
JOBS = "".join(f"{JOB}a photo of otter number {number} asleep on a sofa\n" for number in range(3000))
_SIMPLEST = {"empty": node("EmptyImage"), "save": node("SaveImage", images=["empty", 0])}


def padded(graph, nodes):
    """With a chain of light nodes before the saved image, which all have to run."""
    graph, last = dict(graph), graph["save"]["inputs"]["images"]
    for number in range(nodes - len(graph)):
        graph[f"pad{number}"], last = node("ImageInvert", image=last), [f"pad{number}", 0]
    return graph | {"save": node("SaveImage", images=last, filename_prefix="test")}


def add_files(root, scale, graph=_SIMPLEST):
    notes, image = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("prompt", json.dumps(padded(graph, 50 * scale)))
    Image.new("RGB", (8, 8)).save(image, "png", pnginfo=notes)
    write(root, {f"models/loras/{number}.safetensors": "" for number in range(1000 * scale)})
    write(root, {f"output/ComfyUI_{number}.png": image.getvalue() for number in range(1000 * scale)})
    for number in range(20 * scale):
        pack = write(root / f"custom_nodes/pack-{number}", {"__init__.py": "NODE_CLASS_MAPPINGS = {}"})
        git_folder(pack, f"https://example.org/pack-{number}.git")


def add_past(root, scale):
    """Changes, tuning runs and logs. The newest log has a failure in its middle."""
    entry = (SAMPLES / "format-1/entry.json").read_bytes()
    result = json.loads((SAMPLES / "format-2/result.json").read_bytes())
    made = len(list(root.glob(".radtune/journal/*")))
    for number in range(made + 1, 10 * scale + 1):
        write(root, {f".radtune/journal/{number}/entry.json": entry})
    for number in range(10 * scale):
        write(data_folder_for(root), {f"results/{number:03}.json": json.dumps(result)})
    (root / "user").mkdir(exist_ok=True)
    for name in ("comfyui.prev2.log", "comfyui.prev.log"):
        write_log(root / "user" / name, JOBS, "utf-8", 1)
    write_log(root / "user" / "comfyui.log", JOBS, "utf-8", 10 * scale)


def kernel_files(count):
    seeded = random.Random(count)
    code = seeded.randbytes(KERNEL_BYTES)  # Real kernels are much alike, and pack 30 to 70 times smaller.
    return {f"library/k{number}.hsaco": seeded.randbytes(2**13) + code[2**13 :] for number in range(count)}
