"""Composed logs: the messages are the programs' own, and everything around them is made up."""

JOB = "got prompt\n100%|██████████| 20/20 [00:05<00:00,  3.71it/s]\nPrompt executed in 9.85 seconds\n"
READY = "Starting server\n\nTo see the GUI go to: http://127.0.0.1:8188\n"
PAUSE = "Press any key to continue . . .\n"
LAUNCHING = "[INFO] Launching application via ZLUDA...\n"
TRITON = "  ::  Running Triton kernel test...\n"


def device(name="AMD Radeon RX 7800 XT", torch="2.9.1+rocm7.2.1", arch="gfx1101"):
    return (
        f"Total VRAM 16368 MB, total RAM 32694 MB\npytorch version: {torch}\n"
        + (f"AMD arch: {arch}\n" if arch else "")
        + f"Set vram state to: NORMAL_VRAM\nDevice: cuda:0 {name} : native\n"
    )


def zluda(name="AMD Radeon RX 6800", torch="2.7.0+cu118"):
    return device(f"{name} [ZLUDA]", torch, None) + READY


def traceback(error, file="main.py", function="<module>", code="import execution"):
    return (
        "Traceback (most recent call last):\n"
        f'  File "C:\\AI\\ComfyUI\\{file}", line 147, in {function}\n    {code}\n{error}\n'
    )


def failed_job(error, code="result = f(**inputs)"):
    return (
        f"got prompt\n!!! Exception during processing !!! {error.partition(': ')[2]}\n"
        + traceback(error, "execution.py", "process_inputs", code)
        + "\nPrompt executed in 2.40 seconds\n"
    )


def failed_node(error):
    return (
        traceback(error, "nodes.py", "load_custom_node", "module_spec.loader.exec_module(module)")
        + "\nCannot import C:\\AI\\ComfyUI\\custom_nodes\\pack module for custom nodes: "
        + f"{error.partition(': ')[2]}\n"
    )


def cannot_load(dll, number=126, words="Das angegebene Modul wurde nicht gefunden"):
    path = f"C:\\AI\\ComfyUI\\venv\\Lib\\site-packages\\torch\\lib\\{dll}"
    return f'OSError: [WinError {number}] {words}. Error loading "{path}" or one of its dependencies.'


def no_kernels(gfx):
    return (
        "got prompt\nrocBLAS error: Cannot read C:\\Program Files\\AMD\\ROCm\\6.2\\bin\\/rocblas/library/"
        f"TensileLibrary.dat: No such file or directory for GPU arch : {gfx}\n"
    )


ROCM = device() + READY
IGPU = device("AMD Radeon(TM) Graphics", arch="gfx1036") + READY
USAGE = "usage: main.py [-h] [--listen [IP]] [--port PORT] [--tls-keyfile TLS_KEYFILE] [--cpu] [--lowvram]\n"
CRASH = "got prompt\nRequested to load SDXL\nWindows fatal exception: access violation\n"
NO_GPU = traceback("RuntimeError: No CUDA GPUs are available")
NO_DRIVER = traceback("RuntimeError: Found no NVIDIA driver on your system. Please check that you have one")
NO_DEVICE = 'checkHipErrors() HIP API error = 0100 "no ROCm-capable device is detected" from file <a.cpp>\n'
OUT_OF_MEMORY = "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.25 GiB."

