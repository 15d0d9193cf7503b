"""Start an install from its launcher and run one workflow: generate_picture.py INSTALL WORKFLOW."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from radtune.comfy.install import locate
from radtune.comfy.server import Client, free_port
from radtune.core.processes import Child
from radtune.core.progress import Job

_TIMEOUT_SECONDS = 600


@contextlib.contextmanager
def serving(argv: Sequence[str | Path], root: Path) -> Iterator[tuple[Client, Child]]:
    port = free_port()
    with Child([*map(str, argv), "--port", str(port), "--disable-api-nodes"], cwd=root) as child:
        client = Client(child, port, Job())
        client.wait_until_ready(_TIMEOUT_SECONDS)
        yield client, child


def launched(root: Path) -> contextlib.AbstractContextManager[tuple[Client, Child]]:
    launcher = locate(root).launcher
    bat = ["cmd", "/d", "/c", launcher.name, "--disable-auto-launch"]
    return serving(bat if launcher.suffix == ".bat" else [launcher], root)


def main() -> None:
    install, workflow = map(Path, sys.argv[1:])
    with launched(install) as (client, _):
        outputs = client.run(json.loads(workflow.read_bytes()), _TIMEOUT_SECONDS).outputs
    for image in outputs["save"]["images"]:
        print(f"The tuned ComfyUI made this picture: {install / 'output' / image['filename']}")


if __name__ == "__main__":
    main()
