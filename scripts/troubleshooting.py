"""Write docs/troubleshooting.md from resources/causes.toml."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from radtune.catalog.causes import Cause, all_causes, cause_table

PAGE = Path(__file__).parents[1] / "docs" / "troubleshooting.md"
_INTRODUCTION = """\
# Troubleshooting

<!-- Written by scripts/troubleshooting.py from resources/causes.toml. Edit that file. -->

Search this page for a few words of the error, or let `radtune doctor --log FILE` read the log. Root causes
come first. `…` in a message stands for any text. "CUDA" in a message does not mean NVIDIA or ZLUDA: AMD's own
PyTorch says it too.

The causes are model-labelled from public reports. None has been reproduced on a Radeon."""


def render() -> str:
    parts = [_INTRODUCTION, "## Failures"]
    parts += [part for cause in all_causes() if cause.severity != "info" for part in _section(cause)]
    parts.append("## Harmless messages")
    parts += [part for cause in all_causes() if cause.severity == "info" for part in _section(cause)]
    return "\n\n".join(parts) + "\n"


def _section(cause: Cause) -> Iterator[str]:
    yield f"### {cause.title}"
    yield f"`{cause.id}` ({cause.severity}). {cause.sentence}"
    if signs := [*(_quoted([message]) for message in cause.messages), *_shared_signs(cause)]:
        yield "\n".join(f"- {sign}" for sign in signs)
    yield cause.advice
    if cause.one_click:
        yield "`radtune doctor DIR --fix` offers a fix."


def _shared_signs(cause: Cause) -> Iterator[str]:
    table = cause_table()
    for shared in table.shared:
        if choices := [choice for choice in shared.choices if choice.cause == cause.id]:
            whens = [table.conditions[choice.when] for choice in choices if choice.when]
            if len(whens) == len(choices):
                yield f"{_quoted(shared.says)}, if {', or if '.join(whens)}"
            else:
                alone = len({choice.cause for choice in shared.choices}) == 1
                yield _quoted(shared.says) + ("" if alone else ", if no other cause fits")


def _quoted(messages: Iterable[str]) -> str:
    return " or ".join(f"`{message.replace('`', '')}`" for message in messages)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
