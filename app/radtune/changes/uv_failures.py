"""uv reports a chain of causes in a resolver's words. Users need one sentence and a next step."""

import re
import sys

# The first that matches wins.
_CAUSES = {
    rf"\(os error {112 if sys.platform == 'win32' else 28}\)": (
        "The disk is full. Free some space and try again."
    ),
    r"invalid peer certificate": (
        "The server's certificate is not trusted. Check this PC's clock, and any antivirus or proxy that "
        "inspects connections."
    ),
    r"401 Unauthorized|403 Forbidden|407 Proxy": (
        "The server refused access. If you use a mirror or a proxy, check its address and password."
    ),
    r"error sending request|Request failed after|network timeout": (
        "The server cannot be reached. Check the internet connection and any proxy, then try again."
    ),
    r"Because (\S+) was not found in the package registry|Because there is no version of (\S+==\S+)": (
        "The server does not have {}. If you use a mirror, try without it; otherwise try again later."
    ),
}


def explain_failure(task: str, output: str) -> str:
    flowing = " ".join(output.split())
    for pattern, sentence in _CAUSES.items():
        if found := re.search(pattern, flowing):
            return f"{task} failed. {sentence.format(*filter(None, found.groups()))}"
    start = re.search(r"^\W*(error:|No solution|Failed)", output, re.MULTILINE)
    reason = " ".join(re.sub(r"[^ -~]|error:", " ", output[start.start() if start else -300 :]).split())
    return f"{task} failed: {reason[:400].rstrip('.')}."
