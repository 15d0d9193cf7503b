import pytest

from radtune.comfy.packages import installed_packages
from radtune.machine.detect import detect
from support.depot import MAIN
from support.standins import snapshot, write

NEEDS_MORE = {
    "requirements.txt": "torch\nnumpy\neinops>=0.9\n",
    "comfy/new.py": "",
    "main.py": MAIN + "# newer",
}


@pytest.fixture
def update(radtune, depot, root):
    return lambda *more, code=0: radtune("update", root, "--yes", *depot.options, *more, code=code)


def test_an_update_brings_its_packages_keeps_torch_and_can_be_undone(install, update, radtune, depot, root):
    install()
    write(root, {"models/checkpoints/mine.safetensors": "precious"})
    before = snapshot(root)
    assert update()["steps"] == []
    depot.publish("pypi", "einops", "0.9.0")
    depot.publish_torch("pypi", ["torch==2.15.0"])
    depot.release("0.34.0", NEEDS_MORE)

    assert update()["probe"]

    packages = installed_packages(root / "venv")
    assert (packages["einops"], packages["torch"], (root / "comfy/new.py").exists()) == (
        "0.9.0",
        "2.14.1",
        True,
    )
    assert [change["title"] for change in radtune("history", root)["changes"]] == ["Install", "Update"]
    assert radtune("undo", root, "--yes")["kept_edits"] == []
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({**NEEDS_MORE, "main.py": "import comfy_kitchen"}, "No module named 'comfy_kitchen'"),
        ({"requirements.txt": "torch>=3"}, "Installing ComfyUI's packages failed"),
        ({"comfy/cli_args.py": "def"}, "not valid Python"),
    ],
)
def test_an_update_that_breaks_start_up_goes_back_by_itself(
    install, update, depot, root, changes, cause, radtune
):
    install()
    before = snapshot(root)
    depot.publish("pypi", "einops", "0.9.0")
    depot.release("0.34.0", changes)
    error = update(code=2 if "valid" in cause else 1)["error"]
    assert (cause in error, "left as it was" in error) == (True, True)
    assert snapshot(root) == before
    radtune("launch", root, "--no-browser")


def test_neither_an_update_nor_its_undo_loses_an_edit(install, update, radtune, depot, root):
    install()
    write(root, {"main.py": MAIN + "# mine"})
    depot.release("0.34.0", {"main.py": MAIN + "# theirs"})
    update()
    assert (root / "main.edited.py").read_text().endswith("# mine")
    write(root, {"main.py": MAIN + "# mine again"})
    (kept,) = radtune("undo", root, "--yes")["kept_edits"]
    assert [(root / name).read_text()[len(MAIN) :] for name in ("main.py", kept)] == [
        "# mine",
        "# mine again",
    ]


def test_a_node_that_comfyui_ships_is_updated_unless_the_user_changed_it(
    install, update, radtune, depot, root
):
    names = ("custom_nodes/shipped.py", "custom_nodes/edited.py")
    depot.release("0.33.1", dict.fromkeys(names, "# old"))
    install()
    write(root, {names[1]: "# mine"})
    depot.release("0.34.0", dict.fromkeys(names, "# new"))
    update()
    assert [(root / name).read_text() for name in names] == ["# new", "# mine"]
    write(root, {".git/index": "refreshed by git status", ".git/FETCH_HEAD": ""})
    assert radtune("undo", root, "--yes")["kept_edits"] == []


def test_the_runtime_follows_a_newer_catalogue(install, update, depot, root, radeon_pc, monkeypatch):
    install("--machine", radeon_pc, route="rocm")
    monkeypatch.setattr("radtune.cli.changing.detect", lambda: detect(radeon_pc))
    assert update("--runtime")["steps"] == []
    recipe, before = depot.raw["stack"]["rocm"], snapshot(root)
    recipe["torch"] = [pin.replace("rocm10.0.0", "rocm10.1.0") for pin in recipe["torch"]]
    recipe["index"] = depot.publish_torch("moved", recipe["torch"])
    monkeypatch.setenv("STANDIN_TORCH", "wrong")
    update("--runtime", code=1)
    assert snapshot(root) == before
    monkeypatch.delenv("STANDIN_TORCH")

    update("--runtime")

    assert installed_packages(root / "venv")["amd-torch-device-gfx1031"] == "2.13.0+rocm10.1.0"
    assert "torch==2.13.0+rocm10.1.0" in (root / ".radtune/constraints.txt").read_text()
    assert update("--runtime")["steps"] == []
