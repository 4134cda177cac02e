"""Loads the captured telemetry of real frameworks, and checks sessions against what the scripts really did."""

import json
from dataclasses import dataclass
from pathlib import Path

from steplens.ingest.otlp.decode import decode_logs, decode_spans
from steplens.ingest.otlp.json import as_protobuf

CAPTURES = Path(__file__).parent.parent / "captures"
NAMES = sorted(path.parent.name for path in CAPTURES.glob("*/expected.json"))


@dataclass
class Request:
    signal: str
    """`traces` or `logs`."""
    content_type: str
    body: bytes


@dataclass
class Capture:
    name: str
    requests: list[Request]
    expected: dict

    def traces(self):
        """Each export of spans, as protobuf."""
        return [
            as_protobuf("spans", request.body, []) if request.content_type == "application/json" else request.body
            for request in self.requests
            if request.signal == "traces"
        ]

    def spans(self):
        return [span for body in self.traces() for span in decode_spans(body)]

    def logs(self):
        return [log for request in self.requests if request.signal == "logs" for log in decode_logs(request.body)]

    def lacks(self, field):
        return any(note.startswith(f"{field}:") for note in self.expected["not_in_spans"])


def load_capture(name, folder=CAPTURES):
    requests = []
    for path in sorted((folder / name).glob("[0-9]*")):
        _, signal, encoding = path.name.split(".")
        content_type = "application/json" if encoding == "json" else "application/x-protobuf"
        requests.append(Request(signal, content_type, path.read_bytes()))
    return Capture(name, requests, json.loads((folder / name / "expected.json").read_text(encoding="utf-8")))


def check_interactions(capture, interactions):
    """Assert that interactions (dicts, as the API or `dataclasses.asdict` gives them) are the expected ones.

    Where the set-up names no session, pass those of all its sessions, earliest first.
    """
    wanted = capture.expected["interactions"]
    found = [_observed(actual, expected) for actual, expected in zip(interactions, wanted, strict=False)]
    found += interactions[len(wanted) :]
    for number, (actual, expected) in enumerate(zip(found, wanted, strict=False)):
        assert actual == _visible(capture, expected), f"{capture.name}, #{number}: {actual} is not {expected}"
    assert len(found) == len(wanted), f"{capture.name}: {len(found)} interactions, not {len(wanted)}"


def _visible(capture, expected):
    """The truth, with what the instrumentation never sends left blank."""
    blanks = {"input": "", "output": "", "planning": None, "arguments": None}
    visible = expected | {field: blank for field, blank in blanks.items() if field in expected and capture.lacks(field)}
    if "tool_response_contains" in expected and capture.lacks("tool_response"):
        visible["tool_response_contains"] = None
    return visible


def _observed(actual, expected):
    """An interaction in the terms of expected.json."""
    observed = {field: actual.get(field) for field in expected}
    if "planning" in expected:
        observed["planning"] = actual["output"] or None
    if "tool_response_contains" in expected:
        response, part = actual.get("tool_response"), expected["tool_response_contains"]
        observed["tool_response_contains"] = part if part and response and part in response else response
    return observed
