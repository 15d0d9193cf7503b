"""Stands in for torch in an install: enough for the probe, failing where the real one would.

STANDIN_TORCH=wrong makes the GPU miscalculate, crash makes the import fail, and linger hangs at exit.
"""

import atexit
import ctypes
import math
import os
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from . import version

_HERE = Path(__file__).parent
_TARGET = "gfx1031"
if os.environ.get("STANDIN_TORCH") == "crash":
    raise OSError("[WinError 126] The specified module could not be found")
if os.environ.get("STANDIN_TORCH") == "linger" and sys.argv[0].endswith("probe.py"):
    atexit.register(time.sleep, 3600)


class Tensor:
    def __init__(self, value, device="cpu"):
        self.value, self.device = value, device

    def to(self, device):
        return Tensor(self.value, device)

    def norm(self):
        return Tensor(abs(self.value))

    def __sub__(self, other):
        return Tensor(self.value - other.value)

    def __truediv__(self, other):
        return Tensor(self.value / other.value)

    def __float__(self):
        return self.value

    def _same(self, *_, **__):
        return self

    double = cpu = nan_to_num = __getitem__ = _same


def _compute(*tensors):
    spoiled = tensors[0].device == "cuda" and os.environ.get("STANDIN_TORCH") == "wrong"
    return Tensor(math.prod(tensor.value for tensor in tensors) * (2 if spoiled else 1))


def _is_zludas(name):
    return b"zluda" in (_HERE / "lib" / name).read_bytes()


def _load(name):
    """As a DLL's own imports are found, with PATH."""
    library = ctypes.CDLL(name, winmode=0)
    path = ctypes.create_unicode_buffer(1000)
    ctypes.windll.kernel32.GetModuleFileNameW(ctypes.c_void_p(library._handle), path, len(path))
    return Path(path.value)


def _open_through_zluda():
    if not (os.environ.get("THROUGH_ZLUDA") and _is_zludas("cublas64_11.dll")):
        raise RuntimeError("Found no NVIDIA driver on your system.")
    if b"NVIDIA" not in Path(os.environ["ZLUDA_NVRTC_LIB"]).read_bytes():
        raise RuntimeError("CUDA NVRTC error: NVRTC_ERROR_INTERNAL_ERROR")
    kernels = Path(
        os.environ.get("ROCBLAS_TENSILE_LIBPATH") or _load("rocblas.dll").parent / "rocblas/library"
    )
    _load("rocblas.dll")
    if not any(kernels.glob(f"*{_TARGET}*")):
        sys.exit(f"rocBLAS error: Cannot read {kernels}/TensileLibrary.dat for GPU arch : {_TARGET}")
    for shim, library in (("cudnn64_9.dll", "MIOpen.dll"), ("cublasLt64_11.dll", "hipblaslt.dll")):
        if _is_zludas(shim):
            _load(library)


def _properties(index):
    if version.cuda:
        _open_through_zluda()
    elif not version.hip:
        raise AssertionError("Torch not compiled with CUDA enabled")
    elif not (_HERE / f".kpack/torch_{_TARGET}.kpack").is_file():
        raise RuntimeError("HIP error: device kernel image is invalid (hipErrorInvalidImage)")
    return SimpleNamespace(
        name="AMD Radeon RX 6700 XT" + " [ZLUDA]" * bool(version.cuda), is_integrated=False
    )


def randn(*_):
    return Tensor(random.uniform(1, 2))


__version__, manual_seed = version.__version__, random.seed
matmul = addmm = _compute
nn = SimpleNamespace(functional=SimpleNamespace(conv2d=_compute, linear=_compute))
backends = SimpleNamespace(cudnn=SimpleNamespace(enabled=True))
cuda = SimpleNamespace(get_device_properties=_properties)
