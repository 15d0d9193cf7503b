"""Drive a real ComfyUI as a user would, and see which back end its convolutions use."""

import json
import subprocess
from pathlib import Path

import cpu_comfyui
from radtune.catalog.resources import NODE_SOURCE
from radtune.comfy.install import locate
from radtune.tuning.graphs import node
from support.standins import write

# Stands in for the user's models and their text encoder.
USERS_NODES = """
import torch
class Prompt:
    FUNCTION, RETURN_TYPES = "run", ("CONDITIONING",)
    INPUT_TYPES = classmethod(lambda _: {"required": {"width": ("INT",)}})
    def run(self, width):
        tokens = torch.randn(1, 77, width, generator=torch.Generator().manual_seed(1))
        pooled = tokens[:, 0, : 1280 if width == 2048 else 768]
        return ([[tokens, {"pooled_output": pooled, "guidance": 4.0}]],)
NODE_CLASS_MAPPINGS = {"Prompt": Prompt}
"""
MAKE_MODELS = f"""
import pathlib, runpy, sys, comfy.options; comfy.options.enable_args_parsing()
write_model = runpy.run_path({str(NODE_SOURCE / "trial" / "models.py")!r})["write_model"]
for name in sys.stdin.read().split():
    write_model(name, pathlib.Path("models"))
"""


def stock_depot(depot):
    """With the real ComfyUI and the real wheels. Returns the options that install them."""
    for wheel in cpu_comfyui.wheelhouse():
        index = depot.mirror.list_wheel("real", wheel.name, wheel)
    files = cpu_comfyui.source_files()
    files["requirements.txt"] += b"\nrequests\n"
    depot.repositories.commit("real", files, "v0.3.75")
    sources = ["--index", index, "--torch-index", index, "--comfyui", depot.repositories.url("real")]
    return ["--catalog", depot.catalog, *sources]


def add_models(root, names=("sd15-small", "sd-vae", "esrgan")):
    write(root, {"custom_nodes/users_nodes.py": USERS_NODES})
    command = [locate(root).python, "-B", "-c", MAKE_MODELS, "--cpu"]
    subprocess.run(command, cwd=root, check=True, capture_output=True, input=" ".join(names).encode())


def sampler(model, latent, *, seed=0, steps=1, cfg=1.0, denoise=1.0):
    links = {
        "model": [model, 0],
        "positive": ["text", 0],
        "negative": ["text", 0],
        "latent_image": [latent, 0],
    }
    return node(
        "KSampler",
        seed=seed,
        steps=steps,
        cfg=cfg,
        sampler_name="euler",
        scheduler="normal",
        denoise=denoise,
        **links,
    )


def picture(seed=0, pixels=32):
    """A user's workflow: stock nodes, but for the prompt."""
    return {
        "unet": node("UNETLoader", unet_name="sd15-small.safetensors", weight_dtype="default"),
        "vae": node("VAELoader", vae_name="sd-vae.safetensors"),
        "esrgan": node("UpscaleModelLoader", model_name="esrgan.safetensors"),
        "text": node("Prompt", width=768),
        "empty": node("EmptyLatentImage", width=pixels, height=pixels, batch_size=1),
        "sample": sampler("unet", "empty", seed=seed),
        "decode": node("VAEDecode", vae=["vae", 0], samples=["sample", 0]),
        "upscale": node("ImageUpscaleWithModel", upscale_model=["esrgan", 0], image=["decode", 0]),
        "encode": node("VAEEncode", vae=["vae", 0], pixels=["decode", 0]),
        "keep": node("SaveLatent", samples=["encode", 0], filename_prefix="test"),
        "save": node("SaveImage", images=["upscale", 0], filename_prefix="test"),
    }


class Watched:
    def __init__(self, root, monkeypatch):
        self.root, self._folder, self._taken = root, root.parent, 0
        monkeypatch.setenv("TEST_FOLDER", str(self._folder))
        with (root / "nodes.py").open("a") as nodes:
            nodes.write("\n" + Path(__file__).with_name("conv_faults.py").read_text())
        self.spoil({})

    def spoil(self, faults):
        (self._folder / "faults.json").write_text(json.dumps(faults))

    def take_log(self):
        log = self._folder / "convolutions.log"
        lines = log.read_text().splitlines() if log.exists() else []
        entries, self._taken = [json.loads(line) for line in lines[self._taken :]], len(lines)
        return entries

    def generate(self, client, seed, pixels=32):
        """Make a picture. Returns oneDNN's states in each stage, and the file."""
        (image,) = client.run(picture(seed, pixels), 600).outputs["save"]["images"]
        states = {}
        for stage, on, *_ in self.take_log():
            states.setdefault(stage, []).append(on)
        return states, self.root / "output" / image["filename"]
