"""A scriptable OpenAI-compatible model on loopback.

    with Model() as model:
        model.script({"score": 1}, "plain text", Failure(429, retry_after=0))  # the next answers, in order
        model.respond = lambda request: {"score": 0}                           # every answer after those
        Judge(model.settings())  or  Server(path, **model.server_settings())

An answer is a dict (sent as JSON), a string, a Text or a Failure. By default it is the simplest that fits the schema.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from steplens.evaluators.judge.settings import JudgeSettings
from tests.support.loopback import Loopback, QuietHandler


@dataclass
class Text:
    content: str | None
    finish_reason: str = "stop"
    tokens: tuple[int, int] | None = (100, 20)
    tool_calls: list | None = None


@dataclass
class Failure:
    status: int
    message: str = "it failed"
    param: str | None = None
    retry_after: float | str | None = None


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def instructions(self):
        return self.body["messages"][0]["content"]

    @property
    def content(self):
        return self.body["messages"][1]["content"]

    @property
    def schema(self):
        return json.JSONDecoder().raw_decode(self.instructions.rpartition("of this schema:\n")[2])[0]


def simplest(schema, root=None):
    """The first choice of every enumeration, empty lists, and so on."""
    root = root or schema
    if "$ref" in schema:
        return simplest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return simplest(schema["anyOf"][-1], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: simplest(each, root) for name, each in schema.get("properties", {}).items()}
    return {"string": "As the record shows.", "array": [], "boolean": True, "null": None}.get(schema["type"], 1)


class Model(Loopback):
    def __init__(self, name="mock-judge"):
        super().__init__(_Handler)
        self.url += "/v1"
        self.name = name
        self.requests: list[Request] = []
        self.respond = lambda request: simplest(request.schema)
        self.most_at_once = 0
        self._at_once = 0
        self._script = deque()
        self._lock = threading.Lock()

    def script(self, *answers):
        self._script.extend(answers)

    def settings(self, **settings):
        return JudgeSettings(**{"model": self.name, "base_url": self.url} | settings)

    def server_settings(self, **settings):
        """Keyword arguments for `Server`. Sessions count as quiet at once."""
        settings = {"model": self.name, "base_url": self.url, "quiet_seconds": 0} | settings
        return {f"judge_{name}": value for name, value in settings.items()}

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            scripted = [self._script.popleft()] if self._script else []
        try:
            return scripted[0] if scripted else self.respond(request)
        finally:
            with self._lock:
                self._at_once -= 1


class _Handler(QuietHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = self.server.answer(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        if isinstance(answer, Failure):
            error = {"message": answer.message, "type": "invalid_request_error", "param": answer.param}
            return self._send(answer.status, {"error": error}, answer.retry_after)
        if not isinstance(answer, Text):
            answer = Text(answer if isinstance(answer, str) else json.dumps(answer))
        message = {"role": "assistant", "content": answer.content}
        if answer.tool_calls:
            message["tool_calls"] = answer.tool_calls
        completion = {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
        }
        completion["choices"] = [{"index": 0, "message": message, "finish_reason": answer.finish_reason}]
        if answer.tokens:
            names = ("prompt_tokens", "completion_tokens", "total_tokens")
            completion["usage"] = dict(zip(names, (*answer.tokens, sum(answer.tokens)), strict=True))
        return self._send(200, completion)

    def _send(self, status, body, retry_after=None):
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(payload)
