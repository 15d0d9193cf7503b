"""A proposal that changes ComfyUI or its packages, so that its launcher can be settled only at the end."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from radtune.changes.plan import Stage, Step, plan_of
from radtune.core.errands import Errand
from radtune.core.errors import RadtuneError
from radtune.core.progress import Job
from radtune.setup.examine import Setup, observe
from radtune.setup.planner import Proposal, propose
from radtune.setup.sources import Download
from radtune.setup.unpacked import Unpacked


def staged(
    expected: Setup,
    title: str,
    steps: Sequence[Step | Stage],
    *,
    afterwards: Sequence[Step] = (),
    errands: Sequence[Errand[Any]] = (),
    downloads: Sequence[Download] = (),
) -> Proposal:
    """Expected is the install as these steps should leave it, and gives the review its launcher."""
    install, draft = expected.install, propose(expected, title)

    def settle(job: Job) -> Proposal:
        found = observe(install, expected.machine, expected.choices, expected.existing, expected.sources, job)
        if found.target.route != expected.target.route:
            raise RadtuneError(
                f"The PyTorch that was installed, {found.runtime.torch.version}, is the wrong build."
            )
        module = found.fork_module and expected.fork_module
        kept = replace(
            found, constrained=expected.constrained, amendment=expected.amendment, fork_module=module
        )
        return propose(kept, title)

    written = next((step for step in draft.plan.steps if step.target == install.launcher), None)
    finish = Stage(
        install.launcher,
        written.summary if written else f"Adjust {install.launcher.name} if the new version needs it",
        written.details if written else "",
        lambda job: settle(job).plan.steps,
    )
    parts = [*steps, *expected.packs, finish, *afterwards]
    archives = [step for step in parts if isinstance(step, Unpacked) and step.file.url.startswith("http")]
    return replace(
        draft,
        plan=plan_of(title, install.root, parts, [*errands, *(Errand(step.fetch) for step in archives)]),
        downloads=[*downloads, *(expected.sources.download_of(step.file) for step in archives)],
        settle=settle,
    )
