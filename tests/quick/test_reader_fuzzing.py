"""Damaged and outsized launchers and hipInfo outputs: no crash, and work in proportion to the size."""

import random
import re
import time

import pytest

from radtune.core.errors import BadInputError
from radtune.core.files import MAX_TEXT_BYTES
from radtune.launcher.bat_syntax import MAX_NESTING
from radtune.launcher.faults import find_faults
from radtune.launcher.read import MAX_LAUNCHER_BYTES, MAX_LINE_CHARACTERS
from radtune.machine.detect import detect
from radtune.machine.hipinfo import parse_hipinfo
from support.generated_launchers import Generator
from support.standins import RX_6700_XT, SAMPLES, gaming_pc, write, write_json

ROUNDS = 400
SHELL_SCRIPT = b"""#!/bin/bash
cd "$(dirname "$0")"
export A='x $y' B="${HOME:-/h}/z" HSA_OVERRIDE_GFX_VERSION=10.3.0 # a remark
if [ -d x ]; then export D=`date`; fi
set -- --cpu "$@"
E=2 python main.py $A \\
  --output-directory "a b" "$@" > log.txt 2>&1
"""
SPLINTERS = [
    *(bytes([byte]) for byte in b"()\"'^&|<>%!=:~@$`{};#\\/*-., \t\r\n\0\x01\x02\x03\x1a\x85\xff"),
    *(text.encode() for text in ("\ufeff", "\u2028", "\u0130", "\u0663", "\u00b2", "9" * 5000, "x" * 300)),
    *(word.encode() for word in ("if ", "if exist ", "else ", "for ", "goto ", "set ", "$(", "%~dp0", "--")),
    *(word.encode() for word in ("\nset ZLUDA_NVRTC_LIB=%~dp0", "\ndevice# ", " main.py ", "<?xml ")),
]


def damaged(original, seed):
    chance, data = random.Random(seed), bytearray(original)
    for _ in range(chance.randint(1, 12)):
        at, source = chance.randint(0, len(data)), chance.randint(0, len(original))
        new = chance.choice([b"", original[source : source + 30], *chance.choices(SPLINTERS, k=4)])
        data[at : at + chance.choice([0, 0, 1, 8])] = new * chance.choice([1, 1, 1, 3])
    return bytes(data)


def cpu_seconds(work, *args):
    """Not the clock's, which a busy machine stretches."""
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def assert_linear(work, small, large):
    """With eight times the input, quadratic work takes 64 times as long."""

    def in_proportion():
        return cpu_seconds(work, large) < 18 * cpu_seconds(work, small) + 0.2

    assert in_proportion() or in_proportion()


@pytest.mark.parametrize("name", ["a.bat", "a.sh"])
def test_a_damaged_launcher_gives_findings_or_names_the_limit(tmp_path, name):
    originals = [path.read_bytes() for path in sorted((SAMPLES / "launchers").glob("*.bat"))]
    originals += [Generator(seed).launcher().encode() for seed in range(10)]
    refusals = []
    for seed in range(ROUNDS):
        original = SHELL_SCRIPT if name == "a.sh" else originals[seed % len(originals)]
        try:
            findings = find_faults(write(tmp_path, {name: damaged(original, seed)}) / name, None)
        except BadInputError as error:
            refusals.append(error.message)
            continue
        assert all(finding.fix for finding in findings), seed
        assert not any(re.search("[\0-\x03]", finding.text + finding.evidence) for finding in findings), seed
    assert all("a line is longer than" in message for message in refusals)
    assert len(refusals) < ROUNDS / 5


def test_damaged_hipinfo_output_does_not_hide_the_card(tmp_path):
    pc = gaming_pc()
    for seed in range(ROUNDS):
        text = damaged(pc["hipinfo"].encode(), seed).decode(errors="replace")
        machine = detect(write_json(tmp_path / "machine.json", {**pc, "hipinfo": text}))
        assert RX_6700_XT["DriverVersion"] in {gpu.driver for gpu in machine.gpus}, seed


