"""The fixed text of the messages in an install's source code, which cannot be a prompt or a file name."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from radtune.core.errors import BadInputError
from radtune.core.files import read_bytes

_COMFYUI_PACKAGES = ("app", "comfy", "comfy_execution", "comfy_extras")
_MAX_FRAME_FILE_COUNT = 200
_MIN_FRAGMENT_LENGTH = 12
_MAX_FRAGMENT_LENGTH = 1000

# Only statements that report something, because other literals hold example prompts.
# Parsing the same 10 MB with `ast` takes several seconds.
_STATEMENT = re.compile(
    r"\n[ \t]*+(?:(?:(?:if|else)\b[^\n]{0,200}: )?raise |assert |logg(?:ing|er)\.|warnings\.warn"
    r"""|torch\._check|"message": |(?:msg|message|err\w*)(?: \+?= |\.append))"""
    r'(?:[^\n"]*+"{3}(?s:.{0,2000}?)"{3}|[^\n]*+(?:\n[ \t]*+(?:\+ |lambda: )?[fr]?["\'][^\n]*+)*+)'
)
_IMPLICIT_CONCATENATION = re.compile(r"""(["'])[ \t\\]*+\n[ \t]*+(?:\+ )?[fr]?\1""")
_STRING = re.compile(r""""{3}((?s:.)*?)"{3}|"((?:\\.|[^"\\\n])*+)"|'((?:\\.|[^'\\\n])*+)\'""")
_FRAGMENT_SEPARATOR = re.compile(r"\\[nt]|\n|(?:\b\w++)?(?:\{[^{}]*+\}|%[\d.]*[a-z])\w*")
_ADDRESS = re.compile(r"\b\w++(?:(?:[.@\\/]|://?)++\w++)++")
_WORD = re.compile(r"\w+")
# No component starts with a dot or has a colon, so the path cannot leave its base directory.
_FRAME_PATH = re.compile(
    r'File "[^"\n]{0,300}?[\\/](site-packages|custom_nodes|comfy_api\w*)'
    r'((?:[\\/]\w[\w .+-]*+){1,12})(?<=\.py)"'
)


class SourceMessages:
    """An index of fragments: the parts of a message's literal between its placeholders."""

    def __init__(self, fragments: Iterable[str] = ()) -> None:
        self._by_first_words: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
        for fragment in fragments:
            words = tuple(_WORD.findall(fragment))
            if len(words) > 1 and _MIN_FRAGMENT_LENGTH <= len(" ".join(words)) <= _MAX_FRAGMENT_LENGTH:
                self._by_first_words[words[:2]].add(words)

    def find_spans(self, line: str) -> list[tuple[int, int]]:
        """Return where `line` has all the words of a fragment, in ascending order."""
        matches = list(_WORD.finditer(line))
        words = tuple(match[0] for match in matches)
        return [
            (match.start(), matches[index + len(fragment) - 1].end())
            for index, match in enumerate(matches)
            for fragment in self._by_first_words.get(words[index : index + 2], ())
            if words[index : index + len(fragment)] == fragment
        ]


NO_MESSAGES = SourceMessages()


def load_source_messages(code: Path, nodes: Path, site: Path | None, log_text: str) -> SourceMessages:
    """Index ComfyUI's source, and the install's copy of each file that a traceback in `log_text` names."""
    paths = [
        *code.glob("*.py"),
        *(path for name in _COMFYUI_PACKAGES for path in code.glob(f"{name}/**/*.py")),
    ]
    directories = {"site-packages": site, "custom_nodes": nodes}
    newest_frames = dict.fromkeys(reversed(_FRAME_PATH.findall(log_text)))
    for name, relative_path in list(newest_frames)[:_MAX_FRAME_FILE_COUNT]:
        if directory := directories.get(name, code / name):
            paths.append(directory.joinpath(*re.split(r"[\\/]", relative_path)))
    fragments: list[str] = []
    for path in filter(Path.is_file, paths):  # The log may be from another version or PC.
        with contextlib.suppress(BadInputError):  # Unreadable, or over the size limit.
            source = read_bytes(path).decode(errors="replace").replace("\r", "")
            fragments += _extract_fragments(source, is_custom_node=path.is_relative_to(nodes))
    return SourceMessages(fragments)


def _extract_fragments(source: str, *, is_custom_node: bool) -> Iterator[str]:
    for statement in _STATEMENT.findall("\n" + source):
        for groups in _STRING.findall(_IMPLICIT_CONCATENATION.sub("", statement)):
            # The user may have written a custom node, with a private host or file name in a message.
            literal = _ADDRESS.sub("\n", "".join(groups)) if is_custom_node else "".join(groups)
            yield from _FRAGMENT_SEPARATOR.split(literal)
