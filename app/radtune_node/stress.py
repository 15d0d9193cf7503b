"""Check a lower precision on the hardest picture, because its error depends on the picture.

On a trained VAE, bf16 is 70 dB from fp32 on an even picture, 54 to 57 dB on photographs, and 49 dB on noise.
"""

from typing import Any

import torch

from . import backend, settings
from .attempts import Attempt, attempt_computation
from .hooks import Call
from .settings import PLAIN_SETTING, Setting

_MAX_SIDE = 256  # The error depends on the content, not on the size.


def check_on_noise(call: Call, setting: Setting, output: Any) -> Attempt:
    """`output` is the result of `call`, and gives the layout of a decoded picture."""
    if not settings.is_lossy(call, setting):
        return Attempt()
    faults = []

    def compare_on_noise() -> Any:
        if call.hook.stage == "upscale":
            tensor = _make_noise(call.tensor[:1, :, :_MAX_SIDE, :_MAX_SIDE]).to(call.tensor)
        else:
            first_frame = output.flatten(0, -4)[:1, :_MAX_SIDE, :_MAX_SIDE]
            with settings.apply_setting(PLAIN_SETTING):
                tensor = call.owner.encode(_make_noise(first_frame))
        noise_call = call.replace_tensor(tensor)
        reference, actual = settings.run(noise_call, PLAIN_SETTING), settings.run(noise_call, setting)
        faults.append(settings.fault(noise_call, setting, actual, reference))
        return reference

    attempt = attempt_computation(compare_on_noise)
    if attempt.output is None:
        backend.recover()
    failure = attempt.failure or faults[0]
    return Attempt(None, failure and f"on a detailed test picture, {failure}", attempt.is_out_of_memory)


def _make_noise(like: Any) -> Any:
    return torch.rand(like.shape, generator=torch.Generator().manual_seed(0))
