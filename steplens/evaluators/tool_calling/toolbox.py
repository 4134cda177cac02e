"""Tool definitions, read once into the facts that the checks need."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jsonschema_rs
from pydantic_core import from_json, to_json

from steplens.evaluators.text import STOP_WORDS, Cache, cached, name_words, stem, words
from steplens.evaluators.tool_calling.schemas import Schema, compile_schema, safe_schema
from steplens.evaluators.tool_names import FILLER, argument_role, own_name, tool_kind
from steplens.schemas.session import Tool

_STATED_DEFAULT = re.compile(
    r"""default(?:s|ed)?(?: value)?(?: is| to| of|:| =)* ?(?:'([^']{0,40})'|"([^"]{0,40})"|(-?[\d.]*\d|[\w/-]+))""",
    re.I,
)
_VAGUE = STOP_WORDS | FILLER
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`\n]{1,30})['"`](?!\w)""")


@cached
def subject_words(text: str) -> tuple[str, ...]:
    """The distinct words that say what a text is about, in order."""
    return tuple([word for word in dict.fromkeys(words(text)) if word not in _VAGUE and word[0] > "9"])


class Parameter:
    def __init__(self, name: str, schema: Schema, required: bool = False) -> None:
        # An optional value is commonly written as "this or null".
        branches = [
            branch for branch in schema.get("anyOf") or schema.get("allOf", ()) if branch.get("type") != ["null"]
        ]
        self.schema = schema = branches[0] | schema if len(branches) == 1 else schema
        self.name, self.required, self.role = name, required, argument_role(name)
        self.description: str = schema.get("description", "")[:1000]
        self.types: list[str] = schema.get("type", [])
        self.stems = frozenset(stem(word) for word in name_words(name) if word not in STOP_WORDS)
        self.described = frozenset((*name_words(name), *words(self.description)))
        items = schema.get("items", {})
        self.choices: list[Any] = [schema["const"]] if "const" in schema else schema.get("enum", items.get("enum", []))
        self.examples: list[str] = _QUOTED.findall(self.description)
        stated = _STATED_DEFAULT.search(self.description)
        default = schema["default"] if "default" in schema else stated[stated.lastindex or 0] if stated else None
        self.default = None if default is None else plain(default)
        fields = schema if "properties" in schema else items
        self.fields = {
            key: Parameter(key, child, key in fields.get("required", ()))
            for key, child in fields.get("properties", {}).items()
        }

    def field(self, name: str) -> Parameter:
        return self.fields.get(name) or _undeclared(name)


@cached
def _undeclared(name: str) -> Parameter:
    return Parameter(name, {}, required=True)


def plain(value: Any) -> str:
    """One spelling for a value that may be written as JSON or in a description."""
    return str(value).lower().removesuffix(".0")


class Definition:
    """One tool. Its schema is read only if the tool is called."""

    def __init__(self, name: str, description: str = "", parameters: Schema | None = None) -> None:
        self.name, self.description, self._parameters = name, description[:1000], parameters
        self.has_schema = parameters is not None
        self.kind = tool_kind(name)
        self.name_words = subject_words(" ".join(name_words(own_name(name))))[:12]
        self.purpose_words = tuple(dict.fromkeys(self.name_words + subject_words(self.description)))[:16]
        self.purpose_stems = frozenset(map(stem, self.purpose_words))

    @cached_property
    def root(self) -> Parameter:
        return Parameter("", safe_schema(self._parameters or {}))

    @cached_property
    def optional(self) -> list[Parameter]:
        return [parameter for parameter in self.root.fields.values() if not parameter.required]

    @cached_property
    def validator(self) -> jsonschema_rs.Validator:
        return compile_schema(self.root.schema)

    @cached_property
    def all_words(self) -> tuple[str, ...]:
        """The words of its name, then of its description, then of its parameters."""
        fields = self.root.fields.values()
        names = " ".join(word for field in fields for word in name_words(field.name))
        details = " ".join(f"{field.choices[:20]} {field.description}"[:2000] for field in fields)
        return tuple(
            dict.fromkeys(self.purpose_words + subject_words(f"{names} {self.name} {self.description} {details}"))
        )[:100]


class Toolbox:
    """The tools on offer, by name."""

    def __init__(self, definitions: bytes) -> None:
        self.tools = {name: Definition(name, *rest) for name, *rest in from_json(definitions)}

    def find(self, name: str) -> Definition | None:
        """The tool of that name. Logs may add a namespace (`functions.search`) that the definitions lack."""
        return self.tools.get(name) or self.tools.get(own_name(name)) or self._renamed.get(words(name))

    @cached_property
    def _renamed(self) -> dict[tuple[str, ...], Definition]:
        # Providers forbid dots in names, so clients replace them.
        return {words(name): tool for name, tool in self.tools.items() if "." in name}


_toolboxes = Cache(Toolbox, budget=2_000_000)
undefined_tool = cached(Definition)


def read_toolbox(tools: Sequence[Tool]) -> Toolbox:
    return _toolboxes[to_json([(tool.name, tool.description, tool.parameters) for tool in tools])]
