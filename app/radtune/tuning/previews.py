"""Small images of the reference, the winner and the rejected settings.

They show the user's own work, so they lie in the run's folder, and a result never names them.
"""

import hashlib
import shutil
from pathlib import Path

from msgspec import Struct

from radtune.catalog.knobs import Setting
from radtune.core.files import data_folder_for
from radtune.tuning.records import key_of
from radtune.tuning.results import Result
from radtune.tuning.store import kept_folder


class Pair(Struct, frozen=True):
    """Two PNGs of one stage's output on the same input."""

    reference: bytes | None
    image: bytes


class Previews(Struct, frozen=True):
    """By position in the result's choices, and in its rejections."""

    tuned: dict[int, Pair] = {}
    rejected: dict[int, Pair] = {}


def drafts_folder(root: Path) -> Path:
    """Where radtune_node/trial/previews.py draws. It outlives a run that is cut short."""
    return data_folder_for(root) / "trial-previews"


def draft_names(site: str, process: Setting, setting: Setting) -> dict[str, str]:
    """What a trial calls its image, depending on how it turns out."""
    return {
        "reference": _name(site),
        "right": _name(site, process, setting, "right"),
        "wrong": _name(site, process, setting, "wrong"),
    }


def forget_drafts(root: Path) -> None:
    shutil.rmtree(drafts_folder(root), ignore_errors=True)


def keep_previews(root: Path, result: Result) -> None:
    drafts, kept = drafts_folder(root), _folder(root, result)

    def keep(title: str, names: dict[str, str], outcome: str) -> None:
        if (drafts / names[outcome]).is_file():
            kept.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(drafts / names[outcome], kept / f"{title}.png")
            if (drafts / names["reference"]).is_file():
                shutil.copyfile(drafts / names["reference"], kept / f"{title}-reference.png")

    for number, choice in enumerate(result.choices):
        alike = [t for t in result.trials if (t.site, t.setting) == (choice.site, choice.setting)]
        # The one from the winning process comes last, and so stays.
        for trial in sorted(alike, key=lambda trial: trial.process == result.config.process):
            keep(f"tuned-{number}", draft_names(trial.site, trial.process, trial.setting), "right")
    for number, trial in enumerate(trial for trial in result.trials if trial.problem):
        keep(f"rejected-{number}", draft_names(trial.site, trial.process, trial.setting), "wrong")
    forget_drafts(root)


def load_previews(root: Path, result: Result) -> Previews:
    """Older runs have none, and neither has a setting that crashed or raised an error."""
    files = {path.stem: path.read_bytes() for path in _folder(root, result).glob("*.png")}

    def pairs(kind: str, count: int) -> dict[int, Pair]:
        return {
            number: Pair(files.get(f"{kind}-{number}-reference"), image)
            for number in range(count)
            if (image := files.get(f"{kind}-{number}"))
        }

    return Previews(pairs("tuned", len(result.choices)), pairs("rejected", len(result.rejected)))


def _folder(root: Path, result: Result) -> Path:
    return kept_folder(root, result) / "previews"


def _name(*parts: object) -> str:
    return f"{hashlib.sha256(key_of(*parts).encode()).hexdigest()[:20]}.png"
