"""What each way of reaching the GPU needs at launch."""

import functools
from typing import Literal

from msgspec import Struct

from radtune.catalog.resources import load_table
from radtune.core.launch import Flag, Variable

RouteName = Literal["rocm", "zluda", "cuda", "cpu"]
Extra = Literal["miopen", "hipblaslt"]  # Libraries that ZLUDA reaches only once they are connected.


class Route(Struct, frozen=True):
    title: str
    convolution_library: str
    first_run_limit_seconds: int
    variables: tuple[Variable, ...] = ()
    with_hipblaslt: tuple[Variable, ...] = ()
    without_hipblaslt: tuple[Variable, ...] = ()
    flags: tuple[Flag, ...] = ()


class _Table(Struct, frozen=True):
    routes: dict[RouteName, Route]
    sdk_targets: dict[str, tuple[str, ...]]


@functools.cache
def _table() -> _Table:
    return load_table("routes.toml", _Table)


def route(name: RouteName) -> Route:
    return _table().routes[name]


def stock_targets(sdk_version: str) -> tuple[str, ...]:
    return _table().sdk_targets.get(sdk_version, ())
