"""The window on a recorded gaming PC."""

import pytest

from radtune.machine.evidence import load_evidence
from support.standins import WINDOWS, gaming_pc, write_json
from support.wizard import Driver, pretended_pc


def recorded_pc(folder, **changes):
    changes = {"os": "windows" if WINDOWS else "linux", **changes}
    return load_evidence(write_json(folder / "pc.json", gaming_pc(**changes)))


@pytest.fixture
def pc(tmp_path):
    """Its return_value is what the window finds when it looks, and found is what a search turns up."""
    found = []
    with pretended_pc(recorded_pc(tmp_path), tmp_path / "New", found) as observe:
        observe.found = found
        yield observe


@pytest.fixture
def open_window(qapp, pc):
    opened = []

    def open_one(folder=None, **options):
        opened.append(Driver(folder, **options))
        return opened[-1]

    yield open_one
    for driver in opened:
        driver.quit()
