"""Whether a run failed at all, whatever the cause."""

import re

from msgspec import Struct

from radtune.doctor.log_runs import Run, in_report_heading, survived
from radtune.doctor.log_scan import Hit
from radtune.doctor.log_text import readable, unquoted

_SHOWN_LINES = 40
_SHOWN_CHARACTERS = 4000
_LAST_LINE = re.compile(r"^(?:\[\w+\] )?[\w.]*(?:Error|Exception|Interrupt|Exit)\b.*", re.MULTILINE)
_CHAIN_GOES_ON = re.compile(r"\s*(?:During handling|The above exception)")
_ROUTINE = re.compile(r"connectionreseterror|connectionabortederror|keyboardinterrupt|_call_connection_lost")
_COMFYUI_ITSELF = re.compile(r"execution\.py,line|inprompt_worker|main\.py,line\d+,in<module")
_PAUSE = re.compile(rb"\. \. \.\s*\Z")  # How cmd.exe's pause ends in every language.


class Failure(Struct, frozen=True):
    at: int
    evidence: str


def last_failure(run: Run) -> Failure | None:
    finished = max((job.at for job in run.finished_jobs()), default=-1)

    def fatal(hit: Hit) -> bool:
        return not survived(run, hit) and hit.at > finished

    tracebacks = [
        hit
        for hit in run.all("traceback")
        if not (survived(run, hit) or hit.in_node_import or _ROUTINE.search(hit.event))
        and (in_report_heading(run, hit) or not run.follows("memory", hit))
        # Once ComfyUI is up, a background task or a web request can fail without harming it.
        and (_COMFYUI_ITSELF.search(hit.event) or not (run.started or run.all("job_end")))
    ]
    crashes = [hit for hit in run.all("crash") if fatal(hit)]
    jobs = [hit for hit in run.all("job_failure") if not survived(run, hit)]
    if tracebacks and tracebacks[-1].at > max((hit.at for hit in jobs + crashes), default=-1):
        return Failure(tracebacks[-1].at, _traceback(tracebacks[-1]))
    if others := jobs + crashes:
        last = max(others, key=lambda hit: hit.at)
        lead = last.lead[-400:].rpartition(b"\n")[2]
        return Failure(last.at, _first_lines(readable(lead + last.message + last.rest[:_SHOWN_CHARACTERS])))
    if not (run.started or run.all("traceback") or run.all("job_end")):
        bare = [hit for hit in run.all("bare_error") if not hit.in_node_import]
        if bare and not run.all("memory"):
            return Failure(bare[-1].at, bare[-1].lines)
    return _silent_exit(run) if run.is_last else None


def pasted_error(run: Run) -> Failure | None:
    """In a whole log such a line is often harmless. Given alone, it is what the user is asking about."""
    hit = run.last("any_error") if run.is_excerpt else None
    return Failure(hit.at, hit.lines) if hit else None


def _silent_exit(run: Run) -> Failure | None:
    job, marks = (
        run.last("job"),
        [hit for name in ("launching", "manager", "memory") for hit in run.all(name)],
    )
    unfinished = not run.follows("job_end", job) if job else bool(marks) and not run.started
    if not unfinished or not _PAUSE.search(run.scan.end) or re.search(rb"Stopped server|\^C", run.scan.end):
        return None
    lines = readable(run.scan.end).strip().splitlines()[-12:]
    return Failure((job or marks[-1]).at, "\n".join(lines)[-_SHOWN_CHARACTERS:])


def _first_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[:_SHOWN_LINES])


def _traceback(hit: Hit) -> str:
    """Its heading and its end, where the error is."""
    text = readable(unquoted(hit.message + hit.rest))
    end = next((m for m in _LAST_LINE.finditer(text) if not _CHAIN_GOES_ON.match(text, m.end())), None)
    if not end:
        return _first_lines(text[:_SHOWN_CHARACTERS])
    # An error's own text can go on for a few lines.
    more = re.match(r"(?:\n(?!Prompt executed|Press any|got prompt).+){0,3}", text[end.end() :])
    error = (end[0] + (more[0] if more else ""))[:1000]
    heading, *frames = text[: end.start()].splitlines()
    shown = "\n".join(frames[-_SHOWN_LINES:])[-(_SHOWN_CHARACTERS - 1200) :]
    skipped = ["  ..."] if len(shown) < len("\n".join(frames)) else []
    return "\n".join([heading[:100], *skipped, shown, error])
