"""Appended to a test ComfyUI's nodes.py. It watches the convolutions that really run, and can spoil them.

faults.json maps "stage on" or "stage off" to what goes wrong there. convolutions.log gets a line
for each forward pass of a stage's last convolution, with the state of oneDNN as torch saw it.
"""


def _watch_convolutions():
    import json
    import os
    import pathlib
    import time

    import torch

    folder = pathlib.Path(os.environ["TEST_FOLDER"])
    last_layers = {(4, 320): "sampling", (3, 128): "vae_decode", (3, 64): "upscale", (8, 512): "vae_encode"}
    original, first_weights = torch.nn.Conv2d._conv_forward, {}

    def forward(self, input, weight, *args, **kwargs):
        output = original(self, input, weight, *args, **kwargs)
        stage, on = last_layers.get(tuple(weight.shape[:2])), torch.backends.mkldnn.enabled
        if stage is None or (stage, input.shape[-1]) == ("upscale", 48):  # The model is still being made.
            return output
        mode, database = os.environ.get("MIOPEN_FIND_MODE"), os.environ.get("MIOPEN_USER_DB_PATH")
        with (folder / "convolutions.log").open("a") as log:
            log.write(json.dumps([stage, on, mode, database, os.getpid()]) + "\n")
        faults, state = json.loads((folder / "faults.json").read_text()), f"{stage} {'on' if on else 'off'}"
        fault = faults.get(f"{state} {mode}", faults.get(state))
        reloaded = first_weights.setdefault(state, self.weight) is not self.weight
        if fault == "slow":
            time.sleep(1.2)
        elif fault == "corner" or (fault == "after reload" and reloaded):
            output[..., :4, :4] = 0
        elif fault == "noise":
            output = torch.randn_like(output)
        elif fault == "nan":
            output *= float("nan")
        elif fault == "error":
            raise RuntimeError("GET was unable to find an engine to execute this computation")
        elif fault == "memory" and input.shape[-1] > 32:
            raise RuntimeError("out of memory")
        elif fault == "crash":
            os._exit(5)
        elif fault == "hang":
            time.sleep(3600)
        return output

    torch.nn.Conv2d._conv_forward = forward


_watch_convolutions()
