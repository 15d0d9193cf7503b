"""Trials with their guards: each is journalled first, has a time limit, and is put on record."""

from collections.abc import Callable

from msgspec import Struct

from radtune.catalog.knobs import ProcessKnob, Setting, Value
from radtune.catalog.routes import RouteName
from radtune.comfy.server import PromptError, ServerLostError
from radtune.tuning.lab import Lab
from radtune.tuning.logbook import Logbook
from radtune.tuning.pace import Pace
from radtune.tuning.records import Config, Purpose, Run, Site, key_of
from radtune.tuning.restrictions import Restrictions
from radtune.tuning.results import Trial

LIMIT_FLOOR_SECONDS = 60
_LIMIT_FACTOR = 10
_WORKFLOW_LIMIT_SECONDS = 3600  # Until it has run once, there is no telling how long the user's takes.
_BUSY, _PATIENCE_SAMPLES = 0.3, 40


class Terms(Struct, frozen=True, kw_only=True):
    route: RouteName
    gpu: bool
    miopen: bool
    budget: float
    first_limit: float  # For a first run that cannot be done without.
    images_per_size: int
    present: Config
    start: Setting  # The process to begin in.
    candidates: list[tuple[ProcessKnob, Value]] = []
    restrictions: Restrictions = Restrictions()


class Bench:
    def __init__(self, lab: Lab, logbook: Logbook, pace: Pace, terms: Terms) -> None:
        self.lab, self.logbook, self.pace, self.terms = lab, logbook, pace, terms
        self.trials: dict[str, Trial] = {}
        self.workflow_seconds: float | None = None
        self.was_busy = self.ran_out_of_time = False
        self.own_fallbacks: set[str] = set()
        self.watch: Callable[[str, Trial], None] = lambda label, trial: None  # Told of each run.
        self._states: dict[str, Setting] = {}

    @property
    def workflow_limit(self) -> float:
        if self.workflow_seconds is None:
            return _WORKFLOW_LIMIT_SECONDS
        return self._limit(self.workflow_seconds, first=True) + LIMIT_FLOOR_SECONDS

    def trial(self, site: Site, process: Setting, setting: Setting) -> Trial:
        new = Trial(stage=site.stage, site=site.id, process=process, setting=setting)
        return self.trials.setdefault(key_of(site.id, process, setting), new)

    def state(self, process: Setting) -> Setting:
        """The value that each process knob really has, with these settings."""
        if key_of(process) not in self._states:
            self._states[key_of(process)] = self.lab.describe(process).process
        return self._states[key_of(process)]

    def at(self, site: Site) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.site == site.id]

    def attempt(
        self, site: Site, trial: Trial, purpose: Purpose = "compare", *, optional: bool = True
    ) -> Run:
        known = [t.first_seconds for t in self.at(site) if t.first_seconds and not t.problem]
        if trial.seconds:
            limit = self._limit(trial.first_seconds or trial.median, first=False)
        else:
            limit = self._limit(min(known), first=True) if optional and known else self.terms.first_limit
        run = self._guarded(
            key_of(site.id, trial.process, trial.setting, purpose),
            lambda: self.lab.attempt(site, trial.setting, purpose, (limit, self.workflow_limit)),
            optional=optional,
        )
        if not trial.setting:
            self.own_fallbacks.update(run.fallbacks)
        if "small" not in purpose:
            _record(trial, run)
            self.watch(site.label, trial)
        return run

    def run_whole(
        self, config: Config, trial: Trial, keep_as: str | None = None, against: str | None = None
    ) -> Run:
        def run() -> Run:
            try:
                return self.lab.run(config, self.workflow_limit, keep_as, against)
            except (PromptError, ServerLostError) as error:
                return Run(problem=error.message.rstrip("."))

        key = key_of(config.process, [(rule.place, rule.setting) for rule in config.rules])
        outcome = self._guarded(key, run, optional=config != self.terms.present)
        if outcome.cold and not outcome.problem:  # Its kernels were compiled in an earlier pass.
            trial.restart_seconds = trial.restart_seconds or outcome.seconds
        else:
            _record(trial, outcome)
        self.watch("", trial)
        return outcome

    def search_cost(self, site: Site, process: Setting, setting: Setting) -> float:
        """MIOpen's search at a new size, in seconds for each image. Only the first setting to meet
        it pays.
        """

        def kind(process: Setting, setting: Setting) -> tuple[str | None, ...]:
            return process.get("find_mode"), *map(site.full(setting).get, ("library", "immediate"))

        if not self.terms.miopen or site.full(setting).get("library") != "on":
            return 0.0
        alike = [
            t for t in self.at(site) if t.seconds and kind(t.process, t.setting) == kind(process, setting)
        ]
        return max([0.0, *((t.first_seconds or 0) - t.median for t in alike)]) / self.terms.images_per_size

    def await_calm(self) -> None:
        """Give another program a moment to finish, once."""
        for _ in range(0 if self.was_busy else _PATIENCE_SAMPLES):
            if self.lab.idle_load() < _BUSY:
                return
        self.was_busy = True

    def _limit(self, usual: float, *, first: bool) -> float:
        compiling = self.terms.budget / 3 if first and self.terms.gpu else 0
        return LIMIT_FLOOR_SECONDS + _LIMIT_FACTOR * usual + compiling

    def _guarded(self, key: str, run: Callable[[], Run], *, optional: bool) -> Run:
        self.pace.tick()
        if objection := self.logbook.objection(key):
            return Run(problem=objection)
        with self.logbook.running(key, optional=optional):
            return run()


def _record(trial: Trial, run: Run) -> None:
    trial.problem, trial.lossy = run.problem, trial.lossy or run.lossy
    if run.problem:
        return
    trial.peak_bytes = run.peak_bytes
    if not run.cold:
        trial.seconds.append(run.seconds)
    elif trial.first_seconds is None:
        trial.first_seconds = run.seconds
