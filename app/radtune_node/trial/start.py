"""Turn this ComfyUI into a trial: our nodes, our routes, and an end together with Radtune."""

import asyncio
import contextlib
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any

import psutil
from aiohttp import web
from server import PromptServer

from . import nodes, offers
from .origins import find_third_party_types
from .session import Session

_LONG_POLL_STEPS, _STEP_SECONDS = 20, 0.025


def start_trial(owner_pid: int, scratch: Path) -> dict[str, type]:
    threading.Thread(target=_end_with, args=(owner_pid, scratch), daemon=True).start()
    server = PromptServer.instance
    session = Session(scratch, lambda: server.last_node_id)

    async def describe(_: Any) -> Any:
        return web.json_response({**offers.describe_process(), "stages": sorted(session.stages)})

    async def list_third_party_types(request: Any) -> Any:
        return web.json_response(find_third_party_types((await request.json())["node_types"]))

    async def order(request: Any) -> Any:
        return web.json_response(session.take(await request.json()))

    async def event(_: Any) -> Any:
        """Held open, since frequent requests would disturb the timing."""
        for _ in range(_LONG_POLL_STEPS):
            if session.event:
                return web.json_response(session.event)
            if not (server.prompt_queue.get_tasks_remaining() or server.prompt_queue.flags):
                return web.json_response({"idle": True})
            with server.prompt_queue.not_empty:  # A worker that was busy when /free came has missed its call.
                if server.prompt_queue.flags:
                    server.prompt_queue.not_empty.notify()
            await asyncio.sleep(_STEP_SECONDS)
        return web.json_response({})

    server.routes.get("/radtune/describe")(describe)
    server.routes.post("/radtune/third_party")(list_third_party_types)
    server.routes.post("/radtune/order")(order)
    server.routes.get("/radtune/event")(event)
    nodes.Sink.receive, nodes.WriteModel.folder = session.pictures.append, scratch / "models"
    return {f"Radtune{node.__name__}": node for node in (nodes.WriteModel, nodes.Prompt, nodes.Sink)}


def _end_with(owner_pid: int, scratch: Path) -> None:
    """A Radtune that is killed must not leave a ComfyUI behind, holding the GPU, nor its scratch files."""
    marker = scratch / f"owner-{owner_pid}"
    marker.touch()
    with contextlib.suppress(psutil.NoSuchProcess):
        owner = psutil.Process(owner_pid)
        while owner.is_running() and (os.name == "nt" or owner.status() != psutil.STATUS_ZOMBIE):
            time.sleep(1)
    if marker.exists():  # Otherwise a new run has replaced the directory.
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
