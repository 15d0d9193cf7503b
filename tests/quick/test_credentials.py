import pytest

from radtune.catalog.files import File
from radtune.cli.main import main
from radtune.core.crash_log import log_path, record_fault
from radtune.core.credentials import with_credentials_of, without_credentials
from radtune.core.errors import RadtuneError
from radtune.setup.choices import Request
from radtune.setup.sources import sources_for
from support.bundles import LAUNCHER, ailing_install
from support.standins import gaming_pc, write, write_json


@pytest.mark.parametrize(
    ("address", "lent"),
    [
        ("https://index.example/a.whl", True),
        ("http://index.example/a.whl", False),
        ("https://index.example:8443/a.whl", False),
        ("https://files.example/a.whl", False),
    ],
)
def test_a_password_goes_only_to_its_own_server(address, lent):
    assert ("me:secret@" in with_credentials_of("https://me:secret@index.example/simple", address)) == lent


def test_the_review_does_not_show_a_mirrors_password():
    sources = sources_for(Request(mirror="https://me:top@secret@mirror.example"))
    file = File("https://publisher.example/a.zip")
    assert sources.download_of(file).url == "https://mirror.example/a.zip"
    assert sources.describe(file).startswith("From https://mirror.example/a.zip")


def test_no_failure_shows_a_password():
    error = RadtuneError("https://me:secret@a.example/ failed.", "Through http://me:secret@proxy.example")
    assert (error.message, error.details) == ("https://a.example/ failed.", "Through http://proxy.example")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:se/cret@a.example/x", "https://a.example/x"),
        ("https://a.example:8443/x.git@main", "https://a.example:8443/x.git@main"),
    ],
)
def test_a_slash_in_a_password_is_told_from_the_one_after_a_port(text, expected):
    assert without_credentials(text) == expected


def test_an_internal_error_shows_and_logs_no_password():
    details = record_fault(ValueError("Bad URL https://me:secret@a.example/"))
    assert "https://a.example/" in details
    assert "secret" not in details + log_path().read_text("utf-8")


def test_the_review_of_a_launcher_prints_no_proxy_password(tmp_path, capsys):
    launcher = f"set HTTPS_PROXY=http://me:zqsecret@proxy.example\r\n{LAUNCHER}"
    root = write(ailing_install(tmp_path / "ComfyUI"), {"comfyui-user.bat": launcher})
    machine = write_json(tmp_path / "machine.json", gaming_pc())
    assert main(["setup", str(root), "--machine", str(machine), "--dry-run", "--json"]) == 0
    for output in capsys.readouterr():
        assert "http://proxy.example" in output and "zqsecret" not in output
