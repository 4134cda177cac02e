"""Raw records: what was acknowledged. Everything else is derived from them."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_PROJECT = "default"

RecordKind = Literal[
    "spans",  # an OTLP TracesData message with one resource and one trace
    "logs",  # an OTLP LogsData message with one resource and one trace
    "session",  # a LoggedSession as JSON
    "feedback",  # a Feedback as JSON
    "refresh",  # no payload: asks for the session to be derived again
]


@dataclass(slots=True)
class Record:
    project: str
    kind: RecordKind
    key: str
    """The trace id in hex for telemetry, otherwise the session id."""
    payload: bytes
    span_count: int = 0
    revision: int = 0
    """Arrival time in Unix nanoseconds, set by the writer. It rises with every record."""

    @property
    def is_telemetry(self) -> bool:
        return self.kind in ("spans", "logs")
