"""An RX 6700 XT with HIP SDK 6.2 and ComfyUI-Zluda, against a loopback mirror."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from radtune.catalog.packs import load_catalog
from radtune.launcher.read import known_env, read_launcher
from support import standins
from support.standins import (
    PACK_1031,
    SDK_62,
    archive,
    gaming_pc,
    hipinfo,
    pack_files,
    snapshot,
    write,
    write_json,
)

OLD_LAUNCHER = (
    '@echo off\r\nset "MIOPEN_FIND_MODE=2"\r\nset HIP_VISIBLE_DEVICES=0\r\n'
    'set ZLUDA_NVRTC_LIB="%~dp0zluda\\nvrtc.dll"\r\nset "PYTHON=%~dp0venv\\Scripts\\python.exe"\r\n'
    'set "COMMANDLINE_ARGS=--auto-launch --use-split-cross-attention --normalvram --port 8190"\r\n'
    "git pull\r\ncopy comfy\\customzluda\\zluda-default.py comfy\\zluda.py /y >NUL\r\n"
    ".\\zluda\\zluda.exe -- %PYTHON% main.py %COMMANDLINE_ARGS%\r\npause\r\n"
)


@pytest.fixture
def root(tmp_path):
    return write(standins.zluda_install(tmp_path / "ComfyUI-Zluda"), {"comfyui-user.bat": OLD_LAUNCHER})


@pytest.fixture
def setup(radtune, root, mirror, tmp_path):
    mirror.files[PACK_1031] = archive(pack_files("gfx1031"))

    def run(*options, machine=None, code=0, catalog=None, root=root):
        recording = write_json(tmp_path / "machine.json", machine or gaming_pc())
        catalog = catalog or standins.catalog_for(mirror, tmp_path / "catalog.json")
        common = ["--machine", recording, "--mirror", mirror.url, "--catalog", catalog, "--yes", "--no-probe"]
        return radtune("setup", root, *common, *options, code=code)

    return run


def one_gpu(name, arch, sdk):
    sdks = [{"path": f"C:\\ROCm\\{sdk}", "version": sdk}]
    return {"hipinfo": hipinfo((name, arch, False, 8)), "hip_sdks": sdks}


def test_the_right_pack_and_launcher_then_undo_to_the_byte(radtune, setup, root, mirror):
    before = snapshot(root)
    assert setup("--dry-run")["downloads"][0]["url"] == f"{mirror.url}/{PACK_1031}"
    assert (snapshot(root), mirror.requests) == (before, [])

    answer = setup()

    assert (answer["route"], answer["gfx"], mirror.requests) == ("zluda", "gfx1031", [(PACK_1031, None)])
    overlay = root / ".radtune/overlay/rocblas"
    assert (overlay / "rocblas.dll").read_bytes() == b"MZ gfx1031"
    assert (overlay / "library/TensileLibrary_lazy_gfx1031.dat").read_bytes() == b"index"
    launcher = read_launcher(root / "comfyui-user.bat", folder="C:\\C\\", inherited={"PATH": "C:\\Windows"})
    assert {name: value for name, value in known_env(launcher).items() if "_ARGS" not in name} == {
        "HIP_VISIBLE_DEVICES": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "DISABLE_ADDMM_CUDA_LT": "1",
        "TORCH_BLAS_PREFER_HIPBLASLT": "0",
        "ZLUDA_COMGR_LOG_LEVEL": "1",
        "ZLUDA_NVRTC_LIB": "C:\\C\\venv\\Lib\\site-packages\\torch\\lib\\nvrtc_cuda.dll",
        "HIP_PATH": SDK_62["path"] + "\\",
        "PATH": f"C:\\C\\.radtune\\overlay\\rocblas;{SDK_62['path']}\\bin;C:\\Windows",
        "TRITON_OVERRIDE_ARCH": "gfx1031",
        "ROCBLAS_TENSILE_LIBPATH": "C:\\C\\.radtune\\overlay\\rocblas\\library",
        "TORCH_BACKENDS_CUDNN_ENABLED": "0",
        "MIOPEN_FIND_MODE": "2",
    }
    assert (launcher.via_zluda, launcher.python) == (True, "C:\\C\\venv\\Scripts\\python.exe")
    assert " ".join(launcher.args) == (
        "--disable-cuda-malloc --reserve-vram 0.9 --disable-async-offload --disable-pinned-memory "
        "--auto-launch --use-split-cross-attention --port 8190"
    )
    assert (launcher.copied, launcher.unfollowed) == (["C:\\C\\comfy\\customzluda\\zluda-default.py"], [])
    assert (root / "comfy/zluda.py").read_text() == "# plain"
    written = (root / "comfyui-user.bat").read_bytes()
    assert written.isascii()
    assert written.count(b"\n") == written.count(b"\r\n")
    assert (root / "comfyui-user.before-radtune.bat").read_bytes() == OLD_LAUNCHER.encode()
    for mentioned in ("git pull", "--normalvram", "nvrtc.dll", "HIP_VISIBLE_DEVICES=0"):
        assert any(mentioned in note for note in answer["carry_over"])

    after = snapshot(root)
    assert (setup()["steps"], snapshot(root)) == ([], after)
    assert [change["title"] for change in radtune("history", root)["changes"]] == ["Set-up"]
    assert radtune("undo", root, "--dry-run")["undone"] is False
    assert snapshot(root) == after
    assert radtune("undo", root, "--yes")["undone"] is True
    assert snapshot(root) == before


def test_a_moved_install_can_still_be_undone(radtune, setup, root):
    before = snapshot(root)
    setup()
    moved = root.rename(root.with_name("Elsewhere"))
    assert setup(root=moved)["steps"] == []
    radtune("undo", moved, "--yes")
    assert snapshot(moved) == before


def test_an_sdk_with_kernels_needs_no_download(setup, mirror):
    answer = setup(machine=gaming_pc(hip_sdks=[{**SDK_62, "targets": ["gfx1031"]}]))
    assert (answer["downloads"], mirror.requests) == ([], [])
    assert "ROCBLAS_TENSILE_LIBPATH" not in answer["env"]


def test_hipblaslt_comes_too_where_a_pack_exists(setup, root, mirror):
    for library in ("rocblas", "hipblaslt"):
        pack = load_catalog().find(library, "6.2", "gfx1103", exact_arch=True)
        mirror.files[pack.file_name] = archive(pack_files("gfx1103", "any name/", f"{library}.dll"))
    env = setup(machine=one_gpu("AMD Radeon 780M", "gfx1103", "6.2"))["env"]
    assert (root / ".radtune/overlay/hipblaslt/hipblaslt.dll").is_file()
    assert env["HIPBLASLT_TENSILE_LIBPATH"].endswith("overlay\\hipblaslt\\library")


@pytest.mark.parametrize(
    ("arch", "sdk", "file"),
    [
        ("gfx1031", "6.4", "rocm.gfx1031.for.hip.6.4.2.7z"),
        ("gfx1010:xnack-", "6.2", "rocm.gfx1010-xnack-gfx1011-xnack-gfx1012-xnack-.for.hip.sdk.6.2.4.7z"),
        ("gfx1010", "6.2", "rocm.gfx1010-gfx1012-for.hip.sdk.6.2.4.7z"),
        ("gfx803", "5.7", "rocblas.for.gfx803.override.with.vega10.7z"),
    ],
)
def test_the_pack_fits_the_target_its_suffix_and_the_sdk(setup, arch, sdk, file):
    (download,) = setup("--dry-run", machine=one_gpu("A card", arch, sdk))["downloads"]
    assert download["url"].endswith(f"/{file}")


@pytest.mark.parametrize(
    ("files", "kind", "dll"),
    [
        (pack_files("gfx1031", ""), "zip", b"MZ gfx1031"),
        (pack_files("gfx1031", "", dll=None), "7z", None),
        (pack_files("gfx1031", "a\\b\\", dll="ROCBLAS.DLL"), "zip", b"MZ gfx1031"),
        ({**pack_files("gfx1031", "bin/rocblas/", None), "bin/rocblas.dll": b"MZ sdk"}, "7z", b"MZ sdk"),
        (
            {
                **pack_files("gfx1031", "5.7.1/"),
                **pack_files("gfx1031", "6.2.4/"),
                "6.2.4/rocblas.dll": b"MZ 6",
            },
            "7z",
            b"MZ 6",
        ),
        (
            {**pack_files("gfx1031", "lt/", "hipblaslt.dll"), **pack_files("gfx1031", "x/")},
            "zip",
            b"MZ gfx1031",
        ),
    ],
    ids=["flat", "no-dll", "backslashes", "sdk-layout", "two-sdks", "both-libraries"],
)
def test_the_payload_is_found_in_any_layout(setup, root, mirror, files, kind, dll):
    mirror.files[PACK_1031] = archive(files, kind)
    setup()
    overlay = root / ".radtune/overlay/rocblas"
    assert (overlay / "library/TensileLibrary_lazy_gfx1031.dat").is_file()
    assert [path.read_bytes() for path in overlay.glob("*.dll")] == ([dll] if dll else [])


GOOD = pack_files("gfx1031")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>Sign in</html>", "gave a web page"),
        (archive(GOOD)[:-40], "damaged or cut off"),
        (archive(GOOD, "zip").replace(b"index", b"indeX"), "damaged or cut off"),
        (archive(pack_files("gfx1032")), "no rocBLAS kernels for gfx1031"),
        (archive(pack_files("gfx1031", dll="hipblaslt.dll")), "no rocBLAS kernels"),
        (archive({**pack_files("gfx1031", "a/"), **pack_files("gfx1031", "b/")}), "several sets"),
        (archive({**pack_files("gfx1031", ""), "rocblas.dll": b""}, "zip"), "not a Windows library"),
        (archive({**GOOD, "../../../../../escaped.txt": b"x"}), "outside its folder"),
        (archive({**GOOD, "..\\..\\escaped.txt": b"x"}, "zip"), "outside its folder"),
        (archive({**GOOD, "C:/escaped.txt": b"x"}, "zip"), "outside its folder"),
        (archive({**GOOD, "/escaped.txt": b"x"}, "zip"), "outside its folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_leaves_the_install_as_it_was(setup, root, mirror, tmp_path, content, cause):
    mirror.files[PACK_1031] = content
    before = snapshot(root)
    assert cause in setup(code=1)["error"]
    assert snapshot(root) == before
    assert not list(tmp_path.rglob("escaped.txt"))


def test_a_mirror_does_not_relax_the_built_in_hash(setup, root):
    before = snapshot(root)
    assert "checksum differs" in setup(catalog=standins.RESOURCES / "catalog.json", code=1)["error"]
    assert snapshot(root) == before


def test_a_download_that_is_always_cut_off_fails_cleanly(setup, root, mirror):
    mirror.faults, mirror.honours_range = [("cut", 10)] * 20, False
    before = snapshot(root)
    assert "cut off" in setup(code=1)["error"]
    assert snapshot(root) == before


def test_a_disk_without_room_is_noticed_first(setup, root, monkeypatch):
    before, usage = snapshot(root), shutil.disk_usage(root)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage._replace(free=0) if root in path.parents else usage
    )
    assert "disk is too full" in setup(code=1)["error"]
    assert snapshot(root) == before


def test_a_disk_that_fills_up_leaves_the_install_as_it_was(setup, root, monkeypatch):
    before, write_bytes = snapshot(root), Path.write_bytes

    def fill_up(path, data):
        if b"@echo off" in data:
            write_bytes(path, data[:9])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert "disk is full" in setup(code=1)["error"]
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (gaming_pc(hip_sdks=[]), "needs AMD's HIP SDK"),
        (one_gpu("RX 580", "gfx803", "6.4"), "packs for HIP SDK 5.7"),
    ],
)
def test_a_missing_or_unfit_sdk_is_explained(setup, machine, cause):
    assert cause in setup(machine=machine, code=2)["error"]


@pytest.mark.parametrize(
    ("name", "cause"), [("Größe", "outside plain English"), ("100%", "the %"), ("a;b", "the ;")]
)
def test_a_path_that_cannot_work_is_refused_with_the_reason(setup, root, name, cause):
    assert cause in setup(root=root.rename(root.with_name(name)), code=2)["error"]


def test_a_file_that_antivirus_took_is_named(setup, root):
    (root / "zluda/nccl.dll").unlink()
    assert "nccl.dll is missing" in setup(code=2)["error"]


def test_nvrtc_is_nvidias_in_an_unpatched_torch_and_reported_when_lost(setup, root):
    lib = standins.torch_lib(root)
    write(lib, {"nvrtc_cuda.dll": "an older shim that reads ZLUDA_NVRTC_LIB"})
    assert any("NVRTC library is gone" in f["message"] for f in setup("--dry-run")["findings"])
    write(lib, {"nvrtc64_112_0.dll": "NVIDIA's NVRTC"})
    assert setup("--dry-run")["env"]["ZLUDA_NVRTC_LIB"].endswith("nvrtc64_112_0.dll")


def test_the_index_is_that_of_the_runtime_that_zluda_uses(setup):
    pc = gaming_pc()
    only_the_card = hipinfo(("AMD Radeon RX 6700 XT", "gfx1031", False, 12)).replace("     3", "     4")
    env = setup("--dry-run", machine={**pc, "hipinfo_by_runtime": {"7": pc["hipinfo"], "6": only_the_card}})[
        "env"
    ]
    assert env["HIP_VISIBLE_DEVICES"] == "0"


def test_a_chosen_gpu_is_remembered_and_followed_when_its_number_changes(setup, root):
    (root / "comfyui-user.bat").unlink()
    small, large = (
        ("AMD Radeon RX 7600", "gfx1102", False, 8),
        ("AMD Radeon RX 7900 XTX", "gfx1100", False, 24),
    )

    def device(*devices, options=()):
        return setup(*options, machine={"hipinfo": hipinfo(*devices), "hip_sdks": [SDK_62]})["env"][
            "HIP_VISIBLE_DEVICES"
        ]

    assert [device(small, large), device(large, small)] == ["1", "0"]
    assert [device(large, small, options=["--gpu", 1]), device(small, large)] == ["1", "0"]
    assert json.loads((root / ".radtune/choices.json").read_text())["gpu_name"] == small[0]


def test_the_card_that_the_users_launcher_picks_stays_in_use(setup):
    cards = hipinfo(
        ("AMD Radeon RX 7600", "gfx1102", False, 8), ("AMD Radeon RX 7900 XTX", "gfx1100", False, 24)
    )
    answer = setup(machine={"hipinfo": cards, "hip_sdks": [SDK_62]})
    assert (answer["gfx"], answer["env"]["HIP_VISIBLE_DEVICES"]) == ("gfx1102", "0")
    assert setup(machine={"hipinfo": cards, "hip_sdks": [SDK_62]})["steps"] == []


def test_an_edit_to_our_part_keeps_only_the_edit(setup, root):
    def pc(version):
        return gaming_pc(hip_sdks=[{"path": f"C:\\ROCm\\{version}", "targets": ["gfx1031"]}])

    setup(machine=pc("6.2"))
    launcher = root / "comfyui-user.bat"
    text = launcher.read_text().replace("LOG_LEVEL=1", "LOG_LEVEL=0").replace("vram 0.9", "vram 2")
    launcher.write_text("\n".join(line for line in text.splitlines() if "pinned-memory" not in line))
    for steps_expected in (True, False):
        answer = setup(machine=pc("6.4"))
        assert (answer["env"]["ZLUDA_COMGR_LOG_LEVEL"], answer["env"]["HIP_PATH"]) == ("0", "C:\\ROCm\\6.4\\")
        assert (answer["args"][-2:], bool(answer["steps"])) == (["--reserve-vram", "2"], steps_expected)
        assert {"--disable-pinned-memory", "0.9"}.isdisjoint(answer["args"])
        assert len(answer["carry_over"]) == steps_expected


def test_an_old_sdk_path_cannot_get_ahead_of_the_overlay(setup, root):
    write(
        root,
        {"comfyui-user.bat": "set HIP_PATH=C:\\ROCm\\5.7\\\nset PATH=%HIP_PATH%bin;%PATH%\npython main.py"},
    )
    answer = setup()
    assert answer["env"]["PATH"].split(";")[0].endswith("overlay\\rocblas")
    assert (answer["env"]["HIP_PATH"], len(answer["carry_over"])) == (SDK_62["path"] + "\\", 2)


def test_the_forks_own_launcher_is_the_source_when_there_is_no_other(setup, root):
    (root / "comfyui-user.bat").rename(root / "comfyui-n.bat")
    assert setup()["args"][-2:] == ["--port", "8190"]


def test_a_set_up_that_was_killed_is_taken_back_and_then_made_again(setup, root):
    setup()
    after = {name: digest for name, digest in snapshot(root).items() if "entry.json" not in name}
    entry = root / ".radtune/journal/0001/entry.json"
    write_json(entry, json.loads(entry.read_text()) | {"finished": False, "steps_complete": False})
    assert "unfinished" in setup("--dry-run", code=1)["error"]
    answer = setup()
    assert answer["steps"]
    assert "was taken back" in answer["findings"][0]["message"]
    assert after.items() <= snapshot(root).items()


def test_an_override_can_be_forgotten(setup):
    machine = gaming_pc(hip_sdks=[{**SDK_62, "targets": ["gfx1031", "gfx1032"]}])
    runs = (["--gfx", "gfx1032"], [], ["--auto"], [])
    assert [setup(*options, machine=machine)["gfx"] for options in runs] == ["gfx1032"] * 2 + ["gfx1031"] * 2


@pytest.mark.parametrize(
    ("before", "added", "ending", "told"),
    [
        (
            "rem ==== End",
            'set "PATH=C:\\ROCm\\5.7\\bin;%PATH%"\nset "PATH=%PATH%;C:\\ffmpeg"\n',
            ";C:\\ffmpeg",
            "5.7",
        ),
        (
            "rem ==== End",
            'if 1==1 (set "PATH=C:\\ROCm\\5.7\\bin;%PATH%;C:\\ffmpeg")\n',
            ";C:\\ffmpeg",
            "above",
        ),
        ('"\nrem Triton', ";C:\\ffmpeg", ";C:\\ffmpeg", "outside your section"),
        ("rem ==== End", 'set /p GIT=\nset "PATH=%PATH%;%GIT%"\n', "", "cannot be known"),
    ],
    ids=["two-lines", "in-a-block", "our-line", "unknowable"],
)
def test_whatever_the_user_does_to_path_the_overlay_stays_first(setup, root, before, added, ending, told):
    setup()
    launcher = root / "comfyui-user.bat"
    launcher.write_text(launcher.read_text().replace(before, added + before))
    answer = setup()
    assert answer["env"]["PATH"].split(";")[0].endswith("overlay\\rocblas")
    assert answer["env"]["PATH"].endswith(ending)
    assert told in str([answer["carry_over"], answer["findings"]])
    assert setup()["steps"] == []
