"""The nodes that Radtune adds to a workload."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import torch
from PIL import Image

from .models import write_model


class _Node:
    FUNCTION = "run"
    CATEGORY = "radtune"
    RETURN_TYPES: ClassVar[tuple[str, ...]] = ()
    OUTPUT_NODE = True
    required: ClassVar[dict[str, str]] = {}

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, dict[str, tuple[str]]]:
        return {"required": {name: (kind,) for name, kind in cls.required.items()}}


class WriteModel(_Node):
    required: ClassVar = {"name": "STRING"}
    folder: ClassVar[Path]

    def run(self, name: str) -> tuple[()]:
        write_model(name, self.folder)
        return ()


class Prompt(_Node):
    """Seeded conditioning, in the place of a text encoder."""

    OUTPUT_NODE = False
    RETURN_TYPES = ("CONDITIONING", "CONDITIONING")
    required: ClassVar = {"tokens": "INT", "width": "INT", "pooled": "INT"}

    def run(self, tokens: int, width: int, pooled: int) -> tuple[Any, ...]:
        seeded = torch.Generator().manual_seed(0)

        def noise(*shape: int) -> Any:
            return torch.randn(1, *shape, generator=seeded)

        # bf16 holds a guidance of 4 exactly, and not Flux's usual 3.5.
        return tuple(
            [[noise(tokens, width), {"pooled_output": noise(pooled), "guidance": 4.0}]] for _ in range(2)
        )


class Sink(_Node):
    """Stands where the workflow saved or showed something. It costs what saving costs, and writes nothing."""

    required: ClassVar = {"value": "*", "name": "STRING", "saves": "BOOLEAN"}
    receive: ClassVar[Callable[[tuple[str, Any]], None]]

    @classmethod
    def VALIDATE_INPUTS(cls, input_types: Any) -> bool:
        return True

    def run(self, value: Any, name: str, saves: bool) -> tuple[()]:
        if hasattr(value, "get_components"):  # A video.
            value, saves = value.get_components().images, False
        if torch.is_tensor(value) and value.ndim == 4:
            value = value.float().cpu()
            Sink.receive((name, value))
            for image in value if saves and value.shape[-1] in (3, 4) else ():
                pixels = (image.nan_to_num() * 255).clamp(0, 255).byte().numpy()
                Image.fromarray(pixels).save(io.BytesIO(), "PNG", compress_level=4)
        return ()
