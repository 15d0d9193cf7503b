"""A launcher's lines, variables and flags, reduced to those that are known to be technical."""

import re
from collections.abc import Container, Iterable, Iterator

from radtune.doctor.bundle.locations import URL, filter_path, filter_url
from radtune.doctor.bundle.vocabulary import REDACTED, is_technical

_KNOWN_VARIABLE = re.compile(
    r"(?!.*(?:TOKEN|KEY|SECRET|PASS|PW|AUTH|PROXY|HOST|USER(?!_DB)|LOGIN))"
    r"(?:(?:HIP|HIPBLASLT|HSA|HCC|ROC|ROCM|ROCR|ROCBLAS|GPU|AMD|MIOPEN|MIGRAPHX|CUDA|ZLUDA|TORCH"
    r"|TORCHINDUCTOR|PYTORCH|TRITON|FLASH_ATTENTION|COMFYUI_ENABLE|DISABLE_ADDMM|RADTUNE|PIP|UV|HF_HUB"
    r"|SSL_CERT|OMP|MKL|THP)_\w+|PYTHON\w*|PATH|TEMP|TMP|GIT|GIT_CONFIG_COUNT|VENV_DIR|VIRTUAL_ENV|CONDA_PREFIX"
    r"|LD_\w+|CC|CXX)"
)
_FLAG = re.compile(r"(?:--|[\u2013\u2014]-?)[a-z][a-z\d_-]*")
_FLAG_WITH_KNOWN_VALUE = re.compile(
    r"--(?:[\w-]+-(?:directory|root|config|device|vram|size|method|version|nodes)|cache-\w+|database-url"
    r"|listen|port|fast|async-offload|vram-headroom|verbose|directml)"
)
_REFERENCE = re.compile(r'"?(?:%+[A-Za-z_]\w*%+|![A-Za-z_]\w*!|\$\{?[A-Z_]+\}?|%+[*\d]|\$[@*\d])"?')
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_COMMAND = re.compile(r"""((?:"[^"]*"|'[^']*'|[\^\\][&|]|>&|[^&|;]|;(?=\S))*)([&|;]*)""")
_COMMENT = re.compile(r"(?i)(\s*@?(?:rem\b|::|#(?!!))\s*)(.*)")
_OWN_COMMENT = re.compile(
    r"==== (?:Radtune's|Your|End of your) settings[a-zR :,]*====|Radtune launcher, format \d+\."
    r"|(?:Switched off|Added) by Radtune|Radtune, leave out --[\w-]+|Radtune's record of its own lines"
    r"|Put your flags in the line below[a-z ,]*\.|If a flag clashes with one above[a-zR ,:-]*\."
    r"|(?:Your setting\. It applies while|Replaces your value above until) "
    r"Radtune's measured settings are paused\."
    r"|Set below, unless the measured settings are paused\.|[A-Z][A-Z\d_]+ as set above$"
)
# What may precede a command without being one.
_CONTROL_FLOW = re.compile(
    r"(?i)(?:[\s@()]|(?:else|then|do|call|exec|source)\b|\.\s"
    r"|if\s+(?:/i\s+)?(?:not\s+)?(?:errorlevel \d+|defined \w+|exist\s+(?P<path>\"[^\"]*\"|\S+)"
    r"|\"?[%!][\w:~,]+[%!]\"?\s*(?:==|equ|neq)\s*(?P<operand>\"[^\"]*\"|\S+)))*+"
)
_ASSIGNMENT = re.compile(r'(?i:set\s+|export\s+|(?=(?-i:[A-Z_][A-Z\d_]+=)))"?(\w+)\s*=')
_FIXED_COMMAND = re.compile(
    r"(?i)(?:echo[ .](?:off|on)?|pause|cls|fi|endlocal|setlocal(?: (?:en|dis)able\w+)*|chcp \d+|set -[eux]+"
    r"|exit(?: /b)?(?: \d{1,3}| %\w+%)?|(?:goto :?|:)[a-z_]+|unset \w+|git pull"
    r"|#!(?:/usr)?/bin/(?:env )?\w*sh"
    r'|\[ -[nz] "\$\{RADTUNE_TUNED-\}" \]'
    r'|cd "\$\(dirname "\$0"\)"|)(?: ?\d?>\s*(?:nul|/dev/null|&1))*[\s)]*'
)
_KNOWN_PROGRAM = re.compile(
    r'(?i)"?(?:(?:.*[\\/]|%~dp0)?(?:python[\d.]*|py|zluda|pip|activate)(?:\.exe|\.bat)?'
    r'|[%!$]\{?python[%!}]?|cd|pushd|copy|cp)"?'
)
_KNOWN_ARGUMENT = re.compile(r"--|[\^\\)]|-[Bmrsu]|/[dy]|\d?>(?:nul|&1)|pip|install|venv")


