"""The search under an expert's restrictions. A pin overrules speed, and never the check of the image."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from radtune.catalog.knobs import ProcessKnob, Setting, StageKnob, Value, knob_table
from radtune.core.errors import BadInputError
from radtune.tuning.bench import Bench
from radtune.tuning.contest import Contest, Pick
from radtune.tuning.evidence import MIN_ROUNDS
from radtune.tuning.restrictions import Restrictions

Candidates = list[tuple[ProcessKnob, Value]]


class RestrictedContest(Contest):
    """With nothing pinned or excluded, it is the plain contest."""

    def check(self, preferred: Setting) -> Pick | None:
        pick = super().check(preferred)
        return pick and self._with_pins(pick)

    def improve(self, start: Pick, knobs: Sequence[StageKnob], until: float) -> Pick | None:
        return self._timed(super().improve(start, knobs, until))

    def defend(self, pick: Pick, rivals: Sequence[Setting]) -> Pick | None:
        pick = self._with_pins(pick)
        return self._timed(super().defend(pick, self._allowed(pick, rivals)))

    def challenge(self, pick: Pick, rivals: Sequence[Setting], until: float) -> Pick | None:
        return super().challenge(pick, self._allowed(pick, rivals), until)

    def _with_pins(self, pick: Pick) -> Pick:
        """One at a time, so that a pin with a wrong image does not take the others with it."""
        site, pinned = self._site, self._bench.terms.restrictions.pinned
        for knob in knob_table().stage:
            value, now = pinned.get(knob.name, ""), site.full(pick.setting)
            offered = value in site.offers.get(knob.name, []) and knob.needs.items() <= now.items()
            if offered and now[knob.name] != value:
                setting = site.brief(pick.setting | {knob.name: value})
                if self._is_right(setting):
                    pick = replace(pick, line=[*pick.line, setting])
        return pick

    def _allowed(self, pick: Pick, rivals: Sequence[Setting]) -> list[Setting]:
        site, fixed = self._site, self._bench.terms.restrictions.fixed
        for knob in knob_table().stage:
            if knob.name in fixed and knob.name in pick.setting:
                fixed |= knob.needs.keys()
        held = {knob: value for knob, value in site.full(pick.setting).items() if knob in fixed}
        return [rival for rival in rivals if held.items() <= site.full(rival).items()]

    def _timed(self, pick: Pick | None) -> Pick | None:
        """Where no race was held, the result would have only first calls to show."""
        if pick is None or not self._bench.terms.restrictions.fixed:
            return pick
        present = [self._site.brief(self._site.setting)] if self._process == self._bench.terms.start else []
        for trial in map(self._trial, (*present, pick.setting)):
            while len(trial.seconds) < MIN_ROUNDS and not trial.problem:
                self._run(trial)
        return self.uphold(pick)


def narrowed(restrictions: Restrictions, usual: Candidates, every: Candidates, state: Setting) -> Candidates:
    """The pinned launcher values first, so that all else is measured on top of them."""
    pins: Candidates = []
    for knob, value in knob_table().chosen(restrictions.pinned):
        if (knob, value) in every or (knob.counts_into and knob.name in state):
            pins.append((knob, value))
        elif value.prepare or state.get(knob.name) != value.state:
            words = knob_table().describe({knob.name: value.name}, "")
            raise BadInputError(f"This install or card does not offer {words}, so it cannot be pinned.")
    return [*pins, *((knob, value) for knob, value in usual if knob.name not in restrictions.fixed)]


def pins_held(restrictions: Restrictions, process: Setting, picks: Iterable[Pick]) -> set[tuple[str, str]]:
    """Each as a site and a knob. The launcher's have no site."""
    settings = {"": process, **{pick.site.id: pick.site.full(pick.setting) for pick in picks}}
    return {
        (site, knob)
        for site, setting in settings.items()
        for knob, _ in restrictions.pinned.items() & setting.items()
    }


def pin_notes(bench: Bench, process: Setting, picks: Sequence[Pick], library: str) -> list[str]:
    """What became of each pin."""
    table, restrictions, notes = knob_table(), bench.terms.restrictions, []
    held = pins_held(restrictions, process, picks)
    launcher = {knob.name: value.state for knob, value in table.chosen(restrictions.pinned)}
    for knob, value in restrictions.pinned.items():
        words = table.describe({knob: value}, library)
        if knob in launcher:
            by_itself = knob not in process and bench.state(process).get(knob) == launcher[knob]
            missed = [] if ("", knob) in held or by_itself else ["the launcher"]
        else:
            missed = [pick.site.label for pick in picks if (pick.site.id, knob) not in held]
        notes.append(
            f"You pinned {words}. It was rejected, or has no effect, in {', '.join(missed)}."
            if missed
            else f"You pinned {words}, and it gives the right image."
        )
    if restrictions.excluded:
        notes.append(f"You left out of the search: {', '.join(restrictions.excluded)}.")
    return notes
