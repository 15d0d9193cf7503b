"""Is this output right? Tensors are batch, channel, height, width."""

import math
from typing import Any

import torch

# RMS difference over the reference's contrast, by compute type. Two right back ends stay well under
# these, and a convolution that loses one row, or returns noise, lands above them.
_LIMITS = {torch.float32: 0.005, torch.float16: 0.01}
_LOOSEST_LIMIT = 0.04
_TILE_ALLOWANCE = 2.5
_LENIENCE = 2.5  # To call ComfyUI's own setting broken costs the user speed, so it takes clearer evidence.
_TILES_PER_SIDE = 8
_BLANK = 1e-5
_IDENTICAL_DECIBELS = 150.0
# Rounding does not shrink with contrast: in a dark picture, a trained VAE's bf16 error exceeds the limit
# while it is far below one 8-bit level.
MIN_PICTURE_CONTRAST = 0.1
LOSSY_STAGE_DECIBELS = 46  # Decoding and upscaling at this level, even if their errors align, give 40.


def is_finite(output: Any) -> bool:
    """This runs at every step, and a sum needs no copy. Only a sum that overflows calls for a closer look."""
    return math.isfinite(output.sum(dtype=torch.float32)) or bool(torch.isfinite(output).all())


def defect(output: Any, reference: Any = None) -> str | None:
    """What is plainly wrong with the output."""
    if not is_finite(output):
        return "it gave values that are not numbers, which show as a black image"
    if reference is None:
        return None
    if output.shape != reference.shape:
        return "it gave an image of another size"
    return "it gave a blank image" if is_blank(output) and not is_blank(reference) else None


def is_blank(output: Any) -> bool:
    return _contrast(output) < _BLANK


def mismatch(output: Any, reference: Any, dtype: Any, min_contrast: float, *, lenient: bool) -> str | None:
    squares = (output - reference).square().mean(dim=1, keepdim=True)
    contrast = max(_contrast(reference), min_contrast, _BLANK)
    whole = float(squares.mean().sqrt()) / contrast
    worst_tile = (
        float(torch.nn.functional.adaptive_avg_pool2d(squares, _TILES_PER_SIDE).max().sqrt()) / contrast
    )
    return describe_excess(whole, worst_tile, dtype, lenient=lenient)


def measure_operation_error(output: Any, reference: Any) -> Any:
    """The RMS and the largest difference, each relative to the same norm of `reference`."""
    difference = output - reference

    def measure_norms(tensor: Any) -> Any:
        norms = [torch.linalg.vector_norm(tensor, order, dtype=torch.float32) for order in (2, math.inf)]
        return torch.stack(norms)

    return measure_norms(difference) / measure_norms(reference).clamp(min=_BLANK)


def describe_excess(whole: float, worst_tile: float, dtype: Any, *, lenient: bool = False) -> str | None:
    """None if both relative errors are within the limits of `dtype`."""
    limit = _LIMITS.get(dtype, _LOOSEST_LIMIT) * (_LENIENCE if lenient else 1)
    if whole <= limit and worst_tile <= limit * _TILE_ALLOWANCE:
        return None
    return f"its image is wrong: off by {whole:.1%} overall and {worst_tile:.1%} in the worst part"


def psnr(image: Any, reference: Any) -> float:
    """Peak signal-to-noise ratio in decibels, for values from 0 to 1."""
    error = float((image - reference).square().mean())
    return min(_IDENTICAL_DECIBELS, -10 * math.log10(error)) if error else _IDENTICAL_DECIBELS


def _contrast(image: Any) -> float:
    return float((image - image.mean(dim=(2, 3), keepdim=True)).square().mean().sqrt())
