"""A lab that replays timings, so that the real search can be run on cases that need a Radeon."""

import random

from radtune.catalog.knobs import knob_table
from radtune.catalog.tuning import tuning_table
from radtune.core.progress import Job
from radtune.tuning.bench import Bench, Terms
from radtune.tuning.logbook import Logbook
from radtune.tuning.pace import Pace
from radtune.tuning.records import Config, Description, Run, Site, Usage, key_of
from radtune.tuning.tuner import run_search

START_SECONDS = 20
OWN_PROCESS = {"find_mode": "5", "pinned_memory": "on", "dynamic_vram": "on", "blas": "classic"}


def site(stage, **offers):
    offers = {knob: values.split() for knob, values in ({"library": "off on"} | offers).items()}
    return Site(stage, stage, f"{stage} net", f"{stage} weights", 4096, [512, 512], offers)


def values_of(*names):
    return [(knob, value) for knob in knob_table().process if knob.name in names for value in knob.values]


class Replay:
    """seconds(stage, knobs) gives a warm call's time, or that and what its first call ever takes.

    knobs has every stage and process knob. fault(stage, knobs) may name a problem.
    """

    def __init__(self, sites, seconds, fault=lambda *_: None, *, noise=0.01, seed=0, decibels=lambda _: 150):
        self.sites, self.seconds, self.fault, self.decibels = sites, seconds, fault, decibels
        self.noise, self.random = noise, random.Random(seed)
        self.clock, self.pace, self.tried, self.starts = 0.0, 1.0, [], 0
        self.found = set()
        self.stop()

    def tune(self, folder, *, sizes="one", budget=600, previous=None, **terms):
        terms = {"miopen": False, "present": Config(), "start": {}, **terms}
        images = tuning_table().images_per_size[sizes]
        terms = Terms(
            route="rocm", gpu=True, budget=budget, first_limit=2700, images_per_size=images, **terms
        )
        self.bench = Bench(
            self, Logbook(folder / "logbook.json", "stack", "task"), Pace(budget, self.now, Job()), terms
        )
        self.course, self.searched, confirmed = run_search(self.bench, previous)
        self.bench.logbook.close()
        self.chosen = {stage: pick.setting for stage, pick in confirmed.lineup.picks.items()}
        return confirmed

    def now(self):
        return self.clock

    def idle_load(self):
        return 0.0

    def stop(self):
        self.process, self.warm, self.reloaded = None, set(), False

    def runs(self, process):
        return self.process == process

    def reload(self):
        self.warm, self.reloaded = set(), True

    def describe(self, process):
        self._start(process)
        states = {knob.name: value.state for knob, value in knob_table().chosen(process)}
        return Description(True, 0, False, [], {}, OWN_PROCESS | states)

    def next_site(self, config, passed, limit):
        self._start(config.process)
        self.config = config
        self.paused = next((site for site in self.sites if site.id not in passed), None)
        return self.paused

    def setting_under(self, rules, site=None):
        return next((rule.setting for rule in rules if rule.stage == (site or self.paused).stage), {})

    def attempt(self, site, setting, purpose, limits):
        self._start(self.config.process)
        knobs = self._knobs(site, setting)
        self.tried.append((site.stage, knobs))
        seconds, problem = self._call(site, knobs), self.fault(site.stage, knobs)
        self.clock += min(seconds, limits[0])
        if seconds > limits[0]:
            self.found.discard(self._search(site, knobs))
            self.stop()
            return Run(problem=f"ComfyUI did not finish within {limits[0]:.0f} seconds")
        lossy = knobs.get("dtype") == "bf16" != site.full({})["dtype"] if "dtype" in knobs else False
        return Run(seconds, problem, self._is_cold(site.id, setting), lossy=lossy)

    def run(self, config, limit, keep_as=None, against=None):
        self._start(config.process)
        self.config = config
        return self.finish()

    def finish(self):
        settings = {site.stage: self.setting_under(self.config.rules, site) for site in self.sites}
        usage = {s.id: Usage(1, self._call(s, self._knobs(s, settings[s.stage]))) for s in self.sites}
        seconds = sum(entry.seconds for entry in usage.values())
        self.clock += seconds
        return Run(seconds, cold=self._is_cold(settings), usage=usage, decibels=self.decibels(settings))

    def _knobs(self, site, setting):
        return OWN_PROCESS | self.process | site.full(setting) | {"reloaded": self.reloaded}

    def _search(self, site, knobs):
        return site.id, knobs["library"], knobs["find_mode"]

    def _call(self, site, knobs):
        times = self.seconds(site.stage, knobs)
        warm, first = times if isinstance(times, tuple) else (times, times)
        is_first = self._search(site, knobs) not in self.found
        self.found.add(self._search(site, knobs))
        # A busy machine drifts, and now and then stalls.
        self.pace = self.pace**0.9 * self.random.lognormvariate(0, self.noise / 2)
        stall = 1.5 if self.random.random() < self.noise / 2 else 1
        return (first if is_first else warm) * self.pace * stall * self.random.lognormvariate(0, self.noise)

    def _is_cold(self, *what):
        cold = key_of(*what) not in self.warm
        self.warm.add(key_of(*what))
        return cold

    def _start(self, process):
        if process != self.process:
            self.stop()
            self.process, self.clock, self.starts = process, self.clock + START_SECONDS, self.starts + 1
