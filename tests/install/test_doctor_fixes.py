"""Each one-click cause: break an install that way, find it, fix it, find nothing, and undo to the byte.

A case breaks its install, yields, and then checks that the fix really mended it. Where only running ComfyUI
on a Radeon would show the fault, it leaves a log.
"""

import functools
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from radtune.catalog.causes import all_causes
from radtune.core.errors import CancelledError
from radtune.core.progress import Job
from radtune.doctor.diagnosis import diagnose
from radtune.doctor.fixes import propose_fix
from radtune.machine.detect import detect
from radtune.setup.choices import Request
from support import logs
from support.depot import MAIN, comfyui_files
from support.logs import failed_job, traceback
from support.patients import Patient, dll_importing
from support.repositories import commit_local_files
from support.standins import SAMPLES, SDK_62, hipinfo, snapshot, torch_lib, write

ZLUDA = logs.zluda("AMD Radeon RX 6700 XT")
ROCM = logs.device("AMD Radeon RX 6700 XT", arch="gfx1031") + logs.READY
CASES = {}


def case(*ids):
    def register(function):
        for id in ids:
            CASES.setdefault(id, []).append(functools.partial(function, id=id))
        return function

    return register


def written(id):
    return next(text for cause, text in logs.WRITTEN if cause == id)


def sample(name):
    return (SAMPLES / "logs" / f"{name}.log").read_bytes()


def is_patched(patient, library):
    return (library / "cublas64_11.dll").read_bytes() == (patient.root / "zluda/cublas.dll").read_bytes()


@case("wrong-zluda-build", "zluda-driver-mismatch", "hip-runtime-mismatch", "antivirus-removed-zluda")
def another_zluda(patient, id):
    root = patient.zluda().root
    write(root, {"zluda/cublas.dll": "an older cublas"})
    write(torch_lib(root), {"cublas64_11.dll": "an older cublas"})
    if id == "hip-runtime-mismatch":
        write(root, {"zluda/nvcuda.dll": dll_importing("amdhip64_7.dll")})
    elif id == "antivirus-removed-zluda":
        (root / "zluda/nccl.dll").unlink()
    else:
        patient.log(written(id))
    yield
    assert (root / "zluda/nvcuda.dll").read_text() == "zluda's nvcuda"
    assert (torch_lib(root) / "cublas64_11.dll").read_text() == "zluda's cublas"


@case("hip-sdk-not-found")
def sdk_not_on_the_path(patient, id):
    patient.zluda().edit(SDK_62["path"] + "\\bin;", "")
    patient.log(sample("zluda-winerror-126"))
    yield
    assert SDK_62["path"] + "\\bin;" in patient.launch.env["PATH"]


@case("zluda-not-injected")
def started_without_zluda(patient, id):
    patient.zluda().edit('"%~dp0zluda\\zluda.exe" -- ', "")
    yield
    assert patient.launch.via_zluda


@case("stale-visible-devices", "igpu-selected")
def another_device(patient, id):
    patient.rocm().add(HIP_VISIBLE_DEVICES="0" if id == "igpu-selected" else "2")
    yield
    assert patient.launch.env["HIP_VISIBLE_DEVICES"] == "1"


@case("igpu-selected")
def another_device_by_flag(patient, id):
    patient.rocm().add("--cuda-device", "0", "--lowvram")
    yield
    assert patient.launch.args == ("--auto-launch", "--lowvram")


@case("stale-visible-devices")
def hidden_for_the_whole_pc(patient, id):
    patient.rocm().launcher.write_text("venv\\Scripts\\python.exe main.py\n")
    patient.pc["variables"] = {"HIP_VISIBLE_DEVICES": "3"}
    yield
    assert patient.launch.env["HIP_VISIBLE_DEVICES"] == "1"


@case("bad-launch-flag")
def flags_that_stop_comfyui(patient, id):
    patient.rocm().add("--normalvram", "--port", "8190", "--lowvram", "--cpu", "--reserve-vram")
    yield
    assert patient.launch.args == ("--auto-launch", "--port", "8190", "--lowvram")


@case("bad-launch-flag")
def a_flag_that_clashes_with_ours(patient, id):
    patient.zluda().add("--use-split-cross-attention")
    yield
    assert [arg for arg in patient.launch.args if "attention" in arg] == ["--use-split-cross-attention"]


