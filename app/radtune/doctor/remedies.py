"""Which remedy each cause takes.

A log only chooses among them: every name, version and path in a remedy is the install's or the catalogue's.
"""

import itertools
from collections.abc import Callable

from radtune.core.findings import Finding
from radtune.doctor.checks import DEVICE_VARIABLES, release
from radtune.doctor.install_facts import GIT_SETTING, ROCM_HEADERS
from radtune.doctor.log_conditions import POLARIS
from radtune.doctor.observation import LauncherFacts, Observation, ZludaFacts
from radtune.doctor.remedy import Case, Remedy

_QUAD, _SPLIT = "--use-quad-cross-attention", "--use-split-cross-attention"


def remedies_for(findings: list[Finding], seen: Observation) -> dict[str, Remedy]:
    facts = seen.install
    if not (facts and facts.prospects) or any(finding.id == "change-interrupted" for finding in findings):
        return {}
    verdicts = [source.verdict for source in (seen.log, seen.probe) if source and source.verdict]
    details = {id: found for verdict in verdicts for id, found in verdict.details.items()}
    launcher, zluda = facts.launcher or LauncherFacts(name=""), facts.zluda or ZludaFacts()
    return {
        finding.id: remedy
        for finding in findings
        if finding.severity != "info" and (choose := _REMEDIES.get(finding.id))
        if (remedy := choose(Case(facts, facts.prospects, launcher, zluda, details.get(finding.id, {}))))
    }


def _select_the_card(case: Case) -> Remedy | None:
    index = "" if case.can.hip_index is None else str(case.can.hip_index)
    wanted = dict(zip(DEVICE_VARIABLES, (index, "", ""), strict=True))
    stale = {name: "" for name, v in wanted.items() if case.launcher.settings.get(name, v) not in (v, "")}
    if index:  # Set-up then writes that one, and switches a wrong value off.
        stale.pop(DEVICE_VARIABLES[0], None)
    drop = ("--cuda-device",) if case.launcher.cuda_device not in (None, index) else ()
    return Remedy(variables=stale, drop=drop) if stale or drop else case.rewrite()


def _drop_bad_flags(case: Case) -> Remedy | None:
    flags, words = case.facts.flags, case.launcher.own_flags
    names = [name for word in words if (name := flags.name_of(word))]
    bad = [word for word in words if not flags.name_of(word)]
    bad += [two for one, two in itertools.combinations(dict.fromkeys(names), 2) if flags.clash(one, two)]
    bad += case.launcher.valueless
    if case.details.get("problem") in ("value", "package"):
        bad += [name for name in names if name in case.details.get("flags", "").split()]
    # Where one of theirs clashes with one of ours, set-up drops ours.
    ours = [name for word in case.launcher.flags if word not in words and (name := flags.name_of(word))]
    clashes = any(flags.clash(one, two) for one in ours for two in names)
    gone = not all(map(flags.name_of, case.launcher.flags))
    return Remedy(drop=tuple(dict.fromkeys(bad))) if bad else case.rewrite(helps=clashes or gone)


def _newer_torch(case: Case) -> Remedy | None:
    if release(case.can.torch) > release(case.facts.torch) or case.can.torch == "":
        return case.repair("torch")
    if case.details.get("attribute") == "is_compiling" and (
        flag := case.next_flag("--disable-async-offload")
    ):
        return flag
    return case.repair("code", helps=case.facts.fork and case.facts.route == "zluda")


def _older_torch(case: Case) -> Remedy | None:
    fits_polaris = case.facts.gfx == POLARIS and () < release(case.can.torch) < (2, 3)
    return case.repair("torch", "code", helps=fits_polaris and case.facts.fork)


def _older_numpy(case: Case) -> Remedy | None:
    needs_it = case.facts.route == "zluda" or release(case.facts.torch) < (2, 3)
    return case.repair("numpy", helps=needs_it and release(case.facts.packages.get("numpy")) >= (2,))


def _patch_again(case: Case) -> Remedy | None:
    if case.zluda.nvrtc_lost:  # Only PyTorch's own wheel has the original.
        return case.repair("torch")
    return case.repair("swap", helps=case.zluda.unswapped) or case.other_zluda()


def _own_rocblas(case: Case) -> Remedy | None:
    return case.repair("rocblas", helps=case.can.rocblas_pack)


def _without_hipblaslt(case: Case) -> Remedy | None:
    on_zluda = {"DISABLE_ADDMM_CUDA_LT": "1"} if case.facts.zluda else {}
    return case.setting(TORCH_BLAS_PREFER_HIPBLASLT="0", **on_zluda)


