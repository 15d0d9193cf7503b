"""What a proposal will ask of the user, to be said before they agree."""

import math
from pathlib import Path

from radtune.core.files import is_writable
from radtune.setup.fresh import recipe_for
from radtune.setup.planner import Proposal

LINE_MEGABITS = 100


def download_minutes(proposal: Proposal) -> int | None:
    """On a line of LINE_MEGABITS, where the catalogue knows the size."""
    setup = proposal.setup
    recipe = recipe_for(setup.target, setup.sources.catalog.stack, windows=setup.install.windows)
    if not (recipe and proposal.size):
        return None
    return math.ceil(recipe.download_gb * 2**30 * 8 / (LINE_MEGABITS * 10**6) / 60)


def asks_for_admin(proposal: Proposal) -> bool:
    sdk = proposal.setup.target.sdk
    return bool(proposal.setup.sdk_pack and sdk and not is_writable(Path(sdk.path)))
