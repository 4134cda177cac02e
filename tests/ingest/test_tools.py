import json

import pytest

from steplens.ingest.tools import read_tools
from steplens.schemas.session import Tool

SCHEMA = {"type": "object", "properties": {"type": {"type": "string"}}}
NAMED = {"name": "find", "description": "Finds."}


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": NAMED | {"parameters": SCHEMA}},
        NAMED | {"type": "function", "parameters": json.dumps(SCHEMA)},
        json.dumps(NAMED | {"input_schema": SCHEMA}),
        {"toolSpec": NAMED | {"inputSchema": {"json": SCHEMA}}},
        {
            "function_declarations": [
                NAMED | {"parameters": {"type": "OBJECT", "properties": {"type": {"type": "STRING"}}}}
            ]
        },
    ],
)
def test_each_providers_definition(definition):
    assert read_tools([definition]) == [Tool("find", "Finds.", SCHEMA)]


def test_built_in_tools_are_named_by_type_and_the_rest_is_skipped():
    assert read_tools([{"type": "web_search"}, {"type": "function"}, 3, "x"]) == [Tool("web_search")]
