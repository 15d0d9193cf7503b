"""The settings of one site in one process: first a right one, then the fastest of the right ones."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import Setting, StageKnob
from radtune.tuning.bench import Bench
from radtune.tuning.evidence import MAX_ROUNDS, MIN_ROUNDS, OBVIOUS, judge
from radtune.tuning.records import Rule, Run, Site
from radtune.tuning.reference import Reference
from radtune.tuning.results import Trial

_CLEAR_LEAD = 1.1


class Pick(Struct, frozen=True):
    site: Site
    line: list[Setting]  # Each beat the one before it. The last is the choice.
    safe: Setting

    @property
    def setting(self) -> Setting:
        return self.line[-1]

    @property
    def uses_library(self) -> bool:
        return self.site.full(self.setting).get("library") == "on"

    @property
    def rule(self) -> Rule:
        site = self.site
        # What overrides the safe setting has to be spelled out, even where it is ComfyUI's own value.
        setting = {knob: site.full({})[knob] for knob in self.safe} | self.setting
        return Rule(site.stage, site.architecture, site.model, site.size, setting, self.safe, site.shape)


class Contest:
    def __init__(
        self, bench: Bench, site: Site, process: Setting, reference: Reference, calls: int = 1
    ) -> None:
        self._bench, self._site, self._process = bench, site, process
        self._reference, self._calls = reference, calls
        self._seen_right: list[Setting] = []

    def check(self, preferred: Setting) -> Pick | None:
        """The preferred setting if it is right here, else the smallest change from ComfyUI's own that is."""
        flips = [{"library": "off"}, {"library": "on"}, {"attention": "sub_quad"}, {"dtype": "fp32"}]
        remedies = [{}, *map(self._site.brief, flips), self._reference.setting]
        safe = next((setting for setting in remedies if self._is_right(setting)), None)
        if safe is None:
            return None
        preferred = self._site.brief(preferred)
        return self._pick([safe, preferred] if preferred != safe and self._is_right(preferred) else [safe])

    def uphold(self, pick: Pick) -> Pick | None:
        """The pick if it is still right, else the best that it had beaten."""
        for end in range(len(pick.line), 0, -1):
            if self._is_right(pick.line[end - 1]):
                return replace(pick, line=pick.line[:end])
        return self.check({})

    def improve(self, start: Pick, knobs: Sequence[StageKnob], until: float) -> Pick | None:
        """Each knob in turn, on top of the winners so far. The library is raced whatever the time."""
        pick = self.check(start.setting)
        if pick and pick.setting == start.setting and pick.line[0] == start.line[0]:
            pick = replace(pick, line=start.line)
        for knob in knobs:
            if pick and (knob.name == "library" or self._bench.lab.now() < until):
                pick = self.challenge(pick, self._rivals(pick.setting, knob), until)
            elif pick and self._rivals(pick.setting, knob):
                self._bench.ran_out_of_time = True
        return pick

    def defend(self, pick: Pick, rivals: Sequence[Setting]) -> Pick | None:
        """Near ties were settled by a full run, so only a rival that is clearly ahead at once gets a race."""
        incumbent, ahead = self._trial(pick.setting), []
        for rival in (self._trial(setting) for setting in rivals if setting != pick.setting):
            if self._stands_a_chance(rival, incumbent):
                for trial in (incumbent, rival):
                    while not (trial.seconds or trial.problem):
                        self._run(trial)
                if not (rival.problem or incumbent.problem) and self._cost(
                    incumbent
                ) > _CLEAR_LEAD * self._cost(rival):
                    ahead.append(rival.setting)
        return self.challenge(pick, ahead, math.inf)

    def challenge(self, pick: Pick, rivals: Sequence[Setting], until: float) -> Pick | None:
        unique = [r for i, r in enumerate(rivals) if r != pick.setting and r not in rivals[:i]]
        winner = self._race(self._trial(pick.setting), [self._trial(rival) for rival in unique], until)
        if self._trial(pick.setting).problem:  # It was right, and then it was not.
            return self.check({})
        return self._pick(pick.line if winner is None else [*pick.line, winner])

    def _pick(self, line: list[Setting]) -> Pick:
        spoilt = "library" in self._site.offers and self._trial(self._site.brief({"library": "on"})).problem
        is_distrusted = (
            spoilt and not self._reference.is_tiled and self._site.full(line[0])["library"] == "off"
        )
        distrust = {"library": "off"} if is_distrusted else {}
        return Pick(self._site, line, line[0] | distrust)

    def _rivals(self, incumbent: Setting, knob: StageKnob) -> list[Setting]:
        site = self._site
        bases = [incumbent]
        if knob.with_library and not self._trial(site.brief({"library": "on"})).problem:
            bases.append(incumbent | {"library": "on"})
        barred = (*knob.never.get(self._bench.terms.route, ()), site.full(incumbent).get(knob.name))
        return [
            site.brief(base | {knob.name: value})
            for base in bases
            if knob.needs.items() <= site.full(base).items()
            for value in site.offers.get(knob.name, [])
            if value not in barred
        ]

    def _race(self, incumbent: Trial, rivals: list[Trial], until: float) -> Setting | None:
        alive: list[tuple[Trial, list[float]]] = [
            (r, []) for r in rivals if self._stands_a_chance(r, incumbent)
        ]
        for number in range(MAX_ROUNDS if alive else 0):
            order = [incumbent, *(rival for rival, _ in alive)]
            for trial in reversed(order) if number % 2 else order:
                while self._run(trial).cold:
                    pass
            alive = [(rival, ratios) for rival, ratios in alive if not rival.problem]
            if incumbent.problem:
                break
            for rival, ratios in alive:
                ratios.append(self._cost(incumbent) / self._cost(rival))
            best = max((statistics.median(ratios) for _, ratios in alive), default=0)
            alive = [
                (t, r) for t, r in alive if judge(r) != "loses" and statistics.median(r) * OBVIOUS > best
            ]
            if not alive:
                break
            leader, ratios = max(alive, key=lambda entry: statistics.median(entry[1]))
            if judge(ratios) == "wins":
                return leader.setting
            if number + 1 >= MIN_ROUNDS and self._bench.lab.now() > until and best < OBVIOUS:
                break
        return None

    def _stands_a_chance(self, rival: Trial, incumbent: Trial) -> bool:
        if not self._is_right(rival.setting):
            return False
        # A processor compiles nothing, so there even the first run tells.
        usual = incumbent.median if incumbent.seconds else incumbent.first_seconds
        return self._bench.terms.gpu or min(rival.seconds or [rival.first_seconds or 0]) < OBVIOUS * (
            usual or 0
        )

    def _is_right(self, setting: Setting) -> bool:
        trial = self._trial(setting)
        if not trial.problem and setting not in self._seen_right:
            self._run(trial)
            self._seen_right.append(setting)
        return not trial.problem

    def _run(self, trial: Trial) -> Run:
        daily: tuple[Setting, ...] = ({}, self._site.brief(self._site.setting))
        needed = trial.setting in daily and self._process == self._bench.terms.start
        trial.compared = self._reference.independent
        run = self._bench.attempt(self._site, trial, optional=not needed)
        return replace(run, cold=run.cold and not run.problem)

    def _cost(self, trial: Trial) -> float:
        return (
            trial.seconds[-1]
            + self._bench.search_cost(self._site, self._process, trial.setting) / self._calls
        )

    def _trial(self, setting: Setting) -> Trial:
        return self._bench.trial(self._site, self._process, setting)