def filter_value(value: str) -> str:
    """The value of a known variable or flag: numbers, allowlisted words, paths and URLs."""
    if url := re.search(URL, value):
        return filter_url(url[0])
    return re.sub(r'(?:[^;":]|:(?![/$])|(?<=\b[A-Za-z]):)+', lambda part: _filter_value_part(part[0]), value)


def _filter_value_part(part: str) -> str:
    if re.search(r"[\\/%$!]", part):
        return filter_path(part)
    is_ipv6_address = re.search(r"[\da-f]:[\da-f]*:", part)
    return part if not is_ipv6_address and all(map(is_technical, re.split(r"[\s,:=]", part))) else REDACTED


def filter_variable(name: str, value: str) -> str:
    if _KNOWN_VARIABLE.fullmatch(name.strip().upper()) and name.upper() != "RADTUNE_ARGS":
        return filter_value(value)
    if not value.strip('" '):
        return value
    is_closed = value.count('"') % 2 and value.rstrip().endswith('"')  # As in set "NAME=value".
    closing_quote = value[value.rfind('"') :] if is_closed else ""
    if not (name.upper().endswith("ARGS") or re.search(r"""(?:^|[\s"'])--[a-z]""", value)):
        return REDACTED + closing_quote
    return filter_command_line(value.removesuffix(closing_quote)) + closing_quote


def filter_arguments(arguments: Iterable[str], *, allows_paths: bool = False) -> Iterator[str]:
    """Keep each flag's name, and the values of known flags. `allows_paths` applies before the first flag."""
    flag = ""
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if _FLAG.fullmatch(name.strip('"')):
            flag = name.strip('"')
            is_known = _FLAG_WITH_KNOWN_VALUE.fullmatch(flag)
            yield name + equals + (filter_value(value) if is_known or not value else REDACTED)
        elif _KNOWN_ARGUMENT.fullmatch(argument) or (
            _REFERENCE.fullmatch(argument) and is_technical(argument)
        ):
            yield argument
        elif _FLAG_WITH_KNOWN_VALUE.fullmatch(flag) or (
            allows_paths and not flag and re.search(r"[\\/]|%~|\.(?:py|exe|txt)\b", argument)
        ):
            yield filter_value(argument)
        else:
            flag = REDACTED
            yield REDACTED


def filter_command_line(text: str, *, allows_paths: bool = False) -> str:
    filtered = filter_arguments(_WORD.findall(text), allows_paths=allows_paths)
    return _WORD.sub(lambda _: next(filtered), text)


def filter_launcher_line(line: str) -> str:
    """Keep known commands. From the first unknown command on, the line is replaced."""
    marker = ""
    if comment := _COMMENT.fullmatch(line):
        marker, line = comment.groups()
        if own_comment := _OWN_COMMENT.match(line):
            return marker + own_comment[0]
        if not re.match(r"(?i)(?:set|export) ", line):
            return marker + (REDACTED if line else "")
    filtered = [marker]
    for command, operator in _COMMAND.findall(line):
        kept = _filter_command(command)
        filtered.append(REDACTED if kept is None else kept)
        if kept is None or kept.endswith(REDACTED):  # The operator may be part of a password.
            break
        filtered.append(operator)
    return "".join(filtered)


def _filter_command(command: str) -> str | None:
    control = _CONTROL_FLOW.match(command)
    assert control
    prefix, body = control[0], command[control.end() :]
    if control["path"]:
        prefix = prefix.replace(control["path"], filter_value(control["path"]))
    if control["operand"] and not re.fullmatch(r'(?i)"?(?:\d{0,2}|gfx\w+)"?', control["operand"]):
        prefix = prefix.replace(control["operand"], REDACTED)
    if len(re.findall(r"(?i)\bif\s", prefix)) > 1:  # The groups hold only the last condition.
        prefix = f"if {REDACTED} "
    if _FIXED_COMMAND.fullmatch(body):
        return prefix + body
    if assignment := _ASSIGNMENT.match(body):
        value = body[assignment.end() :]
        block_end = ")" if re.search(r" --[a-z-]+\)$", value) else ""  # As in Radtune's guarded line.
        return (
            prefix + assignment[0] + filter_variable(assignment[1], value.removesuffix(block_end)) + block_end
        )
    program = _WORD.match(body)
    if program and (body.startswith("set -- ") or _KNOWN_PROGRAM.fullmatch(program[0])):
        return (
            prefix + filter_value(program[0]) + filter_command_line(body[program.end() :], allows_paths=True)
        )
    return prefix + filter_command_line(body) if _FLAG.match(body) else None


def filter_launcher(text: str, own_comments: Container[str] = ()) -> str:
    """Filter a launcher or a unified diff of one. Line numbers do not change."""
    is_diff = text.startswith("@@ ")
    return "\n".join(
        line
        if line[is_diff:] in own_comments or (is_diff and re.fullmatch(r"@@ [-+\d, ]+ @@", line))
        else line[:is_diff] + filter_launcher_line(line[is_diff:])
        for line in text.split("\n")
    )
