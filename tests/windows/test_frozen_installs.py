"""New installs by the frozen program: the AMD routes on stand-ins, and the CPU route for real."""

import os
from pathlib import Path

import pytest

from generate_picture import launched
from support.real_comfyui import add_models, picture, stock_depot
from support.standins import PACK_1031, archive, pack_files, snapshot, torch_lib, write
from support.windows_pc import STANDINS


@pytest.fixture
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("a") / "AI & art (x86)"


@pytest.fixture
def library():
    """Any DLL that loads will do for AMD's."""
    return (STANDINS / "amdhip64.dll").read_bytes()


@pytest.fixture
def sdk(tmp_path, monkeypatch, library, depot):
    folder = write(
        tmp_path / "AMD" / "6.2",
        {"bin/rocblas.dll": library, "bin/rocblas/library/TensileLibrary_lazy_gfx1030.dat": "index"},
    )
    monkeypatch.setenv("HIP_PATH", f"{folder}\\")
    depot.publish_zluda({name: (STANDINS / name).read_bytes() for name in ("zluda.exe", "nvcuda.dll")})
    depot.mirror.files[PACK_1031] = archive(
        {**pack_files("gfx1031", "a/"), "a/rocblas.dll": library + b"gfx1031"}
    )
    return folder


@pytest.fixture
def setup(frozen, radeon, depot, root):
    return lambda *more, **expected: frozen("setup", root, "--yes", *depot.options, *more, **expected)


@pytest.mark.parametrize("route", ["rocm", "zluda"])
def test_an_amd_route_from_an_empty_folder(setup, frozen, sdk, root, route):
    assert "gave wrong numbers" in setup("--route", route, code=1, STANDIN_TORCH="wrong")["error"]
    assert not root.exists()
    sdk_before = snapshot(sdk)

    probe = setup("--route", route)["probe"]

    assert probe["device"] == "AMD Radeon RX 6700 XT" + " [ZLUDA]" * (route == "zluda")
    assert (Path(os.environ["XDG_DESKTOP_DIR"]) / "ComfyUI.lnk").read_bytes().count(b"comfyui-user.bat")
    if route == "zluda":
        assert Path(probe["libraries"]["rocblas.dll"]).parent.samefile(root / ".radtune/overlay/rocblas")
        assert (torch_lib(root) / "nvrtc_cuda.dll").read_text() == "NVIDIA's nvrtc64_112_0"
    before = snapshot(root)
    assert (setup("--route", route)["steps"], snapshot(root), snapshot(sdk)) == ([], before, sdk_before)
    assert "To see the GUI" in Path(frozen("launch", root, "--no-browser")["log"]).read_text()
    frozen("undo", root, "--yes")
    assert not root.exists()


def test_miopen_and_hipblaslt_are_connected_tested_and_taken_back(
    setup, frozen, sdk, depot, root, library, tmp_path
):
    pack = next(pack for pack in depot.raw["packs"] if pack["library"] == "hipblaslt")
    pack["targets"] = ["gfx1031"]  # None is published for the stand-in card.
    depot.mirror.files[pack["url"].rpartition("/")[2]] = archive(
        {**pack_files("gfx1031", "", None), "hipblaslt.dll": library}
    )
    extension = (
        write(tmp_path, {"extension.zip": archive({"bin/MIOpen.dll": library}, "zip")}) / "extension.zip"
    )
    assert setup("--route", "zluda")["env"]["DISABLE_ADDMM_CUDA_LT"] == "1"
    before = snapshot(root)

    answer = setup("--extension", extension, "--hipblaslt")

    assert answer["probe"]["libraries"].keys() >= {"MIOpen.dll", "hipblaslt.dll"}
    assert {"DISABLE_ADDMM_CUDA_LT", "TORCH_BACKENDS_CUDNN_ENABLED"}.isdisjoint(answer["env"])
    assert setup("--extension", extension, "--hipblaslt")["steps"] == setup()["steps"] == []
    frozen("undo", root, "--yes")
    assert snapshot(root) == before


def test_the_kernels_can_go_into_the_sdk_and_come_out_again(setup, frozen, sdk):
    before = snapshot(sdk)
    setup("--route", "zluda", "--into-sdk", code=1, STANDIN_TORCH="wrong")
    assert snapshot(sdk) == before
    probe = setup("--route", "zluda", "--into-sdk")["probe"]
    assert Path(probe["libraries"]["rocblas.dll"]).read_bytes().endswith(b"gfx1031")
    assert Path(probe["libraries"]["rocblas.dll"]).parent.samefile(sdk / "bin")
    frozen("undo", sdk, "--yes")
    assert snapshot(sdk) == before


def test_a_file_that_antivirus_took_is_explained_and_fetched_again(setup, frozen, sdk, depot, root):
    setup("--route", "zluda")
    (root / "zluda/nccl.dll").unlink()
    assert "Protection history" in setup(code=2)["error"]
    assert frozen("update", root, "--runtime", "--yes", *depot.options)["probe"]
    assert (root / "zluda/nccl.dll").exists()


def test_a_real_install_ends_with_an_image(frozen, depot, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    root = tmp_path / "New Comfy"
    assert (
        frozen("setup", root, "--route", "cpu", "--yes", *stock_depot(depot))["probe"]["device"]
        == "processor"
    )
    add_models(root)
    with launched(root) as (client, _):
        (image,) = client.run(picture(), 600).outputs["save"]["images"]
    assert (root / "output" / image["filename"]).read_bytes()[:4] == b"\x89PNG"
