"""What tells apart the causes that share a message. resources/causes.toml names these conditions."""

import itertools
import re
from collections.abc import Callable

from msgspec import Struct

from radtune.catalog.causes import cause_table
from radtune.catalog.gpus import chip_by_name, chip_by_target
from radtune.catalog.routes import RouteName
from radtune.doctor.log_details import GFX, missing_module
from radtune.doctor.log_runs import Run
from radtune.doctor.log_scan import Hit
from radtune.machine.gpus import Gpu, preselect

_DESKTOP_IGPU = "gfx1036"  # So weak that nobody means to use it.
POLARIS = "gfx803"
_HIP_RUNTIME = r"(?:amdhip64(?:_\d)?|hiprtc\d+|nvcuda)\.dll"
_GPU_LIBRARY = r"[\\/](?:caffe2_nvrtc|c10_cuda|torch_cuda|cu[a-z]+|nv[a-z]+)[\w-]*\.dll"
_C_HEADER = r"\b(?:std[a-z]+|string|math|assert|limits|windows|io|corecrt|vcruntime|basetsd|inttypes)\.h"
_SLOWER_BY = 1.15
_SLOW_DECODE_SECONDS = 180


class Known(Struct, frozen=True, kw_only=True):
    """What the caller knows about the PC that wrote the log."""

    gpus: list[Gpu] = []
    gfx: str | None = None  # The card that the user means.
    route: RouteName | None = None
    zluda_missing: bool | None = None


class Sighting(Struct, frozen=True):
    """One message, in its run, on its PC."""

    hit: Hit
    run: Run
    known: Known

    @property
    def route(self) -> RouteName | None:
        if self.run.read("device", r"cuda:0(nvidia)"):
            return "cuda"
        if self.run.all("zluda"):
            return "zluda"
        if self.run.read("torch", r"pytorchversion:[\d.a-z]+\+(rocm|git)") or self.run.all("arch"):
            return "rocm"
        return self.known.route or ("rocm" if self.run.all("rocm") else None)

    @property
    def named_gfx(self) -> str | None:
        match = re.match(rf".{{0,400}}?(?:arch:|lazy_|target:)({GFX})", self.hit.event)
        return match[1] if match else None

    @property
    def opened_gfx(self) -> str | None:
        """The GPU that ComfyUI was using."""
        return self.named_gfx or self.run.read("arch", rf"amdarch:({GFX})") or self._model("device")

    @property
    def meant_gfx(self) -> str | None:
        chosen = preselect(self.known.gpus)
        if self.known.gfx or chosen is not None:
            return self.known.gfx or self.known.gpus[chosen or 0].gfx
        return self._model("card") or self.run.read("card", rf"\]gpuarch:({GFX})")

    @property
    def nameless(self) -> bool:
        return bool(self.run.read("device", r"cuda:0amdradeon(?:\(tm\))?(graphics)"))

    def near(self, pattern: str, before: int, after: int) -> bool:
        lead = self.hit.before[max(0, len(self.hit.before) - before) :]
        return bool(re.search(pattern, lead + self.hit.after[:after]))

    def _model(self, landmark: str) -> str | None:
        model = self.run.read(landmark, r".{0,25}?(rx(?:[45]\d0(?!0)|\d{4})|\d{3}m|80\d0s)")
        chip = chip_by_name(model.replace("rx", "rx ")) if model else None
        return chip.gfx if chip else None


def _integrated(gfx: str) -> bool:
    chip = chip_by_target(gfx)
    return chip is not None and chip.integrated


def _on_integrated_gpu(seen: Sighting) -> bool:
    opened, meant = seen.opened_gfx, seen.meant_gfx
    if not (_integrated(opened) if opened else seen.nameless):
        return False
    if meant and not _integrated(meant):
        return True
    if seen.known.gfx or seen.known.gpus:
        return False
    return opened == _DESKTOP_IGPU


