"""The scratch folder of one tuning run, and the commands that start trials in it."""

import contextlib
import shutil
from pathlib import Path

import filelock
from msgspec.structs import replace

from radtune.catalog.knobs import KERNELS, ProcessKnob, Setting, knob_table
from radtune.core.files import data_folder_for
from radtune.core.launch import Command
from radtune.setup.examine import Setup
from radtune.setup.launch import connected
from radtune.setup.planner import propose
from radtune.setup.tuned import KERNELS_IN_NODE, Tuned
from radtune.tuning.isolation import isolate, prepare_scratch
from radtune.tuning.leftovers import SCRATCH_NAME, get_lock_path
from radtune.tuning.places import Places
from radtune.tuning.policy import node_path
from radtune.tuning.records import PREPARING


class Scratch:
    def __init__(self, setup: Setup, places: Places, *, own_workflow: bool, cold: bool) -> None:
        """Cold hides what MIOpen has found before, to measure what a new size costs."""
        self._cold = cold
        self._setup, self._places = setup, places
        self.folder = data_folder_for(setup.install.root) / SCRATCH_NAME
        self._lock = filelock.FileLock(get_lock_path(self.folder))
        self._kernels = self.folder.with_name("trial-kernels")  # Outlives a run that is cut short.
        self._users_nodes = places.node.parent if own_workflow else None

    def __enter__(self) -> Scratch:
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(self._lock)
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            shutil.rmtree(self.folder, ignore_errors=True)  # What a killed run left.
            prepare_scratch(self.folder, self._places.output)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def command_for(self, process: Setting) -> Command:
        """What the launcher would run with these settings, isolated."""
        setup, table = self._setup, knob_table()
        chosen = {name: value for name, value in process.items() if name not in PREPARING}
        command = propose(setup, tuned=Tuned(chosen, node=node_path(setup, self._places))).command
        env: dict[str, str] = {}
        for knob, value in table.chosen(chosen):
            env |= self._private(value.env | knob.env, knob, chosen)
        for knob in table.process:
            if knob.miopen and self._cold and "miopen" in connected(setup.runtime, setup.target):
                env |= self._private(knob.env, knob, chosen)
        if chosen != process:
            env |= {name: text for _, value in table.chosen(chosen) for name, text in value.prepare.items()}
        return isolate(
            replace(command, env={**command.env, **env}), setup.runtime.flags, self.folder, self._users_nodes
        )

    def keep_kernels(self, process: Setting, destination: Path) -> None:
        for folder in {self._folder_of(knob, process) for knob, _ in knob_table().chosen(process)}:
            if any(folder.glob("*")):
                shutil.copytree(folder, destination, dirs_exist_ok=True)

    def borrow_kernels(self, process: Setting, source_directory: Path | None = None) -> None:
        """Start `process` with kernels that are already compiled; by default, the installed ones."""
        if (source_directory := source_directory or self._places.node / KERNELS_IN_NODE).is_dir():
            for knob, _ in knob_table().chosen(process):
                if not (knob.miopen and self._cold):
                    shutil.copytree(source_directory, self._folder_of(knob, process), dirs_exist_ok=True)

    def forget_kernels(self) -> None:
        shutil.rmtree(self._kernels, ignore_errors=True)

    def _private(self, env: dict[str, str], knob: ProcessKnob, process: Setting) -> dict[str, str]:
        folder = self._folder_of(knob, process)
        folder.mkdir(parents=True, exist_ok=True)
        return {name: text.replace(KERNELS, str(folder)) for name, text in env.items() if KERNELS in text}

    def _folder_of(self, knob: ProcessKnob, process: Setting) -> Path:
        """Every find mode reads what others have found, so each gets a folder of its own."""
        return self._kernels / (f"miopen-{process.get('find_mode', 'own')}" if knob.miopen else "other")
