"""The real page and the real tuner, on replayed times."""

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLabel, QPushButton, QWidget

from radtune.core.errors import RadtuneError
from radtune.core.files import data_folder_for, save_record
from radtune.core.progress import Job
from radtune.gui.answers import Answers
from radtune.gui.tuning.bars import Bars
from radtune.gui.tuning.page import TuningPage
from radtune.gui.tuning.pictures import Picture
from radtune.gui.tuning.trial_table import TrialTable
from radtune.gui.window import Window
from radtune.setup.applying import carry_out
from radtune.tuning.policy import propose_result
from radtune.tuning.standing import standing_of
from radtune.tuning.store import find_result, kept_folder, save_result
from radtune.tuning.workflow import open_workflow
from support.replayed_install import ReplayedInstall, make_graph
from support.standins import SAMPLES, write, write_json
from support.tuning_states import states


class Stand:
    """A shell that does each job at once."""

    busy = False

    def __init__(self, qtbot, install):
        self.qtbot, self.answers, self.error = qtbot, Answers(install.root, install.machine), None
        self.page = TuningPage(self)
        qtbot.addWidget(self.page)
        self.page.show()
        self.page.enter()

    def work(self, task, then, *, looking=False):
        try:
            value = task(Job(self.page.progressed))
        except RadtuneError as error:
            self.error = error.message
            self.page.stopped()
        else:
            then(value)

    def refresh(self):
        pass

    def advance(self):
        self.page.enter()

    def shown(self, kind):
        for _ in range(2):
            QGuiApplication.processEvents()
        return [widget for widget in self.page.findChildren(kind) if widget.isVisible()]

    def press(self, text):
        (button,) = [b for b in self.shown(QAbstractButton) if text in b.text().replace("&", "")]
        self.qtbot.keyClick(button, Qt.Key.Key_Space)

    def act(self, text):
        assert self.page.action() == text
        self.page.act()

    def knob(self, name):
        return next(box for box in self.shown(QComboBox) if box.accessibleName() == name)

    @property
    def text(self):
        return "\n".join(label.text() for label in self.shown(QLabel))


@pytest.fixture
def install(tmp_path):
    with ReplayedInstall(tmp_path).replaying() as replayed:
        yield replayed


def test_from_the_form_to_a_result_that_is_applied(qtbot, install):
    stand, live = Stand(qtbot, install), []
    install.meddle = lambda site, _: len(install.lab.tried) == 12 and live.append(stand.text)
    stand.act("Start tuning")
    assert all(words in live[0] for words in ("Racing the settings", "minutes left", "Settings tried so far"))

    assert "times as fast with PyTorch attention" in stand.text
    assert "Peak VRAM: 7.4 GB before, 5.2 GB after" in stand.text
    assert "First call: 6." in stand.text
    assert [bars.accessibleName().split(".")[0] for bars in stand.shown(Bars)][:2] == [
        "Whole workflow",
        "SD15 sampling at 512x512",
    ]
    reference, tuned = stand.shown(Picture)
    assert (reference.image == tuned.image, tuned.accessibleName()) == (True, "Tuned image")
    stand.press("Rejected settings")
    assert "VAE decode at 512x512 with fp16 was rejected: it gave values that are not numbers" in stand.text
    rejected = [p.image for p in stand.shown(Picture) if p.accessibleName() == "Rejected image"]
    assert reference.image not in rejected
    assert [image.pixelColor(5, 5).name() == "#000000" for image in rejected[:2]] == [False, True]
    stand.press("all trials")
    focusable = [w for w in stand.shown(QWidget) if w.focusPolicy() & Qt.FocusPolicy.TabFocus]
    assert [w for w in focusable if not (w.accessibleName() or isinstance(w, QAbstractButton))] == []
    assert stand.page.minimumSizeHint().width() < 1000  # What 1280 leaves beside the step list.
    stand.page.grab()  # Paints everything.
    stand.press("Copy for a bug report")
    report = QGuiApplication.clipboard().text()
    assert "| VAE decode at 512x512 | bf16" in report
    assert "png" not in report + next(data_folder_for(install.root).glob("results/*.json")).read_text()

    stand.act("Apply")
    assert standing_of(install.setup()).applied == stand.answers.result is not None
    assert ", in use" in stand.text


