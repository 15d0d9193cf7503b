"""The node's branches for ROCm, ZLUDA and dynamic VRAM. It runs in ComfyUI's Python, which has no pytest.

ComfyUI and torch's switches are real. The device is the processor, under a GPU's name.
"""
# ruff: noqa: E402

import logging
import os
import sys
import tempfile
import unittest
import weakref
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

sys.path[:1] = [str(Path.cwd()), sys.argv.pop()]

import torch

import radtune_node  # noqa: F401 (before ComfyUI, or it would look for a policy)

# isort: split
from comfy.cli_args import args

args.cpu = True

import comfy.model_management
import comfy.ops
import comfy.supported_models
from comfy.ldm.modules import attention

from radtune_node import backend, compare, hooks, settings
from radtune_node.checks import Checks
from radtune_node.identity import identify
from radtune_node.policy import Policy
from radtune_node.rules import Rule
from radtune_node.trial import meter, models, offers
from radtune_node.trial.cases import Case
from radtune_node.trial.session import Session

cudnn = torch.backends.cudnn
HOOKS = {hook.method: hook for hook in hooks.HOOKS}
LATENT = torch.randn(1, 4, 96, 96, generator=torch.Generator().manual_seed(0))


def decode(work=lambda: None, *, network=None, device="cuda", latent=LATENT, **options):
    def original(*_, **__):
        work()
        vae.first_stage_model(torch.zeros(1, 4, 1, 1))
        return latent.movedim(1, -1)

    vae = SimpleNamespace(
        first_stage_model=network or torch.nn.Conv2d(4, 4, 1),
        vae_dtype=torch.bfloat16,
        device=torch.device(device),
        spacial_compression_decode=lambda: 8,
    )
    return hooks.Call(HOOKS["decode"], original, vae, (latent,), options)


def step(original=None, config=comfy.supported_models.Flux):
    model = SimpleNamespace(
        diffusion_model=torch.nn.Linear(1, 1), manual_cast_dtype=torch.bfloat16, model_config=config
    )
    return hooks.Call(HOOKS["apply_model"], original, model, (LATENT,), {})


