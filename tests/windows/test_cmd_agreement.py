"""The .bat reader against cmd.exe itself.

The generator leaves these out, because Wine 8's cmd.exe is known to differ from Windows' there:
- a || b, and a && b after a failure: Wine runs b either way.
- A value continued by a caret onto a line that starts with a space: Wine drops that space.
- A quote right after a caret's line break: Wine does not take it as escaped.
- A continued line that expands to nothing: Wine drops the whole command.
- A quote left open inside a block or before a continuation: Wine carries it into the next line.
- !NAME:a=b! and !NAME:~1!: Wine edits only between percent signs.
- Carets on a line with ! under delayed expansion: Wine makes no second pass over them.
- %NAME:~N% past the value's end, and %NAME:=x%: Wine reads stray memory, or stops.
- if /i with exist or defined: Wine gets the test wrong.
- if exist "": Wine's answer varies from run to run.
- Inside a block, a bare block or an if or else without parentheses: Wine misjudges where an if ends.
- A quote inside a !NAME! that if compares: Wine expands it before it splits the comparison.
- Pipes: Wine runs both sides in the launcher's own shell.
- 2>nul before set: Wine takes the digit for the value.
- A percent sign in the folder's name, (x86) unquoted in a block, text that is not ASCII, and LF line ends.

A rare seed, none of those used here, puts !NAME! into NAME's own value. Wine crashes on expanding that.
"""

import os
import shutil
import subprocess

import pytest

from radtune.launcher.read import read_launcher
from radtune.launcher.trace import UNKNOWN
from support.generated_launchers import INHERITED, PREFIX, Generator
from support.windows_pc import STANDINS

BATCHES, BATCH_SIZE = 6, 100


def run_all(folder, launchers):
    """One cmd.exe calls them all, since starting it costs more than a launcher does. Returns how it ended."""
    calls = (f"setlocal\nset RECORD={path.stem}.seen\ncall {path.name}\nendlocal\n" for path in launchers)
    (folder / "all.bat").write_text("".join(calls), newline="\r\n")
    return subprocess.run(
        "cmd /d /s /c all.bat",
        cwd=folder,
        env={**os.environ, **INHERITED},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )


def received(launcher):
    record = launcher.with_suffix(".seen")
    if not record.exists():
        return {"started": False}
    entries = record.read_bytes().decode("utf-16-le").split("\0")
    args = [entry[1:] for entry in entries if entry.startswith("A")]
    pairs = (entry[1:].partition("=") for entry in entries if entry.upper().startswith("E" + PREFIX))
    return {"args": args[args.index("main.py") + 1 :], **{name.upper(): value for name, _, value in pairs}}


def predicted(launcher):
    reading = read_launcher(launcher, inherited=INHERITED)
    if any("goto" in line.text.lower() for line in reading.unfollowed):
        return None  # The reader says that it cannot tell which way the file goes.
    if not reading.starts_comfyui:
        return {"started": False}
    env = {name: value for name, value in (INHERITED | reading.env).items() if value}
    return {"args": list(reading.args), **env}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_the_reader_agrees_with_cmd(tmp_path, batch):
    folder = tmp_path / "My AI"
    folder.mkdir()
    shutil.copy(STANDINS / "recorder.exe", folder / "python.exe")
    launchers = [folder / f"{batch * BATCH_SIZE + index}.bat" for index in range(BATCH_SIZE)]
    for launcher in launchers:
        launcher.write_text(Generator(int(launcher.stem)).launcher(), newline="\r\n")
    together = run_all(folder, launchers)
    fully_known = 0
    for launcher in launchers:
        # Under Wine a record is very rarely missing, for no known reason, so check that launcher alone.
        ended = together if launcher.with_suffix(".seen").exists() else run_all(folder, [launcher])
        ours, theirs = predicted(launcher), received(launcher)
        if ours is None:
            continue
        unknown = [key for key in ours if key != "started" and UNKNOWN in "".join(ours[key])]
        for key in unknown:
            del ours[key]
            theirs.pop(key, None)
        assert ours == theirs, f"Seed {launcher.stem}:\n{launcher.read_text()}\n{ended}"
        fully_known += "args" in theirs and not unknown
    assert fully_known >= 0.85 * BATCH_SIZE
