import io
import subprocess
import sys

import pytest

from radtune.cli.arguments import build_parser
from radtune.cli.console import Console
from radtune.cli.examples import _EXAMPLES


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_help_loads_neither_qt_nor_requests():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "radtune", "--help"], capture_output=True, text=True
    )
    assert ("examples:" in done.stdout, "argparse" in done.stderr) == (True, True)
    assert [name for name in ("PySide6", "requests", "dulwich") if name in done.stderr] == []


@pytest.mark.parametrize("line", [line for lines in _EXAMPLES.values() for line, _ in lines])
def test_each_example_is_a_valid_command(line):
    assert build_parser().parse_args(line.partition(" >")[0].split()).command == line.split()[0]


def test_a_terminal_gets_a_bar_that_fits_and_is_wiped(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("COLUMNS", "50")
    console = Console(as_json=True)
    console.job.report("Downloading PyTorch", 0.25, "1.0 GB of 4.0 GB\n")
    console.say("Done")
    bar = "[####------------]  25% Downloading PyTorch: 1.0 "
    assert sys.stderr.getvalue().split("\r") == ["", bar, " " * 49, "Done\n"]


def test_a_pipe_gets_plain_lines(capsys):
    console = Console(as_json=False)
    for fraction in (0.25, 0.5):
        console.job.report("Downloading", fraction)
    console.table(("Run", "Result"), [("20270101", "\x1bfaster")])
    assert capsys.readouterr() == ("Run       Result\n20270101  faster\n", "Downloading...\n")
