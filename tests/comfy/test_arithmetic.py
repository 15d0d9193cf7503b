"""The node's own arithmetic, in ComfyUI's Python, against torch's."""

import json
import subprocess

from radtune.catalog.resources import NODE_SOURCE
from radtune.comfy.install import locate

SCRIPT = """
import json, sys, torch
sys.path.insert(0, sys.argv[1])
from radtune_node.arithmetic import Arithmetic
from radtune_node import winograd
torch.set_grad_enabled(False)
torch.manual_seed(0)
def error(network, image, *how):
    expected = network(image)
    with Arithmetic(*how):
        actual = network(image)
    return str(actual.dtype), float((actual - expected).abs().max() / expected.std())
errors = {}
for shape, bias in (((1, 64, 32, 32), True), ((3, 70, 37, 51), False), ((1, 64, 1, 1100), True)):
    conv, image = torch.nn.Conv2d(shape[1], 65, 3, padding=1, bias=bias), torch.randn(shape)
    image = image.contiguous(memory_format=torch.channels_last)
    for method in ("winograd", "nnpack"):  # A stored choice must work where torch has dropped NNPACK.
        errors[f"{method} {shape}"] = error(conv, image, None, None, method)
strided = error(torch.nn.Conv2d(64, 64, 3, 2, 1), torch.randn(1, 64, 32, 32), None, None, "winograd")
layers = torch.nn.Conv2d(4, 8, 3), torch.nn.GroupNorm(2, 8), torch.nn.PReLU(), torch.nn.Linear(6, 6)
network = torch.nn.Sequential(*layers)
half = error(network, torch.randn(1, 4, 8, 8), torch.bfloat16, "channels_last", None)
print(json.dumps([errors, strided, half, [str(p.dtype) for p in network.parameters()]]))
"""


def test_every_method_agrees_with_torch_and_leaves_the_weights_alone(comfyui):
    command = [locate(comfyui.root).python, "-B", "-c", SCRIPT, NODE_SOURCE.parent]
    errors, strided, half, weights = json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    )
    assert {name: 0 < error < 1e-4 for name, (_, error) in errors.items()} == dict.fromkeys(errors, True)
    assert (strided[1], half[0], half[1] < 0.1, set(weights)) == (
        0,
        "torch.bfloat16",
        True,
        {"torch.float32"},
    )
