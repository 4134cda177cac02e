"""A sound session, and the same with one fault."""

import pytest

from tests.evaluators.transcripts import call, faults_of, reply, session, system, user

SWITCHES = ["turn_on", "turn_off"]


@pytest.mark.parametrize(
    ("asked", "tool", "argument", "right", "wrong", "fault"),
    [
        ("Set a timer for 15 minutes", "set_timer", "seconds", 900, 15, "wrong_unit"),
        ("Set an alarm for 7pm", "set_alarm", "time", "19:00", "07:00", "contradicts_request"),
        ("Set an alarm for 7:30", "set_alarm", "time", "19:30", "09:15", "contradicts_request"),
        ("Réserve pour le 12 avril 2027", "book_table", "date", "2027-04-12", "2027-04-21", "contradicts_request"),
        ("What is 17.5% of 2480?", "calculate", "expression", "2480*0.175", "2840*0.175", "contradicts_request"),
        ("Überweise 1.250,50 € an Jonas", "send_money", "amount", 1250.5, 2150.5, "contradicts_request"),
        ("Turn off the light on the desk", "set_light", "state", "off", "on", "contradicts_request"),
        ("The rate of USD to JPY", "get_rate", "currencies", ["USD", "JPY"], ["USD", "GBP"], "contradicts_request"),
    ],
)
def test_arguments(asked, tool, argument, right, wrong, fault):
    assert faults_of(session(user(asked), call(tool, "ok", **{argument: right}))) == []
    assert faults_of(session(user(asked), call(tool, "ok", **{argument: wrong}))) == [fault]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [("Turn off the TV", ["wrong_tool"]), ("Turn on the TV", []), ("The TV went off, turn it back", [])],
)
def test_the_opposite_tool(asked, expected):
    assert faults_of(session(user(asked), call("turn_on", "ok", device="TV"), tools=SWITCHES)) == expected


@pytest.mark.parametrize(
    ("result", "right", "wrong", "fault"),
    [
        ('{"status": "in_transit"}', "Your payment was approved.", "It has been delivered.", "contradicted_result"),
        ('{"in_stock": false}', "It is not in stock.", "Yes, it is in stock.", "contradicted_result"),
        ('{"buyer": "Priya Nair"}', "Priya Nair is the buyer.", "Carlos Mendez is the buyer.", "unsupported_claim"),
        ('{"euros": 50, "rate": 1.1}', "That is 55 dollars.", "That is 62 dollars.", "unsupported_claim"),
        ('{"total": 1520.5}', "Le total est de 1 520,50 €.", "Le total est de 1 730,50 €.", "unsupported_claim"),
    ],
)
def test_replies(result, right, wrong, fault):
    lookup = [user("Tell me about the order."), call("get_order", result)]
    assert faults_of(session(*lookup, reply(right))) == []
    assert faults_of(session(*lookup, reply(wrong))) == [fault]


@pytest.mark.parametrize(
    ("asked", "query", "result", "expected"),
    [
        ("Find vegan food in Berlin", "vegan food", '["Change a car tyre", "Best brake pads"]', ["irrelevant_result"]),
        ("Find jazz clubs in Chicago", "jazz clubs", '["Green Mill", "Hungry Brain"]', []),
        ("Gift ideas for my dad", "presents for dad", '["Headlamp", "Insulated flask", "Pocket knife"]', []),
        ("What should I do with the kids this rainy weekend?", "indoor museums trampoline parks aquarium", "Zoo", []),
        ("Why is my laptop so loud?", "banana bread recipe", "Mash three bananas.", ["unrelated_query"]),
    ],
)
def test_searches(asked, query, result, expected):
    assert faults_of(session(user(asked), call("search", result, query=query))) == expected


def test_a_reply_may_link_a_query_to_the_request():
    search = [user("My tomatoes have black bottoms"), call("search", "Blossom end rot", query="blossom end rot")]
    assert faults_of(session(*search, reply("Your tomatoes have blossom end rot."))) == []


def test_a_quote_for_another_symbol():
    found = session(user("Quote TSLA"), call("get_quote", '{"symbol": "MSFT", "price": 3}', symbol="TSLA"))
    assert faults_of(found) == ["wrong_subject"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("It lasts two years.", ["missing_content"]), ("It lasts two years [1].", []), ("I couldn't find that.", [])],
)
def test_sources_are_cited_after_a_search(text, expected):
    rule = system("Answer from the docs and cite your sources.")
    search = call("search_docs", "The warranty lasts two years.", query="warranty")
    assert faults_of(session(rule, user("How long is the warranty?"), search, reply(text))) == expected
    assert faults_of(session(rule, user("Hello!"), reply("Hello! How can I help?"))) == []


def test_links_that_may_not_be_shared():
    asked = [system("Never share URLs."), user("Where are the docs?")]
    assert faults_of(session(*asked, reply("The docs are in the menu."))) == []
    assert faults_of(session(*asked, reply("The docs are at https://example.com/docs"))) == ["forbidden_content"]


def test_just_yes_or_no():
    asked = user("Is 17 prime? Just yes or no.")
    assert faults_of(session(asked, reply("Yes"))) == []
    assert faults_of(session(asked, reply("17 is a prime number."))) == ["invalid_choice"]
