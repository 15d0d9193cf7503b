"""What a fix needs from a message: names as the log spells them."""

import re
from collections.abc import Callable

from radtune.catalog import causes
from radtune.doctor.log_scan import Hit
from radtune.doctor.log_text import readable, unquoted

GFX = r"gfx(?:1\d{3}|[6-9]\d[\dac])"
_FLAG = r"--[a-z0-9]+(?:[-_][a-z0-9]+)*"
_ATTENTIONS = {
    "sage": "sageatt",
    "flash": "flash_attn|flashattentionfailed|attention_flash",
    "pytorch": "scaled_dot_product|attention_pytorch",
}


def read_details(cause: causes.Cause, hit: Hit) -> dict[str, str]:
    text = "".join(readable(unquoted(hit.message + hit.rest[:500])).split())
    found = {key: match[1] for key, pattern in cause.reads.items() if (match := re.search(pattern, text))}
    return found | (_READERS[cause.id](hit) if cause.id in _READERS else {})


def missing_module(hit: Hit) -> str:
    return read_details(causes.cause("requirements-out-of-date"), hit).get("module", "")


def _flags(hit: Hit) -> dict[str, str]:
    text = re.sub(r"(?<=-)\n|\n(?=-)", "", readable(hit.whole_lines()[1]))
    if clash := re.search(
        rf"({_FLAG})\S*\s*not\s*allowed\s*with\s*argument\s*({_FLAG})", text[: text.find("not") + 200]
    ):
        return {"problem": "conflict", "flags": f"{clash[1]} {clash[2]}"}
    line = re.match(r"[^-]*(-.*)", text)
    flags = re.findall(_FLAG, line[1]) if line else []
    if hit.after.startswith(".py:error:unrecognized"):
        return {"problem": "unknown", "flags": " ".join(flags)}
    problem = "value" if hit.after.startswith(".py:error:") else "package"
    return {"problem": problem, "flags": " ".join(flags[:1])}


def _git(hit: Hit) -> dict[str, str]:
    text = readable(hit.whole_lines()[1])
    if hit.after.startswith(("detected", "gitconfig")):
        folder = re.match(r"[^']{0,60}'(.+)'", text) if hit.after.startswith("detected") else None
        return {"problem": "ownership"} | ({"folder": folder[1]} if folder else {})
    listed = re.match(r"(?s)[^:]*: *\n(.*?)(?:Please|Aborting)", text)
    files = [line.strip() for line in listed[1].splitlines() if line.strip()] if listed else []
    problem = "untracked" if "untracked" in hit.before[-40:] else "edited"
    return {"problem": problem} | ({"files": "\n".join(files)} if files else {})


def _attention(hit: Hit) -> dict[str, str]:
    for text in (hit.after[:40], hit.before[-500:]):
        for kind, pattern in _ATTENTIONS.items():
            if re.search(pattern, text):
                return {"attention": kind}
    return {}


_READERS: dict[str, Callable[[Hit], dict[str, str]]] = {
    "bad-launch-flag": _flags,
    "git-update-blocked": _git,
    "attention-kernel-missing": _attention,
}
