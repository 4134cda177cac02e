"""Turns a user's tool schema into one that is safe to run: self-contained, finite and linear in time.

Whatever cannot be kept is dropped in a way that only loosens the schema, so it never causes a false fault.
"""

from typing import Any

import jsonschema_rs

Schema = dict[str, Any]

_MAX_NODES = 2_000
_MAX_DEPTH = 16
_MAX_PATTERNS = 50
_MAX_PATTERN_LENGTH = 1_000
_TYPES = {
    **{name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")},
    **{"str": "string", "float": "number", "double": "number", "int": "integer", "long": "integer"},
    **{"bool": "boolean", "list": "array", "tuple": "array", "dict": "object"},
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
# Servers commonly accept more than the standard allows for the other formats, such as a time with no zone.
_FORMATS = ("date", "email", "uuid", "ipv4", "ipv6")


def compile_schema(schema: Schema) -> jsonschema_rs.Validator:
    patterns = jsonschema_rs.RegexOptions(size_limit=1_000_000)
    return jsonschema_rs.validator_for(schema, validate_formats=True, pattern_options=patterns, offline=True)


def safe_schema(root: Schema) -> Schema:
    return _Rewriter(root).rewrite(root, 0)


class _Rewriter:
    def __init__(self, root: Schema) -> None:
        self.root, self.nodes, self.patterns = root, 0, 0

    def rewrite(self, node: Any, depth: int) -> Schema:
        self.nodes += 1
        if not isinstance(node, dict) or depth > _MAX_DEPTH or self.nodes > _MAX_NODES:
            return {}
        own = _plain_keywords(node) | self._nested_keywords(node, depth + 1)
        if isinstance(pattern := node.get("pattern"), str) and len(pattern) <= _MAX_PATTERN_LENGTH:
            self.patterns += 1
            if self.patterns <= _MAX_PATTERNS and _runs_in_linear_time(pattern):
                own["pattern"] = pattern
        # Authors often put the choices for a list's items on the list itself.
        if own.get("type") == ["array"] and "enum" in own and not isinstance(own["enum"][0], list):
            own["items"] = own.get("items", {}) | {"enum": own.pop("enum")}
        if isinstance(node.get("$ref"), str):
            own = self.rewrite(self._target(node["$ref"]), depth + 1) | own
        return own

    def _nested_keywords(self, node: Schema, depth: int) -> Schema:
        own: Schema = {}
        if isinstance(node.get("properties"), dict):
            own["properties"] = {name: self.rewrite(child, depth) for name, child in node["properties"].items()}
        if "patternProperties" in node:
            own["additionalProperties"] = True
        elif (extra := node.get("additionalProperties")) is not None:
            own["additionalProperties"] = extra if isinstance(extra, bool) else self.rewrite(extra, depth)
        if isinstance(node.get("items"), dict) and "prefixItems" not in node:
            own["items"] = self.rewrite(node["items"], depth)
        for keyword, kept in (("oneOf", "anyOf"), ("anyOf", "anyOf"), ("allOf", "allOf"), ("prefixItems",) * 2):
            if isinstance(node.get(keyword), list) and node[keyword]:
                own[kept] = [self.rewrite(child, depth) for child in node[keyword]]
        return own

    def _target(self, reference: str) -> Any:
        document, *path = reference.split("/")
        node: Any = self.root if document == "#" else None
        for key in path:
            node = node.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node


def _plain_keywords(node: Schema) -> Schema:
    own: Schema = {key: node[key] for key in ("default", "const") if key in node}
    own |= {key: node[key] for key in _BOUNDS if type(node.get(key)) in (int, float) and abs(node[key]) < 1e308}
    own |= {key: node[key] for key in _COUNTS if type(node.get(key)) is int and 0 <= node[key] < 2**31}
    nullable = [None] if node.get("nullable") is True else []
    declared = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    types = [_TYPES.get(str(name).lower()) for name in declared]
    if types and all(types):
        own["type"] = list(dict.fromkeys([*types, *("null" for _ in nullable)]))
    if isinstance(node.get("enum"), list) and node["enum"]:
        own["enum"] = node["enum"] + nullable
    if isinstance(node.get("required"), list):
        own["required"] = list(dict.fromkeys(name for name in node["required"] if isinstance(name, str)))
    if isinstance(node.get("description"), str):
        own["description"] = node["description"]
    if node.get("uniqueItems") is True:
        own["uniqueItems"] = True
    if node.get("format") in _FORMATS:
        own["format"] = node["format"]
    return own


def _runs_in_linear_time(pattern: str) -> bool:
    try:
        compile_schema({"pattern": pattern})
    except ValueError:
        return False
    return True
