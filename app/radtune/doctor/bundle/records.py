"""The files of a bundle, and the form of those that Radtune reads back."""

from typing import Literal

from msgspec import Struct

from radtune.catalog.routes import RouteName
from radtune.core.findings import Finding
from radtune.machine.evidence import MACHINE_FILE

SUMMARY = "summary.md"
HEADER = "bundle.json"
ERROR = "error.txt"
FINDINGS = "findings.json"
OBSERVATION = "observation.json"
MACHINE = MACHINE_FILE
VERSIONS = "versions.json"
PROBE = "probe.json"
ASSUMPTIONS = "assumptions.json"
PLAN = "plan.json"
LAUNCHER = "launcher.txt"
FLAGS = "flags.json"
POLICY = "policy.json"
CAPACITY = "capacity.json"
FAILED_NODES = "failed-nodes.txt"
VARIABLES = "variables.json"
PACKAGES = "packages.txt"
NODES = "custom-nodes.txt"
DLLS = "dlls.txt"
PATHS = "paths.json"
CHOICES = "choices.json"
TUNING = "tuning.md"
JOURNAL = "journal.txt"
GAPS = "unreadable.txt"
COMFYUI_LOGS = ("comfyui-1.log", "comfyui-2.log", "comfyui-3.log")
OWN_LOG = "radtune.log"

DESCRIPTIONS = {
    SUMMARY: "The main facts from the other files, ready for a bug report",
    HEADER: "Which Radtune made this bundle, and when",
    ERROR: "The error that you just saw",
    FINDINGS: "What the doctor found",
    OBSERVATION: "What the doctor saw, so that a helper's Radtune can reach its own verdict",
    MACHINE: "Your graphics cards, driver, HIP SDKs and a few Windows settings",
    VERSIONS: "The versions of ComfyUI, Python, PyTorch, HIP and ZLUDA",
    PROBE: "Which GPU and libraries the test used, and how exact its sums were",
    ASSUMPTIONS: "Which of Radtune's untested assumptions held on this PC",
    PLAN: "What set-up would change now",
    LAUNCHER: "The file that starts ComfyUI",
    FLAGS: "The options that the launcher gives ComfyUI",
    POLICY: "The tuned settings that Radtune's node applies",
    CAPACITY: "The amount of memory and free disk space",
    FAILED_NODES: "The custom nodes that did not load",
    VARIABLES: "Environment variables that affect Python or the GPU",
    PACKAGES: "The packages in ComfyUI's Python",
    NODES: "Your custom nodes, and where each came from",
    DLLS: "Checksums of ZLUDA's and PyTorch's GPU libraries",
    PATHS: "Whether your folders' names have spaces or accents, without the names",
    CHOICES: "What you chose in set-up, and the tuned settings",
    TUNING: "Your latest tuning results",
    JOURNAL: "The changes that Radtune made",
    GAPS: "What could not be read for this bundle, and why",
    OWN_LOG: "The end of Radtune's record of its own faults",
    **dict.fromkeys(COMFYUI_LOGS, "The end of a ComfyUI log, newest first"),
}


class Header(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    radtune: str = ""
    time: str = ""


class Findings(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    findings: list[Finding]


class PlannedStep(Struct, frozen=True):
    summary: str
    details: str
    target: str


class PlannedDownload(Struct, frozen=True):
    url: str
    sha256: str | None = None


class Plan(Struct, frozen=True, kw_only=True):
    """Under the keys of `radtune setup --json`. Only text: none of it can be carried out."""

    format: Literal[1] = 1
    route: RouteName
    gfx: str | None
    steps: list[PlannedStep]
    downloads: list[PlannedDownload]
    env: dict[str, str]
    args: list[str]
    carry_over: list[str]
    findings: list[Finding]


class Capacity(Struct, frozen=True):
    ram_bytes: int
    free_disk_bytes: int  # On the install's drive, or else on that of Radtune's data directory.


class Assumption(Struct, frozen=True):
    id: str
    claim: str
    outcome: Literal["held", "failed", "not tested"]
    evidence: str = ""
