"""Reads an evaluation that is kept in a repository, as YAML or JSON."""

import os
import re
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from pydantic import BaseModel

from steplens.experiments.agents.callers import Function
from steplens.experiments.agents.configs import check_agent
from steplens.experiments.agents.secrets import with_changes
from steplens.experiments.case_files import cases_in_file
from steplens.experiments.checks import numbered
from steplens.schemas.agents import AgentSpec, SetDefinition
from steplens.schemas.comparison import GateOptions
from steplens.schemas.errors import InvalidInput, validated
from steplens.schemas.jsontext import loads

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_TAKE_VARIABLES = ("url", "base_url", "api_key", "headers", "model", "version")
_PLAIN_SCALARS = {
    "null": r"null|~|",
    "bool": r"true|false|True|False",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+][0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Only what JSON would read as a number or a boolean is one. `no`, `12:30`, `007` and dates stay text."""


_Loader.yaml_implicit_resolvers = {
    None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _PLAIN_SCALARS.items()]
}


def read_set_file(
    path: Path, other_agent: str | None, run_options: dict[str, Any], gate_options: dict[str, Any]
) -> tuple[SetDefinition, GateOptions]:
    """The other arguments take the place of what the file says."""
    try:
        fields = _parsed(path)
        if not isinstance(fields, dict) or not {"agent", "cases"} <= fields.keys():
            raise InvalidInput("it must be a mapping with `agent` and `cases`")
        name, cases = fields.get("name", path.stem), fields["cases"]
        gate = _section("gate", GateOptions, fields.pop("gate", None) or {})
        gate = validated(GateOptions, dict(gate) | gate_options)
        agent = _section("agent", AgentSpec, _agent_fields(fields["agent"], name))
        if other_agent:
            agent = with_changes(agent, {"url": None, "base_url": None, "function": None} | _located(other_agent))
        if isinstance(cases, str):
            with (path.parent / cases).open("rb") as stream:
                checked = check_agent(agent).check_all(cases_in_file(stream, cases))
        elif isinstance(cases, list):
            checked = check_agent(agent).check_all(numbered(cases))
        else:
            raise InvalidInput("cases: give a list, or the path of a JSON, JSONL or CSV file")
        return validated(SetDefinition, fields | run_options | {"name": name, "agent": agent, "cases": checked}), gate
    except OSError as error:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def load_function(name: str, folder: Path) -> Function:
    """Modules are looked for in `folder`, then in the working directory, then among those installed."""
    sys.path[:0] = [str(folder.resolve()), str(Path.cwd())]
    try:
        function: Function = resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InvalidInput(f"cannot load the agent {name}: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise InvalidInput(f"the agent {name} is not callable; name it as module:function")
    return function


def _parsed(path: Path) -> Any:
    content = path.read_bytes()
    if path.suffix.lower() == ".json":
        return loads(content)
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"line {line} is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"it is not valid YAML: {error}") from None


def _section[Model: BaseModel](name: str, model: type[Model], fields: Any) -> Model:
    try:
        return validated(model, fields)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None


def _agent_fields(agent: Any, name: Any) -> Any:
    if isinstance(agent, str):
        return {"name": name} | _located(_expanded(agent))
    if not isinstance(agent, dict):
        return agent
    return {"name": name} | {key: _expanded(value) if key in _TAKE_VARIABLES else value for key, value in agent.items()}


def _located(agent: str) -> dict[str, str]:
    return {"url" if "://" in agent else "function": agent}


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    return _VARIABLE.sub(_variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if (value := os.environ.get(match[1]) or match[2]) is None:
        raise InvalidInput(f"the environment variable {match[1]} is not set")
    return value
