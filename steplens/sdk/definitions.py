"""The tool definition that a function's signature and docstring amount to."""

import inspect
import re
import threading
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, Field, TypeAdapter, create_model
from pydantic.fields import FieldInfo

from steplens.ingest.tools import read_tools
from steplens.sdk.losses import harmless, note_loss
from steplens.sdk.values import snapshot

TOOL_ATTRIBUTE = "__steplens_tool__"
_SECTION = re.compile(r"^(?:(?:Args|Arguments|Parameters):$|Parameters\n-{3,}$|:param )", re.MULTILINE)


class FunctionTool:
    def __init__(self, function: Callable[..., Any], name: str | None = None, ignore: Collection[str] = ()) -> None:
        self.name: str = name or getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._ignored = {"self", "cls", *([ignore] if isinstance(ignore, str) else ignore)}
        # An annotation may name what is defined further down, or only for type checkers.
        self._parameters = list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())
        self._positional = [p.name for p in self._parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self._rest = next((p.name for p in self._parameters if p.kind is p.VAR_POSITIONAL), "args")

    @cached_property
    def definition(self) -> dict[str, Any]:
        """Made at first use, when the names in the annotations exist."""
        try:
            return _define(self._function, self.name, [p for p in self._parameters if p.name not in self._ignored])
        except Exception:
            note_loss("logged only the name of {} tools whose signature could not be described")
            return {"name": self.name}

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """By name. Calls that do not fit the signature are logged too, so this cannot use `Signature.bind`."""
        given = dict(zip(self._positional, args, strict=False), **kwargs)
        if rest := args[len(self._positional) :]:
            given[self._rest] = rest
        return {name: value for name, value in given.items() if name not in self._ignored}


class Toolbox:
    """The tools of one session. Each definition is sent once."""

    def __init__(self, declared: Iterable[Callable[..., Any] | Mapping[str, Any]] | None) -> None:
        self._unsent: list[Any] = []
        self._is_declared = self._has_definitions = declared is not None
        for tool in declared or ():
            with harmless():
                described = getattr(tool, TOOL_ATTRIBUTE, None) or FunctionTool(tool) if callable(tool) else None
                self._unsent.append(snapshot(described.definition if described else tool))
        self._known = {tool.name for tool in read_tools(self._unsent)}
        self._lock = threading.RLock()

    def use(self, name: str, tool: FunctionTool | None = None) -> None:
        """Where no tools were declared, the list is only of those used, and a tool must not look unknown for that."""
        with self._lock:
            if name not in self._known and (tool or not self._is_declared):
                self._known.add(name)
                self._unsent.append(snapshot(tool.definition) if tool else {"name": name})
                self._has_definitions |= tool is not None

    def take_unsent(self) -> list[Any]:
        if not self._has_definitions:
            return []
        with self._lock:
            unsent, self._unsent = self._unsent, []
        return unsent


def _define(function: Callable[..., Any], name: str, parameters: Sequence[inspect.Parameter]) -> dict[str, Any]:
    """An OpenAI function definition with these of the function's parameters."""
    docstring = inspect.getdoc(function) or ""
    split = section.start() if (section := _SECTION.search(docstring)) else len(docstring)
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    # Fields go by alias, since a parameter may have a name that pydantic keeps for itself.
    fields: dict[str, Any] = {
        f"field{place}": (Annotated[_type(each, namespace), Field(alias=each.name)], _default(each))
        for place, each in enumerate(parameters)
        if each.kind is not each.VAR_KEYWORD
    }
    model: type[BaseModel] = create_model("Arguments", **fields)
    schema = model.model_json_schema()
    del schema["title"]
    for key, described in schema["properties"].items():
        described.pop("title", None)
        if description := _description(key, docstring[split:]):
            described.setdefault("description", description)
    schema["additionalProperties"] = len(fields) < len(parameters)
    return {"name": name, "description": docstring[:split].strip(), "parameters": schema}


def _type(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Any:
    if parameter.annotation is parameter.empty or parameter.kind is parameter.VAR_POSITIONAL:
        return Any
    try:
        holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
        annotation = get_type_hints(holder, namespace, include_extras=True)["value"]
        TypeAdapter(annotation).json_schema()
    except Exception:  # a name that only type checkers know, or a type that JSON cannot express
        return Any
    return annotation


def _default(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return [] if parameter.kind is parameter.VAR_POSITIONAL else ...
    return parameter.default if isinstance(parameter.default, FieldInfo) else snapshot(parameter.default)


def _description(name: str, sections: str) -> str:
    """A parameter's entry in Google's, Sphinx's or NumPy's style, with the lines indented under it."""
    name = re.escape(name)
    heading = rf"{name}(?: \(.*?\))?:|:param (?:.* )?{name}:|{name}(?: : .*)?$"
    entry = re.search(rf"^( *)(?:{heading})(.*(?:\n\1 +\S.*)*)", sections, re.MULTILINE)
    return " ".join(entry[2].split()) if entry else ""
