"""A copy into the HIP SDK that was interrupted at any rename is completed or rolled back."""

import errno
import itertools
from unittest import mock

import pytest

from radtune.changes import journal
from radtune.changes.entries import history, is_interrupted
from radtune.setup.sdk_copy import copy_into_sdk
from support import standins
from support.standins import PACK_1031, SDK_62, archive, gaming_pc, pack_files, snapshot, write, write_json

PACK = pack_files("gfx1031", folder="")
RENAME_COUNT = len(PACK) + 1  # rocblas.dll is also moved away first.


@pytest.fixture
def sdk(tmp_path):
    return write(tmp_path / "ROCm" / "6.2", {"bin/rocblas.dll": "AMD's", "bin/rocblas/library/stock.dat": ""})


@pytest.fixture
def interrupt_copy(sdk, tmp_path):
    def run(rename_index):
        indexes, move = itertools.count(), journal.move

        def move_or_exit(source, destination):
            if next(indexes) >= rename_index:
                raise SystemExit
            move(source, destination)

        # A killed process does not roll back.
        with mock.patch.multiple(journal, move=move_or_exit, _revert=mock.Mock()), pytest.raises(SystemExit):
            copy_into_sdk(write(tmp_path / "pack", PACK), sdk)
        assert is_interrupted(sdk)

    return run


@pytest.fixture
def run_setup(radtune, sdk, mirror, tmp_path):
    mirror.files[PACK_1031] = archive(PACK)
    root = standins.zluda_install(tmp_path / "ComfyUI-Zluda")
    catalog = standins.catalog_for(mirror, tmp_path / "catalog.json")

    def run(targets, code=0):
        recording = gaming_pc(hip_sdks=[{**SDK_62, "path": str(sdk), "targets": targets}])
        options = ["--machine", write_json(tmp_path / "machine.json", recording), "--catalog", catalog]
        return radtune(
            "setup", root, *options, "--mirror", mirror.url, "--into-sdk", "--yes", "--no-probe", code=code
        )

    return run


@pytest.mark.parametrize("rename_index", range(RENAME_COUNT))
def test_undo_restores_the_sdk(interrupt_copy, radtune, sdk, rename_index):
    before = snapshot(sdk)
    interrupt_copy(rename_index)
    radtune("undo", sdk, "--yes")
    assert snapshot(sdk) == before


@pytest.mark.parametrize("targets", [["gfx1030"], ["gfx1030", "gfx1031"]], ids=["undetected", "detected"])
def test_setup_reports_and_repeats_the_copy(interrupt_copy, run_setup, radtune, sdk, targets):
    before = snapshot(sdk)
    interrupt_copy(RENAME_COUNT - 1)
    assert "change-interrupted" in [finding["id"] for finding in run_setup(targets)["findings"]]
    assert [entry.finished for entry in history(sdk)] == [True]
    assert len(list(sdk.glob("bin/rocblas/library/*gfx1031*"))) == 2
    radtune("undo", sdk, "--yes")
    assert snapshot(sdk) == before


def test_a_failed_setup_rolls_back_the_repeated_copy(interrupt_copy, run_setup, sdk, monkeypatch):
    before = snapshot(sdk)
    interrupt_copy(2)
    failure = mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
    monkeypatch.setattr("radtune.setup.applying.journal", mock.Mock(apply=failure))
    run_setup(["gfx1030"], code=1)
    assert snapshot(sdk) == before
