"""Where each start of ComfyUI begins and ends in a log, and what it said about itself."""

import itertools
import re
import sys

from msgspec import Struct

from radtune.doctor.log_scan import Hit, Scan

# A start passes these in order, so meeting an earlier one again means a new start.
_STAGES = ("updating", "launching", "manager", "memory", "ready", "job")
_REPEATING = {"updating", "ready", "job"}


class Run(Struct, frozen=True):
    scan: Scan
    start: int
    end: int

    def holds(self, hit: Hit) -> bool:
        return self.start <= hit.at < self.end

    def all(self, landmark: str) -> list[Hit]:
        return [hit for hit in self.scan.landmarks(landmark) if self.holds(hit)]

    def last(self, landmark: str) -> Hit | None:
        return next(reversed(self.all(landmark)), None)

    def follows(self, landmark: str, hit: Hit) -> bool:
        return any(later.at > hit.at for later in self.all(landmark))

    def read(self, landmark: str, pattern: str) -> str | None:
        """The pattern's group, in the squeezed text from the last such landmark where it fits."""
        matches = (re.match(pattern, hit.after) for hit in reversed(self.all(landmark)))
        return next((match[1] for match in matches if match), None)

    @property
    def started(self) -> bool:
        return bool(self.all("ready") or self.all("job"))

    @property
    def is_excerpt(self) -> bool:
        """The whole log has no line of a start or a job, as when only a message was pasted."""
        return not any(map(self.scan.landmarks, (*_STAGES, "job_end")))

    @property
    def is_last(self) -> bool:
        return not any(hit.at >= self.end for stage in _STAGES for hit in self.scan.landmarks(stage))

    def finished_jobs(self) -> list[Hit]:
        """ComfyUI prints the same closing line after a job that failed."""
        return [hit for hit in self.all("job_end") if not self._failed(hit)]

    def _failed(self, job_end: Hit) -> bool:
        previous = max((hit.at for hit in self.all("job_end") if hit.at < job_end.at), default=-1)
        return any(previous < failure.at < job_end.at for failure in self.all("job_failure"))


def split_runs(scan: Scan) -> list[Run]:
    marks = sorted((hit.at, stage) for stage, name in enumerate(_STAGES) for hit in scan.landmarks(name))
    exits = [hit.at + 1 for hit in scan.landmarks("exit")]
    # ComfyUI's error report puts the failure above the log of the start that led to it.
    starts = {0, *exits, *(hit.at for hit in scan.landmarks("report"))}
    for (previous_at, previous), (at, stage) in itertools.pairwise(marks):
        again = stage < previous or (stage == previous and _STAGES[stage] not in _REPEATING)
        if again and not any(previous_at < start <= at for start in starts):
            starts.add(at)
    return [Run(scan, start, end) for start, end in itertools.pairwise([*sorted(starts), sys.maxsize])]


def in_report_heading(run: Run, hit: Hit) -> bool:
    report, logs = run.last("report"), run.last("report_logs")
    return report is not None and (logs is None or hit.at < logs.at)


def survived(run: Run, hit: Hit) -> bool:
    return run.follows("ready", hit) and not in_report_heading(run, hit)
