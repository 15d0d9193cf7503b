"""The window by keyboard, by screen reader, in another language and at its start."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QToolButton

import radtune.gui
from radtune.catalog.causes import all_causes
from radtune.gui.terms import in_window_terms
from radtune.gui.time_left import TimeLeft
from radtune.gui.words import load_translation, tr
from support import standins


def walk(ui):
    """Every control that Tab reaches, with all folds open."""
    while closed := [fold for fold in ui.shown(QToolButton) if not fold.isChecked()]:
        closed[0].click()
    reached = []
    while True:
        ui.press(Qt.Key.Key_Tab)
        if (focused := ui.window.focusWidget()) in reached:
            return reached
        reached.append(focused)


def faults(ui):
    reached = walk(ui)
    for control in reached:
        name = QAccessible.queryAccessibleInterface(control).text(QAccessible.Text.Name)
        if not (control.accessibleName() if isinstance(control, QComboBox) else name):
            yield f"unnamed {type(control).__name__}"
    for control in (*ui.shown(QAbstractButton), *ui.shown(QLineEdit), *ui.shown(QComboBox)):
        by_arrows = isinstance(control, QAbstractButton) and control.group()
        if control.isEnabled() and control not in reached and not by_arrows:
            yield f"unreachable {control.accessibleName() or control.text()}"
    heights = [
        c.mapTo(ui.window.pages, c.rect().center()).y() for c in reached if ui.window.pages.isAncestorOf(c)
    ]
    if sum(lower < upper - 8 for upper, lower in pairwise(heights)) > 1:  # It wraps once.
        yield "out of reading order"


def test_tab_reaches_every_control_in_order_and_each_has_a_name(open_window, tmp_path):
    ui = open_window(standins.install(tmp_path / "ComfyUI", torch="2.13.0+rocm10.0.0", hip="7.14"))
    stops = (
        "Next",
        "Next",
        "Test it",
        "Set up",
        "Next",
        "Skip",
        "Finish",
        "Doctor",
        "Make a report",
        "History",
    )
    assert not list(faults(ui))
    for button in (*stops, "Settings", "Flags and variables"):
        ui.click(button)
        assert not list(faults(ui)), ui.window.page.title
    ui.window.page.box.addWidget(QLineEdit())
    assert list(faults(ui)) == ["unnamed QLineEdit"]


def test_the_first_paint_and_help_wait_for_no_engine():
    script = """
import sys
from radtune.cli.arguments import build_parser
build_parser().format_help()
assert not {"PySide6", "requests"} & sys.modules.keys()
from radtune.gui.app import start_qt
app = start_qt()
from radtune.gui.window import Window
Window()
print(*sorted(name for name in sys.modules if name.startswith(("radtune.setup", "requests", "msgspec"))))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.strip() == b""
    )


def test_a_translation_made_with_qts_tools_is_used(qapp, tmp_path):
    tools = Path(sys.modules["PySide6"].__file__).parent
    lupdate, lrelease = (next(tools.glob(f"{name}*"), None) for name in ("lupdate", "lrelease"))
    if not (lupdate and lrelease):
        pytest.skip("this PySide6 comes without Qt's translation tools")
    source = tmp_path / "radtune_de.ts"
    subprocess.run(
        [lupdate, "-extensions", "py", Path(radtune.gui.__file__).parent, "-ts", source], check=True
    )
    untranslated = '<source>Launch ComfyUI</source>\n        <translation type="unfinished">'
    text = source.read_text("utf-8").replace(untranslated, "<source>Launch ComfyUI</source><translation>Los")
    source.write_text(text, "utf-8")
    subprocess.run([lrelease, source], check=True)
    assert not load_translation(qapp, QLocale("fr_FR"), tmp_path)
    translators = load_translation(qapp, QLocale("de_AT"), tmp_path)
    try:
        assert (tr("Launch ComfyUI"), tr("Settings")) == ("Los", "Settings")
    finally:
        for translator in translators:
            qapp.removeTranslator(translator)


def test_advice_names_buttons_and_not_commands(qapp):
    assert in_window_terms("Run radtune doctor --fix.") == "Use the Doctor's fix."
    assert not [cause.id for cause in all_causes() if "radtune " in in_window_terms(cause.advice)]


def test_time_left_follows_the_recent_pace():
    left = TimeLeft()
    assert [left.estimate("a", n / 100, n) for n in range(3)] == [None, None, pytest.approx(98)]
    slowed = [left.estimate("a", 0.02 + n / 1000, 2 + n) for n in range(1, 41)]
    assert slowed[-1] == pytest.approx(940)
    assert left.estimate("b", 0.5, 50) is None
