"""The stored choices, and which of them a call falls under."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .hooks import Call
from .identity import Identity
from .settings import PLAIN_SETTING

_FOR_ANY_ARCHITECTURE = ("library", "immediate")
_NEEDS_NO_CHECK = {*PLAIN_SETTING.items(), ("dtype", "fp32")}  # The reference itself.


class Rule(NamedTuple):
    stage: str
    architecture: str
    model: str
    size: int  # Values in the input that this was measured on.
    setting: dict[str, str]
    safe: dict[str, str]  # What the stage needs to give a right image.
    shape: str = ""  # The Call.shape that the tuner checked this on.

    @property
    def fallback(self) -> dict[str, str]:
        return dict(self.safe.items() & _NEEDS_NO_CHECK)

    def paused(self) -> "Rule":
        """What is left once the stack has changed: no speed, and no check that still holds."""
        return self._replace(setting=self.safe, model="")


def rule_for(rules: Sequence[Rule], call: Call, identity: Identity | None) -> Rule:
    """Of the same model, else the same architecture, else the same stage; then the nearest in size."""
    own = [rule for rule in rules if rule.stage == call.hook.stage]
    distrusted = {"library": "off"} if any(rule.safe.get("library") == "off" for rule in own or rules) else {}
    untuned = Rule(call.hook.stage, "", "", 0, distrusted, distrusted)
    if not own or identity is None:
        return untuned
    size, shape = call.size, call.shape
    rule = min(
        own,
        key=lambda rule: (
            rule.model != identity.model,
            rule.architecture != identity.architecture,
            rule.shape != shape,
            abs(math.log(max(1, rule.size) / size)),
        ),
    )
    if rule.architecture == identity.architecture:
        kept = [knob for knob in rule.setting if knob != "tile" or 2 * size > rule.size]
    elif call.tensor.ndim == 4:
        kept = [knob for knob in rule.setting if knob in _FOR_ANY_ARCHITECTURE]
        rule = rule._replace(safe={knob: value for knob, value in rule.safe.items() if knob in kept})
    else:  # Video and audio are nothing like what was measured.
        return untuned
    base = {} if rule.model == identity.model else distrusted
    return rule._replace(setting=base | {knob: rule.setting[knob] for knob in kept}, safe=base | rule.safe)
