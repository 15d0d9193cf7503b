"""Installs in good order for the doctor's tests to break, each with the PC that it is on."""

import io
import os
import struct
import sys
import time

from dulwich import porcelain

from radtune.changes.uv import run_uv
from radtune.comfy.install import locate
from radtune.comfy.packages import installed_packages
from radtune.core.progress import Job
from radtune.launcher.dialects import dialect
from radtune.launcher.read import read_launcher
from radtune.setup.launching import launch_log
from support import standins
from support.standins import WINDOWS, gaming_pc, write, write_json

_MORE_FLAGS = """
attention.add_argument("--use-sage-attention", action="store_true")
for_later = [
    parser.add_argument("--fp32-vae", action="store_true"),
    parser.add_argument("--force-fp32", action="store_true"),
    parser.add_argument("--disable-smart-memory", action="store_true"),
    parser.add_argument("--disable-all-custom-nodes", action="store_true"),
    parser.add_argument("--whitelist-custom-nodes", nargs="+"),
]
"""


class Patient:
    def __init__(self, radtune, folder, depot):
        self.radtune, self.root, self.depot = radtune, folder / "ComfyUI", depot
        self.sources = depot.options
        self.pc = gaming_pc()
        self.probe = False

    @property
    def options(self):
        pc = {"windows": {"long_paths": True}, **self.pc}  # A temporary folder's path can be long.
        recording = write_json(self.root.with_name("machine.json"), pc)
        return ["--machine", recording, *self.sources, *["--no-probe"] * (not self.probe)]

    @property
    def launcher(self):
        return locate(self.root).launcher

    @property
    def launch(self):
        return read_launcher(self.launcher)

    @property
    def site(self):
        return next(self.root.glob("venv/**/site-packages"))

    @property
    def packages(self):
        return installed_packages(self.site)

    def doctor(self, *more, code=0):
        return self.radtune("doctor", self.root, *self.options, *more, code=code)

    def faults(self, *more, code=0):
        return [f["id"] for f in self.doctor(*more, code=code)["findings"] if f["severity"] != "info"]

    def set_up(self, *more):
        self.radtune("setup", self.root, "--yes", *self.options, *more)
        return self

    def rocm(self):
        """With a PyTorch that is only its version file."""
        standins.install(self.root, windows=True, torch="2.9.1+rocm7.2.1", hip="7.2")
        write(self.root, {"comfy/cli_args.py": standins.CLI_ARGS + _MORE_FLAGS})
        return self.set_up()

    def zluda(self):
        standins.zluda_install(self.root)
        write(self.root, {"comfy/cli_args.py": standins.CLI_ARGS + _MORE_FLAGS})
        return self.set_up()

    def installed_rocm(self):
        """By real uv, with a PyTorch that can pass the probe."""
        self.pc, self.probe = gaming_pc(os="windows" if WINDOWS else "linux"), True
        return self.set_up("--route", "rocm")

    def installed_zluda(self):
        """A clone with an empty environment, which the doctor completes. Only Windows could probe it."""
        porcelain.clone(self.depot.repositories.url("fork"), self.root, errstream=io.BytesIO()).close()
        run_uv("", ["venv", "--no-project", "--python", sys._base_executable, self.root / "venv"], Job())
        self.doctor("--fix", "--yes")
        assert self.faults() == []
        return self

    def track(self, *names):
        with porcelain.init(self.root) as repo:
            porcelain.add(repo, [self.root / name for name in names])
            porcelain.commit(repo, b"ComfyUI", b"Test <test@localhost>", committer=b"Test <test@localhost>")

    def pip(self, *args):
        run_uv("", ["pip", *args, "--python", locate(self.root).python], Job(), index=self.depot.index)

    def add(self, *flags, **variables):
        """At the end of the user's section."""
        spell = dialect(windows=self.launcher.suffix == ".bat")
        lines = [spell.variable(*pair) for pair in variables.items()] + [spell.user_args(flags)] * bool(flags)
        end = spell.comment("==== End of your")
        self.edit(end, spell.newline.join([*lines, end]))

    def edit(self, old, new):
        text = self.launcher.read_bytes()
        assert old.encode() in text
        self.launcher.write_bytes(text.replace(old.encode(), new.encode()))

    def log(self, text, *, age=60, path=None):
        path = path or launch_log(self.root)
        write(path.parent, {path.name: text})
        os.utime(path, (time.time() - age,) * 2)
        return path


def dll_importing(name):
    """The least that is a 64-bit DLL with one import."""
    imports = struct.pack("<5I20x", 0x1028, 0, 0, 0x1050, 0x1028) + struct.pack("<Q8x", 0x1040)
    section = (imports.ljust(0x42, b"\0") + b"hipInit").ljust(0x50, b"\0") + name.encode()
    optional = struct.pack("<H22xQ2I16x2I44xI", 0x20B, 0x10000, 0x1000, 0x200, 0x2000, 0x200, 16)
    headers = (
        struct.pack("<2s58xI4s2H12x2H", b"MZ", 64, b"PE", 0x8664, 1, 240, 0x2022)
        + (optional + struct.pack("<8x2I", 0x1000, 40)).ljust(240, b"\0")
        + struct.pack("<8s4I12xI", b".idata", 0x200, 0x1000, 0x200, 0x200, 0x40000040)
    )
    return headers.ljust(0x200, b"\0") + section.ljust(0x200, b"\0")
