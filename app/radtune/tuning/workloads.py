"""Get a lab ready to run a built-in suite, or the user's workflow."""

from radtune.catalog.tuning import tuning_table
from radtune.core.files import require_space
from radtune.core.progress import Job
from radtune.tuning.graphs import disarm, suite_graph, suite_models, suite_title
from radtune.tuning.lab import Lab
from radtune.tuning.records import Description
from radtune.tuning.results import OWN_WORKLOAD
from radtune.tuning.scratch import Scratch
from radtune.tuning.workflow import Workflow


def load_suite(lab: Lab, scratch: Scratch, found: Description, budget: float, job: Job) -> str:
    suite = tuning_table().suite_for(gpu=found.gpu, vram_bytes=found.memory_bytes, budget=budget)
    require_space(scratch.folder, int(suite.scratch_gib * 2**30), "hold the benchmark's models")
    for name in suite_models(suite):
        job.report("Making the test models")
        lab.write_model(name)
    lab.graph = suite_graph(suite)
    return suite_title(suite)


def load_workflow(lab: Lab, workflow: Workflow) -> str:
    lab.graph = disarm(workflow, lab.node_types({node["class_type"] for node in workflow.graph.values()}))
    return OWN_WORKLOAD
