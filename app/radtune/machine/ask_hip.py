"""Ask each HIP runtime for its devices, without trusting it to survive the question."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct

from radtune.core import processes
from radtune.machine.hipinfo import parse_hipinfo

QUERY_COMMAND = "query-hip"
TIMEOUT_SECONDS = 15
# With any of these set, HIP hides GPUs and renumbers the rest.
_UNFILTERED = {"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "", "GPU_DEVICE_ORDINAL": ""}


class Answers(Struct, frozen=True):
    by_runtime: dict[str, str]
    failures: tuple[str, ...]

    @property
    def fullest(self) -> str | None:
        return max(self.by_runtime.values(), key=lambda text: len(parse_hipinfo(text)), default=None)


def ask_libraries(libraries: Mapping[str, Path], timeout: float = TIMEOUT_SECONDS) -> Answers:
    commands = {major: processes.own_command(QUERY_COMMAND, str(path)) for major, path in libraries.items()}
    return _ask(commands, timeout)


def ask_hipinfo(programs: Mapping[str, Path]) -> Answers:
    return _ask({major: [str(path)] for major, path in programs.items()}, TIMEOUT_SECONDS)


def _ask(commands: Mapping[str, Sequence[str]], timeout: float) -> Answers:
    with ThreadPoolExecutor() as pool:
        runs = {
            major: pool.submit(processes.run, argv, timeout, env=_UNFILTERED)
            for major, argv in commands.items()
        }
    answers, failures = {}, []
    for major, run in runs.items():
        try:
            outcome = run.result()
        except OSError as error:
            failures.append(f"HIP {major} could not be asked: {error}")
            continue
        # hipInfo can print a working device and then exit with an error.
        if outcome.exit_code == 0 or parse_hipinfo(outcome.output):
            answers[major] = outcome.output
        elif outcome.exit_code is None:
            failures.append(f"HIP {major} did not answer within {timeout:g} seconds")
        else:
            reason = processes.last_line(outcome.output)
            failures.append(f"HIP {major} failed with exit code {outcome.exit_code}: {reason}")
    return Answers(answers, tuple(failures))