@case("bad-launch-flag", "attention-kernel-missing")
def sage_attention(patient, id):
    patient.rocm().add("--use-sage-attention")
    said = {
        "bad-launch-flag": "To use the `--use-sage-attention` feature, the `sageattention` package must be "
        "installed first.\n",
        "attention-kernel-missing": f"{ROCM}got prompt\nError running sage attention: no kernel\n{logs.JOB}",
    }
    patient.log(said[id])
    yield
    assert patient.launch.args[1:] == ("--use-quad-cross-attention",) * (id != "bad-launch-flag")


@case("vram-exhausted", "nan-black-image")
def a_flag_to_try(patient, id):
    patient.zluda().log(
        ZLUDA + failed_job(logs.OUT_OF_MEMORY) if id == "vram-exhausted" else sample("rocm-black-image")
    )
    yield
    assert patient.launch.args[-1] == ("--disable-smart-memory" if id == "vram-exhausted" else "--fp32-vae")


_WRONG_VALUES = {
    "cublaslt-unsupported": ("zluda", "DISABLE_ADDMM_CUDA_LT", "", "1", "zluda-cublaslt-not-supported"),
    "hipblaslt-library-missing": (
        "rocm",
        "TORCH_BLAS_PREFER_HIPBLASLT",
        "1",
        "0",
        "zluda-rocblaslt-no-kernels",
    ),
    "miopen-compile-failed": ("rocm", "COMFYUI_ENABLE_MIOPEN", "1", "", "rocm-miopen-compile"),
    "triton-arch-wrong": ("zluda", "TRITON_OVERRIDE_ARCH", "gfx803", "gfx1031", "zluda-triton-code-209"),
}


@case(*_WRONG_VALUES)
def a_wrong_variable(patient, id):
    route, name, wrong, right, log = _WRONG_VALUES[id]
    getattr(patient, route)().add(**{name: wrong})
    patient.log(re.sub(rb"gfx\d+", b"gfx1031", sample(log)))
    yield
    assert patient.launch.env[name] == right


@case("zluda-cudnn-unsupported")
def cudnn_switched_on(patient, id):
    patient.zluda().add(TORCH_BACKENDS_CUDNN_ENABLED="1")
    (patient.site / "triton_windows-3.4.0.dist-info").mkdir()
    patient.log(sample("zluda-vae-no-engine"))
    yield
    assert patient.launch.env["TORCH_BACKENDS_CUDNN_ENABLED"] == "0"


@case("zluda-cudnn-unsupported")
def cudnn_on_because_triton_is_absent(patient, id):
    patient.zluda().log(sample("zluda-vae-no-engine"))
    yield
    assert patient.launch.copied[-1].endswith("zluda-default.py")
    assert (patient.root / "comfy/zluda.py").read_text() == "# plain"


@case("rocblas-arch-missing")
def no_kernels(patient, id):
    index = patient.zluda().root / ".radtune/overlay/rocblas/library/TensileLibrary_lazy_gfx1031.dat"
    index.unlink()
    yield
    assert index.is_file()


@case("rocblas-library-mismatch")
def a_wrong_pack_in_the_sdk(patient, id):
    patient.pc["hip_sdks"] = [{**SDK_62, "targets": ["gfx1031"]}]
    patient.zluda().log(re.sub(rb"gfx\d+", b"gfx1031", sample("zluda-rocblas-could-not-load")))
    yield
    patient.set_up()  # Which must keep it in use.
    assert "overlay\\rocblas" in patient.launch.env["ROCBLAS_TENSILE_LIBPATH"]
    assert (patient.root / ".radtune/overlay/rocblas/rocblas.dll").is_file()


@case("zluda-dlls-not-patched")
def torch_reinstalled(patient, id):
    library = torch_lib(patient.zluda().root)
    write(library, {"cublas64_11.dll": "NVIDIA's cuBLAS", "nvrtc64_112_0.dll": "NVIDIA's NVRTC"})
    yield
    assert is_patched(patient, library)


@case("zluda-dlls-not-patched")
def patched_twice(patient, id):
    library = patient.installed_zluda().site / "torch/lib"
    (library / "nvrtc_cuda.dll").write_text("zluda's nvrtc")
    yield
    assert (library / "nvrtc_cuda.dll").read_text().startswith("NVIDIA's")
    assert is_patched(patient, library)


