"""Reads tool definitions from the JSON shapes that providers and frameworks use."""

from typing import Any

from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


def read_tools(definitions: Any) -> list[Tool]:
    """Read a list of definitions, skipping what is not one."""
    return [tool for raw in definitions if (tool := read_tool(raw))] if isinstance(definitions, list) else []


def read_tool(raw: Any) -> Tool | None:
    raw = parsed(raw)
    if not isinstance(raw, dict):
        return None
    definition = raw["function"] if isinstance(raw.get("function"), dict) else raw
    # A provider's built-in tool, such as web search, is named by its type.
    name = definition.get("name") or definition.get("type")
    if not isinstance(name, str) or name == "function":
        return None
    schema = parsed(next((definition[key] for key in _SCHEMA_KEYS if definition.get(key) is not None), None))
    return Tool(name, as_text(definition.get("description")), schema if isinstance(schema, dict) else None)
