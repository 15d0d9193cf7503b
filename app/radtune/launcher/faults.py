"""Everything that is wrong with a launcher, found by reading it."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from radtune.catalog.routes import RouteName
from radtune.comfy.boost import BOOST_TRACE, WHY_NOT_BOOST
from radtune.comfy.flags import Flags, read_flags
from radtune.comfy.install import locate
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.launcher.flag_faults import flag_faults
from radtune.launcher.read import gaps
from radtune.launcher.script import Script, cite, read_script
from radtune.launcher.text_faults import continuation_faults, encoding_faults
from radtune.launcher.variable_faults import variable_faults

_WORST_FIRST = ("error", "warning", "info")
_NO_START = "Check that this is the file you start ComfyUI with. Radtune's set-up can write a new launcher."
_UNFOLLOWED = "Nothing needs changing if ComfyUI works. If it does not, check these lines yourself."


def find_faults(
    path: Path, flags: Flags | None, *, windows: bool = True, route: RouteName | None = None
) -> list[Finding]:
    """Worst first. A shell script never counts as Windows, and one that runs zluda.exe shows its route."""
    script = read_script(path)
    route = route or ("zluda" if script.reading.via_zluda else None)
    findings = [
        *encoding_faults(script),
        *continuation_faults(script),
        *flag_faults(script, flags),
        *variable_faults(script, windows=windows and script.bat, route=route),
        *_boost(script),
        *(
            replace(gap, fix=_UNFOLLOWED if gap.severity == "info" else _NO_START)
            for gap in gaps(script.reading)
        ),
    ]
    return sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.severity))


def flags_beside(path: Path) -> Flags | None:
    """The flags of the ComfyUI in a launcher's folder, if there is one that can be read."""
    try:
        flags = read_flags(locate(path.absolute().parent).code)
    except BadInputError:
        return None
    return flags if flags.options else None


def _boost(script: Script) -> Iterator[Finding]:
    if lines := [line for line in script.commands if BOOST_TRACE.search(line.text)]:
        message = f'The launcher has lines for the "GPU boost" patch. {WHY_NOT_BOOST}'
        yield Finding("launcher-gpu-boost", "warning", message, cite(lines), "Remove these lines.")
