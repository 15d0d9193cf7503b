"""The variables, capacity and directories that ComfyUI starts among."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from radtune.core.files import data_folder, free_space
from radtune.doctor.bundle.records import Capacity
from radtune.machine.evidence import gpu_variables

# By name, because anything else on a PC may be anyone's secret.
_NAMES = ("PATH", "TEMP", "TMP", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH", "LD_PRELOAD", "CC", "CXX")
_FAMILIES = ("PYTHON", "PIP_", "UV_", "CUDA_", "AMD_", "FLASH_ATTENTION_", "SSL_CERT_", "HF_HUB_")


def relevant_variables(environment: Mapping[str, str]) -> dict[str, str]:
    chosen = gpu_variables(environment)
    for name, value in environment.items():
        if name.upper() in _NAMES or name.upper().startswith(_FAMILIES) or name.upper().endswith("_PROXY"):
            chosen[name] = value
    return dict(sorted(chosen.items()))


def measure_capacity(root: Path | None) -> Capacity:
    return Capacity(psutil.virtual_memory().total, free_space(root or data_folder()))


def path_traits(folders: Mapping[str, Path | None]) -> dict[str, dict[str, int]]:
    """What redaction hides about a path, and AMD's libraries trip over."""
    return {
        name: {
            "length": len(text),
            "has_space": " " in text,
            "has_non_ascii": not text.isascii(),
            "has_shell_character": any(character in text for character in "%;&^!()'"),
            "in_onedrive": "onedrive" in text.lower(),
        }
        for name, folder in folders.items()
        if folder and (text := str(folder))
    }
