"""Run the probe as the present launcher would start ComfyUI, faults included."""

import contextlib

from msgspec.structs import replace

from radtune.catalog import routes
from radtune.comfy.runtime import python_options
from radtune.core.errors import CancelledError, RadtuneError, explain
from radtune.core.launch import Command
from radtune.core.progress import Job
from radtune.doctor.log_verdict import Known, judge_log
from radtune.doctor.observation import ProbeFacts
from radtune.doctor.patient import Patient
from radtune.launcher.read import known_args, known_env
from radtune.setup.examine import Setup
from radtune.setup.planner import propose
from radtune.setup.probe import answer_in, run_probe

_KEPT_OUTPUT = 8000


def probe_facts(patient: Patient, meant: Setup, known: Known, job: Job) -> ProbeFacts:
    limit = routes.route(meant.target.route).first_run_limit_seconds
    try:
        command = _as_launched(patient, meant)
        command = replace(command, interpreter=(*command.interpreter, "-B"))
        return ProbeFacts(answer=run_probe(command, meant, limit, job))
    except CancelledError:
        raise
    except OSError as error:
        return ProbeFacts(failure=explain(error).message)
    except RadtuneError as error:
        facts = ProbeFacts(failure=error.message, output=error.details[-_KEPT_OUTPUT:])
        with contextlib.suppress(RadtuneError):  # It may have printed nothing.
            facts = replace(facts, verdict=judge_log(error.details, known), answer=answer_in(error.details))
        return facts


def _as_launched(patient: Patient, meant: Setup) -> Command:
    reading, install = patient.reading, patient.install
    if not (reading and reading.starts_comfyui):
        return propose(meant).command
    wrapper = (str(patient.zluda.program), "--") if reading.via_zluda and patient.zluda else ()
    env = known_env(reading)
    # ComfyUI turns this flag into the variables, before it imports torch.
    if device := patient.runtime.flags.value_of("--cuda-device", known_args(reading)):
        env |= dict.fromkeys(("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"), device)
    interpreter = (*wrapper, str(patient.runtime.python), *python_options(install))
    return Command(interpreter, install.code / "main.py", (), env, install.root, reading.empty_variables)
