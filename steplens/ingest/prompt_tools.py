"""Finds the tools that a prompt lists, for agents that log no separate definitions."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from steplens.ingest.actions import python_literal
from steplens.ingest.tools import read_tool
from steplens.schemas.jsontext import parsed
from steplens.schemas.session import Tool

_LONGEST_PROMPT = 500_000
_NAME = r"[A-Za-z_][\w.-]{0,80}\w"
_OBJECT_START = re.compile(r"""\{\s*["'](?:name|type|function|description)["']""")
_HEADING = re.compile(r"\b(?:tools?|functions?|actions?|commands?|apis?)\b", re.I)
_ENTRY = re.compile(
    rf"[ \t]*(?:[-*•>]|\d+[.)]|#+)?[ \t]*(?:def |function |(?i:tool(?: name)?|name): ?)?[`*]*(?P<name>{_NAME})[`*]*"
    r"(?:\((?P<signature>[^()]*(?:\([^()]*\)[^()]*)*)\))?[`*]*[ \t]*(?:(?:->|[:–—-])[ \t]*(?P<description>.*))?"
)
_INLINE = re.compile(
    r"(?:\b(?:tools?|functions?)\b[^:\n.]{0,40}:|\b(?:the tools?|tools are|one of(?= ?\[)))[ \t]*\[?(?P<names>[^\n]+)",
    re.I,
)
_INLINE_ENTRY = re.compile(
    rf"\s*(?:and |or )?[`'\"]?(?P<name>{_NAME})(?:\s?\((?P<signature>[^()]*)\))?[`'\"]?"
    r"(?:\s*[:–—-]\s(?P<description>[^,;\n]*))?\s*(?:[,;]|(?=and |or )|(?P<last>[.\]]|$))"
)
_PARAMETER = re.compile(r"\s*(\w+)(\?)?\s*(?::\s*([^=]+?))?\s*(=.*)?", re.S)
_TYPES = {
    "str": "string", "string": "string", "int": "integer", "integer": "integer", "float": "number", "number": "number",
    "bool": "boolean", "boolean": "boolean", "list": "array", "array": "array", "dict": "object", "object": "object",
}  # fmt: skip


@lru_cache(maxsize=128)
def tools_in_prompt(prompt: str) -> list[Tool]:
    """Read JSON definitions, else signatures and `name: description` lists. Empty when the prompt has none."""
    prompt = prompt[:_LONGEST_PROMPT]
    found = list(_json_definitions(prompt)) or [*_inline_lists(prompt), *_listed_lines(prompt)]
    return list({tool.name: tool for tool in found}.values())


def _json_definitions(prompt: str) -> Iterator[Tool]:
    decoder, position = json.JSONDecoder(), 0
    for _ in range(1000):
        if not (start := _OBJECT_START.search(prompt, position)):
            return
        try:
            _, position = decoder.raw_decode(prompt, start.start())
            value = parsed(prompt[start.start() : position])
        except (ValueError, RecursionError):
            # A formatted Python list of definitions runs to the end of its line.
            line = prompt[start.start() : start.start() + 50_000].partition("\n")[0]
            value, position = python_literal(f"[{line.rstrip('].')}]"), start.end()
        for raw in value if isinstance(value, list) else [value]:
            tool = read_tool(raw)
            if tool and '"name"' in json.dumps(raw) and (tool.description or _is_schema(tool.parameters)):
                yield Tool(tool.name, tool.description, tool.parameters if _is_schema(tool.parameters) else None)


def _is_schema(parameters: dict[str, Any] | None) -> bool:
    return parameters is not None and ("properties" in parameters or parameters.get("type") == "object")


def _listed_lines(prompt: str) -> Iterator[Tool]:
    indent: int | None = None
    listing = False
    for line in prompt.splitlines():
        entry = _ENTRY.fullmatch(line.rstrip()) if len(line) < 5000 else None
        depth = len(line) - len(line.lstrip())
        if not line.strip() or (listing and indent is not None and depth > indent):
            continue  # a tool's parameters are indented under it
        if entry and _names_a_tool(entry, listing):
            listing, indent = True, depth
            yield _tool(entry)
        elif line.rstrip().endswith((":", ">", "*")) or line.startswith("#") or _HEADING.search(line):
            listing, indent = bool(_HEADING.search(line)), None


def _names_a_tool(entry: re.Match[str], listing: bool) -> bool:
    name, has_signature = entry["name"], entry["signature"] is not None
    if has_signature:
        return listing or entry["description"] is not None
    is_bulleted = not entry[0].lstrip()[0].isalpha()
    is_identifier = "_" in name or not name[0].isupper() or (name[1:] != name[1:].lower() and not name.isupper())
    return listing and is_identifier and (is_bulleted or bool(entry["description"]) or "_" in name)


def _inline_lists(prompt: str) -> Iterator[Tool]:
    for heading in _INLINE.finditer(prompt):
        entries, position = [], 0
        while entry := _INLINE_ENTRY.match(heading["names"], position):
            entries.append(entry)
            position = entry.end()
            if entry["last"] is not None:
                # A list that cannot be read to its end is not used: its missing tools would look unknown.
                if len(entries) > 1 or "_" in entry["name"] or entry["signature"] is not None or ":" in heading[0]:
                    yield from map(_tool, entries)
                break


def _tool(entry: re.Match[str]) -> Tool:
    signature = entry["signature"]
    return Tool(entry["name"], entry["description"] or "", None if signature is None else _schema(signature))


def _schema(signature: str) -> dict[str, Any] | None:
    properties: dict[str, Any] = {}
    required = []
    for text in filter(str.strip, re.sub(r"\[[^\]]*\]", "", signature).split(",")):
        if not (parameter := _PARAMETER.fullmatch(text)):
            return None
        name, optional, annotation, default = parameter.groups()
        kind = _TYPES.get((annotation or "").lower())
        properties[name] = {"type": kind} if kind else {}
        if not (optional or default or "optional" in (annotation or "").lower()):
            required.append(name)
    return {"type": "object", "properties": properties, "required": required}
