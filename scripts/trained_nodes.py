"""Custom nodes that run a trained 32 px denoiser under the stock KSampler. For the demo and the tests."""

import json
from pathlib import Path
from typing import Any, ClassVar

import comfy.latent_formats
import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.patcher_extension
import comfy.supported_models_base
import comfy.utils
import folder_paths
import torch

# Diffusers' names of the attention layers when this model was published, and today.
_RENAMED_LAYERS = {".query.": ".to_q.", ".key.": ".to_k.", ".value.": ".to_v.", ".proj_attn.": ".to_out.0."}


class PixelFormat(comfy.latent_formats.LatentFormat):  # type: ignore[misc]
    latent_channels = 3
    spacial_downscale_ratio = 1
    latent_rgb_factors: ClassVar = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]


class DDPM(comfy.supported_models_base.BASE):  # type: ignore[misc]
    latent_format = PixelFormat
    unet_extra_config: ClassVar[dict[str, Any]] = {}
    supported_inference_dtypes: ClassVar = [torch.float32]


class Denoiser(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any], **_: Any) -> None:
        from diffusers import UNet2DModel

        super().__init__()
        self.unet, self.dtype = UNet2DModel.from_config(config), torch.float32

    def forward(self, x: Any, timesteps: Any, **kwargs: Any) -> Any:
        """Calls the DIFFUSION_MODEL wrappers as ComfyUI's own networks do, so that model patches apply."""
        extension, options = comfy.patcher_extension, kwargs["transformer_options"]
        wrappers = extension.get_all_wrappers(extension.WrappersMP.DIFFUSION_MODEL, options)
        executor = extension.WrapperExecutor.new_class_executor(self._predict_noise, self, wrappers)
        return executor.execute(x, timesteps, options)

    def _predict_noise(self, x: Any, timesteps: Any, _: Any) -> Any:
        return self.unet(x, timesteps).sample


class DDPMLoader:
    FUNCTION, RETURN_TYPES = "load_model", ("MODEL", "CONDITIONING", "LATENT")

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"model_name": ("STRING",), "batch_size": ("INT",)}}

    def load_model(self, model_name: str, batch_size: int) -> tuple[Any, ...]:
        path = Path(folder_paths.get_full_path_or_raise("diffusion_models", model_name))
        config = json.loads(path.with_suffix(".json").read_bytes())
        model = comfy.model_base.BaseModel(DDPM({"config": config}), unet_model=Denoiser)
        alphas = torch.cumprod(1 - torch.linspace(0.0001, 0.02, 1000, dtype=torch.float64), dim=0)
        model.model_sampling.set_sigmas(((1 - alphas) / alphas).sqrt())
        weights = comfy.utils.load_torch_file(str(path))
        for old, new in _RENAMED_LAYERS.items():
            weights = {name.replace(old, new): tensor for name, tensor in weights.items()}
        model.diffusion_model.unet.load_state_dict(weights)
        devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
        side = config["sample_size"]
        conditioning = [[torch.zeros(1, 1, 1), {}]]  # The model is unconditional.
        latent = {"samples": torch.zeros(batch_size, 3, side, side)}
        return comfy.model_patcher.ModelPatcher(model, *devices), conditioning, latent


class DDPMImage:
    """The samples of a square batch, as one grid."""

    FUNCTION, RETURN_TYPES = "build_grid", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"samples": ("LATENT",)}}

    def build_grid(self, samples: dict[str, Any]) -> tuple[Any]:
        images = samples["samples"].add(1).div(2).clamp(0, 1).movedim(1, -1)
        rows = [torch.cat(tuple(row), dim=1) for row in images.split(round(len(images) ** 0.5))]
        return (torch.cat(rows)[None],)


NODE_CLASS_MAPPINGS = {"DDPMLoader": DDPMLoader, "DDPMImage": DDPMImage}
