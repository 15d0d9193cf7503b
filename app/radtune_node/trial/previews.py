"""Small images of a call's output, so that the user can see what a setting does to it."""

import logging
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from ..hooks import Call

_SIDE = 384


class Previews:
    def __init__(self, scratch: Path, names: dict[str, str]) -> None:
        """Names has a file name for each outcome: reference, right and wrong."""
        self._folder, self._names = scratch.with_name("trial-previews"), names

    def draw(self, outcome: str, call: Call, output: Any) -> None:
        path = self._folder / Path(self._names[outcome]).name
        if outcome == "right" and path.exists():  # A race repeats one call many times.
            return
        try:
            pixels = _colours(call, output).nan_to_num(0, 0, 0).clamp(0, 1).mul(255).byte()
            image = Image.fromarray(pixels.contiguous().numpy())
            image.thumbnail((_SIDE, _SIDE))
            self._folder.mkdir(exist_ok=True)
            image.save(path, "PNG")
        except Exception as error:  # A picture is never worth a trial.
            logging.warning("Radtune: no preview of this call: %s", error)


def _colours(call: Call, output: Any) -> Any:
    """The first image or frame, as height, width and RGB from 0 to 1."""
    first = output[0].detach()
    if call.hook.stage != "vae_decode":
        first = first.movedim(0, -1)
    while first.ndim > 3:
        first = first[0]
    first = first.float().cpu()
    if call.hook.stage == "sampling":  # A latent, tinted as ComfyUI's own quick preview does it.
        factors = getattr(call.owner.latent_format, "latent_rgb_factors", None)
        if factors and len(factors) == first.shape[-1]:
            first = first @ torch.tensor(factors)
        first = (first + 1) / 2
    return first[..., :3] if first.shape[-1] >= 3 else first[..., :1].expand(-1, -1, 3)
