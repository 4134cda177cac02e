# ruff: noqa: E501


import pytest

from steplens.evaluators import tool_calling
from steplens.schemas.session import Interaction, Tool
from tests.evaluators.ordinary_calls import CALLS, TOOLS, call, session, tool


def described(kind, description, **more):
    return {"type": kind, "description": description, **more}


KIT = [
    tool("get_location", "Get the user's current city."),
    tool("get_forecast", "Get the weather forecast for a city.", ["city"], city="string", days="integer", unit={"enum": ["celsius", "fahrenheit"]}),
    tool("get_order", "Look up an order.", order_id="string"),
    tool("cancel_order", "Cancel an order.", order_id="string"),
    tool("send_email", "Send an e-mail.", to="string", body="string"),
    tool("send_sms", "Send a text message.", phone="string", text="string"),
    tool("get_stock_price", "Get the latest price of a stock.", ticker="string"),
    tool("search_flights", "Search for flights.", origin="string", destination="string", date=described("string", "As YYYY-MM-DD.")),
    tool("set_timer", "Set a timer.", duration=described("integer", "The duration in seconds.")),
    tool("transfer_money", "Transfer money to a person.", recipient="string", amount="number"),
    tool("loan_payment", "Work out the payment on a loan.", rate=described("number", "The rate as a decimal.")),
    tool("triangle_area", "Work out the area of a triangle.", base="number", height="number"),
    tool("get_account", "Look up an account.", account_id="integer"),
    tool("web_search", "Search the web.", query="string"),
    tool("tell_joke", "Tell a joke."),
]  # fmt: skip
TRIP = "Find flights from Boston to Denver on May 3, 2027"
FLIGHT = {"origin": "Boston", "destination": "Denver", "date": "2027-05-03"}


def scores(*steps):
    return list(tool_calling.score(session(*steps)))


def score(request, name, arguments, tools=KIT, **fields):
    return scores(call(request, name, arguments, tools=tools, **fields))[0]


@pytest.mark.parametrize(
    ("asked", "name", "arguments", "fault", "argument"),
    [
        ("Weather in Oslo?", "get_weather", {"city": "Oslo"}, "unknown_tool", None),
        ("Weather in Oslo?", "get_forecast", '{"city": "Os', "unparseable_arguments", None),
        ("Weather in Oslo?", "get_forecast", {}, "missing_argument", "city"),
        ("Weather in Oslo?", "get_forecast", {"city": ""}, "missing_argument", "city"),
        ("Weather in Oslo?", "get_forecast", {"city": ["Oslo"]}, "wrong_type", "city"),
        ("Weather in Oslo?", "get_forecast", {"city": "Oslo", "unit": "kelvin"}, "invalid_value", "unit"),
        ("Weather in Oslo?", "get_forecast", {"city": "Oslo", "wind": True}, "unknown_argument", "wind"),
        ("How's the weather?", "get_forecast", {"city": "Chicago"}, "invented_value", "city"),
        ("What's the weather in London?", "get_forecast", {"city": "Paris"}, "invented_value", "city"),
        ("What's the weather in London?", "get_forecast", ["Paris"], "invented_value", "city"),
        ("How's the weather?", "get_forecast", {"city": "<your city>"}, "placeholder_value", "city"),
        ("Where is my order?", "get_order", {"order_id": "ORD-55512"}, "invented_value", "order_id"),
        ("Where is order A-1234?", "get_order", {"order_id": "A-1243"}, "invented_value", "order_id"),
        ("¿Dónde está mi pedido?", "get_order", {"order_id": "55512"}, "invented_value", "order_id"),
        ("Show account 9007199254740993", "get_account", {"account_id": 9007199254740992}, "invented_value", "account_id"),
        ("Email Ann Lee at acme.com", "send_email", {"to": "ann.lee@acme.com", "body": "Hi"}, "invented_value", "to"),
        ("Text my sister", "send_sms", {"phone": "+1 555 010 9999", "text": "Hi"}, "invented_value", "phone"),
        ("Transfer $50 to Ann", "transfer_money", {"recipient": "Ann", "amount": 500}, "contradicts_request", "amount"),
        ("Transfer money to Ann", "transfer_money", {"recipient": "Ann", "amount": 500}, "invented_value", "amount"),
        ("Weather in Oslo in celsius", "get_forecast", {"city": "Oslo", "unit": "fahrenheit"}, "contradicts_request", "unit"),
        (TRIP, "search_flights", FLIGHT | {"date": "05/03/2027"}, "wrong_format", "date"),
        (TRIP, "search_flights", FLIGHT | {"date": "2027-05-13"}, "contradicts_request", "date"),
        (TRIP, "search_flights", FLIGHT | {"date": "2027-02-30"}, "invalid_value", "date"),
        (TRIP, "search_flights", FLIGHT | {"origin": "Denver", "destination": "Boston"}, "swapped_arguments", "origin"),
        ("Area of a triangle with a base of 8 and a height of 3", "triangle_area", {"base": 3, "height": 8}, "swapped_arguments", "base"),
        ("Set a timer for 5 minutes", "set_timer", {"duration": 5}, "wrong_unit", "duration"),
        ("What is the payment on a loan at 4%?", "loan_payment", {"rate": 4}, "wrong_unit", "rate"),
        ("What's the weather in Paris?", "get_stock_price", {"ticker": "AAPL"}, "wrong_tool", None),
        ("What's the weather in Paris?", "get_stock_price", {"ticker": "Paris"}, "wrong_tool", None),
        ("What's the weather in Paris?", "tell_joke", {}, "wrong_tool", None),
        ("What is the status of order 4471?", "cancel_order", {"order_id": "4471"}, "unrequested_action", None),
        ("Who wrote the novel Middlemarch?", "web_search", {"query": "cheap pizza delivery"}, "unrelated_query", "query"),
    ],
)  # fmt: skip
def test_faults(asked, name, arguments, fault, argument):
    found = score(asked, name, arguments)
    assert (found.fault, found.argument) == (fault, argument)
    assert found.value < 0.45
    assert found.reason
    assert found.evidence


