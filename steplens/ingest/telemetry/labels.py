"""A session's version, environment and metadata."""

from typing import Any

from steplens.ingest.messages import first_of
from steplens.ingest.telemetry.reading import unquoted
from steplens.ingest.telemetry.tree import Node
from steplens.schemas.attributes import ENVIRONMENT, METADATA, VERSION
from steplens.schemas.evaluations import ENVIRONMENT as EVALUATION
from steplens.schemas.evaluations import TRACE_PREFIX
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Session

_VERSIONS = (VERSION, "service.version", "langfuse.version", "langfuse.release")
_ENVIRONMENTS = (ENVIRONMENT, "deployment.environment.name", "deployment.environment", "langfuse.environment")
_NAMED = {
    "user.id": "user_id",
    "enduser.id": "user_id",
    "langfuse.user.id": "user_id",
    "tag.tags": "tags",
    "langfuse.trace.tags": "tags",
}
_OBJECTS = ("metadata", "langfuse.trace.metadata")
_PREFIXES = (
    "metadata.",
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
)
_NOISE = ("langgraph_", "ls_", "lc_", "checkpoint_", "__", "thread_id", "session_id", "sessionId")
_MAX_ENTRIES = 64
_MAX_LENGTH = 1024


def add_labels(session: Session, nodes: list[Node]) -> None:
    """Read the spans on which applications set such things: roots, and the first to name the session."""
    roots = [node for node in nodes if node.parent is None]
    first = next((node for node in roots if not node.span.parent_id), roots[0] if roots else nodes[0])
    naming = [node for node in nodes if node.session_id and node.parent and not node.parent.session_id]
    metadata = session.metadata
    if name := first.span.resource.get("service.name"):
        metadata["service.name"] = as_text(name)
    for node in roots + naming[:1]:
        for key in node.attributes:
            if key in _NAMED or key in _OBJECTS or key.startswith(_PREFIXES):
                _add_metadata(metadata, key, node.attributes[key])
    sources = [first.attributes, first.span.resource, *(node.attributes for node in naming[:1])]
    session.version, session.environment = _label(sources, _VERSIONS), _label(sources, _ENVIRONMENTS)
    # The SDK may set these on any span, and what it sets wins.
    for node in reversed(nodes):
        session.version = as_text(node.attributes[VERSION]) if VERSION in node.attributes else session.version
        if ENVIRONMENT in node.attributes:
            session.environment = as_text(node.attributes[ENVIRONMENT])
    if first.span.trace_id.startswith(TRACE_PREFIX):  # also when the run never stored its root span
        session.environment = EVALUATION
    for node in nodes:
        if METADATA in node.attributes and isinstance(given := parsed(node.attributes[METADATA]), dict):
            metadata.update(given)


def _label(sources: list[dict[str, Any]], keys: tuple[str, ...]) -> str:
    return next((as_text(value) for source in sources if (value := first_of(source, keys))), "")[:_MAX_LENGTH]


def _add_metadata(metadata: dict[str, Any], key: str, value: Any) -> None:
    if key in _OBJECTS:
        entries = given if isinstance(given := parsed(value), dict) else {}
    elif key in _NAMED:
        entries = {_NAMED[key]: parsed(value)}
    else:
        entries = {next(key.removeprefix(prefix) for prefix in _PREFIXES if key.startswith(prefix)): unquoted(value)}
    for name, item in entries.items():
        text = as_text(item)
        if text and len(name + text) <= _MAX_LENGTH and len(metadata) < _MAX_ENTRIES and not name.startswith(_NOISE):
            metadata.setdefault("user_id" if name == "userId" else name, text if isinstance(item, dict) else item)
