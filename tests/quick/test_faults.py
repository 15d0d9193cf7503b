from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from radtune.core import crash_log
from radtune.gui.crash_dialog import report_crash


def fail(*_):
    raise ZeroDivisionError("<b>unforeseen</b>")


def test_a_fault_in_a_job_is_logged_and_can_be_reported(open_window, pc):
    pc.side_effect = fail
    ui = open_window(wait=False)
    ui.sees("a fault of its own")
    assert "ZeroDivisionError: <b>unforeseen</b>" in crash_log.log_path().read_text()
    assert ui.window.primary.text() == "Try again"
    ui.click("Make a report", "Copy for a bug report")
    assert "ZeroDivisionError" in QApplication.clipboard().text()


def test_a_fault_in_the_window_is_shown_with_details_to_copy(qapp):
    def copy_and_close():
        if dialog := QApplication.activeModalWidget():
            dialog.copy.click()
            dialog.reject()

    timer = QTimer(interval=10, timeout=copy_and_close)
    timer.start()
    report_crash(ZeroDivisionError("<b>unforeseen</b>"))
    timer.stop()
    assert "ZeroDivisionError: <b>unforeseen</b>" in QApplication.clipboard().text()
    assert QApplication.clipboard().text() in crash_log.log_path().read_text()


def test_a_fault_in_a_command_is_logged_and_the_log_rotates(radtune, monkeypatch):
    monkeypatch.setattr("radtune.cli.looking.detect_machine", fail)
    monkeypatch.setattr(crash_log, "MAX_LOG_BYTES", 100)
    for _ in range(5):
        assert "ZeroDivisionError" in radtune("detect", code=1)["details"]
    assert len(list(crash_log.log_path().parent.iterdir())) == 3