def _without_cudnn(case: Case) -> Remedy | None:
    if not case.zluda.triton_module:
        return case.rewrite(helps=case.facts.fork)
    # That module reads the variable only if Triton is installed.
    has_triton = any(name.startswith("triton") for name in case.facts.packages)
    return (has_triton and case.setting(TORCH_BACKENDS_CUDNN_ENABLED="0")) or case.repair("plain-module")


def _hip_headers(case: Case) -> Remedy | None:
    if case.facts.zluda:
        return case.rewrite()
    if case.facts.rocm_headers:
        pointed = case.launcher.settings.get("ROCM_PATH", "").endswith(ROCM_HEADERS)
        return case.repair("header-path", helps=not pointed)
    return case.repair("headers", "header-path", helps="rocm" in case.facts.packages)


def _clear_gits_way(case: Case) -> Remedy | None:
    if case.details.get("problem") == "ownership":
        return case.repair("git-owner", helps=GIT_SETTING not in case.launcher.settings)
    return case.repair("git-files", helps=case.facts.git_blockers)


def _on_zluda(choose: Callable[[Case], Remedy | None]) -> Callable[[Case], Remedy | None]:
    """A log may come from another install."""
    return lambda case: choose(case) if case.facts.zluda else None


_REMEDIES: dict[str, Callable[[Case], Remedy | None]] = {
    "antivirus-removed-zluda": _on_zluda(lambda case: case.repair("zluda", helps=case.zluda.missing)),
    "wrong-zluda-build": _on_zluda(Case.other_zluda),
    "hip-runtime-mismatch": _on_zluda(Case.other_zluda),
    "zluda-driver-mismatch": _on_zluda(Case.other_zluda),
    "zluda-dlls-not-patched": _on_zluda(_patch_again),
    "hip-sdk-not-found": _on_zluda(Case.rewrite),
    "zluda-not-injected": _on_zluda(Case.rewrite),
    "launcher-wrong-nvrtc": _on_zluda(Case.rewrite),
    "rocblas-arch-missing": _on_zluda(
        lambda case: _own_rocblas(case) if case.can.sdk_has_kernels else case.rewrite() or _own_rocblas(case)
    ),
    "rocblas-library-mismatch": _on_zluda(_own_rocblas),
    "cublaslt-unsupported": _on_zluda(lambda case: case.setting(DISABLE_ADDMM_CUDA_LT="1")),
    "zluda-cudnn-unsupported": _on_zluda(_without_cudnn),
    "polaris-torch-too-new": _on_zluda(_older_torch),
    "wrong-torch-build": lambda case: case.repair("torch"),
    "torchvision-mismatch": lambda case: case.repair("torch"),
    "wheel-arch-mismatch": lambda case: case.repair("torch", helps=case.facts.route == "rocm"),
    "gpu-not-supported-by-runtime": lambda case: (
        case.other_zluda() if case.facts.zluda else case.other_torch() if case.facts.route == "rocm" else None
    ),
    "torch-too-old": _newer_torch,
    "numpy-too-new": _older_numpy,
    "requirements-out-of-date": lambda case: case.repair("requirements", helps=case.facts.unmet),
    "stale-visible-devices": _select_the_card,
    "igpu-selected": lambda case: None if case.can.hip_index is None else _select_the_card(case),
    "bad-launch-flag": _drop_bad_flags,
    "hipblaslt-library-missing": _without_hipblaslt,
    "miopen-compile-failed": lambda case: (
        case.setting(COMFYUI_ENABLE_MIOPEN="") or case.setting(MIOPEN_FIND_MODE="2")
    ),
    "triton-arch-wrong": lambda case: (
        case.setting(TRITON_OVERRIDE_ARCH=case.facts.gfx) if case.facts.gfx else None
    ),
    "triton-python-libs-missing": lambda case: case.repair("python-libs", helps=case.facts.python_libs),
    "triton-hip-headers-missing": _hip_headers,
    "attention-kernel-missing": lambda case: None if case.has(_SPLIT) else case.next_flag(_QUAD, _SPLIT),
    "vram-exhausted": lambda case: case.next_flag(
        *[_QUAD] * (not case.has(_SPLIT)), "--disable-smart-memory", "--reserve-vram 1"
    ),
    "nan-black-image": lambda case: case.next_flag("--fp32-vae", _SPLIT, "--force-fp32"),
    "install-moved": Case.rewrite,
    "git-update-blocked": _clear_gits_way,
    "node-disabled": lambda case: case.next_flag(f"--whitelist-custom-nodes {case.facts.node}"),
}
