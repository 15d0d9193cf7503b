"""Keep a custom node's pip or uv from replacing torch or NumPy."""

from pathlib import Path

from radtune.changes.entries import STATE_FOLDER
from radtune.changes.plan import WriteFile
from radtune.comfy.install import Install
from radtune.comfy.packages import TORCH_PACKAGES, installed_packages
from radtune.comfy.runtime import Runtime
from radtune.core.launch import Variable


def constraints_path(root: Path) -> Path:
    return root / STATE_FOLDER / "constraints.txt"


def write_constraints(install: Install, runtime: Runtime) -> WriteFile:
    present = installed_packages(runtime.torch.folder.parent)
    lines = [f"{name}=={present[name]}\n" for name in (*TORCH_PACKAGES, "numpy") if name in present]
    summary = "Stop custom nodes from replacing PyTorch or NumPy"
    return WriteFile(constraints_path(install.root), "".join(lines).encode(), summary)


def is_stale_constraint(name: str, value: str, expected_value: str) -> bool:
    """Whether the variable names Radtune's constraints file by another path or URL than expected_value."""
    is_generated = value.replace("\\", "/").endswith(constraints_path(Path()).as_posix())
    return name in ("PIP_CONSTRAINT", "UV_CONSTRAINT") and is_generated and value != expected_value


def constraint_variables(install: Install) -> list[Variable]:
    path = constraints_path(install.root)
    # Both programs split the value at spaces. An address has none, but cannot follow a moved install.
    value = path.as_uri() if " " in str(path) else install.spell(path)
    return [
        Variable(f"{program.upper()}_CONSTRAINT", value, f"Stops {program} from replacing PyTorch or NumPy.")
        for program in ("pip", "uv")
    ]
