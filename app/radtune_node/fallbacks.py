"""Notice when ComfyUI quietly does something other than what it was asked. Only its log tells."""

import contextlib
import logging
import re
from collections.abc import Iterator

TILED = "it ran out of memory and silently decoded in tiles"
OTHER_ATTENTION = "it silently fell back to another attention"
_SIGNS = {
    "tiles": re.compile("retrying with tiled"),
    "attention": re.compile("using pytorch attention instead|falling back to pytorch|Flash Attention failed"),
}


@contextlib.contextmanager
def noticed() -> Iterator[set[str]]:
    seen: set[str] = set()

    def watch(record: logging.LogRecord) -> bool:
        seen.update(name for name, sign in _SIGNS.items() if sign.search(str(record.msg)))
        return True

    logging.getLogger().addFilter(watch)
    try:
        yield seen
    finally:
        logging.getLogger().removeFilter(watch)