@pytest.mark.parametrize(
    ("asked", "name", "arguments"),
    [
        ("Weather in Oslo?", "functions.get_forecast", {"city": "Oslo", "days": None}),
        ("Weather in Oslo?", "get_forecast", ["Oslo"]),
        ("Weather in Oslo for the next week?", "get_forecast", {"city": "Oslo", "days": 7, "unit": "celsius"}),
        ("What's the weather in NYC?", "get_forecast", {"city": "New York"}),
        ("What's the weather in München?", "get_forecast", {"city": "Munich"}),
        ("What's the weather in Pariss?", "get_forecast", {"city": "Paris"}),
        ("What's the weather at the Eiffel Tower?", "get_forecast", {"city": "Paris"}),
        ("What's the weather in the capital of Australia?", "get_forecast", {"city": "Canberra"}),
        ("東京の天気は？", "get_forecast", {"city": "Tokyo"}),
        ("Wie ist das Wetter in Köln?", "get_forecast", {"city": "Cologne"}),
        ("Какая погода в Москве?", "get_forecast", {"city": "Москва"}),
        ("What is Apple's stock price?", "get_stock_price", {"ticker": "AAPL"}),
        ("Where is order 4471?", "get_order", {"order_id": "ORD-4471"}),
        ("Please get rid of order 4471", "cancel_order", {"order_id": "4471"}),
        ("Text (555) 010-9999 that I'm late", "send_sms", {"phone": "+15550109999", "text": "Running behind"}),
        ("Email Ann@Acme.com.", "send_email", {"to": "ann@acme.com", "body": "Hello there"}),
        ("Find flights from Boston to Denver tomorrow", "search_flights", FLIGHT),
        (TRIP, "search_flights", FLIGHT | {"origin": "BOS", "destination": "DEN"}),
        ("Set a timer for five minutes", "set_timer", {"duration": 300}),
        ("What is the payment on a loan at 4%?", "loan_payment", {"rate": 0.04}),
        ("Transfer $1.5k to Ann", "transfer_money", {"recipient": "Ann", "amount": 1500}),
        ("Who wrote Middlemarch?", "web_search", {"query": "Middlemarch author"}),
    ],
)
def test_derived_values_and_other_languages_are_not_faults(asked, name, arguments):
    found = score(asked, name, arguments)
    assert found.fault is None
    assert found.value > 0.65


@pytest.mark.parametrize("tools", [KIT, KIT[:2], [Tool("get_location"), Tool("get_forecast")], []])
def test_a_lookup_on_the_way_and_a_follow_up_are_clearly_good(tools):
    found = scores(
        call("How's the weather?", "get_location", {}, '{"city": "Lisbon"}', tools, turn=1),
        call("How's the weather?", "get_forecast", {"city": "Lisbon"}, "clear skies", tools, turn=1),
        call("And what about Paris and Oslo?", "get_forecast", {"city": "Paris"}, "drizzle", tools, turn=2),
    )
    assert min(each.value for each in found) > 0.8


def test_everyday_calls_pass_and_the_same_calls_under_other_requests_mostly_fail():
    right = [score(asked, name, arguments, TOOLS).value for asked, name, _, arguments, _ in CALLS]
    wrong = [score(other[0], own[1], own[3], TOOLS).value for own in CALLS for other in CALLS if other is not own]
    assert sum(value < 0.5 for value in right) <= 2
    assert sum(value < 0.5 for value in wrong) > 0.7 * len(wrong)


@pytest.mark.parametrize("field", ["history", "full_prompt"])
def test_values_may_come_from_the_prompt_or_the_history(field):
    assert score("Where is my order?", "get_order", {"order_id": "W991"}, **{field: "Order: W991"}).value > 0.9


