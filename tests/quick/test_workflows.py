import json
import os
from pathlib import Path

import pytest

from radtune.core.errors import BadInputError
from radtune.tuning.graphs import NodeType, disarm, node
from radtune.tuning.workflow import MAX_NODES, ConsentRequiredError, Workflow, open_workflow, recent_workflow
from support.standins import png, write

GRAPH = {
    "1": node("LoadImage", image="café.png"),
    "2": node("Glow", image=["1", 0], model="glow.safetensors"),
    "3": node("SaveImage", images=["2", 0], filename_prefix="x"),
}
TEXT = json.dumps(GRAPH, ensure_ascii=False, indent=1)
TYPES = {
    "LoadImage": NodeType(["IMAGE"]),
    "Loader": NodeType(["MODEL"]),
    "Glow": NodeType(["IMAGE"]),
    "SaveImage": NodeType(["IMAGE"], output_node=True, is_third_party=False),
    "VideoCrop": NodeType(["IMAGE"], output_node=True, is_third_party=False),
    "Empty": NodeType(["LATENT"]),
    "SampleAndSave": NodeType(output_node=True),
    "SaveAndPass": NodeType(["STRING", "IMAGE"], output_node=True),
    "ShowText": NodeType(["STRING"], output_node=True),
    "EfficientSampler": NodeType(["LATENT"], output_node=True),
    "Paid": NodeType(["IMAGE"], api_node=True),
}


@pytest.fixture
def code(tmp_path):
    files = {
        "nodes.py": 'NODE_CLASS_MAPPINGS = {\n    "SaveImage": SaveImage,\n}',
        "comfy_extras/nodes_images.py": 'io.Schema(node_id="LoadImage", category="Glow")\nnode_id="Crop"\nx',
        "comfy_api_nodes/nodes_shop.py": 'node_id="Paid",\nnode_id = "Cloud"\nx = 1',
    }
    return write(tmp_path / "ComfyUI", files)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "png", "zipped png", "wrapped"])
def test_a_workflow_reads_the_same_however_it_was_saved(code, tmp_path, encoding):
    path = tmp_path / "Flow.JSON"
    if "png" in encoding:
        png(path, zipped="zipped" in encoding, prompt=TEXT, workflow='{"nodes": []}')
    elif encoding == "wrapped":
        path.write_text(
            json.dumps({"prompt": {k: n | {"is_changed": [float("nan")]} for k, n in GRAPH.items()}})
        )
    else:
        path.write_text(TEXT, encoding, newline="\r\n")
    workflow = open_workflow(path, code)
    assert (workflow.graph, workflow.custom, workflow.summary[1]) == (
        GRAPH,
        ["Glow"],
        "Models: glow.safetensors",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"nodes": [], "links": []}', r"editor's format.*Export \(API\)"),
        ('{"1": {"inputs": {}}}', "not a complete ComfyUI workflow"),
        ("[]", "not a complete"),
        ("", "nor valid JSON"),
        ("[" * 200_000, "nor valid JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0", "cannot be read"),
        (json.dumps({"1": node("Paid")}), r"paid online service \(Paid\)"),
        (json.dumps({"1": node("Cloud"), "2": node("Crop")}), r"paid online service \(Cloud\)"),
        (json.dumps({n: node("A") for n in range(MAX_NODES + 1)}), "more than 5,000 nodes"),
    ],
    ids=range(9),
)
def test_what_cannot_be_run_is_refused_with_its_cause(code, tmp_path, content, message):
    with pytest.raises(BadInputError, match=message):
        open_workflow(write(tmp_path, {"flow": content}) / "flow", code)


def test_the_default_is_the_newest_image_that_can_be_run(code, tmp_path):
    output = tmp_path / "output"
    assert recent_workflow(output, code) is None
    images = [
        png(output / "old.png", prompt=TEXT),
        png(output / "2027/wanted.PNG", prompt=TEXT),
        png(output / "paid.png", prompt=json.dumps({"1": node("Paid")})),
        png(output / "edited.png"),
    ]
    for age, image in enumerate(images):
        os.utime(image, (1e9 + age, 1e9 + age))
    assert recent_workflow(output, code).source == images[1]


def disarm_graph(graph, types=TYPES, allowed_nodes=()):
    return disarm(Workflow(Path(), graph, [], is_chosen=True, allowed_nodes=allowed_nodes), types)


def test_output_nodes_after_the_last_stage_are_bypassed():
    graph = GRAPH | {
        "3": node("SaveImage", images=["6", 1]),
        "4": node("SaveAndPass", images=["2", 0], path="D:\\mine"),
        "5": node("ShowText", text=["4", 0]),
        "6": node("SaveAndPass", images=["4", 1]),
        "8": node("Paid"),
    }
    safe = disarm_graph(graph)
    assert [key for key in safe if key in graph] == ["1", "2"]
    assert [n["inputs"]["value"] for key, n in safe.items() if key not in graph] == [["2", 0]] * 3


@pytest.mark.parametrize(
    "change",
    [
        {"4": node("SaveAndPass", images=["1", 0]), "2": node("Glow", image=["4", 1])},
        {"4": node("ShowText", text="a"), "2": node("Glow", image=["1", 0], text=["4", 0])},
        {"4": node("SaveAndPass", prompt="a"), "3": node("SaveImage", images=["4", 1])},
        {"4": node("SaveAndPass", images=["2", 0], upscaler="4x.pth")},
        {"4": node("EfficientSampler", model=["5", 0], latent=["6", 0])},
        {"4": node("SampleAndSave", model=["5", 0], latent=["6", 0])},
    ],
    ids=["feeds a node", "gives text", "makes the image", "names a model", "samples", "samples and saves"],
)
def test_an_output_node_that_cannot_be_bypassed_runs_only_if_allowed(change):
    graph, node_type = GRAPH | {"5": node("Loader"), "6": node("Empty")} | change, change["4"]["class_type"]
    with pytest.raises(ConsentRequiredError) as raised:
        disarm_graph(graph)
    assert raised.value.node_types == [node_type]
    assert disarm_graph(graph, allowed_nodes=(node_type,))["4"] == graph["4"]


def test_a_stock_output_node_that_feeds_another_node_is_kept_without_a_question():
    graph = GRAPH | {"4": node("VideoCrop", video=["1", 0]), "2": node("Glow", image=["4", 0])}
    assert [key for key in disarm_graph(graph) if key in graph] == ["1", "2", "4"]


def test_a_cycle_of_output_nodes_runs_none_of_them():
    with pytest.raises(ConsentRequiredError):
        disarm_graph({"1": node("SaveAndPass", images=["2", 1]), "2": node("SaveAndPass", images=["1", 1])})


def test_a_switch_before_the_save_hides_nothing():
    safe = disarm_graph(GRAPH | {"2": node("Switch", on_true=["1", 0])}, TYPES | {"Switch": NodeType(["*"])})
    assert list(safe) == ["1", "2", "radtune 3 0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"1": node("Paid")}, "paid online service"),
        ({"1": node("Gone")}, "lacks nodes that the workflow uses: Gone"),
        ({"2": node("Glow", image=["9", 0])}, "Glow has no source for image"),
        ({"3": node("Glow", image=["2", 0])}, "saves or shows no image"),
    ],
)
def test_a_workflow_that_cannot_be_made_safe_is_refused(change, message):
    with pytest.raises(BadInputError, match=message):
        disarm_graph(GRAPH | change)