@case("wrong-torch-build")
def replaced_by_a_custom_node(patient, id):
    patient.installed_rocm().pip("install", "torch==2.14.1")
    yield
    assert "+rocm" in patient.packages["torch"]


@case("wrong-torch-build")
def replaced_under_zluda(patient, id):
    patient.installed_zluda().pip("install", "torch==2.14.1")
    yield
    assert patient.packages["torch"] == "2.7.0+cu118"
    assert is_patched(patient, patient.site / "torch/lib")


@case("wheel-arch-mismatch")
def no_kernels_in_the_wheel(patient, id):
    patient.installed_rocm().pip("uninstall", "amd-torch-device-gfx1031")
    yield
    assert "amd-torch-device-gfx1031" in patient.packages


@case("torchvision-mismatch")
def a_newer_torchvision(patient, id):
    patient.installed_rocm().pip("install", "torchvision==0.29.1")
    yield
    assert "+rocm" in patient.packages["torchvision"]


@case("gpu-not-supported-by-runtime", "torch-too-old")
def an_older_torch(patient, id):
    index = patient.depot.publish_torch("old", ["torch[device-{gfx}]==2.9.1+rocm7.2.1"])
    patient.installed_rocm().pip("install", "--index", index, "torch[device-gfx1031]==2.9.1+rocm7.2.1")
    patient.log(written(id), age=0)
    yield
    assert patient.packages["torch"].startswith("2.13")


def on_polaris(patient):
    patient.pc = {
        "hipinfo": hipinfo(("Radeon RX 580 Series", "gfx803", False, 8)),
        "hip_sdks": [{"path": "C:\\ROCm\\5.7", "version": "5.7", "targets": ["gfx803"]}],
    }
    modules = {f"comfy/{name}.py": "" for name in ("zluda", "customzluda/zluda-default")}
    patient.depot.repositories.commit("fork", comfyui_files("0.40.0", modules))
    return patient.installed_zluda()


@case("polaris-torch-too-new")
def torch_updated_on_polaris(patient, id):
    index = patient.depot.raw["stack"]["zluda"]["6"]["index"]
    on_polaris(patient).pip("install", "--index", index, "torch==2.7.0+cu118")
    yield
    assert patient.packages["torch"] == "2.2.1+cu118"
    assert "0.33.0" in (patient.root / "comfyui_version.py").read_text()


@case("torch-too-old")
def comfyui_updated_on_polaris(patient, id):
    on_polaris(patient).log(written(id))
    yield
    assert "0.33.0" in (patient.root / "comfyui_version.py").read_text()


@case("numpy-too-new")
def numpy_updated(patient, id):
    on_polaris(patient).pip("install", "numpy==2.3.0")
    yield
    assert (patient.packages["numpy"], patient.packages["torch"]) == ("1.26.4", "2.2.1+cu118")


@case("requirements-out-of-date")
def a_package_is_missing(patient, id):
    patient.installed_rocm().pip("uninstall", "einops")
    patient.log(traceback("ModuleNotFoundError: No module named 'einops'"))
    yield
    assert "einops" in patient.packages


@case("triton-python-libs-missing")
def no_libs_folder(patient, id):
    base = write(patient.root.with_name("Python"), {"libs/python311.lib": "import library"})
    settings = patient.zluda().root / "venv/pyvenv.cfg"
    if not settings.exists():  # On Windows it is a real one, whose home has the folder.
        settings.write_text(f"home = {base}\n")
    patient.log(written(id))
    yield
    assert any((patient.root / "venv/libs").glob("python3*.lib"))


@case("triton-hip-headers-missing")
def no_development_files(patient, id):
    init = "import os, rocm_sdk_devel as d; os.mkdir(os.path.dirname(d.__path__[0]) + '/_rocm_sdk_devel')"
    patient.depot.publish("rocm", "rocm-sdk-devel", "10.0.0")
    needs = ['rocm-sdk-devel==10.0.0; extra == "devel"']
    index = patient.depot.publish("rocm", "rocm", "10.0.0", {"rocm_sdk/__main__.py": init}, needs)
    patient.installed_rocm().pip("install", "--index", index, "rocm")
    patient.log(written(id))
    yield
    assert patient.launch.env["ROCM_PATH"] == str(patient.site / "_rocm_sdk_devel")
    assert (patient.site / "_rocm_sdk_devel").is_dir()


