"""The workflow as a course of sites, and passes over it."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from radtune.catalog.knobs import Setting
from radtune.comfy.server import PromptError, ServerLostError
from radtune.tuning.bench import Bench
from radtune.tuning.contest import Contest, Pick
from radtune.tuning.duel import Side
from radtune.tuning.pinning import RestrictedContest
from radtune.tuning.provenance import supersedes
from radtune.tuning.records import Config, Rule, Site, Usage
from radtune.tuning.reference import Reference, establish

_DRIFT = 0.05


class Lineup(Struct, frozen=True):
    """A process, and a setting for each site in it."""

    process: Setting
    picks: dict[str, Pick]
    problem: str | None = None


class Course:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.sites: dict[str, Site] = {}  # Each with the setting that it had before tuning.
        self.references: dict[str, Reference] = {}
        self.usage: dict[str, Usage] = {}
        self.run_seconds = 0.0  # The first run, without its pauses.
        self.hopeless: list[Site] = []
        self._usual_drift: float | None = None

    def survey(self, process: Setting, settle: Callable[[Contest, Site], Pick | None]) -> Lineup:
        """The first run: find the sites, and a reference for each."""
        lab, picks, passed = self.bench.lab, dict[str, Pick](), set[str]()
        present, self.sites, self.references, self.hopeless = self.bench.terms.present, {}, {}, []
        while site := lab.next_site(
            Config(process, self._rules(picks, present.process)), passed, self.bench.workflow_limit
        ):
            passed.add(site.id)
            if site.stage == "upscale" and any(
                s.model == site.model and s.size > site.size for s in self.sites.values()
            ):
                continue  # A tile from the edge of the image.
            if present.rules or picks:  # Not what the rules of this very run have made of it.
                site = replace(site, setting=lab.setting_under(present.rules))
            self.bench.pace.begin(f"Checking the image of {site.label}")
            reference = establish(self.bench, site, process)
            if reference and (pick := settle(RestrictedContest(self.bench, site, process, reference), site)):
                self.sites[site.id], self.references[site.id], picks[site.id] = site, reference, pick
            else:
                self.hopeless.append(site)
        run = lab.finish()
        self.usage, self.run_seconds = run.usage, run.seconds - run.paused_seconds
        return Lineup(process, picks)

    def visit(self, lineup: Lineup, settle: Callable[[Contest, Pick], Pick | None]) -> Lineup:
        """Another pass. It ends with a problem if the workflow fails, or a site has no right setting."""
        lab, picks, passed = self.bench.lab, dict(lineup.picks), set[str]()
        try:
            while site := lab.next_site(
                self.config(Lineup(lineup.process, picks)), passed, self.bench.workflow_limit
            ):
                if not passed and self._has_drifted(site, lineup.process):
                    raise PromptError("it changes what goes into the first stage.")
                passed.add(site.id)
                if site.id in picks:
                    contest = RestrictedContest(
                        self.bench,
                        self.sites[site.id],
                        lineup.process,
                        self.references[site.id],
                        self.calls(site),
                    )
                    if (pick := settle(contest, picks[site.id])) is None:
                        cause = self.bench.trial(site, lineup.process, {}).problem
                        raise PromptError(f"in {site.label}, {cause}.")
                    picks[site.id] = pick
            problem = lab.finish().problem
            if not problem and lineup.process != self.bench.terms.start and picks.keys() - passed:
                problem = "it runs the stages in another way, so they could not be checked"
            return Lineup(lineup.process, picks, problem)
        except (PromptError, ServerLostError) as error:
            lab.stop()
            return Lineup(lineup.process, picks, error.message.rstrip("."))

    def verify(self, lineup: Lineup) -> Lineup:
        """Check every choice again after the models have been reloaded."""
        self.bench.lab.reload()
        return self.visit(lineup, lambda contest, pick: contest.uphold(pick))

    def calls(self, site: Site) -> int:
        """How many calls like the measured one a workflow makes."""
        if site.stage != "upscale" or site.id not in self.usage:
            return self.usage.get(site.id, Usage(1, 0)).calls
        own = self.usage[site.id]
        tiles = (
            u
            for key, u in self.usage.items()
            if key.startswith(f"upscale-{site.model}") and key not in self.sites
        )
        return round(own.calls * (1 + sum(usage.seconds for usage in tiles) / own.seconds))

    def config(self, lineup: Lineup) -> Config:
        return Config(lineup.process, self._rules(lineup.picks, lineup.process))

    def side(self, lineup: Lineup) -> Side:
        costs = (self.bench.search_cost(p.site, lineup.process, p.setting) for p in lineup.picks.values())
        return Side(self.config(lineup), sum(costs))

    def _rules(self, picks: dict[str, Pick], process: Setting) -> tuple[Rule, ...]:
        """Rules for other models stay. Under another process, they are checked again on first use."""
        present, new = self.bench.terms.present, [pick.rule for pick in picks.values()]
        old = [rule for rule in present.rules if not any(supersedes(other, rule) for other in new)]
        return (*new, *(rule if process == present.process else replace(rule, model="") for rule in old))

    def _has_drifted(self, site: Site, process: Setting) -> bool:
        """What comes before the first stage, the text encoder for one, has no reference of its own."""
        if process == self.bench.terms.start:
            self._usual_drift = site.drift
        return site.drift > _DRIFT + 2 * (self._usual_drift or 0)
