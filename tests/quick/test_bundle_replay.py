"""Opening a bundle on another computer, where it is untrusted input."""

import json
import random
import shutil
import struct
import tracemalloc
import zipfile

import pytest

from radtune.cli.main import main
from radtune.core.errors import BadInputError
from radtune.doctor.bundle import save
from radtune.doctor.bundle.replay import open_bundle
from radtune.doctor.log_verdict import judge_log
from radtune.machine.evidence import Evidence
from radtune.setup.choices import Request
from support import standins
from support.bundles import ailing_install, bundle_of, unzipped, zipped
from support.standins import PACK_1031, SAMPLES, gaming_pc, write_json

SAMPLE = SAMPLES / "format-1" / "bundle.zip"
FILES = unzipped(SAMPLE)
ESCAPE = "\x1b]0;title\a\x9b2J\u202e"


def test_the_same_findings_and_plan_with_the_install_gone(radtune, tmp_path, monkeypatch):
    root, pc = ailing_install(tmp_path / "ComfyUI"), write_json(tmp_path / "pc.json", gaming_pc())
    there = radtune("doctor", root, "--machine", pc, "--no-probe", code=1)
    planned = radtune("setup", root, "--machine", pc, "--dry-run")
    bundle = bundle_of(root)
    save(bundle, tmp_path / "b.zip", ["findings.json"])  # So they have to be worked out again.
    shutil.rmtree(root)
    monkeypatch.setattr("subprocess.Popen", None)

    here = radtune("doctor", "--machine", tmp_path / "b.zip", code=1)
    plan = radtune("setup", "--dry-run", "--machine", tmp_path / "b.zip")

    assert here["findings"] == json.loads(bundle.files["findings.json"])["findings"]
    for key in ("id", "severity", "fix"):
        assert [f[key] for f in here["findings"]] == [f[key] for f in there["findings"]]
    assert here["fixable"] == there["fixable"] != []
    for key in ("route", "gfx", "args", "downloads", "carry_over"):
        assert plan[key] == planned[key]
    assert [step["summary"] for step in plan["steps"]] == [step["summary"] for step in planned["steps"]]
    assert plan["env"].keys() == planned["env"].keys()


def test_a_probe_that_fails_is_recorded_and_replayed_without_running_it_again(radtune, tmp_path, monkeypatch):
    root = standins.install(tmp_path / "ComfyUI")
    crash = "raise OSError('[WinError 126] The specified module could not be found: hf_' + 'aB3' * 12)"
    standins.write(next(root.glob("venv/**/site-packages")), {"torch/__init__.py": crash})
    monkeypatch.setattr("radtune.machine.detect.observe", lambda: Evidence(os="linux"))
    radtune("bundle", root, "-o", tmp_path / "b.zip")

    files = unzipped(tmp_path / "b.zip")
    assert "WinError 126" in files["summary.md"] and "aB3aB3" not in "".join(files.values())
    replayed = radtune("doctor", "--machine", tmp_path / "b.zip", code=1)["findings"]
    assert replayed == json.loads(files["findings.json"])["findings"]
    assert radtune("doctor", root, "--machine", tmp_path / "b.zip")["findings"] == []


def test_the_first_format_still_opens(radtune, tmp_path):
    found = {finding["id"] for finding in radtune("doctor", "--machine", SAMPLE, code=1)["findings"]}
    assert {"rocblas-arch-missing", "igpu-selected", "launcher-wrong-nvrtc"} <= found
    assert radtune("setup", "--dry-run", "--machine", SAMPLE)["downloads"][0]["url"].endswith(PACK_1031)
    assert radtune("setup", tmp_path / "new", "--dry-run", "--machine", SAMPLE)["gfx"] == "gfx1031"


def test_a_bundle_zipped_again_by_hand_and_with_files_missing(radtune, tmp_path):
    files = {f"help/{name}": FILES[name].encode("utf-16") for name in ("findings.json", "machine.json")}
    path = zipped(tmp_path / "b.zip", files)
    assert (
        radtune("doctor", "--machine", path, code=1)["findings"]
        == json.loads(FILES["findings.json"])["findings"]
    )


def test_a_machine_file_copied_from_a_bug_report_is_not_taken_for_hipinfo(radtune, tmp_path):
    path = tmp_path / "machine.json"
    path.write_text(f"```json\n{FILES['machine.json']}```\n")
    assert radtune("detect", "--machine", path)["selected"] == 0
    path.write_text(f"// mine\n{FILES['machine.json']}")
    assert "expected form" in radtune("detect", "--machine", path, code=2)["error"]


