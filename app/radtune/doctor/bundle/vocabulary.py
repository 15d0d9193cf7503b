"""Whether a word, an identifier or a file name is known to be technical."""

import functools
import re

from radtune.catalog.causes import cause_table
from radtune.catalog.resources import RESOURCES

REDACTED = "REDACTED"
MODEL_EXTENSION = r"\.(?:safetensors|sft|ckpt|gguf|pth?|onnx|bin)"

_SUBWORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORD = re.compile(r"\d+(?:\.\d+){3}|[^\W_]{3,}")
_SUFFIXES = ("", "s", "es", "d", "ed", "ing", "ly", "r", "er")
_MAX_SHORT_SUBWORDS = 4  # A random key splits into many subwords of one or two letters.
_CODE_FILE = re.compile(
    rf"[\w.+-]+(?:\.(?:py[cd]?|dll|so[.\d]*|exe|bat|cmd|sh|ps1|[ch](?:pp)?|cu|lib|hsaco|whl)|{MODEL_EXTENSION})"
    r"(?:\+0x[\da-f]+)?"
)
_IPV4_ADDRESS = re.compile(r"(?<![\d.])(?!127\.|0\.)\d{1,3}(?:\.\d{1,3}){3}")
# Any other dotted name could be a media file or a host.
_DOTTED_NAME = re.compile(
    r"(?:[\w-]*\d)?(?:\.(?:\d+[a-z\d]*|x|dev\d+|post\d+))+"
    r"|[\w.-]+\.(?:txt|json|yaml|toml|cfg|log|dat|db|ukdb)"
    r"|\.(?:radtune|venv|zluda|cache|git|local|miopen|triton|disabled|\.?)|tunableop%*d?\d*\.csv|e\.g|i\.e|safe\.directory"
    r"|(?:torch|comfy|comfy_kitchen|numpy|triton|transformers|safetensors|asyncio|alembic|typing|self|sys|os"
    r"|_\w+)\.[\w.]+|\w+\.(?:shape|dtype|ndim|device|size)"
)


@functools.cache
def _load_words() -> frozenset[str]:
    listed = re.sub(r"#.*", "", (RESOURCES / "bundle-words.txt").read_text("utf-8")).split()
    words = {word + suffix for word in listed for suffix in _SUFFIXES if len(word) > 2 or not suffix}
    words |= {word[:-1] + "ing" for word in listed if word.endswith("e")}
    return frozenset(words | set(map(str.lower, _SUBWORD.findall(" ".join(cause_table().messages)))))


def find_dropped_words(original: str, filtered: str) -> set[str]:
    """The words that a filter took out of `original`, and that could identify something on their own."""
    dropped = set(_WORD.findall(original)) - set(_WORD.findall(filtered))
    return {word for word in dropped if not (re.fullmatch(r"\D+|gfx\d+", word) and is_technical(word))}


def replace_words(text: str, words: set[str]) -> str:
    return _WORD.sub(lambda word: REDACTED if word[0] in words else word[0], text)


@functools.lru_cache(maxsize=8192)
def is_technical(token: str) -> bool:
    """Whether `token` is a number, a version, a file of code or weights, or made of allowlisted words."""
    if not token.isascii() or _IPV4_ADDRESS.search(token):
        return False
    if _CODE_FILE.fullmatch(token) or token.lower() in _load_words():
        return True
    if "." in token and not _DOTTED_NAME.fullmatch(token):
        return False
    subwords = _SUBWORD.findall(token)
    is_random = sum(len(subword) <= 2 for subword in subwords) > _MAX_SHORT_SUBWORDS
    return not is_random and _load_words().issuperset(map(str.lower, subwords))