def rows(piece, size, start="", end=""):
    """Lines near the longest allowed, each full of that piece."""
    line = f"{start}{piece * (8000 // len(piece))}{end}\n"
    return line * (size // len(line))


SHAPES = {
    "labels.bat": lambda size: "goto a\n:a\n" * (size // 10),
    "chains.bat": lambda size: "(\n" + rows("cls&", size, end=" ") + ")",
    "carets.bat": lambda size: "python main.py ^\n" + "--a ^\n" * (size // 6),
    "accents.bat": lambda size: "cd \u00e9\n" * (size // 5),
    "backslashes.bat": lambda size: "x ^\n" + rows("\\", size, end="^"),
    "quotes.bat": lambda size: "python main.py ^\n" + rows('""', size, end="^"),
    "blanks.bat": lambda size: rows(" ", size, start="if a"),
    "percents.bat": lambda size: rows("%never:", size),
    "words.sh": lambda size: "python main.py \\\n" + rows("a ", size, end="\\"),
    "assignments.sh": lambda size: rows("a=1 ", size, end="\\") + "\n",
    "prefixes.sh": lambda size: rows("do ", size, end="\\") + "\n",
    "unclosed.sh": lambda size: '"' + rows("$()", size),
    "hidden-quotes.sh": lambda size: rows("'$('\")", size),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_launcher_below_the_limits_is_read_in_linear_time(tmp_path, name):
    size = MAX_LAUNCHER_BYTES // 2
    files = {f"{share}/{name}": SHAPES[name](size // share).encode("cp1252") for share in (8, 1)}
    write(tmp_path, files)
    assert_linear(lambda path: find_faults(path, None), *(tmp_path / file for file in files))


def test_many_faults_on_one_line_do_not_each_repeat_it(tmp_path):
    line = "&".join(f"set A{number}=1 " for number in range(600))
    findings = find_faults(write(tmp_path, {"a.bat": line + "\npython main.py"}) / "a.bat", None)
    assert len(findings) == 600
    assert max(len(finding.evidence) for finding in findings) < len(line) / 10


@pytest.mark.parametrize("piece", ["device# 1\nName: a\n", "Name: a\n", "a", "a: ", " ", "\n", "9"])
def test_hipinfo_output_is_read_in_linear_time(piece):
    start, count = "device# 0\ntotalGlobalMem: ", MAX_TEXT_BYTES // 8 // len(piece)
    assert_linear(parse_hipinfo, start + piece * (count // 8), start + piece * count)


PAST_THE_LIMITS = {
    "size.bat": ("cls\n" * (MAX_LAUNCHER_BYTES // 4 + 1), "larger than"),
    "size.sh": ("\n" * (MAX_LAUNCHER_BYTES + 1), "larger than"),
    "line.bat": ("(" * (MAX_LINE_CHARACTERS + 1), "longer than"),
    "line.sh": ("$(" * MAX_LINE_CHARACTERS, "longer than"),
    "blocks.bat": ("(\n" * (MAX_LAUNCHER_BYTES // 2), "nested"),
    "conditions.bat": ("if a==a " * MAX_NESTING + "cls", "nested"),
    "doubling.bat": ("set A=xx\n" + "set A=%A%%A%\n" * 1000, "expands to over"),
    "replacing.bat": ("set A=xx\n" + f"set A=%A:x={'x' * 1000}%\n" * 100, "expands to over"),
    "doubling.sh": ("A=xx\n" + "A=$A$A\n" * 1000, "expands to over"),
    "arguments.sh": ('set -- "" ""\n' + 'set -- "$@" "$@"\n' * 1000, "expands to over"),
    "hipinfo.txt": ("device# 0\n" * (MAX_TEXT_BYTES // 10 + 1), "larger than"),
}


@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused_quickly(tmp_path, name):
    text, cause = PAST_THE_LIMITS[name]
    path = write(tmp_path, {name: text}) / name

    def refuse():
        with pytest.raises(BadInputError, match=cause):
            detect(path) if name == "hipinfo.txt" else find_faults(path, None)

    assert cpu_seconds(refuse) < 2


def test_nesting_up_to_the_limit_is_read(tmp_path):
    text = "if a==a " * (MAX_NESTING - 1) + "python main.py"
    assert find_faults(write(tmp_path, {"a.bat": text}) / "a.bat", None) == []
