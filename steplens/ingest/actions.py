"""Reads tool calls that were logged as text, and writes them back as text."""

import ast
import re
from keyword import iskeyword
from typing import Any

from pydantic_core import to_json

from steplens.ingest.messages import ToolCall
from steplens.schemas.errors import InvalidInput
from steplens.schemas.jsontext import as_text, loads, parsed

_WRAPPER = re.compile(r"\A(?:```\w*|`|<tool_call>)\s*|(?:```|`|</tool_call>)\Z")
_REACT = re.compile(
    r"(?:^|\n)(?:Action|Tool|Function)(?:[ _]name)?: *([^\n,]{1,200})[\n,]\s*"
    r"(?:(?:Action|Tool)[ _])?(?:Input|Args|Arguments|Parameters):(.*)",
    re.S | re.I,
)
_LEAD_IN = re.compile(
    r"\A(?:(?:call(?:ing|ed)?|invok(?:e|ing|ed)|using|tool call)(?: tool)?:? +|(?:\w+ = )?(?:await )?)", re.I
)
_PRINTED = re.compile(r"print\((?:default_api\.)?([\w.]+\(.*\))\)", re.S)
_NAMED_OBJECT = re.compile(
    r"""(?:<function=|tool=')([\w./-]+)(?:>|' tool_input=)(\{.*?\})(?:</function>| log=.*)?""", re.S
)
_NAME_THEN_WITH = re.compile(r"`?([\w./-]+)`? with (?:\w+:? )?`?(\{.*\})`?", re.S)
_NAME_THEN_PAIRS = re.compile(r"([\w./-]+):? (?:with )?(\w+=.*)", re.S)
_STRING_OR_KEY = re.compile(r"""("(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?)|(?<!\w)(\w++): """, re.S)
_LABEL = re.compile(r"(?:\A|\n)Action(?: \d+)?:", re.I)
_CALL = re.compile(r"([\w./:-]+)\s*\((.*)", re.S)
_NEXT_CALL = re.compile(r"\)[;,]?[ ]?\n[\w.]{1,200}\(")
_BRACKETS = re.compile(r"([\w./-]+)\[(.*)\]", re.S)
_NAME_THEN_OBJECT = re.compile(r"([\w./-]+)[\s:]*(\{.*)", re.S)
_JSON_NAME = re.compile(r"""["'](?:name|tool|tool_name)["']\s*:\s*["']([^"']+)""")
_NAME_KEYS = ("name", "tool", "tool_name", "action", "function")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input", "action_input")
_CONSTANTS = {"true": True, "false": False, "null": None}
_UNPARSEABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def parse_action(action: str) -> ToolCall:
    """Read call syntax, JSON or ReAct. What cannot be read stays as raw text in `arguments`."""
    text = _unwrapped(action)
    if match := _REACT.search(text):
        given = parse_arguments(_unwrapped(match[2]))
        is_plain_text = isinstance(given, str) and not given.startswith("{")
        return ToolCall(match[1].strip(), [given.strip("\"'")] if is_plain_text else given)
    text = _unwrapped(_LABEL.split(text, maxsplit=1)[-1])
    if text.startswith(("{", "[")):
        return _json_call(text)
    return _written_call(_LEAD_IN.sub("", text)) or ToolCall("", text)


def _written_call(text: str) -> ToolCall | None:
    if match := _PRINTED.fullmatch(text):
        text = match[1]
    if match := _CALL.fullmatch(text):
        arguments = _call_arguments(match[2])
        if isinstance(arguments, str):
            if _NEXT_CALL.search(arguments):
                return None
            # get_forecast(city: "Oslo")
            relabelled = _call_arguments(_STRING_OR_KEY.sub(lambda part: part[1] or f"{part[2]}=", match[2]))
            arguments = arguments if isinstance(relabelled, str) else relabelled
        return ToolCall(match[1], arguments)
    if match := _NAMED_OBJECT.fullmatch(text) or _NAME_THEN_WITH.fullmatch(text):
        given = parse_arguments(match[2])
        return ToolCall(match[1], python_literal(given) if isinstance(given, str) else given)
    if (match := _NAME_THEN_PAIRS.fullmatch(text)) and isinstance(pairs := _call_arguments(f"{match[2]})"), dict):
        return ToolCall(match[1], pairs)
    if match := _BRACKETS.fullmatch(text):
        return ToolCall(match[1], [match[2]])
    if match := _NAME_THEN_OBJECT.fullmatch(text):
        return ToolCall(match[1], parse_arguments(match[2]))
    return ToolCall(text, {}) if re.fullmatch(r"[\w./-]+", text) else None


def parse_arguments(arguments: Any) -> Any:
    """The object that logged arguments hold, or their raw text when they hold none."""
    if not isinstance(arguments, str):
        return arguments
    try:
        value = loads(arguments)
    except InvalidInput:
        return arguments if arguments.strip() else {}
    if type(value) is dict:
        return value
    value = parsed(value)
    return value if isinstance(value, dict | list) else {} if value is None else arguments


def format_action(name: str, arguments: Any) -> str:
    if isinstance(arguments, dict):
        pairs = []
        for key, value in arguments.items():
            if not key.isidentifier() or iskeyword(key):
                return f"{name}({as_text(arguments)})"
            pairs.append(f"{key}={to_json(value).decode()}")
        return f"{name}({', '.join(pairs)})"
    if isinstance(arguments, list):
        return f"{name}({to_json(arguments).decode()[1:-1]})"
    return f"{name}({as_text(arguments)})"


def python_literal(text: str) -> Any:
    """The value of a Python repr, or the text itself."""
    try:
        return _literal(ast.parse(text.strip(), mode="eval").body)
    except _UNPARSEABLE:
        return text


def _unwrapped(text: str) -> str:
    return _WRAPPER.sub("", text.strip()).strip()


def _json_call(text: str) -> ToolCall:
    value = parsed(text)
    if isinstance(value, str):
        value = python_literal(text)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if isinstance(value, dict) and (name := next((value[key] for key in _NAME_KEYS if key in value), None)):
        arguments: Any = next((value[key] for key in _ARGUMENT_KEYS if key in value), {})
        is_plain_text = isinstance(arguments, str) and arguments[:1] not in ("{", "")
        return ToolCall(as_text(name), [arguments] if is_plain_text else parse_arguments(arguments))
    if isinstance(value, dict) and len(value) == 1:
        [(name, arguments)] = value.items()
        if isinstance(arguments, dict) and name not in _ARGUMENT_KEYS:
            return ToolCall(name, arguments)
    named = _JSON_NAME.search(text)
    return ToolCall(named[1] if named else "", text)


def _call_arguments(after_parenthesis: str) -> Any:
    try:
        call = ast.parse(f"f({after_parenthesis}", mode="eval").body
        if not isinstance(call, ast.Call):
            raise ValueError("not one call")
        positional = [_literal(node) for node in call.args]
        named = {keyword.arg or "": _literal(keyword.value) for keyword in call.keywords}
    except _UNPARSEABLE:
        return after_parenthesis.removesuffix(")")
    if len(positional) == 1 and isinstance(positional[0], dict):
        return positional[0] | named
    return [*positional, *named.values()] if positional else named


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Name(id=word):
            return _CONSTANTS.get(word, word)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {as_text(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Constant(value=str(text)):
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case ast.Constant(value=int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    raise ValueError("not a literal")
