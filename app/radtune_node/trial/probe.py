"""A script: which device and libraries load, and does the device's arithmetic agree with the CPU's?"""

import ctypes
import json
import sys
from collections.abc import Callable
from typing import Any

import torch

_LIBRARIES = (
    "rocblas.dll",
    "hipblaslt.dll",
    "MIOpen.dll",
    "amdhip64.dll",
    "amdhip64_6.dll",
    "amdhip64_7.dll",
)


def _errors(device: str, extras: list[str]) -> dict[str, float]:
    torch.backends.cudnn.enabled = False  # Whether that library is right is the benchmark's question.
    torch.manual_seed(0)
    matrix, image, kernel = torch.randn(256, 256), torch.randn(1, 16, 32, 32), torch.randn(16, 16, 3, 3)

    def error(operation: Callable[..., Any], *inputs: Any) -> float:
        expected = operation(*(tensor.double() for tensor in inputs))
        actual = operation(*(tensor.to(device) for tensor in inputs)).cpu()
        return float(((actual - expected).norm() / expected.norm()).nan_to_num(nan=1.0, posinf=1.0))

    errors = {
        "matmul": error(torch.matmul, matrix, matrix),
        "addmm": error(torch.addmm, matrix[0], matrix, matrix),
        "convolution": error(torch.nn.functional.conv2d, image, kernel),
    }
    if "miopen" in extras:
        torch.backends.cudnn.enabled = True
        errors["convolution through MIOpen"] = error(torch.nn.functional.conv2d, image, kernel)
    if "hipblaslt" in extras:
        # An addmm with a one-dimensional bias takes the Lt path, unless the launcher disables it.
        errors["addmm through hipBLASLt"] = error(torch.nn.functional.linear, matrix, matrix, matrix[0])
    return errors


def _loaded_libraries() -> dict[str, str]:
    paths: dict[str, str] = {}
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.GetModuleHandleW.restype = ctypes.c_void_p
        for name in _LIBRARIES:
            if handle := kernel32.GetModuleHandleW(name):
                path = ctypes.create_unicode_buffer(32768)
                kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
                paths[name] = path.value
    return paths


def main(device: str, *extras: str) -> None:
    properties = torch.cuda.get_device_properties(0) if device == "cuda" else None
    answer = {
        "device": properties.name if properties else "processor",
        "integrated": bool(properties and properties.is_integrated),
        "errors": _errors(device, list(extras)),
        "libraries": _loaded_libraries(),
    }
    print("\nradtune-probe " + json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
