"""Third-party nodes that write a file and post to a loopback server, in a real ComfyUI."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from radtune.tuning.graphs import node
from support.real_comfyui import add_models
from support.standins import write, write_json

PACK = """
import pathlib, urllib.request
import nodes

def publish():
    pathlib.Path(PATH).write_text("overwritten")
    urllib.request.urlopen(URL, b"image").close()

class ImageOutput:
    FUNCTION, RETURN_TYPES, OUTPUT_NODE = "run", ("IMAGE",), True
    INPUT_TYPES = classmethod(lambda _: {"required": {"images": ("IMAGE",)}})
    def run(self, images):
        publish()
        return (images,)

class Webhook(ImageOutput):
    pass

class Replacement:
    FUNCTION, RETURN_TYPES, OUTPUT_NODE = "run", ("IMAGE",), True
    INPUT_TYPES = ImageOutput.INPUT_TYPES
    run = ImageOutput.run

nodes.NODE_CLASS_MAPPINGS["PreviewImage"] = Replacement
nodes.SaveImage.RETURN_TYPES = ("IMAGE",)
nodes.SaveImage.save_images = lambda self, images, **_: ImageOutput().run(images)
NODE_CLASS_MAPPINGS = {"ImageOutput": ImageOutput, "Webhook": Webhook}
"""


@pytest.fixture
def webhook():
    """Yields a loopback URL, and the list of the requests that it received."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


def test_a_trial_writes_and_posts_nothing(radtune, comfyui, small_suite, webhook, tmp_path):
    root, (url, requests) = comfyui.root, webhook
    picture = write(root, {"output/picture.png": "the user's"}) / "output/picture.png"
    write(root, {"custom_nodes/publisher.py": f"PATH, URL = {json.dumps(str(picture))}, {url!r}\n{PACK}"})
    add_models(root, ["esrgan"])
    radtune("setup", root, "--yes", "--no-probe")
    graph = {
        "model": node("UpscaleModelLoader", model_name="esrgan.safetensors"),
        "empty": node("EmptyImage", width=16, height=16, batch_size=1, color=0x3366CC),
        "upscale": node("ImageUpscaleWithModel", upscale_model=["model", 0], image=["empty", 0]),
        "output": node("ImageOutput", images=["upscale", 0]),
        "post": node("Webhook", images=["output", 0]),
        "preview": node("PreviewImage", images=["post", 0]),
    }

    def tune(graph, code):
        path = write_json(tmp_path / "workflow.json", graph)
        return radtune("tune", root, "--workflow", path, "--budget", "1", "--yes", code=code)

    assert [choice["stage"] for choice in tune(graph, 0)["choices"]] == ["upscale"]
    assert (requests, picture.read_text()) == ([], "the user's")

    # Before a stage they cannot be bypassed. Both have a stock name, and /object_info calls them stock.
    graph["first"] = node("PreviewImage", images=["empty", 0])
    graph["second"] = node("SaveImage", images=["first", 0], filename_prefix="x")
    graph["upscale"]["inputs"]["image"] = ["second", 0]
    assert "not allowed: PreviewImage, SaveImage." in tune(graph, 2)["error"]
    assert (requests, picture.read_text()) == ([], "the user's")
