"""Whatever is dropped on the window goes to the page that knows what to do with it."""

from pathlib import Path
from typing import TYPE_CHECKING

from radtune.gui.pages.doctor import DoctorPage
from radtune.gui.widgets import Notice
from radtune.gui.words import tr

if TYPE_CHECKING:
    from radtune.gui.window import Window


def open_dropped(path: Path, window: Window) -> None:
    place, in_wizard = window.navigator.place, window.navigator.in_wizard
    if path.is_dir():
        window.answers.folder = path
        window.go("where")
    elif path.suffix.lower() in (".png", ".json") and path.name.lower() != "machine.json":
        if in_wizard and place not in ("tune", "done"):
            window.tell(Notice("info", tr("Drop that again once ComfyUI is set up, to tune for it.")))
        else:
            window.go("tune" if in_wizard else "tuning", lambda page: page.use_workflow(path))
    elif in_wizard:
        doctor = DoctorPage(window)
        window.visit(doctor, lambda: doctor.open_file(path))
    else:
        window.go("doctor", lambda page: page.open_file(path))
