"""The mirror in the user's pip settings, however that file was saved."""

import pytest

from radtune.changes.uv import users_index
from radtune.core.errors import RadtuneError

MIRROR = "http://127.0.0.1/simple"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(path := tmp_path / "pip.ini"))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_mirror_is_found(settings, encoding, newline):
    settings.write_text(f"[install]\n# Für alle\nIndex-URL = {MIRROR}\n", encoding, newline=newline)
    assert users_index() == MIRROR


def test_unreadable_settings_are_named(settings):
    settings.write_text(f"index-url = {MIRROR}\n")
    with pytest.raises(RadtuneError, match=r"pip\.ini cannot be read"):
        users_index()
