"""Text that a bundle keeps because a program's source has it, and the user's text beside it."""

import json
import re

import pytest

from radtune.catalog.knobs import knob_table
from radtune.core.files import data_folder_for
from radtune.core.launch import FOLDER, Flag, Launch, Variable
from radtune.core.progress import Job
from radtune.doctor.bundle.launcher_filter import filter_launcher_line
from radtune.doctor.diagnosis import diagnose
from radtune.launcher.dialects import dialect
from radtune.launcher.document import guarded_line, with_user_lines
from radtune.setup.choices import Request
from radtune.setup.planner import propose
from support import standins
from support.bundles import bundle_of, machine_of
from support.standins import SAMPLES, write

COMFYUI_SOURCE = """
EXAMPLE_PROMPT = "a lighthouse at dawn"

def load(name, prompt):
    logging.info("Quartering the lattice for %s", name)
    logging.warning(f"Rewritten prompt={prompt}")
    raise ValueError(
        f"The trellis of {name} has a crooked "
        "spine, so 'soft bake' is refused."
    )
"""
NODE_SOURCE = """
def detect():
    raise RuntimeError("No face was seen, so ask the gallery at nas.quillcorp.example for a portrait")
"""


@pytest.fixture
def root(tmp_path):
    sources = {"comfy/lattice.py": COMFYUI_SOURCE, "custom_nodes/Pack/faces.py": NODE_SOURCE}
    return write(standins.zluda_install(tmp_path / "ComfyUI"), sources)


def get_bundled_lines(root, *lines):
    log = "\n".join(["got prompt", *lines])
    return bundle_of(root, log=log.encode()).files["comfyui-1.log"].splitlines()[1:]


def write_tuned_launcher(root, user_lines=None):
    tuned = {"process": {"wgp": "off", "huge_pages": "on"}, "node": "custom_nodes/radtune_node"}
    write(root, {".radtune/choices.json": json.dumps({"format": 2, "tuned": tuned})})
    setup = diagnose(root, machine_of(standins.gaming_pc()), Request(), Job(), log=None, probe=False).setup
    step = next(step for step in propose(setup).plan.steps if step.target == setup.install.launcher)
    text = step.content.decode().replace("\r\n", "\n")
    text = with_user_lines(text, user_lines) if user_lines else text
    step.target.write_text(text, newline="\r\n")
    return text


def test_a_message_in_comfyuis_source_is_kept_without_its_free_text(root):
    expected_by_line = {
        "ValueError: The trellis of 3 has a crooked spine, so 'soft bake' is refused.": None,
        "[INFO] Quartering the lattice for cuda:0": None,
        "ValueError: The trellis of my wombat has a crooked spine, so 'soft bake' is refused.": (
            "ValueError: The trellis of my REDACTED has a crooked spine, so 'soft bake' is refused."
        ),
        "[WARNING] Rewritten prompt=a great machine": "[WARNING] Rewritten prompt=REDACTED",
        "ValueError: a lighthouse at dawn": "ValueError: a REDACTED",
        "a great machine, Quartering the lattice for": "REDACTED_LINE",
    }
    expected = [kept or line for line, kept in expected_by_line.items()]
    assert get_bundled_lines(root, *expected_by_line) == expected


@pytest.mark.parametrize("path", ["custom_nodes/Pack/faces.py", "venv/Lib/site-packages/pack/faces.py"])
def test_a_message_in_a_file_that_the_traceback_names_is_kept(root, path):
    write(root, {path: 'raise RuntimeError("No face was seen in the portrait")'})
    frame = '  File "D:\\ComfyUI\\{}", line 1, in detect'.format(path.replace("/", "\\"))
    lines = [frame, "RuntimeError: No face was seen in the portrait"]
    assert get_bundled_lines(root, *lines) == lines


def test_a_host_in_a_custom_nodes_own_message_is_dropped(root):
    error = "RuntimeError: No face was seen, so ask the gallery at nas.quillcorp.example for a portrait"
    kept = get_bundled_lines(root, '  File "/opt/custom_nodes/Pack/faces.py", line 3, in detect', error)
    assert kept[1] == error.replace("nas.quillcorp.example", "REDACTED")


def test_a_traceback_cannot_name_a_source_file_outside_the_install(root):
    outside = write(root.parent, {"notes.py": 'raise ValueError("wombat marmalade")'}) / "notes.py"
    frames = [f'  File "{path}", line 1, in f' for path in (outside, root / "custom_nodes/../../notes.py")]
    assert get_bundled_lines(root, *frames, "ValueError: wombat marmalade")[-1] == "ValueError: REDACTED"


def test_radtunes_own_launcher_is_unchanged_but_for_its_checksums(root):
    expected = write_tuned_launcher(root).splitlines()[:-1]
    assert bundle_of(root).files["launcher.txt"].splitlines()[:-1] == expected


@pytest.mark.parametrize("windows", [True, False])
def test_every_tuned_setting_is_kept_in_the_guarded_line(windows):
    for knob in knob_table().process:
        for value in knob.values:
            variables = tuple(
                Variable(name, text.replace("{kernels}", f"{FOLDER}kernels"), "", guarded=True)
                for name, text in (value.env | knob.env).items()
            )
            flags = (Flag((value.flag,), "", guarded=True),) if value.flag else ()
            launch = Launch(
                windows=windows, python="python", guard="stack.py", variables=variables, flags=flags
            )
            assert filter_launcher_line(guarded_line(launch)) == guarded_line(launch)


def test_notes_about_the_users_settings_repeat_no_secret(root):
    user_lines = [
        "rem Switched off by Radtune, since another setting was measured better.",
        'rem set "NAS_PASSWORD=marmalade"',
        "if exist venv set COMMANDLINE_ARGS=%COMMANDLINE_ARGS% --pin master_key --code Zq",
    ]
    write_tuned_launcher(root, user_lines)
    files = bundle_of(root).files
    assert "Your setting applies again" in files["plan.json"] and "Check --pin" in files["plan.json"]
    assert [name for name, text in files.items() if re.search("marmalade|master_key|Zq", text)] == []


def test_the_journal_and_the_tuning_runs_name_no_file_or_directory_of_the_user(root):
    entry = json.loads((SAMPLES / "format-1/entry.json").read_bytes())
    item = {
        **entry["items"][0],
        "target": "\u5a5a\u793c/Jo Li.edited.json",
        "summary": "Keep your \u5a5a\u793c/Jo Li.json as Jo Li.edited.json",
        "external_parent": "D:\\wombat",
    }
    entry |= {"items": [item], "root": "D:\\wombat"}
    write(root, {".radtune/journal/1/entry.json": json.dumps(entry)})
    result = json.loads((SAMPLES / "format-2/result.json").read_bytes())
    result["skipped_runs"] = {"1": "wombat.json cannot be read."}
    write(data_folder_for(root), {"results/run.json": json.dumps(result)})

    files = bundle_of(root).files

    assert "Keep your" in files["journal.txt"] and "times as fast" in files["tuning.md"]
    assert re.findall(r"\u5a5a|\bJo\b|wombat", "".join(files.values())) == []


@pytest.mark.parametrize("windows", [True, False])
def test_a_line_that_applies_only_while_tuning_is_paused_is_kept(windows):
    spell = dialect(windows=windows)
    condition = spell.format_tuned_condition(is_tuned=False)
    known, unknown = (condition + spell.variable(name, "1") for name in ("MIOPEN_FIND_MODE", "MY_PIN"))
    assert (filter_launcher_line(known), "1" in filter_launcher_line(unknown)) == (known, False)
