import pytest
from ruamel.yaml import YAML

from support import standins
from support.standins import WINDOWS, snapshot, write

NAME = "extra_model_paths.yaml"


@pytest.fixture
def root(tmp_path):
    return standins.install(tmp_path / "ComfyUI", windows=True)


@pytest.fixture
def models(tmp_path):
    return write(tmp_path / "Jörg's #1" / "models", {"loras/a": "", "on/a": "", "Custom_Nodes/a": ""})


@pytest.fixture
def share_models(radtune, root, models):
    options = ["--route", "cpu", "--yes", "--no-probe", "--models-from", models]
    return lambda code=0: radtune("setup", root, *options, code=code)


def load_yaml(text):
    yaml = YAML(typ="safe", pure=True)
    yaml.version, yaml.allow_duplicate_keys = (1, 1), True
    return yaml.load(text) or {}


FILES = {
    "indented": " a: # first\n   vae: x\n# last\n",
    "json": '{"a": {"vae": "x"}} # last\n',
    "trailing-comma": "{\n a: {vae: x}, # first\n}\n",
    "empty-mapping": "{}",
    "document-end": "%YAML 1.1\n---\na:\n  vae: x\n...\n# last\n",
    "comments-only": "# first\n# last",
    "empty-document": "---\n# last\n",
    "yaml-1.1": "a: &a\r\n  is_default: yes\r\n  vae: 'no'\r\n  vae: |\r\n    x\r\n    y\r\nb: *a",
}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [*((name, "utf-8") for name in FILES), ("json", "utf-16"), ("indented", "utf-8-sig")],
)
def test_a_section_is_added_and_the_rest_kept(share_models, root, models, name, encoding):
    original = FILES[name]
    write(root, {NAME: original.encode(encoding)})
    share_models()
    text = (root / NAME).read_bytes().decode()
    section = {f"shared from {models}": {kind: str(models / kind) for kind in ("loras", "on")}}
    assert load_yaml(text) == load_yaml(original) | section
    characters = iter(text)
    assert all(character in characters for character in original)  # Text was only inserted.
    assert share_models()["steps"] == []


@pytest.mark.parametrize(
    "text", ["a: [x\n", "- a\n", "a: {}\n---\nb: {}\n"], ids=["syntax", "list", "documents"]
)
def test_an_invalid_file_is_named_and_kept(share_models, root, text):
    before = snapshot(write(root, {NAME: text}))
    assert NAME in share_models(code=2)["error"]
    assert snapshot(root) == before


@pytest.mark.skipif(WINDOWS, reason="symlinks need a privilege")
def test_a_symlink_is_kept(share_models, radtune, root, tmp_path):
    target = write(tmp_path, {"shared.yaml": "a:\n  vae: x\n"}) / "shared.yaml"
    (root / NAME).symlink_to(target)
    share_models()
    assert ((root / NAME).is_symlink(), len(load_yaml(target.read_text("utf-8")))) == (True, 2)
    radtune("undo", root, "--yes")
    assert ((root / NAME).is_symlink(), target.read_text()) == (True, "a:\n  vae: x\n")
