"""Ask, by name, about custom nodes that a workflow needs and that may have side effects."""

from collections.abc import Callable

from radtune.gui.widgets import Card, heading, label, literal, tick
from radtune.gui.words import tr


class ConsentForm(Card):
    def __init__(self, node_types: list[str], on_change: Callable[[], None], *, is_optional: bool) -> None:
        """With `is_optional`, the run goes on without a workflow whose nodes are not all allowed."""
        self._checkboxes = {
            name: tick(tr("Run {node}").format(node=literal(name)), False, lambda _: on_change())
            for name in node_types
        }
        explanation = tr(
            "Your workflow cannot be measured without these custom nodes. Radtune would run them many times, "
            "and each time they may save files, send your image somewhere or call a paid service. "
            "Tick only those that you know to be harmless."
        )
        consequence = (
            tr("A workflow that needs an unticked node is left out of the re-check.")
            if is_optional
            else tr("Nothing has run yet. This workflow is measured only if you tick them all.")
        )
        super().__init__(
            heading(tr("May these nodes run?")),
            label(explanation),
            *self._checkboxes.values(),
            label(consequence, quiet=True),
        )

    @property
    def allowed_nodes(self) -> list[str]:
        return [name for name, checkbox in self._checkboxes.items() if checkbox.isChecked()]