def _nameless_gpu(seen: Sighting) -> bool:
    return seen.nameless and not (seen.opened_gfx or seen.meant_gfx)


def _kernel_file_alone(seen: Sighting) -> bool:
    no_igpu = seen.known.gpus and not any(
        gpu.integrated and gpu.gfx != seen.meant_gfx for gpu in seen.known.gpus
    )
    return seen.near("invalidkernelfile", 0, 30) and not (
        seen.opened_gfx or seen.run.all("device") or no_igpu
    )


def _card_hidden(seen: Sighting) -> bool:
    value = seen.run.read("visible_devices", r"_visible_devices=(-?\d)")
    listed = re.search(r"found(\d)$", hit.before) if (hit := seen.run.last("card_count")) else None
    count = sum(gpu.vendor == "amd" for gpu in seen.known.gpus) or (int(listed[1]) if listed else 1)
    return value is not None and not 0 <= int(value) < count


def _hip_lists_card(seen: Sighting) -> bool:
    listed = any(gpu.hip_index is not None and gpu.gfx == seen.meant_gfx for gpu in seen.known.gpus)
    return listed and seen.route == "zluda"


def _older_card(seen: Sighting) -> bool:
    gfx = seen.meant_gfx
    return gfx is not None and not re.fullmatch(r"gfx1[1-9]\d\d", gfx)


def _polaris_with_new_torch(seen: Sighting) -> bool:
    minor = seen.run.read("torch", r"pytorchversion:2\.(\d+)")
    polaris = (seen.opened_gfx or seen.meant_gfx) == POLARIS
    return polaris and int(minor or 3) >= 3 and not _after_good_runs(seen)


def _after_good_runs(seen: Sighting) -> bool:
    return any(job.at < seen.hit.at for job in seen.run.finished_jobs())


def _job_finished(seen: Sighting) -> bool:
    return any(job.at > seen.hit.at for job in seen.run.finished_jobs())


def _before_device_line(seen: Sighting) -> bool:
    # An excerpt can lack the start, and still show a job.
    if seen.run.all("device") or seen.run.started or seen.near(r"loaddevice:|requestedtoload", 400, 0):
        return False
    names_a_frame = seen.near(r"\.py,line\d", 1500, 1500)
    return not names_a_frame or seen.near(r"is_available|_lazy_init|device_count|amdhip64", 3000, 1500)


def _portable_without_zluda(seen: Sighting) -> bool:
    return seen.route != "zluda" and seen.near("python_embeded", 0, 500) and not seen.near("zluda", 6000, 500)


def _file_not_found(seen: Sighting) -> bool:
    """Windows translates the dialog, but not its frame. A crash names the same files, with an offset."""
    if not re.match(_HIP_RUNTIME + r"(?!\+0x|\)|,0x)", seen.hit.after) or seen.near("0xc0000005", 600, 300):
        return False
    said = r"\.dll.{0,12}(?:notfound|missing|nichtgefunden|introuvable)|notfind|winerror126"
    return seen.near(said + r"|\.exe-.{0,40}-{9}|noseencontr|nofoiencontr", 160, 50)


def _unknown_command(seen: Sighting) -> bool:
    """In every language cmd.exe quotes the command, and a launcher that works goes on to print something."""
    lead, rest = seen.hit.whole_lines()
    quoted = re.search(rb"""(?m)^(?:Der Befehl )?["'][^\n"']*\Z""", lead) and rest[9:10] in (b"'", b'"')
    return bool(quoted) and not seen.hit.after.startswith("zluda.exe--") and not seen.run.started


def _module_is_required(seen: Sighting) -> bool:
    package = missing_module(seen.hit).partition(".")[0]
    if package in cause_table().core_modules:
        return True
    if seen.hit.in_node_import or package in ("", "comfy", "comfy_api", "comfy_extras", "torch", "triton"):
        return False
    frames = seen.hit.before.rpartition("traceback(most")[2]
    from_core = "main.py" in frames and "custom_nodes" not in frames and not seen.run.started
    return from_core or package.startswith(("comfy_", "comfyui_"))