@case("git-update-blocked")
def an_edited_file(patient, id):
    main = patient.installed_rocm().root / "main.py"
    main.write_bytes(main.read_bytes() + b"# mine\n")
    patient.log(written(id).replace("comfyui.bat", "main.py").partition("Total VRAM")[0] + ROCM)
    yield
    assert main.read_text() == MAIN
    assert (patient.root / "main.edited.py").read_text().endswith("# mine\n")


@case("git-update-blocked")
def another_owner(patient, id):
    patient.rocm().log(f"fatal: detected dubious ownership in repository at 'C:/Elsewhere'\n{ROCM}")
    yield
    assert patient.launch.env["GIT_CONFIG_VALUE_0"] == patient.root.as_posix()


@case("node-disabled")
def custom_nodes_switched_off(patient, id):
    patient.rocm().add("--disable-all-custom-nodes")
    write(patient.root, {"custom_nodes/radtune_node/__init__.py": ""})
    yield
    assert patient.launch.args[-2:] == ("--whitelist-custom-nodes", "radtune_node")


def _cases():
    for id in {**{cause.id: None for cause in all_causes() if cause.one_click}, **CASES}:
        for known in CASES.get(id, [None]):
            yield pytest.param(id, known, id=f"{id}-{known.func.__name__ if known else 'has-no-case'}")


@pytest.mark.parametrize(("id", "known"), list(_cases()))
def test_found_fixed_and_undone(id, known, radtune, depot, tmp_path):
    patient = Patient(radtune, tmp_path, depot)
    story = known(patient)
    next(story)
    write(patient.root, {"output/mine.png": "precious"})
    broken = snapshot(patient.root)

    found = patient.doctor(code=None)
    faults = [finding["id"] for finding in found["findings"] if finding["severity"] != "info"]
    assert (faults[:1], id in found["fixable"], snapshot(patient.root)) == ([id], True, broken)

    assert id in patient.doctor("--fix", "--yes")["fixed"]
    assert patient.faults() == []
    assert (patient.root / "output/mine.png").read_text() == "precious"
    assert next(story, "mended") == "mended"

    assert radtune("undo", patient.root, "--yes")["kept_edits"] == []
    assert snapshot(patient.root) == broken
    assert patient.faults(code=None) == faults


def test_old_lines_do_not_turn_into_another_cause_after_a_fix(radtune, depot, tmp_path):
    patient = Patient(radtune, tmp_path, depot)
    (patient.zluda().root / "zluda/nccl.dll").unlink()
    patient.log(logs.NO_GPU)
    assert patient.faults(code=1) == ["antivirus-removed-zluda"]
    patient.doctor("--fix", "--yes")
    assert patient.faults() == []


def test_the_code_repair_keeps_the_users_commit(radtune, depot, tmp_path):
    patient = on_polaris(Patient(radtune, tmp_path, depot))
    commit_local_files(patient.root, {"comfy/my_module.py": "# mine"}, "My module")
    patient.log(written("torch-too-old"))
    assert "torch-too-old" in patient.doctor("--fix", "--yes")["fixed"]
    assert "0.33.0" in (patient.root / "comfyui_version.py").read_text()
    assert (patient.root / "comfy/my_module.py").read_text() == "# mine"


def test_cancel_does_not_wait_for_a_stalled_fetch_of_the_pinned_code(radtune, depot, tmp_path):
    patient = on_polaris(Patient(radtune, tmp_path, depot))
    patient.log(written("torch-too-old"))
    (patient.root / ".git").rename(tmp_path / "history")  # It has the pinned commit already.
    # The server closes first, which frees a fetch that did not let go.
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as server:
        request = Request(
            catalog=depot.catalog,
            index=depot.index,
            comfyui=f"http://127.0.0.1:{server.getsockname()[1]}/fork.git",
        )
        job = Job()
        diagnosis = diagnose(patient.root, detect(patient.options[1]), request, job, probe=False)
        planning = pool.submit(propose_fix, diagnosis, ["torch-too-old"], job)
        server.settimeout(30)
        with server.accept()[0]:
            job.cancel()
            assert isinstance(planning.exception(10), CancelledError)
