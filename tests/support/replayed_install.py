"""A stand-in ROCm install that the real tuner can run on. Its times and images are made up."""

import contextlib
from unittest import mock

import msgspec
from msgspec.structs import replace
from PIL import Image, ImageDraw

from radtune.comfy.server import PromptError
from radtune.core.progress import Job
from radtune.machine.detect import detect
from radtune.setup.choices import Request
from radtune.setup.examine import examine
from radtune.tuning import tuner
from radtune.tuning.graphs import NodeType, node
from radtune.tuning.previews import draft_names, drafts_folder
from radtune.tuning.store import save_result
from support import standins
from support.replay import Replay, site

SITES = [
    replace(site("sampling", attention="sub_quad pytorch"), family="SD15"),
    site("vae_decode", dtype="fp32 fp16 bf16"),
    site("upscale"),
]
BLACK = "it gave values that are not numbers, which show as a black image"
WRONG = "its image is wrong: off by 31.0% overall and 88.4% in the worst part"
STOCK_NODES = {
    "Checkpoint": {"output": ["MODEL"]},
    "Render": {"output": ["IMAGE"]},
    "SaveImage": {"output_node": True},
}
CUSTOM_NODES = {
    "Glow": {"output": ["IMAGE"]},
    "Webhook": {"output": ["IMAGE"], "output_node": True},
    "Sampler & <b>preview": {"output": ["IMAGE"], "output_node": True},
}


def make_graph(model="a", renderer="Render", *filters):
    """A workflow whose call sites belong to `model`. Each of `filters` processes the image in turn."""
    graph = {
        "0": node("Checkpoint", name=f"{model}.safetensors"),
        "1": node(renderer, model=["0", 0]),
    }
    for node_type in (*filters, "SaveImage"):
        graph[str(len(graph))] = node(node_type, image=[str(len(graph) - 1), 0])
    return graph


def usual_seconds(stage, knobs):
    on = knobs["library"] == "on"
    if stage == "sampling":
        return (6.1 if knobs["attention"] == "pytorch" else 8.4) * (1.3 if on else 1), 12
    if stage == "vae_decode":
        return 1.1 if knobs["dtype"] == "bf16" else 2.3, 3
    return (1.9, 7) if on else (6.2, 6.5)


def usual_fault(stage, knobs):
    if stage == "vae_decode":
        return WRONG if knobs["library"] == "on" else BLACK if knobs["dtype"] == "fp16" else None
    return None


def drawing(problem=None):
    image = Image.new("RGB", (240, 240), "black" if problem == BLACK else "#8ec9f0")
    if problem != BLACK:
        pen = ImageDraw.Draw(image)
        pen.ellipse((150, 30, 200, 80), "#ffd75e")
        pen.polygon([(-20, 240), (80, 90), (140, 180), (180, 140), (260, 240)], "#3f7d4e")
        for top in range(0, 240, 24) if problem else ():
            pen.rectangle((top * 7 % 120, top, 240, top + 10), "#e02fd0")
    return image


class ReplayedInstall:
    """Set seconds and fault as for Replay. Before each call of a stage, meddle(site, job) is called."""

    def __init__(self, folder):
        self.root = standins.install(folder / "ComfyUI-ROCm", torch="2.13.0+rocm10.0.0", hip="7.14")
        self.machine = detect(standins.write_json(folder / "machine.json", standins.gaming_pc()))
        self.seconds, self.fault, self.meddle = usual_seconds, usual_fault, lambda site, job: None
        self.replaced_nodes, self.missing_models = set(), set()
        self.executed_nodes, self.executed_models = set(), set()
        standins.write(self.root, {"nodes.py": "".join(f'"{name}": 0,\n' for name in STOCK_NODES)})

    @contextlib.contextmanager
    def replaying(self):
        with (
            mock.patch("radtune.tuning.tuner.Lab", lambda _commands, _limit, job: self._lab(job)),
            mock.patch("radtune.tuning.workloads.require_space"),
            mock.patch("radtune.tuning.logbook.Logbook._note"),  # Two writes to disk for each trial.
        ):
            yield self

    def setup(self):
        return examine(self.root, self.machine, Request(), Job())

    def update_torch(self):
        path = next(self.root.glob("venv/**/torch/version.py"))
        path.write_text(path.read_text().replace("2.13.0", "2.14.0"))

    def update_comfyui(self):
        standins.write(self.root, {"comfyui_version.py": '__version__ = "0.34.0"'})

    def tune(self, **task):
        return tuner.tune(self.setup(), tuner.Task(**{"budget": 600, **task}), Job())

    def zluda_twin(self, result, slower=1.4):
        """Another install, whose one run took so many times as long."""
        root = standins.comfyui_code(self.root.with_name("ComfyUI-Zluda"))
        choices = [replace(c, after=[seconds * slower for seconds in c.after]) for c in result.choices]
        after = replace(result.after, seconds=[seconds * slower for seconds in result.after.seconds])
        versions = result.versions | {"PyTorch": "2.7.0+cu118", "HIP": "6.2", "ZLUDA": "3.9.5"}
        save_result(root, replace(result, choices=choices, after=after, versions=versions))
        return root

    def _lab(self, job):
        self.lab = _Lab(self, job)
        return contextlib.nullcontext(self.lab)


class _Lab(Replay):
    def __init__(self, install, job):
        super().__init__(SITES, install.seconds, install.fault, noise=0.02)
        self._install, self._job, self.graph = install, job, {}

    def write_model(self, name):
        pass

    def node_types(self, kinds):
        third_party = {*CUSTOM_NODES, *self._install.replaced_nodes}
        infos = STOCK_NODES | CUSTOM_NODES
        return {k: msgspec.convert(infos[k] | {"is_third_party": k in third_party}, NodeType) for k in kinds}

    def next_site(self, config, passed, limit):
        model = self.graph["0"]["inputs"]["name"] if "0" in self.graph else "built-in"
        if model in self._install.missing_models:
            raise PromptError(f"ComfyUI refused the workflow: {model} is missing.")
        self._install.executed_nodes.update(n["class_type"] for n in self.graph.values())
        self._install.executed_models.add(model)
        if model != "built-in":
            self.sites = [replace(s, architecture=model, model=model) for s in SITES]
        return super().next_site(config, passed, limit)

    def setting_under(self, rules, site=None):
        architecture = (site or self.paused).architecture
        return super().setting_under([r for r in rules if r.architecture in ("", architecture)], site)

    def describe(self, process):
        stamp = {"torch": next(self._install.root.glob("venv/**/torch/version.py")).read_text().split("'")[1]}
        stages = [site.stage for site in SITES]
        return replace(super().describe(process), stages=stages, stamp=stamp, memory_bytes=6 * 2**30)

    def finish(self):
        return replace(super().finish(), peak_bytes=9 * 2**30)

    def attempt(self, site, setting, purpose, limits):
        self._install.meddle(site, self._job)
        self._job.check()
        run = super().attempt(site, setting, purpose, limits)
        names, folder = draft_names(site.id, self.process, setting), drafts_folder(self._install.root)
        folder.mkdir(exist_ok=True)
        for outcome in ["wrong"] if run.problem else {"right", purpose} & names.keys():
            if not (folder / names[outcome]).exists():
                drawing(run.problem).save(folder / names[outcome], compress_level=1)
        return replace(run, peak_bytes=int((5.2 if setting else 7.4) * 2**30))
