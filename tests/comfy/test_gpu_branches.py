import subprocess

from radtune.catalog.resources import NODE_SOURCE
from radtune.comfy.install import locate
from workshop import REPO


def test_what_the_node_does_only_on_a_gpu(comfyui):
    cases = REPO / "tests/support/gpu_branches.py"
    command = [locate(comfyui.root).python, "-B", cases, NODE_SOURCE.parent]
    done = subprocess.run(command, cwd=comfyui.root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