def test_a_trial_is_pinned_and_a_cancelled_run_resumes_at_the_next_start(qtbot, install):
    save_result(install.root, replace(install.tune(budget=1), time="2026-01-01T10:00:00+00:00"))
    stand = Stand(qtbot, install)
    stand.press("Show")
    stand.press("all trials")
    (table,) = stand.shown(TrialTable)
    table.selectRow([row.words for row in table.trials.values()].index("MIOpen on"))
    stand.press("Pin this setting")
    assert stand.knob("Convolution library").currentText() == "Pin: MIOpen on"
    stand.knob("Attention").setCurrentText("Exclude: leave as it is")
    install.meddle = lambda site, job: install.lab.reloaded and site.stage == "upscale" and job.cancel()
    stand.act("Start tuning")
    assert (stand.error, stand.page.action()) == ("Cancelled.", "Resume tuning")

    install.meddle = lambda *_: None
    later = Stand(qtbot, install)
    later.act("Resume tuning")
    assert "An interrupted run was resumed." in later.text
    assert "You pinned MIOpen on. It was rejected, or has no effect, in VAE decode at 512x512." in later.text
    assert find_result(install.root, None).choices[0].setting == {"library": "on"}
    later.press("Other runs")
    assert later.page.action() == "Start tuning"
    assert later.knob("Attention").currentText() == "Exclude: leave as it is"


def test_runs_of_older_formats_are_shown_restored_and_rechecked(qtbot, install):
    for version in (1, 2):
        text = (SAMPLES / f"format-{version}/result.json").read_text()
        write(data_folder_for(install.root), {f"results/{version}.json": text})
    save_record(kept_folder(install.root, find_result(install.root, "2")) / "workflow.json", make_graph())
    stand = Stand(qtbot, install)
    assert ("Changed since the last tuning" in stand.text, stand.page.action()) == (True, "Start re-check")
    stand.press("Earlier runs")
    [button for button in stand.shown(QPushButton) if button.text() == "Show"][1].click()
    assert "Your present settings fail" in stand.text
    assert "Before: no right image" in "".join(bars.accessibleName() for bars in stand.shown(Bars))
    stand.page.grab()
    stand.act("Restore this run")
    standing = standing_of(install.setup())
    assert standing.applied == standing.runs[0]
    stand.page.start_recheck()
    assert (stand.error, stand.page.action()) == (None, "Apply")


def test_apply_shows_the_review_again_if_the_rules_changed_under_it(qtbot, install, tmp_path):
    carry_out(propose_result(install.setup(), install.tune(budget=1)), Job(), probe=False)
    stand = Stand(qtbot, install)
    stand.press("Show")
    workflow = open_workflow(write_json(tmp_path / "cat.json", make_graph()), install.root)
    other = install.tune(budget=1, workflow=workflow)
    carry_out(propose_result(install.setup(), other), Job(), probe=False)
    stand.page.act()
    assert standing_of(install.setup()).applied == other
    assert "removes the settings measured on cat.json" in stand.text


def test_zluda_or_rocm(qtbot, install, radtune, monkeypatch):
    result = install.tune(budget=1)
    other = install.zluda_twin(result)
    monkeypatch.setattr("radtune.comfy.discover._usual_places", lambda: [other.parent])
    stand = Stand(qtbot, install)
    stand.press("Compare with another install")
    stand.press("Compare")
    assert "ROCm is 1.40 times as fast as ZLUDA." in stand.text
    assert radtune("compare", other, install.root)["faster"] == 1
    install.zluda_twin(result, slower=1.01)
    assert "no measurable difference" in radtune("compare", other, install.root)["verdict"]

    install.zluda_twin(replace(result, workload="the built-in workload (SDXL at 1024 px)"))
    stand.page.compare_with(other)
    assert "tuned on different workloads" in stand.error
    assert "same install" in radtune("compare", other, other, code=2)["error"]


def test_a_workflow_stays_plain_text_and_a_bad_file_leaves_the_form_usable(qtbot, install, tmp_path):
    stand = Stand(qtbot, install)
    graph = {"1": {"class_type": "<b>Node</b>", "inputs": {}}}
    stand.page.use_workflow(write_json(tmp_path / "mine.json", graph))
    (summary,) = [label for label in stand.shown(QLabel) if "<b>Node</b>" in label.text()]
    assert summary.textFormat() == Qt.TextFormat.PlainText
    stand.page.use_workflow(write_json(tmp_path / "broken.json", []))
    assert "not a complete ComfyUI workflow" in stand.error
    assert summary.isVisible() and summary.isEnabled()


def test_every_state_can_be_reached_in_the_window(qtbot, install):
    window = Window(install.root)
    qtbot.addWidget(window)
    window.show()
    qtbot.waitUntil(lambda: window.opened)
    window.answers.folder, window.answers.machine = install.root, install.machine
    window.go("tune")
    seen = {
        name: (window.page.isEnabled(), sum(len(t.trials) for t in subject.findChildren(TrialTable)))
        for name, subject in states(window.page, install)
    }
    assert all(enabled for enabled, _ in seen.values())
    assert 0 < seen["working"][1] < seen["trials"][1]
