import enum
import socket
from datetime import date
from typing import Annotated, Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

from steplens.sdk.definitions import FunctionTool
from steplens.sdk.values import snapshot


class Unit(enum.Enum):
    CELSIUS = "c"


class Place(BaseModel):
    city: str = Field(alias="cityName")


def test_the_schema_accepts_what_the_function_does():
    def forecast(
        place: "Place",  # noqa: UP037
        day: date,
        unit: Unit = Unit.CELSIUS,
        *,
        days: Annotated[int, Field(ge=1)] = 1,
        model_config: Literal["a", "b"] = "a",
        _link: socket.socket | None = None,
        unknown: "OnlyForTypeCheckers" = None,  # noqa: F821, UP037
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


def test_annotations_may_name_what_does_not_exist_yet():
    def forecast(place: DefinedLater, link: OnlyForTypeCheckers): ...  # noqa: F821

    tool = FunctionTool(forecast)

    class DefinedLater(Place): ...

    accepts = jsonschema_rs.validator_for(tool.definition["parameters"]).is_valid
    assert accepts({"place": {"cityName": "Oslo"}, "link": 1}) and not accepts({"place": {}, "link": 1})
