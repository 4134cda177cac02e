import enum
import socket
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from steplens.schemas.jsontext import as_text, loads
from steplens.sdk.definitions import FunctionTool
from steplens.sdk.losses import report_losses
from steplens.sdk.values import CUT, MAX_CHARACTERS, snapshot


class Unit(enum.Enum):
    CELSIUS = "c"


class Place(BaseModel):
    city: str = Field(alias="cityName")


def test_the_schema_accepts_what_the_function_does():
    def forecast(
        place: "Place",
        day: date,
        unit: Unit = Unit.CELSIUS,
        *,
        days: Annotated[int, Field(ge=1)] = 1,
        model_config: Literal["a", "b"] = "a",
        _link: socket.socket | None = None,
        unknown: "OnlyForTypeCheckers" = None,  # noqa: F821
    ): ...

    tool = FunctionTool(forecast)
    accepts = jsonschema_rs.validator_for(tool.definition["parameters"]).is_valid
    good = snapshot(tool.arguments((Place(cityName="Oslo"), date(2026, 1, 2), Unit.CELSIUS), {"_link": 1}))
    assert good == {"place": {"cityName": "Oslo"}, "day": "2026-01-02", "unit": "c", "_link": 1}
    assert accepts(good)
    assert tool.definition["parameters"]["required"] == ["place", "day"]
    for change in ({"days": 0}, {"unit": "k"}, {"model_config": "c"}, {"place": {}}, {"other": 1}):
        assert not accepts(good | change)


def test_variadic_parameters():
    tool = FunctionTool(lambda first, *rest, **options: None, "spread")
    arguments = snapshot(tool.arguments((1, 2, 3), {"deep": True}))
    assert arguments == {"first": 1, "rest": [2, 3], "deep": True}
    assert jsonschema_rs.is_valid(tool.definition["parameters"], arguments)


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city (str): The city's\n        name.\n    days: How many.\n\nReturns:\n    Text.",
        ":param str city: The city's\n    name.\n:param days: How many.\n:returns: Text.",
        "Parameters\n----------\ncity : str\n    The city's\n    name.\ndays\n    How many.",
    ],
)
def test_descriptions_come_from_the_docstring(section):
    def forecast(city, days): ...

    forecast.__doc__ = f"Get a forecast.\n\n{section}"
    definition = FunctionTool(forecast).definition
    assert definition["description"] == "Get a forecast."
    assert definition["parameters"]["properties"] == {
        "city": {"description": "The city's name."},
        "days": {"description": "How many."},
    }


def test_hidden_fields_stay_hidden_and_iterators_unread():
    @dataclass
    class Login:
        user: str
        pin: SecretStr
        password: str = field(repr=False)

    numbers = iter([1, 2])
    assert snapshot([Login("u", SecretStr("1234"), "p"), numbers])[0] == {"user": "u", "pin": "**********"}
    assert list(numbers) == [1, 2]


def test_a_value_that_unfolds_without_end_is_bounded(caplog):
    value = "leaf"
    for _ in range(300):
        value = [value, value]
    text = as_text(snapshot(value))
    assert CUT in text and len(text) < 2 * MAX_CHARACTERS
    assert loads(text)
    report_losses()
    assert "shortened 1 values" in caplog.text


_LEAVES = st.none() | st.integers() | st.floats() | st.binary() | st.text(st.characters(categories=["Cs", "L"]))


@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_LEAVES, inner), max_leaves=8))
def test_any_snapshot_survives_json(value):
    assert loads(as_text([snapshot(value)])) == [snapshot(value)]
