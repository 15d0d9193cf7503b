"""Two small trained models from Hugging Face, and a workflow that runs them. For the demo and the tests."""

import functools
import shutil
import subprocess
from pathlib import Path
from typing import Any

import cpu_comfyui

DENOISER, VAE = "google/ddpm-cifar10-32", "stabilityai/sd-vae-ft-mse"
_WEIGHTS_FILE = "diffusion_pytorch_model.safetensors"
_DOWNLOAD_SCRIPT = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))"


def add_trained_models(install: Path) -> None:
    for repository, filename, destination in (
        (DENOISER, _WEIGHTS_FILE, "diffusion_models/ddpm-cifar10-32.safetensors"),
        (DENOISER, "config.json", "diffusion_models/ddpm-cifar10-32.json"),
        (VAE, _WEIGHTS_FILE, "vae/sd-vae-ft-mse.safetensors"),
    ):
        shutil.copyfile(_download_file(repository, filename), install / "models" / destination)
    shutil.copy(Path(__file__).with_name("trained_nodes.py"), install / "custom_nodes")


def build_workflow(seed: int = 0, steps: int = 20, batch_size: int = 4, pixels: int = 128) -> dict[str, Any]:
    """Sample a grid of 32 px images, scale it to `pixels`, and pass it through the VAE."""
    sampler = {"seed": seed, "steps": steps, "cfg": 1.0, "sampler_name": "dpmpp_2m", "scheduler": "normal"}
    links = {"model": ["ddpm", 0], "positive": ["ddpm", 1], "negative": ["ddpm", 1]}
    size = {"width": pixels, "height": pixels, "crop": "disabled"}
    nodes: dict[str, tuple[str, dict[str, Any]]] = {
        "ddpm": ("DDPMLoader", {"model_name": "ddpm-cifar10-32.safetensors", "batch_size": batch_size}),
        "vae": ("VAELoader", {"vae_name": "sd-vae-ft-mse.safetensors"}),
        "sample": ("KSampler", {**sampler, **links, "latent_image": ["ddpm", 2], "denoise": 1.0}),
        "grid": ("DDPMImage", {"samples": ["sample", 0]}),
        "scale": ("ImageScale", {"image": ["grid", 0], "upscale_method": "lanczos", **size}),
        "encode": ("VAEEncode", {"pixels": ["scale", 0], "vae": ["vae", 0]}),
        "decode": ("VAEDecode", {"samples": ["encode", 0], "vae": ["vae", 0]}),
        "save": ("SaveImage", {"images": ["decode", 0], "filename_prefix": "trained"}),
    }
    return {key: {"class_type": class_type, "inputs": inputs} for key, (class_type, inputs) in nodes.items()}


@functools.cache
def _download_file(repository: str, filename: str) -> Path:
    """Uses the client in ComfyUI's environment, which keeps its own cache."""
    command = [cpu_comfyui.prepare_environment(), "-c", _DOWNLOAD_SCRIPT, repository, filename]
    return Path(subprocess.check_output(command, text=True).strip())
