"""A user's setting that a tuning result displaced applies again when that result is paused or dropped."""

import json
import subprocess

import pytest
from msgspec.structs import replace

from radtune.core.files import data_folder_for
from radtune.core.progress import Job
from radtune.launcher.dialects import dialect
from radtune.launcher.read import read_launcher
from radtune.machine.detect import detect
from radtune.setup.applying import carry_out
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.planner import propose
from radtune.setup.tuned import Tuned
from radtune.tuning.policy import propose_result
from radtune.tuning.records import Config
from radtune.tuning.store import find_result
from support import standins
from support.standins import SAMPLES, WINDOWS, gaming_pc, write, write_json

TORCH = "2.13.0+rocm10.0.0"
DIALECT = dialect(windows=WINDOWS)
VARIABLE, FLAG = "MIOPEN_FIND_MODE", "--disable-pinned-memory"
TUNED_SETTINGS = {"find_mode": "2", "pinned_memory": "on"}
RELEASED_MARKER = DIALECT.comment("Switched off by Radtune, since another setting was measured better.")
CHAIN = f'set "A=1" & set "{VARIABLE}=1"' if WINDOWS else f"export A=1; export {VARIABLE}=1"


class TunedInstall:
    def __init__(self, directory):
        self.root = standins.install(directory / "AI & art (x86)", torch=TORCH, hip="7.14")
        self._machine = detect(write_json(directory / "machine.json", gaming_pc()))
        text = (SAMPLES / "format-2/result.json").read_text()
        run_id = json.loads(text)["time"].replace(":", "")[:-5]
        write(data_folder_for(self.root), {f"results/{run_id}.json": text})
        self._result = find_result(self.root, run_id)
        self.launcher = self.inspect().install.launcher

    def inspect(self):
        return examine(self.root, self._machine, Request(), Job(), ask=False)

    def set_up(self):
        carry_out(propose(self.inspect()), Job(), probe=False)

    def add_user_lines(self, *lines):
        end = DIALECT.comment("==== End")
        self.launcher.write_text(self.launcher.read_text().replace(end, "\n".join([*lines, end])))

    def apply_result(self, settings, always=()):
        result = replace(self._result, stamp={"torch": TORCH}, config=Config(settings), always=always)
        carry_out(propose_result(self.inspect(), result), Job(), probe=False)
        assert propose(self.inspect()).plan.steps == ()

    def upgrade_torch(self):
        version_file = next(self.root.glob("venv/**/torch/version.py"))
        version_file.write_text(version_file.read_text().replace(TORCH, "2.14.0+rocm10.1.0"))

    def launch(self):
        argv = ["cmd", "/d", "/c", self.launcher.name] if WINDOWS else [self.launcher]
        subprocess.run(argv, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        recorded = json.loads((self.root / "seen.json").read_text())
        return recorded["env"].get(VARIABLE), FLAG in recorded["args"]


@pytest.fixture
def install(tmp_path):
    install = TunedInstall(tmp_path)
    install.set_up()
    return install


@pytest.mark.parametrize("assignment", [DIALECT.variable(VARIABLE, "1"), CHAIN], ids=["alone", "chained"])
def test_user_settings_apply_while_the_result_is_paused(install, assignment):
    install.add_user_lines(assignment, DIALECT.user_args(["--lowvram", FLAG]))
    install.apply_result(TUNED_SETTINGS)
    assert install.launch() == ("2", False)
    command = propose(install.inspect()).command
    assert (command.env[VARIABLE], FLAG in command.args, "--lowvram" in command.args) == ("2", False, True)
    install.upgrade_torch()
    assert install.launch() == ("1", True)


@pytest.mark.parametrize("always", [(), tuple(TUNED_SETTINGS)], ids=["pausable", "persistent"])
@pytest.mark.parametrize("assignment", [DIALECT.variable(VARIABLE, "1"), CHAIN], ids=["alone", "chained"])
def test_user_settings_return_when_the_result_is_replaced(install, assignment, always):
    install.add_user_lines(assignment, DIALECT.user_args([FLAG]))
    original = install.launcher.read_bytes()
    install.apply_result(TUNED_SETTINGS, always)
    install.apply_result({"find_mode": "5"}, always)
    assert install.launch() == ("5", True)
    install.apply_result({})
    assert install.launcher.read_bytes() == original


@pytest.mark.parametrize(
    "lines",
    [
        [RELEASED_MARKER, DIALECT.comment(DIALECT.variable(VARIABLE, "1"))],
        [
            CHAIN,
            RELEASED_MARKER,
            DIALECT.comment(f"{VARIABLE} as set above"),
            DIALECT.variable(VARIABLE, "2"),
        ],
        [RELEASED_MARKER, DIALECT.comment(f"{CHAIN} && echo a> executed")],
    ],
    ids=["commented-out", "overridden", "foreign-line"],
)
def test_settings_that_an_earlier_release_switched_off_are_restored(install, lines):
    install.apply_result(TUNED_SETTINGS)
    install.add_user_lines(*lines, RELEASED_MARKER, DIALECT.comment(DIALECT.user_args([FLAG])))
    install.set_up()
    assert install.launch() == ("2", False)
    install.upgrade_torch()
    assert install.launch() == ("1", True)
    assert not (install.root / "executed").exists()


@pytest.mark.parametrize("assignment", [DIALECT.variable(VARIABLE, "1"), CHAIN], ids=["alone", "chained"])
def test_a_value_that_the_user_sets_after_tuning_wins(install, assignment):
    install.add_user_lines(assignment)
    install.apply_result(TUNED_SETTINGS)
    install.add_user_lines(DIALECT.variable(VARIABLE, "3"))
    install.set_up()
    assert install.launch() == ("3", False)
    install.apply_result({})
    assert install.launch() == ("3", False)


def test_a_foreign_setting_that_equals_the_result_outlives_it(install):
    install.launcher.write_text(f"{DIALECT.variable(VARIABLE, '2')}\npython main.py {FLAG}\n")
    install.apply_result({"find_mode": "2", "pinned_memory": "off"})
    install.apply_result({})
    assert install.launch() == ("2", True)


def test_a_bat_has_conditional_lines_on_every_platform(tmp_path):
    root = standins.install(tmp_path / "ComfyUI", windows=True, torch=TORCH, hip="7.14")
    machine, launcher = detect(write_json(tmp_path / "m.json", gaming_pc())), root / "comfyui-user.bat"
    write(root, {launcher.name: f"set {VARIABLE}=1\npython main.py {FLAG}"})

    def apply_settings(tuned):
        setup = examine(root, machine, Request(), Job(), ask=False)
        carry_out(propose(setup, tuned=tuned), Job(), probe=False)
        return launcher.read_text()

    def read_settings(text):
        reading = read_launcher(launcher, text, inherited={"RADTUNE_TUNED": "1"})
        return reading.env.get(VARIABLE), FLAG in reading.args

    text = apply_settings(Tuned(TUNED_SETTINGS, node="custom_nodes/radtune_node"))
    assert (read_settings(text), apply_settings(None)) == (("2", False), text)
    assert read_settings(text.replace("if not errorlevel 1", "if errorlevel 1")) == ("1", True)  # Paused.
    restored_text = apply_settings(Tuned())
    assert (read_settings(restored_text), "RADTUNE_TUNED" in restored_text) == (("1", True), False)
