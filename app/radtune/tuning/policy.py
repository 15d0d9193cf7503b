"""The node as it is installed: its policy, and the plan that puts a result into use."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import KERNELS, knob_table
from radtune.changes.plan import WriteFolder
from radtune.core.errors import BadInputError
from radtune.core.files import encode_record, load_record
from radtune.core.findings import Finding
from radtune.core.launch import Command
from radtune.setup.examine import Setup
from radtune.setup.planner import Proposal, propose
from radtune.setup.tuned import KERNELS_IN_NODE, Tuned
from radtune.tuning.node_files import node_files
from radtune.tuning.places import Places, places_of
from radtune.tuning.provenance import pause_rules
from radtune.tuning.records import Config, Rule
from radtune.tuning.results import Result
from radtune.tuning.rule_changes import describe_rule_changes
from radtune.tuning.store import describe_unreadable, kept_folder, rule_from_format_1


class Policy(Struct, frozen=True, kw_only=True):
    format: Literal[2] = 2
    run: str | None = None
    stamp: dict[str, str]
    env: dict[str, str] = {}  # What the rules were measured under, and are unsafe or slow without.
    rules: tuple[Rule, ...]


def load_policy(places: Places) -> tuple[Policy | None, list[Finding]]:
    """The installed policy, or None and a finding if it cannot be read."""
    path = places.node / "policy.json"
    try:
        return load_record(path, Policy, [_from_format_1]) if path.is_file() else None, []
    except BadInputError as error:
        return None, [describe_unreadable(error)]


def installed_policy(places: Places) -> Policy | None:
    return load_policy(places)[0]


def in_force(policy: Policy | None, tuned: Tuned, stamp: dict[str, str], launch: Command) -> Config:
    """What the launcher and the node apply on this stack, where the user's own lines have not
    overruled it.
    """
    same_stack = policy is not None and all(
        stamp.get(name, value) == value for name, value in policy.stamp.items()
    )
    rules = policy.rules if policy else ()
    process = {
        knob.name: value.name
        for knob, value in knob_table().chosen(tuned.process if same_stack else tuned.lasting)
        if all(launch.env.get(name) == text for name, text in value.env.items() if KERNELS not in text)
        and value.flag in (None, *launch.args)
        and set(launch.args).isdisjoint(knob.rival_flags(value.name))
    }
    if policy and same_stack and policy.env.items() <= launch.env.items():
        return Config(process, rules)
    return Config(process, pause_rules(rules))


def node_path(setup: Setup, places: Places) -> str:
    inside = places.node.is_relative_to(setup.install.root)
    return (places.node.relative_to(setup.install.root) if inside else places.node).as_posix()


def propose_result(setup: Setup, result: Result) -> Proposal:
    places, kept = places_of(setup), kept_folder(setup.install.root, result)
    chosen = knob_table().chosen(result.config.process)
    env = {name: text for knob, value in chosen if knob.miopen for name, text in value.env.items()}
    policy = Policy(run=result.id, stamp=result.stamp, env=env, rules=result.config.rules)
    kernels = {
        f"{KERNELS_IN_NODE}/{path.relative_to(kept / 'kernels').as_posix()}": path.read_bytes()
        for path in (kept / "kernels").rglob("*")
        if path.is_file()
    }
    node = WriteFolder(
        places.node,
        {**node_files(for_trial=False), "policy.json": encode_record(policy), **kernels},
        "Install Radtune's node, which applies these choices",
        "It checks each of your other models on first use, and keeps ComfyUI's default for any whose image "
        "would change.",
    )
    tuned = Tuned(result.config.process, result.always, node_path(setup, places)) if chosen else Tuned()
    proposal = propose(setup, "Tuning", (node,), tuned)
    installed, unreadable = load_policy(places)
    findings = [
        *proposal.findings,
        *(replace(finding, fix="This result replaces it; undo brings it back.") for finding in unreadable),
        *(
            describe_rule_changes(setup.install.root, installed.rules, installed.run, result)
            if installed
            else ()
        ),
        *_obstacles(places, proposal.command),
    ]
    return replace(proposal, findings=findings)


def _obstacles(places: Places, launch: Command) -> Iterator[Finding]:
    if "--disable-all-custom-nodes" in launch.args and places.node.name not in launch.args:
        message = "Your launcher has --disable-all-custom-nodes, so these choices will not apply."
        fix = f"Add --whitelist-custom-nodes {places.node.name} beside it."
        yield Finding("node-disabled", "warning", message, fix=fix)
    if places.node.with_name("ovum-cudnn-wrapper").is_dir():
        message = "ovum-cudnn-wrapper switches cuDNN off around the VAE, whatever was measured."
        yield Finding(
            "node-overruled",
            "warning",
            message,
            fix="Remove it from custom_nodes; Radtune's node does its job.",
        )


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    return {**old, "rules": [rule_from_format_1(stage, choice) for stage, choice in old["stages"].items()]}
