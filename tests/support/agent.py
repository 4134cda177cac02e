"""A scriptable agent on loopback, and the API calls that evaluation tests repeat."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.loopback import Loopback, QuietHandler
from tests.support.waiting import until


@dataclass
class Call:
    path: str
    headers: dict
    inputs: object


@dataclass
class Reply:
    body: object = ""
    """Text, bytes, a value to send as JSON, or an iterator of bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Agent(Loopback):
    """By default it repeats the message. Clearing `open` holds every call that follows."""

    def __init__(self, respond=lambda call: call.inputs["message"]):
        super().__init__(_Handler)
        self.respond, self.calls, self.open = respond, [], threading.Event()
        self.open.set()

    def __exit__(self, *_):
        self.open.set()
        super().__exit__()


class _Handler(QuietHandler):
    def do_POST(self):
        agent, inputs = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        agent.calls.append(call := Call(self.path, {k.lower(): v for k, v in self.headers.items()}, inputs))
        agent.open.wait()
        reply = agent.respond(call)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body, kind = reply.body, "text/plain"
        if isinstance(body, dict | list):
            body, kind = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in ({"content-type": kind} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines([body] if isinstance(body, bytes) else body)


def echo_cases(count):
    return [{"inputs": {"message": f"word {n}"}, "expected_output": f"word {n}"} for n in range(count)]


def make_set(client, agent, cases=(), **fields):
    """`agent` is a URL or the fields of a config. Returns the set's path."""
    agent = {"name": "agent"} | ({"url": agent} if isinstance(agent, str) else agent)
    agent_id = client.request("POST", "/v1/agent_configs", agent).json()["id"]
    made = client.request("POST", "/v1/evaluation_sets", {"name": "set", "agent_config_id": agent_id} | fields).json()
    path = f"/v1/evaluation_sets/{made['id']}"
    client.request("POST", f"{path}/cases", list(cases))
    return path


def start(client, path, **options):
    """Returns the run's path."""
    return f"/v1/evaluation_results/{client.request('POST', f'{path}/run', options).json()['id']}"


def summary(client, run):
    return client.request("GET", f"{run}/summary").json()


def finished(client, run):
    until(lambda: summary(client, run)["run_status"] != "RUNNING")
    return client.request("GET", run).json()
