"""Making and opening bundles of stand-in installs."""

import json
import zipfile

import msgspec

from radtune.core.progress import Job
from radtune.doctor.bundle import collect
from radtune.doctor.diagnosis import diagnose
from radtune.machine.detect import interpret
from radtune.machine.evidence import Evidence
from radtune.setup.choices import Request
from support import standins

LAUNCHER = (
    '@echo off\r\nset HIP_VISIBLE_DEVICES=0\r\nset ZLUDA_NVRTC_LIB="%~dp0zluda\\nvrtc.dll"\r\n'
    ".\\zluda\\zluda.exe -- venv\\Scripts\\python.exe main.py --lowvram --cpu-vae-typo\r\n"
)


def machine_of(recording):
    return interpret(msgspec.convert(recording, Evidence))


def sample_log(name):
    return (standins.SAMPLES / "logs" / f"{name}.log").read_bytes()


def ailing_install(root, log="zluda-rocblas-no-kernels"):
    files = {"comfyui-user.bat": LAUNCHER, "user/comfyui.log": sample_log(log)}
    return standins.write(standins.zluda_install(root), files)


def bundle_of(root, recording=None, *, log=None, error=""):
    machine = machine_of(recording or standins.gaming_pc())
    return collect(
        diagnose(root, machine, Request(), Job(), log=log, probe=False), machine, Job(), error=error
    )


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return path


def git_folder(folder, remote):
    """As much of a clone as tells its address and its commit."""
    config = f'[core]\n\trepositoryformatversion = 0\n[remote "origin"]\n\turl = {remote}\n'
    files = {"HEAD": "ab12" * 10 + "\n", "config": config, "objects/info/keep": "", "refs/heads/.keep": ""}
    return standins.write(folder / ".git", files)