class OnRocm(unittest.TestCase):
    def setUp(self):
        self.addCleanup(mock.patch.stopall)
        torch.set_grad_enabled(False)
        cudnn.enabled = cudnn.benchmark = False
        self.patch(backend, on_gpu=lambda: True, library=lambda: cudnn)
        self.patch(backend, same_random_numbers=lambda: torch.random.fork_rng(devices=[]))
        self.patch(torch.version, hip="7.2.0")
        self.patch(torch.cuda, get_device_name=lambda _: "AMD Radeon RX 7900 GRE")
        self.patch(torch.cuda, max_memory_allocated=lambda _: 100, reset_peak_memory_stats=lambda _: None)
        self.patch(torch.cuda, synchronize=mock.Mock(), tunable=SimpleNamespace(is_enabled=bool))
        self.patch(torch.backends.cuda, preferred_blas_library=lambda: "_BlasBackend.Default")

    def patch(self, owner, **values):
        mock.patch.multiple(owner, create=True, **values).start()

    def module(self, name, **contents):
        mock.patch.dict(sys.modules, {name: (module := SimpleNamespace(**contents))}).start()
        return module

    def process(self, **env):
        with mock.patch.dict(os.environ, env):
            return offers.describe_process()["process"]

    def policy(self, call, setting, size, checks=None):
        shape = call.shape if size == call.size else ""
        return Policy(
            [Rule(call.hook.stage, *identify(call), size, setting, {}, shape)], checks or Checks(None, {})
        )

    def test_miopen_is_switched_for_one_call_and_never_into_a_full_search(self):
        def flags():
            return cudnn.enabled, cudnn.benchmark, torch.backends.miopen.immediate

        cudnn.benchmark, seen = True, []
        call = decode(lambda: seen.append(flags()))
        settings.run(call, {"library": "on", "immediate": "on"})
        assert (seen, flags()) == ([(True, False, True)], (False, True, False))

    def test_a_flag_is_put_back_when_two_gpus_finish_out_of_order(self):
        first, second = (backend.switched(cudnn, "enabled", True) for _ in range(2))
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert cudnn.enabled
        second.__exit__(None, None, None)
        assert not cudnn.enabled

    def test_immediate_mode_is_offered_on_rocm_alone(self):
        assert offers.stage_offers(decode())["immediate"] == ["off", "on"]
        self.patch(torch.version, hip=None)
        assert {"library", "immediate"} & offers.stage_offers(decode()).keys() == {"library"}

    def test_a_vae_on_the_processor_is_offered_nothing_of_the_gpus(self):
        self.patch(offers, _processor_has=lambda _: False)
        found = offers.stage_offers(decode(device="cpu"))
        assert (found["dtype"], {"library", "immediate"} & found.keys()) == (["bf16", "fp32"], set())

    def test_nnpack_is_offered_only_where_torch_has_it(self):
        for available, methods in ((lambda: True, ["nnpack"]), (lambda: False, [])):
            self.patch(torch, _nnpack_available=available)
            assert offers.stage_offers(decode(device="cpu"))["convolution"][2:] == methods
        del torch._nnpack_available
        assert offers.stage_offers(decode(device="cpu"))["convolution"] == ["direct", "winograd"]
        torch._nnpack_available = available

    def test_fp16_is_offered_only_to_a_model_that_can_take_it(self):
        assert offers.stage_offers(step())["dtype"] == ["bf16", "fp32", "fp16"]
        assert offers.stage_offers(step(config=comfy.supported_models.QwenImage))["dtype"] == ["bf16", "fp32"]

    def test_the_find_mode_is_read_as_miopen_reads_it(self):
        modes = [self.process(MIOPEN_FIND_MODE=text)["find_mode"] for text in ("", "fast", "1")]
        assert modes == ["5", "2", "1"]
        cudnn.enabled = cudnn.benchmark = True
        assert "find_mode" not in self.process()

    def test_a_default_that_depends_on_the_build_is_not_guessed(self):
        states = [self.process(PYTORCH_MIOPEN_SUGGEST_NHWC=text)["nhwc"] for text in ("1", "0", "")]
        assert (states, self.process()["blas"]) == (["on", "off", "unknown"], "classic")

    def test_one_offload_stream_counts_if_it_was_asked_for(self):
        self.patch(comfy.model_management, NUM_STREAMS=1)
        assert self.process()["async_offload"] == "off"
        self.patch(args, async_offload=1)
        assert self.process()["async_offload"] == "on"

    def test_each_route_is_stamped_with_what_it_runs_on(self):
        assert {"hip", "zluda"} & backend.stamp().keys() == {"hip"}
        self.patch(torch.version, hip=None)
        assert {"hip", "zluda"} & backend.stamp().keys() == set()
        self.patch(torch.cuda, get_device_name=lambda _: "AMD Radeon RX 6700 XT [ZLUDA]")
        assert {"hip", "zluda"} <= backend.stamp().keys()

    def test_every_librarys_way_to_run_out_of_memory_is_known(self):
        texts = ["HIP out of memory.", "HIPBLAS_STATUS_ALLOC_FAILED", "miopenStatusAllocFailed", "no engine"]
        assert [backend.is_out_of_memory(RuntimeError(text)) for text in texts] == [True, True, True, False]

    def failing_once(self):
        """As after a refused allocation: the device is full while the traceback lives, then errs once."""
        held, ones, late = [], torch.ones, [RuntimeError("HIP error: out of memory")]

        def fail():
            if not held:
                held.append(weakref.ref(activations := torch.zeros(1)))
                raise RuntimeError(f"HIP out of memory: {len(activations)}")
            allocate(1)

        def allocate(*shape, **options):
            if held[0]() is not None:
                raise RuntimeError("HIP out of memory")
            if late:
                raise late.pop()
            return ones(*shape, **options)

        self.patch(torch, ones=allocate)
        return decode(fail)

    def test_only_a_device_that_is_really_lost_ends_the_trial(self):
        self.patch(os, _exit=mock.Mock())
        with tempfile.TemporaryDirectory() as folder:
            how = {"previews": mock.Mock(), "small": False, "as_reference": True}
            run = Case(self.failing_once(), Path(folder)).attempt({}, **how)
            assert (run["out_of_memory"], os._exit.called) == (True, False)
            self.patch(torch, ones=(lost := mock.Mock(side_effect=RuntimeError("illegal memory access"))))
            Case(decode(lost), Path(folder)).attempt({}, **how)
            assert os._exit.called

    def test_a_batch_that_is_split_for_lack_of_memory_has_not_drifted(self):
        with tempfile.TemporaryDirectory() as folder:
            latents = torch.cat([-LATENT, LATENT]), LATENT, LATENT * 2, LATENT[..., :8]
            drifts = [Case(decode(latent=latent), Path(folder)).drift for latent in latents]
        assert drifts == [0, 0, 1, 1]

    def test_the_default_gets_a_clean_device_after_the_tuned_choice_fails(self):
        prefetch = self.module("comfy.model_prefetch", cleanup_prefetch_queues=mock.Mock())
        call = self.failing_once()
        assert self.policy(call, {"library": "on"}, call.size).run(call).shape == (1, 96, 96, 4)
        assert prefetch.cleanup_prefetch_queues.called

    def test_a_choice_that_only_passes_by_falling_back_to_tiles_is_not_kept(self):
        seen = []

        def work():
            seen.append(cudnn.enabled)
            if cudnn.enabled:
                logging.warning(
                    "Ran out of memory when regular VAE decoding, retrying with tiled VAE decoding."
                )

        policy = self.policy(call := decode(work), {"library": "on"}, 1)
        policy.run(call), policy.run(call)
        assert seen == [False, True, False]

    def test_checking_a_choice_that_avoids_miopen_starts_no_search(self):
        cudnn.enabled, seen = True, []
        call = decode(lambda: seen.append((cudnn.enabled, torch.backends.miopen.immediate)))
        self.policy(call, {"library": "off"}, 1).run(call)
        assert seen == [(True, True), (False, False)]

    def test_an_overflow_that_a_later_block_clips_fails_the_check(self):
        network = torch.nn.Sequential(*(torch.nn.Linear(96, 96, bias=False) for _ in range(2))).bfloat16()
        for layer, gain in zip(network, (1, 2**17), strict=True):
            layer.weight.copy_(torch.eye(96) * gain)
        call = step(lambda *_, **__: network(LATENT.bfloat16()).nan_to_num().float())
        call.owner.diffusion_model = network
        policy = self.policy(call, {"dtype": "fp16"}, 1)
        assert all(policy.run(call).equal(call.run()) for _ in range(2))

    def test_a_pass_with_the_workflows_own_attention_does_not_clear_ours(self):
        def original(model, latent, transformer_options):
            tokens = model.diffusion_model(latent[0, :1, :4, :1])
            return attention.optimized_attention(
                tokens, tokens, tokens, 1, transformer_options=transformer_options
            )

        own = {settings.ATTENTION_OVERRIDE: lambda function, *a, **k: function(*a, **k)}
        plain = step(original)._replace(kwargs={"transformer_options": {}})
        policy = self.policy(plain, {"attention": "split"}, 1)
        with mock.patch.dict(attention.REGISTERED_ATTENTION_FUNCTIONS, split=lambda q, *_, **__: q + 100):
            policy.run(plain._replace(kwargs={"transformer_options": own}))
            assert policy.run(plain).equal(plain.run())

    def test_reference_images_and_tile_sizes_are_part_of_a_shape(self):
        edits = (step()._replace(kwargs={"ref_latents": [LATENT] * count}) for count in (0, 1))
        tiled = (decode(tile_x=side) for side in (32, 64))
        assert len({call.shape for call in (*edits, *tiled)}) == 4

    def test_a_default_that_failed_is_not_used_after_the_plain_path_has_tiled(self):
        def work():
            if cudnn.enabled:
                raise RuntimeError("miopenStatusInternalError")
            logging.warning("Ran out of memory when regular VAE decoding, retrying with tiled VAE decoding.")

        cudnn.enabled = True
        policy = self.policy(call := decode(work), {"layout": "channels_last"}, 1)
        assert policy.run(call).equal(policy.run(call))

    def test_a_run_that_is_timed_as_a_whole_never_waits_for_the_gpu(self):
        self.patch(hooks, install=mock.Mock())
        session = Session(Path(), str)
        session.take({"do": "begin", "pausing": False})
        hooks.install.call_args.args[1](decode())
        assert not torch.cuda.synchronize.called
        meter.now()
        assert torch.cuda.synchronize.called

    def test_an_attention_that_the_model_names_is_kept(self):
        def original(*_, transformer_options):
            tokens = torch.zeros(1, 2, 4)
            for function in (attention.optimized_attention, attention.attention_basic):
                function(tokens, tokens, tokens, 1, transformer_options=transformer_options)

        with mock.patch.dict(attention.REGISTERED_ATTENTION_FUNCTIONS, split=(split := mock.Mock())):
            settings.run(step(original), {"attention": "split"})
        assert split.call_count == 1

    def test_an_attention_that_the_models_file_or_a_patch_names_is_kept(self):
        self.patch(attention, ComfyAttention=type("ComfyAttention", (torch.nn.Module,), {"function": None}))
        call = step(lambda *_, **options: bool(options))
        layer = call.owner.diffusion_model

        def overridden_and_offered(function):
            layer.comfy_attention = attention.ComfyAttention()
            layer.comfy_attention.function = function
            return settings.run(call, {"attention": "split"}), "attention" in offers.stage_offers(call)

        found = [overridden_and_offered(function) for function in (None, attention.attention_basic, None)]
        assert found == [(True, True), (False, False), (True, True)]

    def test_large_values_are_not_taken_for_infinite_ones(self):
        values = [3e38, 3e38], [1, float("inf")], [float("inf"), -float("inf")], [1, float("nan")]
        assert [compare.is_finite(torch.tensor(pair)) for pair in values] == [True, False, False, False]

    def test_a_model_is_the_same_with_dynamic_vram_and_without(self):
        whole, lazy = torch.nn.Linear(3, 2), torch.nn.Module()
        lazy.bias, lazy.weight = (torch.nn.Parameter(p.clone()) for p in (whole.bias, whole.weight))
        lazy.bias_comfy_model_dtype = lazy.weight_comfy_model_dtype = torch.bfloat16
        assert identify(decode(network=whole.bfloat16())) == identify(decode(network=lazy))

    def test_built_in_models_keep_their_linear_layers_under_dynamic_vram(self):
        memory = self.module("comfy.memory_management", aimdo_enabled=True)
        weights = models._seeded(lambda: torch.nn.Module() if memory.aimdo_enabled else torch.nn.Linear(2, 2))
        assert (list(weights), memory.aimdo_enabled) == (["weight", "bias"], True)

    def test_peak_memory_counts_the_weights_that_dynamic_vram_holds(self):
        static = SimpleNamespace(loaded_size=lambda: 25, model=SimpleNamespace(model_loaded_weight_memory=5))
        dynamic = SimpleNamespace(**vars(static), is_dynamic=lambda: True)
        loaded = [SimpleNamespace(model=patcher) for patcher in (static, dynamic)]
        self.patch(comfy.model_management, current_loaded_models=loaded)
        assert meter.peak_bytes() == 120


unittest.main()
