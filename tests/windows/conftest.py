"""These run on Windows Python, against the installer in dist/. scripts/test.py starts them."""

import functools
import os

import pytest

if os.environ.get("RADTUNE_DISPOSABLE_WINDOWS"):
    from support import windows_pc
else:
    collect_ignore_glob = ["*"]  # They write to the registry and System32.


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps") / "My Radtune"
    assert windows_pc.install(folder) == 0
    yield folder
    windows_pc.uninstall(folder)


@pytest.fixture
def frozen(installed):
    return functools.partial(windows_pc.run_frozen, installed)


@pytest.fixture
def adapters():
    """Windows lists the card first, and HIP the iGPU."""
    with (
        windows_pc.adapter("0020", "AMD Radeon RX 6700 XT", "73DF", 3, windows_pc.CARD_VRAM),
        windows_pc.adapter("0021", "AMD Radeon(TM) Graphics", "164E", 17, 2**29),
    ):
        yield


@pytest.fixture
def radeon(adapters):
    with windows_pc.driver_library("amdhip64_6.dll"):
        yield
