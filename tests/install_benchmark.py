"""Time a new install against the peers' sequence, and a download against curl. Run on a quiet machine.

Both sides get the same wheels from one loopback index, with empty caches, in alternating order.
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

from radtune.core.trees import remove_tree
from support.depot import Depot
from support.mirror import Mirror
from support.real_comfyui import stock_depot
from support.repositories import Repositories
from workshop import python_in

TORCH = ["torch", "torchvision", "torchaudio"]
FETCH = """
import re, sys, time
from radtune.catalog.files import File
from radtune.changes.download import fetch
from radtune.core.progress import Job
began = time.perf_counter()
fetch(File(*sys.argv[1:]), None, Job())
print(time.perf_counter() - began, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def timed(*commands, env, cwd=None):
    os.sync()
    began = time.perf_counter()
    for argv in commands:
        done = subprocess.run(argv, env=env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began


def cold_environment(folder, depot):
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "PYTHONDONTWRITE"))}
    private = {"RADTUNE_HOME": str(folder / "home"), "PIP_CACHE_DIR": str(folder / "pip")}
    return (
        env
        | depot.variables
        | private
        | {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    )


def first_start(root, env):
    return timed([python_in(root / "venv"), "main.py", "--cpu", "--quick-test-for-ci"], env=env, cwd=root)


def radtune_side(root, options, env):
    argv = [sys.executable, "-m", "radtune", "setup", root, "--route", "cpu", "--yes", "--no-shortcut"]
    seconds = timed([*argv, *options], env=env)
    return {
        "set-up": seconds,
        "set-up, peers keeping the first torch": seconds,
        "to the first start": seconds + first_start(root, env),
    }


def peers_side(root, options, env):
    index, source = (options[options.index(name) + 1] for name in ("--index", "--comfyui"))
    pip = [python_in(root / "venv"), "-m", "pip"]
    plain = timed(
        ["git", "clone", source, root],
        [sys._base_executable, "-m", "venv", root / "venv"],
        [*pip, "install", "-i", index, "-r", root / "requirements.txt"],
        env=env,
    )
    seconds = plain + timed(
        [*pip, "uninstall", "-y", *TORCH], [*pip, "install", "-i", index, *TORCH], env=env
    )
    return {
        "set-up": seconds,
        "set-up, peers keeping the first torch": plain,
        "to the first start": seconds + first_start(root, env),
    }


def installs(depot, scratch, rounds):
    options, times = stock_depot(depot), defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        for side in (radtune_side, peers_side)[:: -1 if number % 2 else 1]:
            folder, sent = scratch / "round", depot.mirror.bytes_sent
            for name, seconds in side(folder / "ComfyUI", options, cold_environment(folder, depot)).items():
                times[name][side].append(seconds)
            print(f"{side.__name__}: {(depot.mirror.bytes_sent - sent) / 2**20:.0f} MB fetched", flush=True)
            remove_tree(folder)
    for name, sides in times.items():
        ours, theirs = sides[radtune_side], sides[peers_side]
        ratio = statistics.median(theirs) / statistics.median(ours)
        print(f"{name}: Radtune {listed(ours)} s, peers {listed(theirs)} s, {ratio:.2f}x", flush=True)


def downloads(depot, scratch):
    for label, rate, megabytes in (
        ("100 Mbit/s", 12.5e6, 32),
        ("1 Gbit/s", 125e6, 256),
        ("no limit", None, 1024),
    ):
        content, file = os.urandom(2**20) * megabytes, scratch / "large.bin"
        file.write_bytes(content)
        depot.mirror.files[file.name], depot.mirror.bytes_per_second = file, rate
        url, digest = f"{depot.mirror.url}/{file.name}", hashlib.sha256(content).hexdigest()
        ours, curl, peak = [], [], 0
        for _ in range(3):
            env = cold_environment(scratch / "round", depot)
            curl.append(timed(["curl", "-fsS", "--create-dirs", "-o", scratch / "round/file", url], env=env))
            os.sync()
            seconds, kilobytes = subprocess.check_output(
                [sys.executable, "-c", FETCH, url, digest], env=env
            ).split()
            ours.append(float(seconds))
            peak = max(peak, int(kilobytes) / 1024)
            remove_tree(scratch / "round")
        share, speed = statistics.median(curl) / statistics.median(ours), megabytes / statistics.median(ours)
        print(f"{megabytes} MB at {label}: {speed:.0f} MB/s, {share:.0%} of curl, {peak:.0f} MB of memory")
    depot.mirror.bytes_per_second = None


def listed(times):
    return " and ".join(f"{seconds:.0f}" for seconds in times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of installs; 0 times only the downloads")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name, Mirror() as mirror, Repositories(Path(name, "git")) as git:
        depot = Depot(mirror, git, Path(name))
        downloads(depot, Path(name))
        installs(depot, Path(name), rounds)


if __name__ == "__main__":
    main()
