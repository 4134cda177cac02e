"""Reads tool definitions from the JSON shapes that providers and frameworks use."""

from typing import Any

from steplens.ingest.messages import first_of
from steplens.schemas.jsontext import as_text, parsed
from steplens.schemas.session import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_GEMINI_TYPES = ("OBJECT", "ARRAY", "STRING", "INTEGER", "NUMBER", "BOOLEAN", "NULL")
_GROUP_KEYS = ("function_declarations", "functionDeclarations", "tools")


def read_tools(definitions: Any) -> list[Tool]:
    """Read a list of definitions, skipping what is not one."""
    tools: list[Tool] = []
    for raw in map(parsed, definitions) if isinstance(definitions, list) else ():
        if isinstance(raw, dict) and isinstance(group := first_of(raw, _GROUP_KEYS), list):
            tools += filter(None, map(read_tool, group))
        elif tool := read_tool(raw):
            tools.append(tool)
    return tools


def read_tool(raw: Any) -> Tool | None:
    raw = parsed(raw)
    if not isinstance(raw, dict):
        return None
    inner = first_of(raw, ("function", "custom", "toolSpec"))
    definition = inner if isinstance(inner, dict) else raw
    # A provider's built-in tool, such as web search, is named by its type.
    name = definition.get("name") or definition.get("type")
    if not isinstance(name, str) or (name == "function" and "name" not in definition):
        return None
    schema = parsed(first_of(definition, _SCHEMA_KEYS))
    if isinstance(schema, dict) and schema.keys() in ({"json"}, {"jsonSchema"}):
        (schema,) = schema.values()
    description = as_text(definition.get("description"))
    return Tool(name, description, _standard_types(schema) if isinstance(schema, dict) else None)


def _standard_types(schema: Any) -> Any:
    """Gemini writes type names in capitals, which JSON Schema does not allow."""
    if isinstance(schema, list):
        return [_standard_types(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and value in _GEMINI_TYPES else _standard_types(value)
        for key, value in schema.items()
    }
