"""3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications, all as matrix products.

It needs no convolution library, and far less memory than PyTorch's plain convolution.
Its transforms magnify rounding, so it is for fp32 alone, where the error stays near 1e-6.
"""

import functools
from typing import Any

import torch

_OUT, _IN = 4, 6  # The sides of an output tile, and of the input tile that it needs.
_POINTS = (0, 1, -1, 0.5, -2)  # With infinity. Of the small choices, these round least.
_MIN_TILES_PER_BAND = 128
_VALUES_PER_BAND = {"cpu": 2**19}  # A band should fit a processor's cache, and fill a GPU.
_VALUES_PER_GPU_BAND = 2**25


def pays(image: Any, weight: Any) -> bool:
    """Transforming costs more than it saves on thin layers and on small images."""
    outputs, inputs = weight.shape[:2]
    return bool(min(inputs, outputs) >= 64 and image.numel() // inputs >= 64 * _OUT**2)


def convolve(image: Any, weight: Any, bias: Any) -> Any:
    """As conv2d with stride 1 and padding 1. The result is channels-last."""
    to_output, from_kernel, from_input = _transforms(image.device)
    batch, inputs, height, width = image.shape
    outputs, rows, columns = weight.shape[0], -(-height // _OUT), -(-width // _OUT)
    kernels = (from_kernel @ weight.reshape(-1, 9).T).view(_IN**2, outputs, inputs).transpose(1, 2)
    margins = (0, 0, 1, columns * _OUT - width + 1, 1, rows * _OUT - height + 1)
    padded = torch.nn.functional.pad(image.permute(0, 2, 3, 1), margins).contiguous()
    result = image.new_empty(batch, rows, _OUT, columns, _OUT, outputs)
    values = _VALUES_PER_BAND.get(image.device.type, _VALUES_PER_GPU_BAND)
    band = -(-max(_MIN_TILES_PER_BAND, values // (_IN**2 * max(inputs, outputs))) // (batch * columns))
    for row in range(0, rows, band):
        tiles = padded[:, row * _OUT : (row + band) * _OUT + 2].unfold(1, _IN, _OUT).unfold(2, _IN, _OUT)
        spectra = _both_axes(from_input, tiles.permute(4, 5, 0, 1, 2, 3)).view(_IN**2, -1, inputs)
        done = _both_axes(to_output, spectra @ kernels).view(_OUT, _OUT, batch, -1, columns, outputs)
        torch.add(
            done.permute(2, 3, 0, 4, 1, 5), 0 if bias is None else bias, out=result[:, row : row + band]
        )
    whole = result.view(batch, rows * _OUT, columns * _OUT, outputs)
    return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def _both_axes(transform: Any, tiles: Any) -> Any:
    return transform @ (transform @ tiles.reshape(_IN, -1)).view(len(transform), _IN, -1)


@functools.cache
def _transforms(device: Any) -> tuple[Any, ...]:
    def evaluation(terms: int) -> Any:
        finite = [[point**power for power in range(terms)] for point in _POINTS]
        return torch.tensor([*finite, [0] * (terms - 1) + [1]], dtype=torch.float64, device="cpu")

    matrices = evaluation(_OUT).T, torch.kron(evaluation(3), evaluation(3)), evaluation(_IN).inverse().T
    return tuple(matrix.float().contiguous().to(device) for matrix in matrices)
