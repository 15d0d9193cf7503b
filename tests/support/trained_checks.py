"""The node's checks on trained weights. It runs in ComfyUI's Python, which has no pytest."""
# ruff: noqa: E402

import contextlib
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

sys.path[:1] = [str(Path.cwd()), sys.argv.pop(), "custom_nodes"]

import torch

import radtune_node  # noqa: F401 (before ComfyUI, or it would look for a policy)

# isort: split
from comfy.cli_args import args

args.cpu = True

import comfy.sample
import comfy.sd
import comfy.utils

import trained_nodes
from radtune_node import backend, compare, hooks, settings
from radtune_node.checks import Checks
from radtune_node.identity import identify
from radtune_node.policy import Policy
from radtune_node.rules import Rule

torch.set_grad_enabled(False)
HOOKS = {hook.method: hook for hook in hooks.HOOKS}
VAE = comfy.sd.VAE(sd=comfy.utils.load_torch_file("models/vae/sd-vae-ft-mse.safetensors"))
MODEL, CONDITIONING, _ = trained_nodes.DDPMLoader().load_model("ddpm-cifar10-32.safetensors", 1)
LIBRARY_OFF, LIBRARY_ON = {"library": "off"}, {"library": "on"}
STEP_COUNT = 4


def sample_image(model=MODEL, height=32, width=32, step_count=STEP_COUNT):
    noise = torch.randn(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    arguments = step_count, 1.0, "euler", "normal", CONDITIONING, CONDITIONING, torch.zeros_like(noise)
    return comfy.sample.sample(model, noise, *arguments, disable_pbar=True).add(1).div(2).clamp(0, 1)


PICTURE = sample_image(step_count=12)
STOCK_IMAGE = sample_image()


def make_decode_call(picture=PICTURE, size=(32, 32), vae=VAE):
    pixels = torch.nn.functional.interpolate(picture, size).movedim(1, -1)
    return hooks.Call(HOOKS["decode"], type(vae).decode, vae, (vae.encode(pixels),), {})


def make_policy(call, setting, safe=None):
    """With the rule that tuning on a smaller input of the same model leaves."""
    return Policy(
        [Rule(call.hook.stage, *identify(call), call.size - 1, setting, safe or {})], Checks(None, {})
    )


@contextlib.contextmanager
def tune_sampling(setting, safe=None):
    owner, hook = MODEL.model, HOOKS["apply_model"]
    original = type(owner).apply_model
    policy = make_policy(hooks.Call(hook, original, owner, (torch.zeros(1, 3, 32, 32),), {}), setting, safe)
    with mock.patch.object(
        owner, "apply_model", lambda *a, **k: policy.run(hooks.Call(hook, original, owner, a, k))
    ):
        yield


class Kernels(torch.overrides.TorchFunctionMode):
    """Stands below every other mode, as the library does. `corrupt(output, image)` alters a convolution."""

    def __init__(self, corrupt=lambda output, _: output):
        super().__init__()
        self.corrupt, self.library_states = corrupt, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        output = function(*args, **(kwargs or {}))
        if function is not torch.conv2d:
            return output
        self.library_states.append(torch.backends.mkldnn.enabled)
        return self.corrupt(output, args[0])


def draw_noise_without_library(output, _):
    return output if torch.backends.mkldnn.enabled else torch.randn_like(output)


def add_patch(kind, patch):
    """`patch(compute, x)` stands around the network, in either of the ways that custom nodes use."""
    model = MODEL.clone()
    if kind == "wrapper":
        model.add_wrapper("diffusion_model", lambda run, x, *a: patch(lambda: run(x, *a), x))
    else:
        forward = MODEL.model.diffusion_model.forward
        model.add_object_patch(
            "diffusion_model.forward", lambda x, *a, **k: patch(lambda: forward(x, *a, **k), x)
        )
    return model


class Cache:
    """Reuses its result while the input barely moves, as TeaCache does."""

    x = output = None

    def __call__(self, compute, x):
        if self.x is None or (x - self.x).abs().max() > 1e-4:
            self.x, self.output = x, compute()
        return self.output


class FirstUse(unittest.TestCase):
    def assert_same(self, image, expected):
        assert (psnr_db := compare.psnr(image, expected)) > 70, f"{psnr_db:.0f} dB"

    def test_a_cache_does_not_hide_a_setting_that_draws_noise(self):
        for kind in ("wrapper", "object"):
            with self.subTest(kind), tune_sampling(LIBRARY_OFF), Kernels(draw_noise_without_library):
                self.assert_same(sample_image(add_patch(kind, Cache())), STOCK_IMAGE)
                self.assert_same(sample_image(), STOCK_IMAGE)

    def test_a_call_that_the_cache_answers_clears_nothing(self):
        model = add_patch("object", Cache())
        sample_image(model, step_count=1)
        with tune_sampling(LIBRARY_OFF), Kernels(draw_noise_without_library):
            self.assert_same(sample_image(model), STOCK_IMAGE)

    def test_a_check_advances_a_patch_by_one_call_and_the_choice_then_applies(self):
        for kind in ("wrapper", "object"):
            patch = mock.Mock(side_effect=lambda compute, _: compute())
            with self.subTest(kind), tune_sampling(LIBRARY_OFF), Kernels() as kernels:
                self.assert_same(sample_image(add_patch(kind, patch)), STOCK_IMAGE)
                assert (patch.call_count, kernels.library_states[-1]) == (STEP_COUNT, False)

    def test_a_failed_step_that_a_patch_has_cached_is_an_error_and_not_a_black_image(self):
        model = add_patch("object", Cache())
        with tune_sampling(LIBRARY_OFF), Kernels() as kernels:
            sample_image(model)
            kernels.corrupt = lambda output, _: (
                output if torch.backends.mkldnn.enabled else output * torch.nan
            )
            with self.assertRaisesRegex(RuntimeError, "run again"):
                sample_image(model, step_count=2)
            self.assert_same(sample_image(), STOCK_IMAGE)

    def test_a_pass_at_one_shape_does_not_clear_another_with_fewer_values(self):
        def corrupt(output, image):
            return draw_noise_without_library(output, image) if image.shape[2] != image.shape[3] else output

        square, wide = make_decode_call(), make_decode_call(size=(24, 40))
        policy, expected_images = make_policy(square, LIBRARY_OFF), (wide.run(), sample_image(height=16))
        with tune_sampling(LIBRARY_OFF), Kernels(corrupt) as kernels:
            policy.run(square), sample_image()
            assert not kernels.library_states[-1]
            for _ in range(2):
                self.assert_same(policy.run(wide), expected_images[0])
            self.assert_same(sample_image(height=16), expected_images[1])

    def test_tiles_are_exact_on_every_picture(self):
        even, detailed = (make_decode_call(p, (64, 64)) for p in (torch.full_like(PICTURE, 0.5), PICTURE))
        policy = Policy(
            [Rule("vae_decode", *identify(even), even.size, {"tile": "32"}, {})], Checks(None, {})
        )
        policy.run(even)
        heights = []
        with Kernels(lambda output, _: heights.append(output.shape[2]) or output):
            image = policy.run(detailed)
        self.assert_same(image, detailed.run())
        assert heights[-4:] == [17, 18, 18, 17]

    def test_a_lower_precision_is_not_cleared_by_a_picture_that_it_holds_exactly(self):
        class CancellingVae(SimpleNamespace):
            """Computes 64x - 63x, which is x in fp32."""

            def encode(self, pixels):
                return pixels.movedim(-1, 1)[:, :1]

            def decode(self, latent):
                return self.first_stage_model(latent).float().movedim(1, -1)

        network = torch.nn.Sequential(*(torch.nn.Conv2d(*io, 1, bias=False) for io in ((1, 2), (2, 1))))
        for layer, values in zip(network, ([64.0, 63.0], [1.0, -1.0]), strict=True):
            layer.weight.copy_(torch.tensor(values).view_as(layer.weight))
        vae = CancellingVae(first_stage_model=network, vae_dtype=torch.float32)
        two_tones, detailed = (make_decode_call(p, vae=vae) for p in (PICTURE.round() / 2, PICTURE))
        policy = make_policy(two_tones, {"dtype": "bf16"})
        policy.run(two_tones)
        self.assert_same(policy.run(detailed), detailed.run())

    def test_where_the_default_fails_the_choice_is_checked_against_the_plain_path(self):
        def corrupt(output, image):
            if torch.backends.mkldnn.enabled:
                return torch.randn_like(output) if is_library_wrong else output
            if output.shape[1:3] == (3, 32):  # The last convolution, unless it is tiled.
                raise RuntimeError("out of memory")
            return output

        call = make_decode_call()
        expected = call.run()
        for is_library_wrong in (True, False):
            policy = make_policy(call, LIBRARY_ON, LIBRARY_ON)
            with (
                self.subTest(is_library_wrong=is_library_wrong),
                backend.using_library(False),
                mock.patch.dict(getattr(settings, "PLAIN_SETTING", {}), tile="16"),
                tune_sampling(LIBRARY_ON, LIBRARY_ON),
                Kernels(corrupt) as kernels,
            ):
                for _ in range(2):
                    self.assert_same(policy.run(call), expected)
                assert kernels.library_states[-1] != is_library_wrong
                self.assert_same(sample_image(), STOCK_IMAGE)
                assert kernels.library_states[-1] != is_library_wrong

    def test_a_default_that_the_tuner_found_broken_is_no_reference(self):
        def corrupt(output, _):
            is_default = not torch.backends.mkldnn.enabled and output.shape[1:3] == (3, 32)
            return torch.randn_like(output) if is_default else output

        call = make_decode_call()
        expected, policy = call.run(), make_policy(call, LIBRARY_ON, LIBRARY_ON)
        with (
            backend.using_library(False),
            mock.patch.dict(getattr(settings, "PLAIN_SETTING", {}), tile="16"),
            Kernels(corrupt) as kernels,
        ):
            for _ in range(2):
                self.assert_same(policy.run(call), expected)
        assert kernels.library_states[-1]


class RoundingTo(torch.overrides.TorchFunctionMode):
    """A 16-bit type's rounding at the speed of fp32, for processors that lack the type."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def round_value(self, value):
        return value.to(self.dtype).float() if torch.is_tensor(value) else value

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ not in ("conv2d", "group_norm", "linear", "silu", "add", "bmm"):
            return function(*args, **(kwargs or {}))
        return self.round_value(function(*map(self.round_value, args), **(kwargs or {})))


class Limits(unittest.TestCase):
    def make_calls(self):
        sample_image(step_count=1)  # Removes the patches of other tests from the network.
        owner, noise = MODEL.model, torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(1))
        step = (2 * PICTURE - 1 + noise, torch.ones(1))
        return make_decode_call(), hooks.Call(HOOKS["apply_model"], type(owner).apply_model, owner, step, {})

    def test_every_exact_setting_passes(self):
        for call in self.make_calls():
            reference = settings.run(call, LIBRARY_OFF)
            for setting in (LIBRARY_ON, {"convolution": "winograd"}, {"layout": "channels_last"}):
                assert settings.fault(call, setting, settings.run(call, setting), reference) is None

    def test_rounding_passes_on_a_dark_picture_too(self):
        for brightness in (1, 0.03):
            call = make_decode_call(PICTURE * brightness)
            for name in ("fp16", "bf16"):
                with RoundingTo(settings.DTYPES[name]):
                    output = call.run()
                assert (fault := settings.fault(call, {"dtype": name}, output, call.run())) is None, fault

    def test_a_fault_in_one_convolution_fails(self):
        def clear_last_row(output):
            output[..., -1, :] = 0
            return output

        for call in self.make_calls():
            with Kernels() as kernels:
                reference = call.run()
            count = len(kernels.library_states)
            for index in (count // 2, count - 2):
                for corrupt in (clear_last_row, torch.randn_like):
                    faults = iter([torch.clone] * index + [corrupt] + [torch.clone] * count)
                    with Kernels(lambda output, _, faults=faults: next(faults)(output)):
                        output = call.run()
                    assert settings.fault(call, LIBRARY_ON, output, reference), (
                        call.hook.stage,
                        index,
                        corrupt,
                    )


unittest.main()
