"""Checks that the call names a real tool and fits its schema."""

from difflib import get_close_matches
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError

from steplens.evaluators.findings import Finding, shown
from steplens.evaluators.tool_calling.toolbox import Definition, Toolbox
from steplens.schemas.session import Interaction

_FAULTS = {"required": "missing_argument", "type": "wrong_type", "additionalProperties": "unknown_argument"}


def unknown_tool(call: Interaction, toolbox: Toolbox) -> Finding:
    alike = get_close_matches(call.tool_name[:100], [name[:100] for name in islice(toolbox.tools, 200)], n=1)
    advice = f"The closest is `{alike[0]}`." if alike else f"They include {', '.join(islice(toolbox.tools, 8))}."
    reason = f"{shown(call.tool_name)} is not among the tools on offer. {advice}"
    return Finding(0.0, reason, "unknown_tool", [call.tool_name])


def unparseable(call: Interaction) -> Finding:
    reason = "The arguments cannot be read: they are neither a JSON object nor valid call syntax."
    return Finding(0.0, reason, "unparseable_arguments", [call.arguments])


def by_name(arguments: dict[str, Any] | list[Any], tool: Definition) -> dict[str, Any]:
    """Positional arguments under the names of their parameters, or under their positions if those are unknown."""
    if isinstance(arguments, dict):
        return arguments
    fields = list(tool.root.fields.values())
    if len(fields) == 1 and "array" in fields[0].types and not (arguments and isinstance(arguments[0], list)):
        return {fields[0].name: arguments}
    # A signature lists its required parameters first, whatever order its schema was saved in.
    names = [field.name for field in sorted(fields, key=lambda field: not field.required)]
    return {names[place] if place < len(names) else f"#{place + 1}": value for place, value in enumerate(arguments)}


def check_schema(call: Interaction, arguments: dict[str, Any], tool: Definition) -> list[Finding]:
    if not tool.has_schema:
        return []
    root, findings = tool.root, []
    is_closed = "properties" in root.schema and root.schema.keys().isdisjoint(
        ("additionalProperties", "anyOf", "allOf")
    )
    if not arguments.keys() <= root.fields.keys() and is_closed:
        name = next(name for name in arguments if name not in root.fields)
        reason = (
            f"`{tool.name}` has no parameter {shown(name)}. It takes: {', '.join(islice(root.fields, 12)) or 'none'}."
        )
        findings.append(Finding(0.2, reason, "unknown_argument", [call.action], name))
    if not tool.validator.is_valid(arguments):
        # Models write null for an optional argument that they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None or root.field(name).required}
        findings += [_violation(call, error) for error in islice(tool.validator.iter_errors(given), 3)]
    return findings


def _violation(call: Interaction, error: ValidationError) -> Finding:
    keyword, path = error.kind.name, [str(part) for part in error.instance_path]
    if keyword == "required":
        path.append(str(error.kind.value))
    elif keyword == "additionalProperties":
        path.append(str(error.kind.value[0]))
    name = ".".join(path)
    message = error.message if len(error.message) <= 200 else f"{error.message[:80]} … {error.message[-110:]}"
    reason = f"`{name}` breaks the tool's schema: {message}." if name else f"The call breaks its schema: {message}."
    return Finding(0.1, reason, _FAULTS.get(keyword, "invalid_value"), [call.action], name or None)
