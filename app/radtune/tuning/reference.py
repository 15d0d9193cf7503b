"""Find an output that a site's other outputs can be held against."""

from msgspec import Struct

from radtune.catalog.knobs import Setting
from radtune.tuning.bench import Bench
from radtune.tuning.records import Site

_PLAIN_ATTENTION = ("sub_quad", "split")
_SMALL_WORKSPACE = {"tile": "256"}


class Reference(Struct, frozen=True):
    setting: Setting
    independent: bool = True  # False: only ComfyUI's own setting ran, so nothing vouches for it.
    is_tiled: bool = False  # By ComfyUI, for lack of memory. A setting that fits whole cannot be compared.


def establish(bench: Bench, site: Site, process: Setting) -> Reference | None:
    """Plain convolution and attention, which need only the matrix products that set-up tests."""
    fused = site.full({}).get("attention", "split") not in _PLAIN_ATTENTION
    plain = site.brief({"library": "off", **({"attention": "sub_quad"} if fused else {})})
    for setting in (plain, *([plain | {"dtype": "fp32"}] if site.brief({"dtype": "fp32"}) else [])):
        run = bench.attempt(site, bench.trial(site, process, setting), "reference", optional=False)
        if run.out_of_memory and site.stage == "upscale" and not setting:
            return None  # ComfyUI now halves its tiles, and those are a site of their own.
        if (run.out_of_memory or run.tiled) and site.brief(_SMALL_WORKSPACE):
            setting = setting | _SMALL_WORKSPACE
            run = bench.attempt(site, bench.trial(site, process, setting), "reference", optional=False)
        if run.tiled and not run.problem:
            own = bench.trial(site, process, {})
            if not setting or bench.attempt(site, own, optional=False).tiled:
                return Reference(setting, is_tiled=True)
            own.problem = None
            bench.trial(site, process, setting).problem = "it ran out of memory and silently decoded in tiles"
        if run.out_of_memory or run.tiled:
            break
        if not (run.problem or run.blank):
            return Reference(setting)
    return _vouched_for_at_half_size(bench, site, process, plain)


def _vouched_for_at_half_size(bench: Bench, site: Site, process: Setting, plain: Setting) -> Reference | None:
    """ComfyUI's own output, where the plain path runs only on a smaller input, or not at all.

    No other setting may take its place: a pass at one size says nothing about another.
    """
    small = None
    if site.stage != "sampling":
        small = bench.attempt(site, bench.trial(site, process, plain), "reference small", optional=False)
    vouching = small is not None and not (small.problem or small.blank)
    own = bench.trial(site, process, {})
    if vouching and not own.problem:
        own.problem = bench.attempt(site, own, "compare small", optional=False).problem
    if own.problem:
        return None
    run = bench.attempt(site, own, "reference", optional=False)
    return None if run.problem or run.blank else Reference({}, independent=vouching)
