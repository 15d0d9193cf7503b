import pytest

from radtune.catalog.files import File
from radtune.changes import download
from radtune.changes.transport import settings_path
from radtune.core.errors import BadInputError
from radtune.core.files import encode_record
from radtune.core.progress import Job
from radtune.setup import preferences
from radtune.setup.choices import Request
from radtune.setup.sources import sources_for
from radtune.setup.unfinished import note_begun, unfinished_setup
from support.standins import SAMPLES, write


def test_the_sample_opens_and_a_runs_own_option_wins():
    sample = (SAMPLES / "format-1/settings.json").read_bytes()
    settings_path().write_bytes(sample)
    assert encode_record(preferences.load_preferences()) == sample
    request = sources_for(Request(mirror="E:\\packs")).request
    assert (request.mirror, request.index) == ("E:\\packs", "https://pypi.example/simple")


def test_downloads_take_the_proxy_and_the_cache_folder(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", "elsewhere.example")
    url = f"{mirror.url}/pack.7z"
    mirror.files[url] = b"by proxy"  # Only a proxy is asked for the whole address.
    theirs = write(tmp_path, {"downloads/tax return.pdf": "mine"})
    preferences.change_preferences(proxy=mirror.url, cache=str(theirs))
    fetched = download.fetch(File(url), None, Job())
    assert fetched.is_relative_to(theirs)
    assert fetched.read_bytes() == b"by proxy"
    assert preferences.cache_size(Job()) == 8
    preferences.clear_cache(Job())
    assert [path.name for path in theirs.rglob("*.*")] == ["tax return.pdf"]


@pytest.mark.parametrize(
    "change",
    [
        {"proxy": "proxy:8080"},
        {"index": "http://x:port"},
        {"mirror": "gone"},
        {"cache": "."},
        {"catalog": "gone"},
    ],
)
def test_a_setting_that_cannot_work_is_not_saved(change):
    with pytest.raises(BadInputError):
        preferences.change_preferences(**change)
    assert not settings_path().exists()


def test_an_unfinished_set_up_keeps_its_choices(tmp_path):
    request = Request(route="zluda", gpu=1, models_from=tmp_path / "other", hipblaslt=True)
    note_begun(tmp_path, request)
    assert unfinished_setup() == (tmp_path, request)


def test_the_window_saves_settings_and_gets_past_damaged_ones(open_window):
    settings_path().write_text("{")
    ui = open_window(wait=False)
    ui.sees("not in the expected form")
    ui.click("Reset the settings", "Try again", "Settings")
    ui.fill_in("Proxy", "nonsense")
    ui.click("Save")
    assert "Nothing was saved" in ui.text
    ui.fill_in("Proxy", "http://127.0.0.1:1")
    ui.click("Save", "Back")
    assert preferences.load_preferences().proxy == "http://127.0.0.1:1"
    assert "Your graphics card" in ui.text
