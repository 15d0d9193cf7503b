"""Faults in the variables that a launcher sets."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from radtune.catalog.routes import RouteName
from radtune.catalog.variables import Inert, variable_table
from radtune.comfy.zluda import same_content
from radtune.core.findings import Finding
from radtune.core.launch import FOLDER
from radtune.launcher.dialects import dialect
from radtune.launcher.read import known_env
from radtune.launcher.script import Script, cite
from radtune.launcher.user_section import SCRIPT_VARIABLES

_REMARK = re.compile(r"\s(?:::|#|rem)\s.*", re.IGNORECASE)
_QUOTES = '"\u201c\u201d'  # Copying from a web page can curl them.


def variable_faults(script: Script, *, windows: bool, route: RouteName | None) -> Iterator[Finding]:
    for name, value in known_env(script.symbolic).items():
        if not value:
            continue
        inert = variable_table().why_inert(_tidy(name), value.strip(), windows=windows, route=route)
        if inert and name.upper() not in script.pasted:
            yield _inert(script, name, inert)
        elif name != _tidy(name):
            yield _stray_in_name(script, name, value)
        elif fault := _wrong_nvrtc(script, name, value) or _stray_in_value(script, name, value):
            yield fault


def _tidy(text: str) -> str:
    text = _REMARK.sub("", text).strip()
    quoted = text.startswith(tuple(_QUOTES)) or text.endswith(tuple(_QUOTES))
    return re.sub(f"[{_QUOTES}]", "", text).strip() if quoted else text


def _evidence(script: Script, name: str) -> str:
    return cite([script.symbolic.set_on[name]])


def _rewrite(script: Script, name: str, value: str) -> str:
    return f"Write it exactly so: {dialect(windows=script.bat).variable(_tidy(name), _tidy(value))}"


def _inert(script: Script, name: str, rule: Inert) -> Finding:
    instead = f" The variable that does this job is {rule.instead}." if rule.instead else ""
    return Finding(
        "launcher-inert-variable",
        rule.severity,
        f"{_tidy(name)} has no effect here: {rule.reason}",
        _evidence(script, name),
        f"Remove it from the launcher.{instead}",
    )


def _stray_in_name(script: Script, name: str, value: str) -> Finding:
    stray = "a space" if name != name.strip() else "a quote"
    return Finding(
        "launcher-stray-name",
        "warning",
        f"{_tidy(name)} is never set, because {stray} beside it has become part of its name.",
        _evidence(script, name),
        _rewrite(script, name, value),
    )


def _stray_in_value(script: Script, name: str, value: str) -> Finding | None:
    strict = variable_table().strictness(name)
    if value == _tidy(value) or value.lstrip().startswith("--") or name in SCRIPT_VARIABLES:
        return None
    if not strict and name != "PATH" and name.upper() in script.pasted:
        return None  # On a command line, quotes and spaces are in their place.
    only_spaces = value.strip() == _tidy(value)
    stray = "a stray space" if only_spaces else "a remark" if _REMARK.search(value) else "quotes"
    if strict and not re.fullmatch(strict.tolerates, value):
        misleads, consequence = True, strict.consequence
    elif only_spaces:
        misleads, consequence = False, "That may be harmless, but some programs then ignore the setting."
    else:
        misleads, consequence = True, "The program that reads it gets that too, and can misread the setting."
    return Finding(
        "launcher-stray-value",
        "warning" if misleads else "info",
        f"The launcher puts {stray} into the value of {name}. {consequence}",
        _evidence(script, name),
        _rewrite(script, name, value),
    )


def _holds_zludas_nvrtc(library: str, folder: Path) -> bool:
    """After the DLL swap, torch's own file name holds ZLUDA's library too."""
    path = folder / library.removeprefix(FOLDER).replace("\\", "/").lstrip("/")
    try:
        return library.startswith(FOLDER) and same_content(path, folder / "zluda" / "nvrtc.dll")
    except OSError:  # Unreadable, or not a possible path.
        return False


def _wrong_nvrtc(script: Script, name: str, value: str) -> Finding | None:
    if name != "ZLUDA_NVRTC_LIB":
        return None
    library = _tidy(value)
    named_so = PureWindowsPath(library.replace(FOLDER, "")).name.lower() == "nvrtc.dll"
    if not named_so and not _holds_zludas_nvrtc(library, script.path.parent):
        return None
    return Finding(
        "launcher-wrong-nvrtc",
        "warning",
        "ZLUDA_NVRTC_LIB names ZLUDA's own library, as a popular guide does, but it must name NVIDIA's "
        "original. Operations that are compiled while ComfyUI runs can fail or hang.",
        _evidence(script, name),
        "Remove it from the launcher. ZLUDA then uses nvrtc_cuda.dll, which belongs in torch's lib folder.",
    )
