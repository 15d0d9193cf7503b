"""The engine's advice names commands. Someone who has never opened a terminal needs the button instead."""

import re

from radtune.gui.words import tr

_COMMAND = re.compile(
    r"(?:(?P<verb>[Rr]un) )?`?\bradtune (?P<name>doctor --fix|update --runtime|setup|tune|bundle|undo)\b"
    r'(?: "[^"]*")?`?'
)


def in_window_terms(text: str) -> str:
    places = {
        "doctor --fix": tr("the Doctor's fix"),
        "update --runtime": tr("Update PyTorch on the home page"),
        "setup": tr("Radtune's set-up"),
        "tune": tr("Tuning"),
        "bundle": tr("Make a report"),
        "undo": tr("Undo under History"),
    }
    verbs = {"Run": tr("Use"), "run": tr("use")}

    def place(command: re.Match[str]) -> str:
        return f"{verbs.get(command['verb'], '')} {places[command['name']]}".strip()

    text = _COMMAND.sub(place, text).replace("--into-sdk", tr("go back to More options"))
    return re.sub(r"`([^`\n]+)`", "\u201c\\1\u201d", text)