def test_neither_the_plan_nor_an_error_that_repeats_a_value_grounds_it():
    invented = ("Where is my order?", "get_order", {"order_id": "W991"})
    found = scores(call(*invented, "Error: no W991", KIT, error=True, output="It is W991."), call(*invented, tools=KIT))
    assert [each.fault for each in found] == ["invented_value"] * 2


@pytest.mark.parametrize("unread", [None, "[image]", "x " * 200_000], ids=["missing", "image", "huge"])
def test_a_value_is_not_called_invented_when_its_source_may_be_unread(unread):
    first = call("Where is my order?", "get_location", {}, unread, KIT)
    assert scores(first, call("Where is my order?", "get_order", {"order_id": "W991"}, tools=KIT))[1].fault is None


@pytest.mark.parametrize(
    "step", [call("Weather?", "get_forecast", None), call("Weather?", "", None), call("", "f", {"a": 1}, tools=[])]
)
def test_missing_evidence_is_neither_a_pass_nor_a_fault(step):
    [found] = scores(step)
    assert (found.state, found.value) == ("not_applicable", None)


@pytest.mark.parametrize(("follow_up", "fault"), [("And in Paris?", "contradicts_request"), ("And Friday?", None)])
def test_the_last_city_does_not_answer_for_a_new_one(follow_up, fault):
    oslo = ("get_forecast", {"city": "Oslo"}, "snow", KIT)
    assert scores(call("The weather in Oslo?", *oslo, turn=1), call(follow_up, *oslo, turn=2))[1].fault == fault


def test_an_omitted_choice_ranks_below_the_full_call():
    asked = "Weather forecast for Oslo in fahrenheit"
    full = score(asked, "get_forecast", {"city": "Oslo", "unit": "fahrenheit"})
    partial = score(asked, "get_forecast", {"city": "Oslo"})
    assert 0.5 < partial.value < full.value
    assert partial.argument == "unit"


def test_a_plan_that_names_another_tool_lowers_the_score():
    found = score("Look up order 4471", "get_order", {"order_id": "4471"}, output="I will call get_account.")
    assert found.value <= 0.6
    assert "get_account" in found.reason


def test_the_same_call_twice_in_one_reply_is_a_fault_but_a_retry_is_not():
    same = ("Weather in Oslo?", "get_forecast", {"city": "Oslo"}, "snow", KIT)
    assert scores(call(*same, model_call=1), call(*same, model_call=1))[1].fault == "duplicate_call"
    assert scores(call(*same), call(*same))[1].fault is None


def test_a_value_that_the_agent_proposed_and_the_user_accepted_is_grounded():
    offer = Interaction(type="generation", input="Undo my purchase", output="Shall I cancel order W991?", turn=1)
    assert scores(offer, call("Yes please", "cancel_order", {"order_id": "W991"}, tools=KIT, turn=2))[0].value > 0.8


def check(schema, value):
    parameters = {
        "properties": {"value": schema},
        "$defs": {"n": {"type": "integer"}, "loop": {"$ref": "#/$defs/loop"}},
    }
    return score("", "f", {"value": value}, [Tool("f", "", parameters)]).fault


@pytest.mark.parametrize(
    ("schema", "value", "fault"),
    [
        ({"$ref": "#/$defs/n"}, "one", "wrong_type"),
        ({"$ref": "#/$defs/loop"}, 1, None),
        ({"anyOf": [{"$ref": "#"}] * 20}, {"value": {"value": {}}}, None),
        ({"type": "STRING"}, 1, "wrong_type"),
        ({"type": "float"}, 1, None),
        ({"type": "any", "required": True, "minimum": "x"}, 1, None),
        ({"type": "string", "nullable": True}, None, None),
        ({"type": "array", "enum": ["a", "b"]}, ["a"], None),
        ({"type": "array", "enum": ["a", "b"], "items": {"type": "string"}}, ["c"], "invalid_value"),
        ({"pattern": "^(a+)+$"}, "a" * 5000 + "!", "invalid_value"),
        ({"pattern": r"^(?=(a+)+\1$)"}, "a" * 5000 + "!", None),
        ({"pattern": "("}, "a", None),
        ({"type": "object", "properties": {"inner": {"maximum": 3}}}, {"inner": 4}, "invalid_value"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_schemas_as_people_write_them(schema, value, fault):
    assert check(schema, value) == fault


def test_a_remote_reference_is_never_fetched(web):
    address, hits = web
    url = f"http://{address}/schema.json"
    assert check({"$ref": url, "$schema": url, "type": "integer"}, "one") == "wrong_type"
    assert not hits


def test_a_log_in_its_own_words_is_not_a_broken_call():
    assert score("Weather in Oslo?", "", "I looked up the weather").state == "not_applicable"
    assert score("Weather in Oslo?", "", '{"city": "Os').fault == "unparseable_arguments"
