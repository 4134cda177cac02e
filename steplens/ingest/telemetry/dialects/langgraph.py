"""What LangGraph's run metadata says, whichever instrumentation passes it on."""

from typing import Any

from steplens.schemas.jsontext import as_text


def agent_name(metadata: dict[str, Any]) -> str:
    """The agent in which a model call ran: a named agent, or the node that holds its graph."""
    if name := metadata.get("lc_agent_name"):
        return as_text(name)
    *outer, _ = as_text(metadata.get("langgraph_checkpoint_ns")).split("|")
    node = outer[-1].partition(":")[0] if outer else ""
    return "" if node == "tools" or node.isdigit() else node


def is_graph(name: str, metadata: Any) -> bool:
    """Whether a chain's span is a whole graph or agent, rather than one node or a helper."""
    return "langgraph_node" not in as_text(metadata) and ("langgraph" in as_text(metadata) or "agent" in name.lower())


def graph_name(name: str) -> str:
    """The name that the application gave a graph, if any."""
    return "" if name == "LangGraph" or name.startswith("Runnable") else name
