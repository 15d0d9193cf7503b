"""The log reader's speed and peak memory: python tests/log_benchmark.py [MEGABYTES]"""

import concurrent.futures
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import psutil

from radtune.doctor.log_verdict import judge_log

CAUSE = "\nRuntimeError: operator torchvision::nms does not exist\n"
JOB = (
    "got prompt\nRequested to load SDXL\nloaded completely; 10700.86 MB usable, 1639.41 MB loaded\n"
    "100%|██████████| 20/20 [00:05<00:00,  3.71it/s]\nPrompt executed in 9.85 seconds\n"
)
SAMPLES = Path(__file__).parent / "samples" / "logs"
SHAPES = {
    "ordinary jobs": (JOB, "utf-8"),
    "ordinary jobs, UTF-16": (JOB, "utf-16-le"),
    "colours and timestamps": (
        "".join(f"[2026-06-23 11:37:40.015] \x1b[32m[INFO]\x1b[0m {line}\r\n" for line in JOB.splitlines()),
        "utf-8",
    ),
    "one line": (JOB.replace("\n", " "), "utf-8"),
    "progress bars": ("\r 45%|████▌     | 9/20 [00:02<00:03,  3.71it/s]", "utf-8"),
    "one error repeated": ("RuntimeError: HIP out of memory. Tried to allocate 2.25 GiB.\n", "utf-8"),
    "every sample repeated": ("".join(p.read_text("utf-8") for p in sorted(SAMPLES.glob("*.log"))), "utf-8"),
}


def peak_bytes():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(path):
    wall, processor = time.perf_counter(), time.process_time()
    found = any(finding.id == "torchvision-mismatch" for finding in judge_log(path).findings)
    return time.perf_counter() - wall, time.process_time() - processor, peak_bytes(), found


def write_log(path, filler, encoding, megabytes):
    unit = filler.encode(encoding)
    megabyte = unit * (10**6 // len(unit) + 1)
    with path.open("wb") as file:
        for number in range(megabytes):
            file.write(CAUSE.encode(encoding) if number == megabytes // 2 else b"")
            file.write(megabyte)


def alone(function, *arguments):
    """In a process of its own, so that the peak and the caches are this measurement's."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(megabytes):
    """Returns whether every target was met."""
    heading = f"{f'{megabytes} MB of':26}{'MB/s':>8}{'CPU MB/s':>10}{'peak MB':>9}{'against 1/4':>13}"
    print(f"{heading}  cause in the middle")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "comfyui.log"
        for name, (filler, encoding) in SHAPES.items():
            write_log(path, filler, encoding, max(1, megabytes // 4))
            quarter = alone(measure, path)[1]
            write_log(path, filler, encoding, megabytes)
            wall, processor, peak, found = alone(measure, path)
            size, growth = path.stat().st_size / 1e6, processor / quarter
            figures = f"{size / wall:8.0f}{size / processor:10.0f}{peak / 1e6:9.0f}{growth:12.1f}x"
            print(f"{name:26}{figures}  {'found' if found else 'MISSED'}")
            met &= found and size / wall >= 20 and peak < 200e6 and growth < 6
    print("Targets: 20 MB/s, 200 MB, and about 4x the processor time of a quarter (linear).")
    return met


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
