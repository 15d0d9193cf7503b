"""An install at a glance, however broken it is."""

import contextlib
from pathlib import Path

from msgspec import Struct

from radtune.comfy.install import Install, locate
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.doctor.diagnosis import diagnose
from radtune.machine.detect import Machine
from radtune.setup.choices import Request
from radtune.setup.examine import Setup
from radtune.setup.own_settings import own_lines
from radtune.setup.whereabouts import is_half_made
from radtune.tuning.standing import Standing, standing_of
from radtune.tuning.unfinished import was_cut_short


class Overview(Struct, frozen=True, kw_only=True):
    install: Install | None = None  # None if ComfyUI is no longer there.
    can_launch: bool = False
    setup: Setup | None = None
    troubles: list[Finding] = []  # Errors and warnings, root causes first.
    standing: Standing | None = None
    tuning_cut_short: bool = False


def overview_of(folder: Path, machine: Machine, job: Job) -> Overview:
    """Without touching the GPU, which ComfyUI or a game may be using."""
    if is_half_made(folder):
        return Overview()
    try:
        install = locate(folder)
    except BadInputError:
        return Overview()
    diagnosis, standing = diagnose(folder, machine, Request(), job, probe=False), None
    with contextlib.suppress(BadInputError):  # Its launcher cannot be planned; a finding says why.
        standing = standing_of(diagnosis.setup) if diagnosis.setup else None
    return Overview(
        install=install,
        can_launch=own_lines(install) is not None,
        setup=diagnosis.setup,
        troubles=[finding for finding in diagnosis.findings if finding.severity != "info"],
        standing=standing,
        tuning_cut_short=was_cut_short(install.root),
    )
