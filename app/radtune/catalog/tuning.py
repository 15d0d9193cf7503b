"""What the tuner runs, and for how long."""

import functools
from typing import Literal

from msgspec import Struct

from radtune.catalog.resources import load_table

Stage = Literal["sampling", "vae_decode", "upscale"]
STAGE_NAMES: dict[Stage, str] = {"sampling": "Sampling", "vae_decode": "VAE decode", "upscale": "Upscaling"}
Sizes = Literal["one", "many"]


class Model(Struct, frozen=True):
    title: str
    vae: str
    cfg: float
    tokens: int
    width: int
    pooled: int


class Pipeline(Struct, frozen=True):
    model: str
    pixels: int
    steps: int
    upscale_from: int | None = None


class Suite(Struct, frozen=True):
    gpu: bool
    scratch_gib: float
    pipelines: tuple[Pipeline, ...]
    min_vram_gib: float = 0
    min_budget: float = 0


class Tuning(Struct, frozen=True):
    budgets: dict[str, float]
    images_per_size: dict[Sizes, int]
    suites: tuple[Suite, ...]
    models: dict[str, Model]

    def suite_for(self, *, gpu: bool, vram_bytes: int, budget: float) -> Suite:
        return next(
            suite
            for suite in reversed(self.suites)
            if suite.gpu == gpu and suite.min_vram_gib * 2**30 <= vram_bytes and suite.min_budget <= budget
        )


@functools.cache
def tuning_table() -> Tuning:
    return load_table("tuning.toml", Tuning)