# The only error or warning in each log.
WRITTEN = [
    (
        "attention-kernel-missing",
        ROCM
        + failed_job(
            "torch.AcceleratorError: CUDA error: invalid argument",
            "return F.scaled_dot_product_attention(q, k, v)",
        ),
    ),
    (
        "attention-kernel-missing",
        ROCM
        + "got prompt\nError running sage attention: no kernel, using pytorch attention instead.\n"
        + JOB,
    ),
    (
        "antivirus-removed-zluda",
        "[ERROR] Can't detect zluda.exe inside .\\zluda directory.\n" + LAUNCHING + PAUSE,
    ),
    (
        "antivirus-removed-zluda",
        "'.\\zluda\\zluda.exe' is not recognized as an internal or external command,\n",
    ),
    ("antivirus-removed-zluda", '".\\zluda\\zluda.exe" не является внутренней или внешней\n'),
    (
        "bad-install-path",
        "offload-arch.exe: Unknown command line argument 'UI\\venv\\Scripts\\offload-arch'.\n",
    ),
    ("bad-launch-flag", USAGE + "main.py: error: unrecognized arguments: --normalvram --medvram\n" + PAUSE),
    ("bad-launch-flag", USAGE + "main.py: error: argument --lowvram: not allowed with argument --highvram\n"),
    (
        "bad-launch-flag",
        device()
        + "To use the `--use-sage-attention` feature, the `sageattention` package must be installed first.\n",
    ),
    (
        "dynamic-vram-slowdown",
        device()
        + "DynamicVRAM support detected and enabled\n"
        + READY
        + "".join(JOB.replace("9.85", seconds) for seconds in ("40.10", "20.50", "31.00", "55.20")),
    ),
    (
        "git-update-blocked",
        "error: Your local changes to the following files would be overwritten by merge:\n"
        "\tcomfyui.bat\n\tcomfy/Zluda file.py\nPlease commit your changes or stash them.\nAborting\n"
        + zluda(),
    ),
    ("gpu-detection-failed", "[*] Detected GPU architecture: Error detecting GPU: [WinError 2] Não achado\n"),
    ("gpu-detection-failed", "Found 1 AMD GPU(s):\nGPU(s) found but architecture could not be identified\n"),
    ("gpu-hang", ROCM + failed_job("torch.AcceleratorError: HIP error: unspecified launch failure")),
    ("gpu-hang", ROCM + JOB * 3 + CRASH + "0x00007FFD, C:\\AI\\bin\\amdhip64_7.dll(0x00007FFD) + 0x2C9EAA\n"),
    ("gpu-hang", ROCM + failed_job("RuntimeError: HIP error: an illegal memory access was encountered")),
    (
        "gpu-hang",
        ROCM + "got prompt\nMemory access fault by GPU node-2 on address 0x2.\n",
    ),
    ("gpu-not-supported-by-runtime", "rocBLAS error: Could not initialize Tensile host: No devices found\n"),
    ("gpu-not-supported-by-runtime", traceback("RuntimeError: No HIP GPUs are available")),
    ("hip-installer-error-215", "Error 215 - AMD Software installation did not complete\n"),
    (
        "hip-runtime-mismatch",
        "[INFO] ZLUDA version: 3.9.5 ERROR: Could not load DLL: Could not find module "
        "'D:\\AI\\zluda\\nvcuda.dll' (or one of its dependencies).\n" + LAUNCHING + NO_GPU,
    ),
    (
        "hip-runtime-mismatch",
        "---------------------------\npython.exe - Systemfehler\n---------------------------\n"
        "Die Ausführung des Codes kann nicht fortgesetzt werden, da amdhip64_6.dll nicht gefunden wurde.\n",
    ),
    ("hip-sdk-not-found", traceback(cannot_load("cublas64_11.dll", words="找不到指定的模块"))),
    ("igpu-selected", IGPU + CRASH),
    ("igpu-selected", IGPU + failed_job("RuntimeError: HIP error: invalid device function")),
    (
        "igpu-selected",
        zluda("AMD Radeon(TM) Graphics") + failed_job("RuntimeError: CUDA error: invalid kernel file"),
    ),
    (
        "miopen-setting-wrong",
        ROCM + "got prompt\n100%|██████████| 20/20 [00:05<00:00,  3.71it/s]\n"
        "Requested to load AutoencoderKL\nPrompt executed in 412.07 seconds\n",
    ),
    ("pagefile-too-small", ROCM + failed_job("OSError: Die Auslagerungsdatei ist zu klein. (os error 1455)")),
    ("requirements-out-of-date", traceback("ModuleNotFoundError: No module named 'brand_new'")),
    ("smart-app-control", traceback(cannot_load("c10_cuda.dll", 4551, "Une stratégie a bloqué ce fichier"))),
    (
        "torch-distributed-missing",
        device() + failed_node("ModuleNotFoundError: No module named 'torch._C._distributed_c10d'") + READY,
    ),
    ("torch-too-old", traceback("AttributeError: module 'torch' has no attribute 'uint64'")),
    ("torchvision-mismatch", traceback("RuntimeError: operator torchvision::nms does not exist")),
    (
        "triton-arch-wrong",
        TRITON + "C:\\AI\\comfy\\zluda.py:477:0: error: unsupported target: 'gfx803'\n" + zluda(),
    ),
    (
        "triton-build-tools-missing",
        ROCM
        + "got prompt\nhip_runtime.h:49:10: fatal error: 'stdlib.h' file not found\n"
        + failed_job(
            "subprocess.CalledProcessError: Command 'clang' returned 1.", "triton.compile(source)"
        ).removeprefix("got prompt\n"),
    ),
    (
        "triton-hip-headers-missing",
        TRITON + "hip_utils.c:2: error: include file 'hip/hip_runtime.h' not found\n" + ROCM,
    ),
    (
        "triton-python-libs-missing",
        TRITON + 'LINK : fatal error LNK1104: Datei "python311.lib" fehlt\n' + zluda(),
    ),
    ("vc-runtime-broken", NO_DEVICE),
    ("vram-exhausted", zluda() + failed_job("RuntimeError: CUDA error: out of memory")),
    (
        "vram-exhausted",
        zluda("Radeon RX 580 Series", "2.2.1+cu118") + failed_job("RuntimeError: CUDA error: out of memory"),
    ),
    ("wheel-arch-mismatch", ROCM + CRASH),
    ("wrong-torch-build", "[INFO] Initializing rocm-sdk...\n" + NO_DRIVER),
    ("wrong-torch-build", traceback("ModuleNotFoundError: No module named 'torch'")),
    (
        "wrong-zluda-build",
        "[ERROR] Detected ZLUDA version: expected ERROR: function 'zluda_get_nightly_flag' not "
        "found, but nccl.dll is missing. Likely blocked by AV as false positive.\n" + LAUNCHING + PAUSE,
    ),
    ("zluda-driver-mismatch", LAUNCHING + TRITON + PAUSE),
    ("unknown-failure", ROCM + failed_job("ValueError: shapes cannot be multiplied")),
    ("unknown-failure", ROCM + failed_job("ModuleNotFoundError: No module named 'cv2'")),
    (
        "unknown-failure",
        ROCM + failed_job("RuntimeError: CUDA error: invalid argument", "return t.to(device)"),
    ),
    (
        "port-in-use",
        ROCM
        + "Starting server\n\n"
        + traceback("OSError: [Errno 10048] error while attempting to bind on address ('127.0.0.1', 8188)"),
    ),
    ("port-in-use", ROCM + "Starting server\n\nPort 8188 is already in use on address 127.0.0.1. Please\n"),
    ("unknown-failure", traceback(cannot_load("c10_cuda.dll", 1114))),
    ("unknown-failure", traceback(cannot_load("caffe2_nvrtc.dll").replace("venv", "python_embeded"))),
    ("unknown-failure", "Requested to load SDXL\nException Code: 0xC0000005\n"),
    ("unknown-failure", "cuFFT error: CUFFT_INTERNAL_ERROR\n"),
    (
        "unknown-failure",
        "WARNING: Retrying (Retry(total=0)) after connection broken by 'ProxyError': /whl/torch/\n"
        "ERROR: No matching distribution found for torch==2.7.0\n",
    ),
    (
        "unknown-failure",
        device("NVIDIA GeForce RTX 4070", "2.8.0+cu129", None)
        + READY
        + failed_job("RuntimeError: GET was unable to find an engine to execute this computation"),
    ),
    (
        "unknown-failure",
        ROCM + "got prompt\nRequested to load SDXL\nДля продолжения нажмите любую клавишу . . .\n",
    ),
]
