"""Which process knobs this install is offered."""

import psutil

from radtune.catalog.knobs import ProcessKnob, Value, knob_table
from radtune.core.launch import Command
from radtune.setup.examine import Setup
from radtune.setup.launch import connected
from radtune.tuning.records import Description


def process_candidates(
    setup: Setup, command: Command, found: Description, *, slow: bool, experiments: bool
) -> list[tuple[ProcessKnob, Value]]:
    flags = setup.runtime.flags
    given = {flags.name_of(word) for word in command.args}

    def offered(knob: ProcessKnob) -> bool:
        return (
            knob.applies(setup.target.route, connected(setup.runtime, setup.target))
            and knob.name in found.process
            and (experiments or not knob.experiment)
        )

    def possible(knob: ProcessKnob, value: Value) -> bool:
        if setup.target.gfx in value.never_on or (value.prepare and not slow):
            return False
        if value.flag:
            return value.flag in flags.options
        return bool(value.env) or not given.isdisjoint(knob.rival_flags(value.name))

    return [
        (knob, value)
        for knob in knob_table().process
        if offered(knob)
        for value in (map(knob.value, _thread_counts()) if knob.counts_into else knob.values)
        if possible(knob, value)
    ]


def _thread_counts() -> list[str]:
    """Half the cores can win where some are slow, or memory is the limit."""
    threads = len(psutil.Process().cpu_affinity() or [0])
    cores = min(threads, psutil.cpu_count(logical=False) or threads)
    return [str(count) for count in dict.fromkeys([cores, threads, *([cores // 2] if cores >= 8 else [])])]
