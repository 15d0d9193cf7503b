"""What set-up means for this folder: a new install, or an existing one brought into order."""

from pathlib import Path

from msgspec.structs import replace

from radtune.changes.entries import is_interrupted
from radtune.changes.plan import Stage, Step
from radtune.comfy.install import locate, tidy
from radtune.core.errors import BadInputError
from radtune.core.findings import Finding
from radtune.core.progress import Job
from radtune.machine.detect import Machine
from radtune.setup import advice, undoing
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.setup.fresh import propose_install
from radtune.setup.hard_links import plan_package_copy
from radtune.setup.moved import reattachment
from radtune.setup.planner import Proposal, propose
from radtune.setup.shared_models import share_models
from radtune.setup.sources import sources_for
from radtune.setup.staging import staged
from radtune.setup.vacancy import is_vacant
from radtune.setup.zluda_plan import wire_zluda


def propose_setup(picked: Path, machine: Machine, request: Request, job: Job) -> Proposal:
    recovered = undoing.recover(picked, allowed=request.may_recover)
    if is_vacant(folder := tidy(picked)):
        proposal = propose_install(folder, machine, sources_for(request), job)
    else:
        proposal = _propose_existing(folder, machine, request, job)
    if (request.extras or request.into_sdk) and proposal.setup.target.route != "zluda":
        raise BadInputError("MIOpen, hipBLASLt and the HIP SDK need connecting only on the ZLUDA route.")
    findings = [*advice.recovery(recovered), *proposal.findings]
    if proposal.setup.sdk_pack and (sdk := proposal.setup.target.sdk) and is_interrupted(Path(sdk.path)):
        message = f"An earlier copy into {sdk.path} was interrupted. Its files are restored before this one."
        findings.append(Finding("change-interrupted", "warning", message))
    return replace(proposal, findings=findings)


def _propose_existing(folder: Path, machine: Machine, request: Request, job: Job) -> Proposal:
    try:
        install = locate(folder)
    except BadInputError as error:
        raise BadInputError(f"{error.message} A new install needs an empty folder.") from error
    moved = reattachment(install)
    setup = examine(folder, machine, request, job, ask=not moved)
    sharing = (share_models(setup.install.code, request.models_from),) if request.models_from else ()
    steps: list[Step | Stage] = [moved] if moved else []
    if request.extras and setup.target.route == "zluda":
        wiring = wire_zluda(setup, pinned=False)
        setup, steps = wiring.expected, [*steps, *wiring.steps]
    proposal = (
        staged(setup, "Set-up", steps, afterwards=sharing) if steps else propose(setup, extra_steps=sharing)
    )
    if package_copy := plan_package_copy(install.root):
        return replace(proposal, plan=replace(proposal.plan, steps=(package_copy, *proposal.plan.steps)))
    return proposal
