"""Which routes a new install could take on this card, and which to recommend."""

from msgspec import Struct

from radtune.catalog import routes
from radtune.catalog.routes import RouteName
from radtune.catalog.stack import Stack, Support
from radtune.machine.gpus import Gpu

_SLOW = "Needs no graphics card, but an image takes minutes."


class RouteOption(Struct, frozen=True):
    route: RouteName
    support: Support
    reason: str

    @property
    def title(self) -> str:
        title = routes.route(self.route).title
        return title[0].upper() + title[1:] + ("" if self.support == "supported" else f" ({self.support})")


def route_options(gpu: Gpu | None, stack: Stack, *, windows: bool) -> list[RouteOption]:
    """The recommendation comes first."""
    if gpu is None or gpu.gfx is None:
        missing = "No AMD graphics card that Radtune can use was found."
        others = (RouteOption(route, "not supported", missing) for route in ("rocm", "zluda"))
        return [RouteOption("cpu", "supported", f"{missing} {_SLOW}"), *others]
    row = stack.routes_of(gpu.gfx)
    rocm: Support = row.rocm if row else "experimental"
    zluda: Support = row.zluda if row and windows else "not supported"
    reasons: dict[Support, str] = {
        "supported": "AMD's own PyTorch. It needs no HIP SDK.",
        "experimental": "AMD has not tested its own PyTorch on this card.",
        "not supported": f"AMD's own PyTorch has no kernels for the {gpu.name}.",
    }
    if zluda != "not supported":
        zluda_reason = (
            "Needs AMD's HIP SDK, stays on an older ComfyUI, and compiles for up to 30 minutes at first."
        )
    else:
        zluda_reason = f"No HIP SDK has kernels for the {gpu.name}." if windows else "It needs Windows."
    options = {
        "rocm": RouteOption("rocm", rocm, reasons[rocm]),
        "zluda": RouteOption("zluda", zluda, zluda_reason),
        "cpu": RouteOption("cpu", "supported", _SLOW),
    }
    if row and options[row.recommended].support != "not supported":
        first = RouteOption(row.recommended, options[row.recommended].support, row.reason)
    else:
        first = next(option for option in options.values() if option.support != "not supported")
    return [first, *(option for option in options.values() if option.route != first.route)]
