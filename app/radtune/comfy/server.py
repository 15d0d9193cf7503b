"""A ComfyUI server that we started, on loopback."""

import math
import re
import socket
import time
from typing import Any

import requests
from msgspec import Struct

from radtune.core.errors import RadtuneError
from radtune.core.launch import Command
from radtune.core.processes import Child, last_line
from radtune.core.progress import Job

Graph = dict[str, dict[str, Any]]
_POLL_SECONDS = 0.05
_POLL_TIMEOUT_SECONDS = 3
_EXIT_TIMEOUT_SECONDS = 10.0  # HIP and ZLUDA can hang a process as it exits.
# A traceback that ComfyUI catches and logs starts in a function, and an uncaught one at main.py's top level.
_FATAL_TRACEBACK = re.compile(
    r'Traceback \(most recent call last\):\n[ |]*File ".*main\.py", line \d+, in <module>'
)
COMPILING = "Compilation is in progress"


class PromptError(RadtuneError):
    """A prompt failed, and the server may still be alive."""


class ServerLostError(RadtuneError):
    """The server crashed, or was stopped for taking too long."""


class Finished(Struct, frozen=True):
    seconds: float  # By the server's clock.
    outputs: dict[str, Any]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Client:
    """Talks to the ComfyUI that a child process serves on this port."""

    def __init__(self, child: Child, port: int, job: Job) -> None:
        self._child, self._job = child, job
        self._url = f"http://127.0.0.1:{port}/api"  # ComfyUI 0.50 deprecates the routes without this prefix.

    def wait_until_ready(self, timeout: float) -> None:
        self.await_answer("/system_stats", timeout, is_starting=True)

    def submit(self, graph: Graph) -> str:
        # With a client id, the server keeps track of the node that is running.
        answer = self.post("/prompt", {"prompt": graph, "client_id": "radtune"})
        if answer["node_errors"]:  # ComfyUI would run the other outputs, and leave these out.
            raise PromptError(f"ComfyUI refused the workflow: {_refusal(answer)}")
        return str(answer["prompt_id"])

    def outcome(self, prompt_id: str, timeout: float) -> Finished:
        (entry,) = self.await_answer(f"/history/{prompt_id}", timeout).values()
        events = dict(entry["status"]["messages"])
        if event := events.get("execution_error"):
            reason = event["exception_message"].strip().partition("\n")[0] or event["exception_type"]
            raise PromptError(f"{event['node_type']} failed: {reason}", "".join(event["traceback"]))
        if "execution_success" not in events:
            raise PromptError("The workflow was interrupted.")
        milliseconds = events["execution_success"]["timestamp"] - events["execution_start"]["timestamp"]
        return Finished(max(1, milliseconds) / 1000, entry["outputs"])

    def run(self, graph: Graph, timeout: float) -> Finished:
        return self.outcome(self.submit(graph), timeout)

    def get(self, path: str) -> Any:
        return self._exchange("GET", path)

    def post(self, path: str, body: object) -> Any:
        return self._exchange("POST", path, json=body)

    def stop(self) -> None:
        self._child.stop()

    def await_answer(
        self, path: str, timeout: float, compile_timeout: float = 0, *, is_starting: bool = False
    ) -> Any:
        """Ask until the answer is not empty. While ZLUDA is compiling, the longer limit holds.

        With is_starting, an HTTP error is a failure, and so is an uncaught exception followed by silence.
        """
        started, previous_output, exit_deadline = time.monotonic(), "", math.inf
        while (waited := time.monotonic() - started) < timeout or (
            waited < compile_timeout and COMPILING in last_line(self._child.output)
        ):
            if (exit_code := self._child.exit_code) is not None:
                raise self._lost(f"ended with exit code {exit_code}")
            if is_starting and (output := self._child.output) != previous_output:
                is_exiting = _FATAL_TRACEBACK.search(output) and COMPILING not in last_line(output)
                previous_output = output
                exit_deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS if is_exiting else math.inf
            if time.monotonic() > exit_deadline:
                raise self._lost("raised an exception and did not exit")
            try:
                response = self._request("GET", path, _POLL_TIMEOUT_SECONDS)
                if is_starting and not response.ok:
                    raise self._lost(f"answered {path} with HTTP status {response.status_code}")
                if answer := response.json():
                    return answer
            except requests.RequestException:
                pass  # Not listening yet, or busy in a call that holds the interpreter.
            self._job.sleep(_POLL_SECONDS)
        raise self._lost(f"did not finish within {timeout:.0f} seconds")

    def _exchange(self, method: str, path: str, **options: Any) -> Any:
        try:
            answer = self._request(method, path, 120, **options)
            if answer.status_code == requests.codes.bad_request:
                raise PromptError(f"ComfyUI refused the workflow: {_refusal(answer.json())}", answer.text)
            if not answer.ok:
                raise PromptError(f"ComfyUI could not answer {path}: {answer.reason}.", self._child.output)
            return answer.json() if answer.content else None
        except requests.RequestException as error:
            raise self._lost("stopped answering") from error

    def _request(self, method: str, path: str, timeout: float, **options: Any) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False  # The user's proxy must not be asked for our loopback port.
            return session.request(method, self._url + path, timeout=timeout, **options)

    def _lost(self, what: str) -> ServerLostError:
        self.stop()
        output = self._child.output
        return ServerLostError(f"ComfyUI {what}. Its last line was: {last_line(output)}", output)


def _refusal(body: dict[str, Any]) -> str:
    reasons = [
        f"{node['class_type']}: {error['message']} ({error['details'].partition(' not in ')[0][:200]})"
        for node in (body["node_errors"] or {}).values()
        for error in node["errors"]
    ]
    return "; ".join(reasons[:3]) or body["error"]["message"]


def start_server(command: Command, timeout: float, job: Job, *, exit_with_parent: bool = False) -> Client:
    port = free_port()
    argv = [
        *command.interpreter,
        str(command.main),
        *command.args,
        "--listen",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    child = Child(
        argv,
        command.env,
        command.cwd,
        empty_variables=command.empty_variables,
        exit_with_parent=exit_with_parent,
    )
    client = Client(child, port, job)
    try:
        client.wait_until_ready(timeout)
    except BaseException:
        client.stop()
        raise
    return client
