"""Real architectures with seeded weights, saved as files that ComfyUI's stock loaders accept."""

import contextlib
import inspect
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

Weights = dict[str, Any]


def write_model(name: str, models: Path) -> None:
    folder, build = _MODELS[name]
    path = models / folder / f"{name}.safetensors"
    safetensors.torch.save_file(build(), str(path.with_suffix(".part")))
    path.with_suffix(".part").replace(path)


def _seeded(architecture: Callable[[], Any]) -> Weights:
    """Scaled so that activations neither vanish nor overflow, and a fault in any layer reaches the output."""
    with torch.device("meta"), _whole_layers():
        shapes = {name: tensor.shape for name, tensor in architecture().state_dict().items()}
    weights = {}
    for name, shape in shapes.items():
        noise = torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
        if len(shape) > 1:
            weights[name] = (noise * shape[1:].numel() ** -0.5).half()
        else:
            weights[name] = (noise * 0.02 + float(name.endswith(("weight", "scale")))).half()
    return weights


@contextlib.contextmanager
def _whole_layers() -> Iterator[None]:
    """Under dynamic VRAM, ComfyUI's linear layers have no weights until a file gives them some."""
    memory: Any = sys.modules.get("comfy.memory_management")
    if dynamic := getattr(memory, "aimdo_enabled", False):
        memory.aimdo_enabled = False
    try:
        yield
    finally:
        if dynamic:
            memory.aimdo_enabled = True


def _unet(channel_mult: list[int], depths: list[int], blocks: int = 2, **variant: Any) -> Weights:
    from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

    return _seeded(
        lambda: UNetModel(
            image_size=32,
            in_channels=4,
            out_channels=4,
            model_channels=320,
            channel_mult=channel_mult,
            num_res_blocks=[blocks] * len(channel_mult),
            use_spatial_transformer=True,
            transformer_depth=[depth for depth in depths for _ in range(blocks)],
            transformer_depth_middle=max(depths),
            transformer_depth_output=[depth for depth in depths for _ in range(blocks + 1)],
            legacy=False,
            **(variant or {"context_dim": 768, "num_heads": 8}),
        )
    )


def _sdxl() -> Weights:
    return _unet(
        [1, 2, 4],
        [0, 2, 10],
        context_dim=2048,
        num_head_channels=64,
        use_linear_in_transformer=True,
        num_classes="sequential",
        adm_in_channels=2816,
    )


def _flux() -> Weights:
    """Flux's full width, with 3 of its 57 blocks."""
    import comfy.ops
    from comfy.ldm.flux.model import Flux

    newer: dict[str, Any] = {"txt_ids_dims": []} if "txt_ids_dims" in inspect.getsource(Flux) else {}
    return _seeded(
        lambda: Flux(
            in_channels=16,
            out_channels=16,
            vec_in_dim=768,
            context_in_dim=4096,
            hidden_size=3072,
            mlp_ratio=4.0,
            num_heads=24,
            depth=1,
            depth_single_blocks=2,
            axes_dim=[16, 56, 56],
            theta=10000,
            patch_size=2,
            qkv_bias=True,
            guidance_embed=True,
            operations=comfy.ops.disable_weight_init,
            **newer,
        )
    )


def _vae(channels: int) -> Weights:
    from comfy.ldm.models.autoencoder import AutoencoderKL

    config = {
        "double_z": True,
        "z_channels": channels,
        "resolution": 256,
        "in_channels": 3,
        "out_ch": 3,
        "ch": 128,
        "ch_mult": [1, 2, 4, 4],
        "num_res_blocks": 2,
        "attn_resolutions": [],
    }
    weights = _seeded(lambda: AutoencoderKL(ddconfig=config, embed_dim=channels))
    weights["decoder.conv_out.weight"] *= 0.5  # Keeps pixels from clipping, which would hide errors.
    return weights


def _esrgan() -> Weights:
    from spandrel.architectures.ESRGAN import ESRGAN

    weights = _seeded(ESRGAN)
    network = ESRGAN()
    network.load_state_dict(weights)
    # The plain convolution, so that a faulty library cannot shape the model that is to expose it.
    with torch.backends.mkldnn.flags(enabled=False):
        sample = network(torch.rand(1, 3, 12, 12, generator=torch.Generator().manual_seed(0)))
    *_, last_weight, last_bias = weights
    mean, gain = sample.mean(dim=(0, 2, 3)), 0.12 / sample.std(dim=(0, 2, 3))
    weights[last_weight] = weights[last_weight].float() * gain.view(-1, 1, 1, 1)
    weights[last_bias] = (weights[last_bias].float() - mean) * gain + 0.5
    return weights


_MODELS: dict[str, tuple[str, Callable[[], Weights]]] = {
    "sd15": ("diffusion_models", lambda: _unet([1, 2, 4, 4], [1, 1, 1, 0])),
    "sd15-small": ("diffusion_models", lambda: _unet([1, 2], [1, 1], blocks=1)),
    "sdxl": ("diffusion_models", _sdxl),
    "flux": ("diffusion_models", _flux),
    "sd-vae": ("vae", lambda: _vae(4)),
    "flux-vae": ("vae", lambda: _vae(16)),
    "esrgan": ("upscale_models", _esrgan),
}
