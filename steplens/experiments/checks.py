"""Checks cases: their form, their size, and their agent's JSON Schemas."""

from collections.abc import Iterable
from typing import Any

import jsonschema_rs
from pydantic_core import to_json

from steplens.schemas.agents import AgentSettings
from steplens.schemas.errors import InvalidInput, TooLarge, validated
from steplens.schemas.evaluations import MAX_CASES, CaseContent, is_in_parts

MAX_CASE_BYTES = 4 * 2**20
MAX_NESTING = 100
"""Half of what the JSON parser takes, so that a value can be read back from inside a result or a span."""


def check_nesting(value: Any, what: str, room: int = MAX_NESTING) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise InvalidInput(f"{what} is nested more than {MAX_NESTING} levels deep")
        for item in value.values() if isinstance(value, dict) else value:
            check_nesting(item, what, room - 1)


def check_count(cases: int) -> None:
    if cases > MAX_CASES:
        raise TooLarge(f"a set holds at most {MAX_CASES:,} cases")


class CaseChecker:
    def __init__(self, agent: AgentSettings) -> None:
        check_nesting([agent.input_schema, agent.output_schema, agent.tools, agent.parameters], "the agent's config")
        self._inputs = _validator("input_schema", agent.input_schema)
        self._output = _validator("output_schema", agent.output_schema)

    def check_all(self, items: Iterable[tuple[str, Any]]) -> list[CaseContent]:
        """Each item comes with the name of its place, for the error."""
        cases = []
        for place, item in items:
            try:
                cases.append(self.check(item))
            except InvalidInput as error:
                raise type(error)(f"{place}: {error}") from None
            check_count(len(cases))
        return cases

    def check(self, item: Any) -> CaseContent:
        """An `id` is dropped, so that cases that were read back can be sent again."""
        if not isinstance(item, dict | CaseContent):
            raise InvalidInput("a case must be an object with `inputs` and `expected_output`")
        fields = {name: value for name, value in dict(item).items() if name != "id"}
        check_nesting(fields, "the case")
        case = validated(CaseContent, fields)
        if len(to_json(case)) > MAX_CASE_BYTES:
            raise TooLarge(f"the case is over the limit of {MAX_CASE_BYTES // 2**20} MB")
        _check_against(self._inputs, case.inputs, "inputs", "input_schema")
        if isinstance(case.expected_output, dict | list) and not is_in_parts(case.expected_output):
            _check_against(self._output, case.expected_output, "expected_output", "output_schema")
        return case


def numbered(items: Iterable[Any]) -> Iterable[tuple[str, Any]]:
    return ((f"case {number}", item) for number, item in enumerate(items, 1))


def _validator(name: str, schema: dict[str, Any] | None) -> jsonschema_rs.Validator | None:
    try:
        return None if schema is None else jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = getattr(error, "message", str(error))[:300]
        raise InvalidInput(f"{name} is not a valid, self-contained JSON Schema: {cause}") from None


def _check_against(validator: jsonschema_rs.Validator | None, value: Any, field: str, schema: str) -> None:
    try:
        if validator:
            validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        path = ".".join(map(str, [field, *error.instance_path]))
        raise InvalidInput(f"{path} does not match the agent's {schema}: {error.message[:300]}") from None
