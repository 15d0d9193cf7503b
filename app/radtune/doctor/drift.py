"""What has changed in an install since it last passed its test."""

from collections.abc import Iterator, Mapping

from radtune.setup.examine import Setup
from radtune.setup.last_good import State, state_of


def changes_since(good: State, setup: Setup) -> tuple[str, ...]:
    """The likeliest culprits first."""
    now = state_of(setup)
    files = (
        f"{name} {'is gone' if name not in now.files else 'was changed' if name in good.files else 'is new'}"
        for name in sorted(good.files | now.files)
        if good.files.get(name) != now.files.get(name)
    )
    code = ["ComfyUI's code was updated"] * (now.commit != good.commit)
    return (
        *_versions(good.versions, now.versions),
        *files,
        *code,
        *_versions(good.packages, now.packages),
    )


def _versions(then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for name in {**then, **now}:
        if then.get(name) != now.get(name):
            yield f"{name}: {then.get(name, 'none')} -> {now.get(name, 'none')}"