def _seconds(job_end: Hit) -> float:
    match = re.match(r"promptexecutedin(?:(\d+):(\d\d):(\d\d)|(\d+\.\d+))", job_end.after)
    if not match:
        return 0
    return float(match[4]) if match[4] else int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3])


def _runs_slow_down(seen: Sighting) -> bool:
    times = [_seconds(job) for job in seen.run.finished_jobs()][-3:]
    rising = all(later > earlier * _SLOWER_BY for earlier, later in itertools.pairwise(times))
    return len(times) == 3 and rising and times[-1] > 1.5 * times[0] > 0


def _decoding_takes_minutes(seen: Sighting) -> bool:
    sampling = re.search(r"100%\|[^\[]*\[(\d\d):(\d\d)<[^\]]*\][^%]*$", seen.hit.before[-600:])
    job_end = next((job for job in seen.run.finished_jobs() if job.at > seen.hit.at), None)
    if not sampling or not job_end or job_end.at - seen.hit.at > 600 or seen.route != "rocm":
        return False
    sampled = int(sampling[1]) * 60 + int(sampling[2])
    return _seconds(job_end) - sampled > max(_SLOW_DECODE_SECONDS, 3 * sampled)


def _in_attention(seen: Sighting) -> bool:
    """The message is printed above its traceback and again below it: look at the frames just above."""
    return seen.near(r"attention|sageattn|flash_attn", 500, 0)


CONDITIONS: dict[str, Callable[[Sighting], bool]] = {
    "after_good_runs": _after_good_runs,
    "before_device_line": _before_device_line,
    "card_hidden": _card_hidden,
    "decoding_takes_minutes": _decoding_takes_minutes,
    "file_not_found": _file_not_found,
    "hip_lists_card": _hip_lists_card,
    "in_amd_installer": lambda seen: seen.near(r"amd.{0,30}(?:install|software)|hipsdk", 300, 300),
    "in_attention": _in_attention,
    "in_first_job": lambda seen: any(job.at < seen.hit.at for job in seen.run.all("job")),
    "in_miopen": lambda seen: seen.near(r"miopen\(hip\)|miopen_|comgr-", 400, 0),
    "in_triton": lambda seen: seen.near(r"tritonerror|tritontestfailed|triton[\\/]", 200, 0),
    "index_unreachable": lambda seen: seen.near(r"afterconnectionbrokenby|couldnotfetchurl", 1000, 0),
    "job_finished": _job_finished,
    "kernel_file_alone": _kernel_file_alone,
    "module_is_required": _module_is_required,
    "module_is_torch": lambda seen: missing_module(seen.hit) in ("torch", "torchvision", "torchaudio"),
    "nameless_gpu": _nameless_gpu,
    "names_c_header": lambda seen: seen.near(_C_HEADER, 20, 50),
    "names_gpu_library": lambda seen: seen.near(_GPU_LIBRARY, 0, 500),
    "names_hip_runtime": lambda seen: seen.near(_HIP_RUNTIME, 0, 400),
    "older_card": _older_card,
    "on_integrated_gpu": _on_integrated_gpu,
    "other_windows_error": lambda seen: seen.near(r"winerror(?!126\])\d+\]", 200, 20),
    "polaris_with_new_torch": _polaris_with_new_torch,
    "portable_without_zluda": _portable_without_zluda,
    "reading_a_model": lambda seen: seen.near(r"inload_torch_file|torch[\\/]storage\.py", 1500, 1500),
    "rocm_install": lambda seen: seen.route == "rocm",
    "runs_slow_down": _runs_slow_down,
    "started_through_zluda": lambda seen: bool(seen.run.all("launching")),
    "unknown_command": _unknown_command,
    "zluda_missing": lambda seen: bool(seen.known.zluda_missing),
}
