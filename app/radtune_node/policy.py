"""The stored choices, applied only to models that give the same image with them."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import backend, compare, execution, fallbacks, hooks, settings, stack
from .attempts import Attempt, attempt_computation
from .checks import Checks
from .first_use import check_setting, list_references
from .identity import identify
from .rules import Rule, rule_for

FORMAT = 2


def apply_stored_policy(folder: Path) -> None:
    try:
        stored = json.loads((folder / "policy.json").read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError(f"it has format {stored['format']}")
        rules = [Rule(**rule) for rule in stored["rules"]]
        stamp = backend.stamp()
        changed = stack.changes(
            {**stored["stamp"], **stored["env"]},
            {**stamp, **{name: os.environ.get(name, "") for name in stored["env"]}},
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        logging.warning("Radtune: policy.json cannot be used (%s), so ComfyUI's defaults apply.", error)
        return
    if changed:
        logging.warning("Radtune: %s changed, so speed choices are paused. Tune again.", changed)
        rules = [rule.paused() for rule in rules]
    checks = Checks(
        folder / ".cache" / "checked.json", {**stamp, "mode": os.environ.get("MIOPEN_FIND_MODE", "")}
    )
    stages = {hook.stage for hook in hooks.HOOKS if any(rule.safe for rule in rules)}
    stages |= {rule.stage for rule in rules if rule.setting}
    if hooked := hooks.install(stages, Policy(rules, checks).run):
        logging.info("Radtune: measured settings apply to %s.", ", ".join(sorted(hooked)))


class Policy:
    def __init__(self, rules: Sequence[Rule], checks: Checks) -> None:
        self.rules, self._checks = rules, checks
        self.mishap: str | None = None  # The last time that a choice failed after it had passed.

    def run(self, call: hooks.Call) -> Any:
        identity = identify(call)
        rule = rule_for(self.rules, call, identity)
        if identity is None or rule.setting == rule.fallback:
            return settings.run(call, rule.fallback)
        shape = call.shape
        keeps_attention = "attention" in rule.setting and settings.names_its_attention(call)
        key = f"{identity.model} {shape} {sorted(rule.setting.items())} {keeps_attention}"
        setting = self._checks.get(key)
        is_measured = (rule.model, rule.shape) == (identity.model, shape)
        if setting is None and not is_measured:
            return self._run_first_use(call, rule.setting, list_references(rule, identity), key)
        if setting not in (None, rule.setting):
            return settings.run(call, setting)
        attempt = attempt_computation(lambda: settings.run(call, rule.setting))
        if attempt.failure in (None, fallbacks.TILED):
            return attempt.output
        trusted = (
            rule.safe if is_measured and rule.safe != rule.setting else list_references(rule, identity)[0]
        )
        return self._rerun_after_failure(call, trusted, key, attempt)

    def _run_first_use(
        self, call: hooks.Call, candidate: settings.Setting, references: list[settings.Setting], key: str
    ) -> Any:
        self._checks.put(key, references[0])  # Failed until it has passed, in case it takes ComfyUI down.
        try:
            result = check_setting(call, candidate, references)
        except BaseException:
            self._checks.put(key, None)
            raise
        self._checks.put(key, result.setting, is_transient=result.is_transient)
        if result.failure:
            _log_refusal(call, result.failure)
        return result.output

    def _rerun_after_failure(
        self, call: hooks.Call, trusted: settings.Setting, key: str, attempt: Attempt
    ) -> Any:
        assert attempt.failure
        backend.recover()
        with execution.trace_network(call.hook.network(call.owner)) as executed:
            output = settings.run(call, trusted)
        is_finite = compare.is_finite(output)
        if not is_finite and (executed or not compare.is_finite(call.tensor)):
            return output  # The input was at fault, not the choice.
        self.mishap = attempt.failure
        self._checks.put(key, trusted, is_transient=attempt.is_out_of_memory)
        _log_refusal(call, attempt.failure)
        if not is_finite:
            raise RuntimeError(
                "Radtune: a model patch has cached a failed step. That tuned choice is now off; run again."
            )
        return output


def _log_refusal(call: hooks.Call, failure: str) -> None:
    logging.warning(
        "Radtune: %s does not use the tuned choice for this model and size, because %s.",
        call.hook.stage,
        failure,
    )
