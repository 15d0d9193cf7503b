"""Change how a network computes without touching its weights, which stay ComfyUI's to load and patch."""

from collections.abc import Callable
from typing import Any

import torch

from . import winograd

# Every operation that meets a weight. What lies between them follows their type.
WEIGHTED_OPERATIONS = frozenset(
    {"linear", "matmul", "__matmul__", "prelu"}
    | {f"{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)}
    | {f"{kind}_norm" for kind in ("group", "layer", "batch", "rms")}
)
_LAYOUTS = {"channels_last": torch.channels_last, "channels_first": torch.contiguous_format}
_SAME_SIZE = ((1, 1), (1, 1), (1, 1), 1)  # Stride, padding, dilation and groups, as Conv2d passes them.


def has_nnpack() -> bool:
    """PyTorch 2.16 has only stubs left of it."""
    return bool(getattr(torch, "_nnpack_available", bool)())


def cast_floats(value: Any, dtype: Any) -> Any:
    return value.to(dtype) if torch.is_tensor(value) and value.is_floating_point() else value


class Arithmetic(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, dtype: Any, layout: str | None, method: str | None, tile_side: int = 0) -> None:
        super().__init__()
        self._dtype, self._layout, self._method, self._tile_area = dtype, layout, method, tile_side**2

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if self._dtype and name in WEIGHTED_OPERATIONS:
            args = tuple(cast_floats(value, self._dtype) for value in args)
            kwargs = {key: cast_floats(value, self._dtype) for key, value in kwargs.items()}
        if name != "conv2d" or len(args) < 3 or args[0].ndim != 4:
            return function(*args, **kwargs)
        image, weight, bias, *geometry = args
        is_same_size = tuple(geometry) == _SAME_SIZE and weight.shape[2:] == (3, 3)

        def convolve(image: Any) -> Any:
            fits = is_same_size and image.dtype == torch.float32
            if fits and self._method in ("winograd", "nnpack") and winograd.pays(image, weight):
                if self._method == "nnpack" and has_nnpack():
                    return torch._nnpack_spatial_convolution(image, weight, bias, [1, 1])
                # Also for a choice of NNPACK that has outlived it: the same method, and no library either.
                return winograd.convolve(image, weight, bias)
            if self._layout:
                image = image.contiguous(memory_format=_LAYOUTS[self._layout])
            return function(image, weight, bias, *geometry, **kwargs)

        if is_same_size and 0 < self._tile_area < image.shape[2:].numel():
            return _convolve_in_tiles(convolve, image, max(1, self._tile_area // image.shape[3]))
        return convolve(image)


def _convolve_in_tiles(convolve: Callable[[Any], Any], image: Any, row_count: int) -> Any:
    """Bound the workspace of a 3x3 convolution, which is nine times its input without a library.

    Tiles overlap by one row, so the result is exact. Tiling a whole decode is not: each tile is then
    normalised by itself, with an error that depends on the image.
    """
    output, height = None, image.shape[2]
    for top in range(0, height, row_count):
        bottom, start = min(top + row_count, height), max(top - 1, 0)
        tile = convolve(image[:, :, start : bottom + 1])
        if output is None:
            output = tile.new_empty(*tile.shape[:2], *image.shape[2:])
        output[:, :, top:bottom] = tile[:, :, top - start : bottom - start]
    return output
