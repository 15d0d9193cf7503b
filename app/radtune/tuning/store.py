"""Past runs. Each is a result, and a folder beside it for its workflow and its compiled kernels."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.tuning import STAGE_NAMES
from radtune.core.errors import BadInputError
from radtune.core.files import data_folder_for, load_record, save_bytes, save_record
from radtune.core.findings import Finding
from radtune.tuning.records import key_of
from radtune.tuning.results import OWN_WORKLOAD, Result
from radtune.tuning.workflow import Workflow, open_workflow, read_graph

WORKFLOW_FILE = "workflow.json"
_CONSENT_FILE = "consent.json"
_COST_FREE_INPUTS = ("seed", "noise_seed", "filename_prefix")


class _Consent(Struct, frozen=True, kw_only=True):
    """The user's answers about a kept workflow. The defaults allow nothing."""

    format: Literal[1] = 1
    name: str = ""
    is_chosen: bool = False
    allowed_nodes: tuple[str, ...] = ()


def kept_folder(root: Path, result: Result) -> Path:
    return _folder(root) / result.id


def save_result(root: Path, result: Result) -> None:
    save_record(_folder(root) / f"{result.id}.json", result)


def has_results(root: Path) -> bool:
    return any(_folder(root).glob("*.json"))


def allocate_run_time(root: Path) -> str:
    """The current time, advanced to the first second that is not the id of a stored run."""
    moment, used_ids = datetime.now(UTC), set(run_ids(root))
    while f"{moment:%Y-%m-%dT%H%M%S}" in used_ids:
        moment += timedelta(seconds=1)
    return moment.isoformat(timespec="seconds")


def load_results(root: Path) -> tuple[list[Result], list[Finding]]:
    """The readable results, oldest first, and a finding for each of the others."""
    results, unreadable = [], []
    for path in sorted(_folder(root).glob("*.json")):
        try:
            results.append(_load(path))
        except BadInputError as error:
            unreadable.append(describe_unreadable(error))
    return results, unreadable


def past_results(root: Path) -> list[Result]:
    """The readable results, oldest first."""
    return load_results(root)[0]


def describe_unreadable(error: BadInputError) -> Finding:
    return Finding(
        "tuning-record-unreadable",
        "warning",
        error.message,
        fix="Radtune goes on without it.",
    )


def keep_workflow(root: Path, result: Result, workflow: Workflow) -> None:
    directory = kept_folder(root, result)
    # Compact and unescaped, so that the copy stays within the size limit of its original.
    text = json.dumps(workflow.graph, ensure_ascii=False, separators=(",", ":"))
    save_bytes(directory / WORKFLOW_FILE, text.encode(errors="backslashreplace"))
    consent = _Consent(
        name=workflow.source.name, is_chosen=workflow.is_chosen, allowed_nodes=workflow.allowed_nodes
    )
    save_record(directory / _CONSENT_FILE, consent)


def load_kept_workflow(root: Path, result: Result, code: Path) -> Workflow | None:
    """The workflow that `result` measured, with the user's answers. None for a built-in workload."""
    if result.workload != OWN_WORKLOAD:
        return None
    workflow, consent = (
        open_workflow(kept_folder(root, result) / WORKFLOW_FILE, code),
        _load_consent(root, result),
    )
    return replace(
        workflow,
        source=Path(consent.name or result.workload),
        is_chosen=consent.is_chosen,
        allowed_nodes=consent.allowed_nodes,
    )


def describe_workload(root: Path, result: Result) -> str:
    """Name the workload for the user. It may hold a file name, so it is not for a report."""
    return f"{_load_consent(root, result).name or result.workload} in run {result.id}"


def get_workload_key(root: Path, result: Result) -> str:
    """A key that is equal for runs that did the same work. An unreadable workflow equals no other."""
    if result.workload != OWN_WORKLOAD:
        return result.workload  # A built-in workload's title names its models and sizes.
    path = kept_folder(root, result) / WORKFLOW_FILE
    try:
        graph = read_graph(path)
    except BadInputError:
        return str(path)
    return key_of(
        {
            key: (node["class_type"], {k: v for k, v in node["inputs"].items() if k not in _COST_FREE_INPUTS})
            for key, node in graph.items()
        }
    )


def run_ids(root: Path) -> list[str]:
    """Oldest first, without reading any."""
    return [path.stem.partition("+")[0] for path in sorted(_folder(root).glob("*.json"))]


def find_result(root: Path, run: str | None) -> Result:
    """The run with this id, or with None the newest."""
    paths = [path for path in _folder(root).glob("*.json") if run in (None, path.stem.partition("+")[0])]
    if not paths:
        raise BadInputError(
            f"There is no run {run}; 'radtune history' lists them."
            if run
            else "This install has not been tuned yet."
        )
    return _load(max(paths))


def rule_from_format_1(stage: str, choice: dict[str, Any]) -> dict[str, Any]:
    setting = {} if choice["why"] == "default" else {"library": "on" if choice["library_on"] else "off"}
    safe = setting if choice["why"] == "correctness" else {}
    return {"stage": stage, "architecture": "", "model": "", "size": 0, "setting": setting, "safe": safe}


def _folder(root: Path) -> Path:
    return data_folder_for(root) / "results"


def _load_consent(root: Path, result: Result) -> _Consent:
    try:
        return load_record(kept_folder(root, result) / _CONSENT_FILE, _Consent)
    except BadInputError:  # Missing or damaged, so the user is asked again.
        return _Consent()


def _load(path: Path) -> Result:
    result = load_record(path, Result, [_from_format_1])
    try:
        datetime.fromisoformat(result.time)
    except ValueError as error:
        raise BadInputError(f"{path} is not in the expected form: {error}.") from error
    return result


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    def upgraded(record: dict[str, Any]) -> dict[str, Any]:
        process = {"find_mode": record["find_mode"]} if record.get("find_mode") else {}
        return {**record, "process": process, "setting": {"library": "on" if record["library_on"] else "off"}}

    parts = (
        f"{w['model']} at {w['pixels']} px" + f" for {w['steps']} steps" * (w["steps"] > 1)
        for w in old["workloads"]
    )
    return {
        **old,
        "workload": f"the built-in workloads ({', '.join(parts)})",
        "was_broken": any(not choice["before"] for choice in old["choices"]),
        "config": {
            "process": {"find_mode": old["find_mode"]} if old["find_mode"] else {},
            "rules": [rule_from_format_1(choice["stage"], choice) for choice in old["choices"]],
        },
        "choices": [{**upgraded(choice), "label": STAGE_NAMES[choice["stage"]]} for choice in old["choices"]],
        "rejected": list(map(upgraded, old["rejected"])),
        "trials": list(map(upgraded, old["trials"])),
    }
