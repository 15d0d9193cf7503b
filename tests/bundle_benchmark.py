"""The log reader, then a bundle at the usual size and at ten times that: python tests/bundle_benchmark.py"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

import log_benchmark
from log_benchmark import alone, peak_bytes
from radtune.core.progress import Job
from radtune.doctor.bundle import collect, save
from radtune.doctor.bundle.replay import open_bundle
from radtune.doctor.diagnosis import diagnose
from radtune.setup.choices import Request
from support import grown
from support.bundles import ailing_install, machine_of
from support.standins import gaming_pc, torch_lib, write

TARGET_SECONDS = 3


def build(root, scale):
    ailing_install(root)
    grown.add_files(root, scale)
    grown.add_past(root, scale)
    packages = (f"package{number}-1.0.dist-info/METADATA" for number in range(100 + 40 * scale))
    write(torch_lib(root).parents[1], dict.fromkeys(packages, ""))
    write(root / "zluda", {f"library{number}.dll": random.randbytes(10**7) for number in range(5)})


def measure(root):
    machine, output = machine_of(gaming_pc()), root.with_suffix(".zip")
    started = time.perf_counter()
    diagnosis = diagnose(root, machine, Request(), Job(), probe=False)
    diagnosed = time.perf_counter()
    bundle = collect(diagnosis, machine, Job())
    save(bundle, output)
    saved = time.perf_counter()
    findings, _ = open_bundle(output).findings(Request())
    replayed = time.perf_counter()
    assert "torchvision-mismatch" in [finding.id for finding in findings], bundle.summary
    assert "unreadable.txt" not in bundle.files, bundle.files["unreadable.txt"]
    return diagnosed - started, saved - diagnosed, replayed - saved, peak_bytes(), output.stat().st_size


def main():
    met = log_benchmark.main(100)
    print(f"\n{'Install':12}{'doctor s':>10}{'bundle s':>10}{'replay s':>10}{'peak MB':>9}{'zip KB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RADTUNE_HOME"] = str(Path(folder, "home"))
        for name, scale in (("usual", 1), ("ten times", 10)):
            build(root := Path(folder, f"ComfyUI-{scale}"), scale)
            doctor, bundle, replay, peak, size = alone(measure, root)
            print(f"{name:12}{doctor:10.2f}{bundle:10.2f}{replay:10.2f}{peak / 1e6:9.0f}{size / 1e3:8.0f}")
            met &= bundle < TARGET_SECONDS
    print(f"Target: a bundle in {TARGET_SECONDS} s, once the doctor (which reads the log) has answered.")
    print("Every target was met." if met else "A target was MISSED.")
    return met


if __name__ == "__main__":
    sys.exit(not main())
