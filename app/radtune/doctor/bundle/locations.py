"""Paths and URLs, reduced to their allowlisted components."""

import re

from radtune.doctor.bundle.vocabulary import MODEL_EXTENSION, REDACTED, is_technical

URL = r"""\b[a-z][a-z+]{1,12}://[^\s"'<>]*[^\s"'<>.,:;)]|\bgit@[\w.-]+:\S+"""
# A directory's name may contain spaces, because the next separator shows where it ends.
ABSOLUTE_PATH = (
    r"""(?:(?<!\w)[A-Za-z]:[\\/]|(?<![^\s"'`=(\[,;:])(?:\\\\|[~.]{0,2}/(?=[\w.])|\.{1,2}\\))"""
    r"""(?:(?:[^\\/:*?"<>|;\n]{0,80}(?<! ))[\\/])*+[^\s\\/:*?"'`<>|;,()\[\]]*(?<!\.)"""
)

_SEPARATOR = re.compile(r"([\\/]+)")
_REFERENCE = re.compile(r"%~\w*?\d|%+\w+%+|!\w+!|\$\{\w+\}|\$[A-Z_]+\b")
_HOME_PARENTS = {"users", "home", "media", "documents and settings"}
_MEDIA_DIRECTORIES = {"input", "output", "pictures", "videos", "workflows"}
_CODE_DIRECTORIES = {"site-packages", "dist-packages", "custom_nodes", "comfy", "comfy_extras", "radtune"}
_MODEL_FILE = re.compile(rf"[\w ().+-]+{MODEL_EXTENSION}")
_URL_PARTS = re.compile(r"(\w[\w+]*://|git@)(?:.*@(?=[^@]*/)|[^/]*@)?([^/?#]*)([^?#]*)")
_PUBLIC_HOST = re.compile(
    r"(?:[\w-]+\.)*(?:github\.com|githubusercontent\.com|gitlab\.com|huggingface\.co|pypi\.org|python\.org"
    r"|pythonhosted\.org|pytorch\.org|amd\.com|nvidia\.com|comfy\.org|microsoft\.com|aka\.ms|7-zip\.org)"
    r"(?::.*)?"
)
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|0\.0\.0\.0|localhost|\[::1?\])(?::\d+)?")


def filter_path(path: str) -> str:
    """Replace each component of `path` that is not technical, or that names a user, a host or media."""
    parts = _SEPARATOR.split(path)
    is_code = is_media = False
    parent = ""
    for index in range(0, len(parts), 2):
        name = parts[index]
        literal = _REFERENCE.sub(lambda reference: "" if is_technical(reference[0]) else reference[0], name)
        if not literal:
            continue
        if parent in _HOME_PARENTS and not is_code:
            parts[index] = "REDACTED_USER"
        elif index == 2 and not parts[0] and len(parts[1]) > 1:
            parts[index] = "REDACTED_PC"
        elif is_media or not (
            parent == "custom_nodes"
            or (is_code and re.fullmatch(r"[\w-]+", name) and index < len(parts) - 1)
            or _MODEL_FILE.fullmatch(name)
            or all(map(is_technical, literal.split()))
        ):
            parts[index] = REDACTED
        parent = name.lower()
        is_code = is_code or (parent in _CODE_DIRECTORIES and path.endswith((".py", ".pyd", ".dll", ".h")))
        is_media = is_media or (parent in _MEDIA_DIRECTORIES and not is_code)
    return "".join(parts)


def filter_file_name(name: str) -> str:
    return name if is_technical(name) or _PUBLIC_HOST.fullmatch(name) else REDACTED


def filter_url(url: str) -> str:
    """Keep the path of a public host and the port of a loopback one. Never keep credentials or a query."""
    if not (match := _URL_PARTS.match(url)):
        return REDACTED
    scheme, host, path = match.groups()
    if _PUBLIC_HOST.fullmatch(host):
        return scheme + host + path
    if not host or _LOOPBACK_HOST.fullmatch(host):
        return scheme + host + filter_path(path)
    return scheme + REDACTED
