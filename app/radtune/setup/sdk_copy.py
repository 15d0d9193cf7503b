"""The fallback where the overlay does not load: a kernel pack goes into the HIP SDK itself.

Other programs share the SDK, so this change has a journal of its own there, with the replaced files.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from radtune.changes import journal
from radtune.changes.entries import history
from radtune.changes.plan import WriteFile, plan_of
from radtune.core.elevation import COPY_INTO_SDK, as_admin
from radtune.core.files import is_writable
from radtune.core.progress import Job
from radtune.setup import undoing
from radtune.setup.overlay import InstallPack


def copy_into_sdk(pack: Path, sdk: Path) -> None:
    """From a folder that is laid out as an overlay."""
    places = {file: sdk / "bin" / file.name for file in pack.glob("*.dll")}
    places |= {
        f: sdk / "bin/rocblas" / f.relative_to(pack) for f in (pack / "library").rglob("*") if f.is_file()
    }
    steps = [
        WriteFile(place, file.read_bytes(), "Copy rocBLAS into the SDK") for file, place in places.items()
    ]
    journal.recover(sdk)
    journal.apply(plan_of("Kernel pack", sdk, steps), Job())


@contextlib.contextmanager
def copied_into_sdk(pack: InstallPack, sdk: Path, job: Job) -> Iterator[None]:
    """If the block fails, the SDK is put back."""
    change_count = _count_finished_changes(sdk)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        pack.build(Path(scratch, "pack"), job)
        job.report("Copying the kernels into the HIP SDK")
        if is_writable(sdk):
            copy_into_sdk(Path(scratch, "pack"), sdk)
        else:
            as_admin(COPY_INTO_SDK, sdk, str(Path(scratch, "pack")))
    try:
        yield
    except BaseException:
        if _count_finished_changes(sdk) > change_count:
            undoing.undo(sdk)
        raise


def _count_finished_changes(sdk: Path) -> int:
    """An interrupted change does not count, because `copy_into_sdk` replaces its entry."""
    return sum(entry.finished for entry in history(sdk))
