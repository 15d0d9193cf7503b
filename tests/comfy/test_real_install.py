from generate_picture import launched
from radtune.comfy.packages import installed_packages
from support.real_comfyui import add_models, picture, stock_depot


def test_an_empty_folder_ends_with_an_image(radtune, depot, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    root = tmp_path / "New Comfy"

    answer = radtune("setup", root, "--route", "cpu", "--yes", *stock_depot(depot))

    assert max(answer["probe"]["errors"].values()) < 1e-5
    assert installed_packages(root / "venv").keys() >= {"torchaudio", "comfyui-frontend-package", "pip"}
    add_models(root)
    with launched(root) as (client, _):
        (image,) = client.run(picture(), 600).outputs["save"]["images"]
    assert (root / "output" / image["filename"]).read_bytes()[:4] == b"\x89PNG"
    assert radtune("undo", root, "--yes")["kept_edits"] == []
    assert {path.name for path in root.iterdir()} <= {
        "models",
        "output",
        "input",
        "user",
        "custom_nodes",
        "temp",
    }