def test_nothing_is_fixed_or_set_up_from_a_bundle(radtune, tmp_path):
    assert "another PC" in radtune("doctor", tmp_path, "--fix", "--yes", "--machine", SAMPLE, code=2)["error"]
    assert "another PC" in radtune("setup", tmp_path, "--yes", "--machine", SAMPLE, code=2)["error"]
    assert "Name a ComfyUI folder" in radtune("setup", "--yes", code=2)["error"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", [["doctor"], ["setup", "--dry-run"], ["detect"]])
def test_no_control_character_reaches_the_terminal(tmp_path, capsys, command):
    marked = json.dumps(f"Radeon{ESCAPE}MARK")[1:-1]
    files = {name: text.replace("Radeon", marked) for name, text in FILES.items()}
    main([*command, "--machine", str(zipped(tmp_path / "b.zip", files))])
    printed = "".join(capsys.readouterr())
    assert "MARK" in printed
    assert not set(printed) & set("\x1b\a\x9b\u202e")


def understated_bomb(path):
    content = bytearray(zipped(path, {"findings.json": bytes(40 * 2**20)}).read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 100)
    path.write_bytes(content)


FINDING = {"id": "a", "severity": "info", "message": ""}
HOSTILE = {
    "damaged zip": understated_bomb,
    "too large": lambda path: zipped(path, {"findings.json": " " * 5 * 2**20}),
    "larger than 16": lambda path: zipped(path, {"x": bytes(17 * 2**20)}, zipfile.ZIP_STORED),
    "more than 200 files": lambda path: zipped(path, dict.fromkeys(map(str, range(300)), "")),
    "unusual way": lambda path: zipped(path, {"findings.json": "{}"}, zipfile.ZIP_BZIP2),
    "not a bundle": lambda path: zipped(path, {"inner.zip": SAMPLE.read_bytes()}),
    "expected form": lambda path: zipped(path, {"findings.json": "[" * 40_000}),
    "50,000 values": lambda path: zipped(path, {"findings.json": f"[{'[],' * 10**6}[]]"}),
    "2,000 items": lambda path: zipped(path, {"findings.json": {"findings": [FINDING] * 2001}}),
    "more than 64": lambda path: zipped(
        path, {"machine.json": {"hipinfo": "".join(f"device# {number}\n" for number in range(99))}}
    ),
    "newer Radtune": lambda path: zipped(path, {**FILES, "bundle.json": {"format": 2}}),
}


@pytest.mark.parametrize("reason", HOSTILE)
def test_past_a_limit_it_is_refused_in_little_memory(tmp_path, reason):
    HOSTILE[reason](tmp_path / "b.zip")
    tracemalloc.start()
    try:
        with pytest.raises(BadInputError, match=reason):
            open_bundle(tmp_path / "b.zip").findings(Request())
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()


def mangled(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 6)):
        at, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
        pieces = [b"", chance.randbytes(2), b"\xff\xff", b"\0\0", content[other : other + 300], b"9" * 5000]
        content[at : at + 2] = chance.choice(pieces)
    return bytes(content)


def with_odd_value(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[place] = with_odd_value(value[place], chance)
        return value
    alike = {str: ["", "9" * 5000, "\ud800", "²", "unknown-failure"], int: [-1, 10**400], bool: [not value]}
    return chance.choice([None, [], {}, *alike.get(type(value), []) * 3])


def test_a_mangled_bundle_is_read_or_refused(tmp_path, rounds=100):
    names = ["bundle.json", "machine.json", "observation.json", "plan.json"]
    path, outcomes = tmp_path / "b.zip", set()
    for seed in range(rounds):
        chance, files = random.Random(seed), {name: FILES[name] for name in names}
        if seed % 3:
            name = chance.choice(names[1:])
            zipped(path, {**files, name: with_odd_value(json.loads(files[name]), chance)})
        else:
            content = zipped(path, files).read_bytes()
            path.write_bytes(
                content[:-300] + mangled(content[-300:], chance) if seed % 2 else mangled(content, chance)
            )
        try:
            if received := open_bundle(path):
                received.findings(Request())
                received.plan()
                outcomes.add("read")
        except BadInputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_a_mangled_log_is_judged_or_refused(rounds=60):
    logs = [path.read_bytes() for path in sorted((SAMPLES / "logs").glob("*.log"))]
    named = 0
    for seed in range(rounds):
        chance = random.Random(seed)
        lines = b"".join(chance.sample(logs, 2)).splitlines(keepends=True)
        log = mangled(b"".join(line for line in lines if chance.random() < 0.8), chance)
        try:
            named += any(finding.severity == "error" for finding in judge_log(log).findings)
        except BadInputError as error:
            assert "not a log" in error.message
    assert named > rounds / 2
