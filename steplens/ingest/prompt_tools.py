"""Finds the tools that a prompt lists, for agents that log no separate definitions."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from steplens.ingest.actions import python_literal
from steplens.ingest.tools import read_tool
from steplens.schemas.jsontext import parsed
from steplens.schemas.session import Tool

_LONGEST_PROMPT = 500_000
_LONGEST_LINE = 20_000
_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80}\w)"
_SIGNATURE = r"\((?P<signature>[^()]*+(?:\([^()]*+\)[^()]*+)*+)\)"
_MENTION = re.compile(r"\b(?:tools?|functions?|actions|commands|apis?)\b", re.I)
_OBJECT_START = re.compile(r"""\{\s*["'](?:name|type|function|description)["']""")
_XML_TOOL = re.compile(rf"""<(?:tool|function)\w*(?:\s+name=["']|>\s*<(?:tool_)?name>\s*){_NAME}""")
_LINE = re.compile(
    rf"\s*+(?P<bullet>[-*•>]|\d+[.)]|#+)?\s*+(?:def |function |(?i:tool(?: name)?|name): ?)?[`*]*+{_NAME}[`*]*+"
    rf"(?:{_SIGNATURE}|\s\([^()]*\))?[`*]*+\s*+(?:(?:->|[:–—-])\s*+(?P<description>.*))?"
)
_TOOL_LABEL = re.compile(r"\W{0,4}tool name:", re.I)
_DETAILS = re.compile(r"[\W]{0,8}(?:parameters|arguments|args|inputs?|returns)\W{0,4}", re.I)
_INLINE_HEADING = re.compile(
    r"\b(?:tools?|functions?)(?: (?:available|you can \w+|you have|are))*:|\b(?:the tools?|tools are|one of(?= ?\[))",
    re.I,
)
_INLINE_CALL = re.compile(rf"(?<![\w.-]){_NAME}{_SIGNATURE}(?:\s*(?:->|[:–—-])\s(?P<description>[^;,.]*))?")
_INLINE_NAME = re.compile(
    rf"[\s\[]*+(?:and |or )?[`'\"]?{_NAME}[`'\"]?(?:\s\([^()]*\))?(?:\s?[:–—-]\s(?P<description>[^,;.]*))?\s*+"
    r"(?:[,;]|(?=and |or )|(?P<last>[.\]]|$))"
)
_LABELS = re.compile(
    r"notes?|important|question|thought|action|observation|answer|examples?|rules?|tone|format|instructions?|input|"
    r"output|description|parameters|arguments|args|returns|usage|user|assistant|system|task|goal|context|tools?|none",
    re.I,
)
_PARAMETER = re.compile(r"\s*(\w+)(\?)?\s*(?::\s*([^=]+?))?\s*(=.*)?", re.S)
_TYPES = {
    "str": "string", "string": "string", "int": "integer", "integer": "integer", "float": "number", "number": "number",
    "bool": "boolean", "boolean": "boolean", "list": "array", "array": "array", "dict": "object", "object": "object",
}  # fmt: skip


@lru_cache(maxsize=128)
def tools_in_prompt(prompt: str) -> list[Tool]:
    """Read JSON or XML definitions, else signatures and lists of names. Empty when the prompt has none."""
    prompt = prompt[:_LONGEST_PROMPT]
    lines = [line.rstrip() for line in prompt.splitlines() if len(line) < _LONGEST_LINE]
    found = (
        list(_json_definitions(prompt))
        or [Tool(match["name"]) for match in _XML_TOOL.finditer(prompt)]
        or [*(tool for line in lines for tool in _inline(line)), *_listed(lines)]
    )
    return list({tool.name: tool for tool in found}.values())


def _json_definitions(prompt: str) -> Iterator[Tool]:
    decoder, read_to = json.JSONDecoder(), 0
    for start in (match.start() for match in islice(_OBJECT_START.finditer(prompt), 2000)):
        if start < read_to:
            continue
        try:
            _, read_to = decoder.raw_decode(prompt, start)
            values = [parsed(prompt[start:read_to])]
        except ValueError, RecursionError:
            # A formatted Python list of definitions runs to the end of its line.
            line = prompt[start : start + _LONGEST_LINE].partition("\n")[0]
            values, read_to = python_literal(f"[{line.rstrip('].')}]"), start + len(line)
        for raw in values if isinstance(values, list) else ():
            if (tool := read_tool(raw)) and (raw.get("name") or raw.get("function")):
                tool.parameters = tool.parameters if _is_schema(tool.parameters) else None
                if tool.description or tool.parameters or (len(raw) == 1 and _MENTION.search(prompt, 0, start)):
                    yield tool


def _is_schema(parameters: dict[str, Any] | None) -> bool:
    return parameters is not None and ("properties" in parameters or parameters.get("type") == "object")


def _listed(lines: list[str]) -> Iterator[Tool]:
    """One tool to a line, under a heading that mentions tools. A signature with a description needs no heading."""
    listing, indent, details = False, None, False
    for line in lines:
        depth = len(line) - len(line.lstrip())
        if not line or (indent is not None and depth > indent):
            continue  # a tool's parameters are indented under it
        if details and line.lstrip().startswith(("-", "*")) and not line.startswith("**"):
            continue  # or listed under a label
        details = False
        if (entry := _LINE.fullmatch(line)) and (_names_a_tool(entry, listing) or _TOOL_LABEL.match(line)):
            listing, indent = True, depth
            yield _tool(entry)
        elif listing and _DETAILS.fullmatch(line):
            details = True
        elif line.endswith((":", ">", "*")) or line.startswith("#"):
            listing, indent = bool(_MENTION.search(line)), None


def _names_a_tool(entry: re.Match[str], listing: bool) -> bool:
    name, is_described = entry["name"], bool(entry["description"])
    if entry["signature"] is not None:
        return listing or entry["description"] is not None
    is_identifier = "_" in name or (name.islower() and entry["bullet"] is not None)
    return listing and (is_described or is_identifier) and not _LABELS.fullmatch(name)


def _inline(line: str) -> list[Tool]:
    """Several tools on the line of their heading."""
    if not (heading := _INLINE_HEADING.search(line)):
        return []
    if calls := list(_INLINE_CALL.finditer(line, heading.end())):
        return list(map(_tool, calls)) if heading[0].endswith(":") or len(calls) > 1 else []
    entries, position = [], heading.end()
    while entry := _INLINE_NAME.match(line, position):
        entries.append(entry)
        position = entry.end()
        if entry["last"] is not None:
            is_a_list = len(entries) > 1 or (heading[0].endswith(":") and not _LABELS.fullmatch(entry["name"]))
            return list(map(_tool, entries)) if is_a_list else []
    # A list that cannot be read to its end is not used: its missing tools would look unknown.
    return []


def _tool(entry: re.Match[str]) -> Tool:
    signature = entry.groupdict().get("signature")
    return Tool(entry["name"], entry["description"] or "", None if signature is None else _schema(signature))


def _schema(signature: str) -> dict[str, Any] | None:
    properties: dict[str, Any] = {}
    required = []
    for text in filter(str.strip, re.sub(r"\[[^\[\]]*\]", "", signature).split(",")):
        if not (parameter := _PARAMETER.fullmatch(text[:200])):
            return None
        name, optional, annotation, default = parameter.groups()
        kind = _TYPES.get((annotation or "").lower())
        properties[name] = {"type": kind} if kind else {}
        if not (optional or default or "optional" in (annotation or "").lower()):
            required.append(name)
    return {"type": "object", "properties": properties, "required": required}
