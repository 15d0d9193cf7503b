"""Process knobs, each value in a ComfyUI of its own, against the best lineup so far."""

from msgspec.structs import replace

from radtune.catalog.knobs import ProcessKnob, Setting, Value, knob_table
from radtune.comfy.server import PromptError, ServerLostError
from radtune.tuning.course import Course, Lineup
from radtune.tuning.duel import Side, duel
from radtune.tuning.evidence import MIN_ROUNDS
from radtune.tuning.records import PREPARING, Config, key_of
from radtune.tuning.results import Trial
from radtune.tuning.stage_search import race_sites


class ProcessSearch:
    def __init__(self, course: Course) -> None:
        self._course, self._bench = course, course.bench
        self._timed: Side | None = None

    def challenge(self, best: Lineup, knob: ProcessKnob, value: Value) -> Lineup | None:
        bench, process = self._bench, best.process | {knob.name: value.name}
        met = {bench.state(known).get(knob.name) for known in (bench.terms.start, best.process)}
        if process == best.process or (value.state in met and not value.prepare):
            return None
        bench.pace.begin(
            f"Trying {knob_table().describe({knob.name: value.name}, '')}", key_of(knob.name, value.name)
        )
        best = best if best.problem else self._time(best)
        record = bench.trials[key_of(process)] = Trial(
            process=process, problem=bench.logbook.objection(key_of(process))
        )
        if record.problem:
            return None
        with bench.logbook.running(key_of(process), optional=True):
            try:
                if value.prepare:
                    prepare(self._course, self._course.config(replace(best, process=process)))
                if bench.state(process).get(knob.name) != value.state:
                    del bench.trials[key_of(process)]  # This install does not read it.
                    return None
            except (PromptError, ServerLostError) as error:
                record.problem = error.message.rstrip(".")
                return None
            return self._contend(best, process, knob)

    def _time(self, best: Lineup) -> Lineup:
        """Have times for the next duel. One failure may be chance; after two, the lineup counts as broken."""
        for _ in range(2):
            if (
                not self._timed
                or self._timed.trial.problem
                or self._timed.config != self._course.config(best)
            ):
                self._timed = self._course.side(best)
            if self._timed.time(self._bench, MIN_ROUNDS):
                break
        assert self._timed
        return replace(best, problem=self._timed.trial.problem)

    def _contend(self, best: Lineup, process: Setting, knob: ProcessKnob) -> Lineup | None:
        bench, key = self._bench, key_of(process)
        rival = race_sites(
            self._course,
            Lineup(process, best.picks),
            [k for k in knob_table().stage if k.name in knob.reopens],
        )
        if not rival.problem and not best.problem:
            if knob.miopen and not any(pick.uses_library for pick in rival.picks.values()):
                return None
            assert self._timed
            side = self._course.side(rival)
            bench.trials[key] = side.trial
            if knob.name not in bench.terms.restrictions.pinned and not duel(bench, self._timed, side):
                return None
        if not rival.problem:
            checked = self._course.verify(rival)
            if best.problem and not checked.problem:  # The races could not be held in the broken process.
                checked = race_sites(self._course, checked, knob_table().stage)
            spoilt = not best.problem and checked.picks != rival.picks
            rival = replace(
                checked, problem=checked.problem or ("its image is wrong after a reload" if spoilt else None)
            )
        bench.trials[key].problem = rival.problem
        return None if rival.problem else rival


def prepare(course: Course, config: Config) -> None:
    """Let MIOpen or TunableOp search once, for the process that will replay what it found."""
    slow = [knob for knob, value in knob_table().chosen(config.process) if value.prepare]
    library = {"library": "on"} if any(knob.miopen for knob in slow) else {}
    rules = tuple(replace(rule, setting=rule.setting | library | rule.safe) for rule in config.rules)
    if slow:
        course.bench.lab.run(Config(config.process | PREPARING, rules), course.bench.terms.first_limit)
