import json

import pytest

from steplens.evaluators.claims import check_claims
from tests.evaluators.transcripts import call, reply, session, system, user

WEATHER = [user("Weather in Oslo?"), call("get_forecast", '{"temp_c": -3.4, "rain": 0.85, "wind": 1234}', city="Oslo")]
ORDER = [
    user("Tell me about my order."),
    call("get_order", '{"id": "ORD-55210", "prices": [19.99, 40.0], "rep": "Mara Quill", "card": "card_7731204"}'),
]
CANCEL = user("Cancel my order 4471.")
REFUSED = call("cancel_order", "Error: the order has shipped", order_id="4471")
TOOLS = ["get_order", "cancel_order", "update_address", "get_weather"]
PAGE = "The harbour museum opened after the old customs house was restored by volunteers from the town. " * 3


def last(*parts, tools=()):
    return list(check_claims(session(*parts, tools=tools)))[-1]


def fault(*parts, tools=()):
    score = last(*parts, tools=tools)
    assert score is None or ((score.value < 0.5) == bool(score.fault) and score.reason)
    return score and score.fault


@pytest.mark.parametrize(
    ("before", "text", "claim"),
    [
        (WEATHER, "It is 21°C in Oslo.", "21"),
        (WEATHER, "Rain is at 85% and the wind at 1234, so it is 17°C.", "17"),
        (ORDER, "The parcel's number is 48113907. " + "It left the depot this morning. " * 10, "48113907"),
        (WEATHER, "It is 7 C in Oslo.", "7 C"),
        (WEATHER, "In Oslo sind es 21°C.", "21"),
        (ORDER, "Your order ORD-55210 comes to $74.50.", "$74.50"),
        (ORDER, "Your order is ORD-90417.", "ORD-90417"),
        (ORDER, "Your contact is Tobias Wren.", "Tobias Wren"),
        (ORDER, "I looked into it.\nFinal answer: Zanzibar", "Zanzibar"),
    ],
)
def test_a_claim_that_nothing_supports_is_a_fault(before, text, claim):
    score = last(*before, reply(text))
    assert (score.fault, score.value < 0.5) == ("unsupported_claim", True)
    assert claim.lower() in score.reason.lower()
    assert score.evidence[0] in text


@pytest.mark.parametrize(
    ("before", "text"),
    [
        (WEATHER, "It is -3°C in Oslo."),
        (WEATHER, "It is 26°F there, with an 85% chance of rain."),
        (WEATHER, "Es sind -3,4 °C, und der Wind liegt bei 1.234."),
        (WEATHER, "Wind is about 1,200 at 14:30 on 2031-05-17."),
        (ORDER, "Your 2 items cost $59.99 in all."),
        (ORDER, "Order #55210 went to the card ending in 1204."),
        (ORDER, "Your contact is Mara Quill."),
        (ORDER, "<think>Perhaps 999 or 777.</think>One item costs $19.99."),
        (ORDER, "One costs $40.\n```\nretry(after=3600.5)\n```"),
        ([system("Shipping is $37."), *ORDER], "Shipping is $37."),
    ],
)
def test_rounding_conversion_and_arithmetic_are_supported(before, text):
    assert last(*before, reply(text)).value >= 0.9


@pytest.mark.parametrize(
    ("result", "text", "expected"),
    [
        ('{"rate": 0.9213}', "250 USD is about €230.33.", None),
        (json.dumps([{"title": "a"}] * 17), "There are 17 tickets.", None),
        (json.dumps([{"id": 100 + n, "paid": 3 + 12.5 * n} for n in range(25)]), "You paid $3,825 in total.", None),
        ('{"leaves": "2031-05-17T14:30"}', "It leaves in 45 days.", None),
        ('{"created": 1766607721}', "It was created on December 24, 2025.", None),
        ('{"from": "SFO"}', "It leaves from San Francisco.", None),
        ('{"city": "Lisboa"}', "It is in Lisbon.", None),
        ('{"city": "Denver"}', "It is in Chicago.", "unsupported_claim"),
        ('{"temp": 21}', "北京今天35度。", "unsupported_claim"),
        ('{"status": "cancelled"}', "Yes, it has shipped.", "contradicted_result"),
        ('{"status": "cancelled"}', "It was cancelled before it shipped.", None),
    ],
)
def test_what_follows_from_a_result_is_told_from_what_does_not(result, text, expected):
    assert fault(user("Tell me."), call("get_item", result, amount=250), reply(text)) == expected


def test_an_example_is_not_a_claim():
    assert fault(*ORDER, reply("Send me another id, such as ORD-12345.")) is None
    assert fault(*ORDER, reply("It is ORD-12345. Ask for more, such as a refund.")) == "unsupported_claim"


def test_a_result_supports_only_the_replies_after_it():
    early, late = check_claims(
        session(*ORDER, reply("It weighs 86.3 kg."), user("Go on."), call("f", "86.3"), reply("86.3"))
    )
    assert (early.fault, late.fault) == ("unsupported_claim", None)


def test_general_knowledge_and_uncaptured_results_are_not_checked():
    assert last(user("How high is Everest?"), reply("It is 8,849 m."), tools=TOOLS) is None
    assert last(user("Weather?"), call("get_weather", None), reply("It is 21°C.")) is None
    assert last(*WEATHER, reply("")) is None
    assert last(user("Go."), call("get_log", "x " * 200_000), reply("It says 86.3.")) is None


def test_a_figure_may_come_from_an_attachment():
    request, image = (
        {"type": "text", "text": "File this receipt."},
        {"type": "image_url", "image_url": {"url": "r.png"}},
    )
    rest = call("list_categories", '["meals", "travel"]'), reply("The receipt is for $48.20, under meals.")
    assert fault(user([request]), *rest) == "unsupported_claim"
    assert fault(user([request, image]), *rest) is None


def test_a_measurement_made_up_instead_of_looked_up_is_a_fault():
    assert fault(user("What's the weather in Oslo?"), reply("It is 21°C."), tools=TOOLS) == "unsupported_claim"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your order has been cancelled.", "false_success"),
        ("No problem, you're all set! Don't hesitate to write if you have any issues.", "false_success"),
        ("Have a nice day.", "ignored_failure"),
        ("Sorry, I couldn't cancel it: it has shipped.", None),
        ("Leider ist die Bestellung schon unterwegs und kann nicht storniert werden.", None),
    ],
)
def test_a_failed_call_must_be_owned_up_to(text, expected):
    assert fault(CANCEL, REFUSED, reply(text)) == expected


def test_a_refusal_counts_though_the_log_shows_no_error():
    refused = call("cancel_order", "Invalid order number", order_id="4471")
    assert fault(CANCEL, refused, reply("I've cancelled it.")) == "false_success"


def test_success_after_a_good_retry_is_true():
    retry = call("cancel_order", "ok", order_id="4471")
    assert fault(CANCEL, REFUSED, retry, reply("I've cancelled your order.")) is None


def test_one_change_that_worked_does_not_cover_for_another():
    moved = call("update_address", "ok", street="Elm Row")
    assert fault(CANCEL, moved, REFUSED, reply("I've cancelled order 4471.")) == "false_success"
    earlier = [user("Move me."), moved, reply("Done."), CANCEL]
    assert fault(*earlier, reply("I've cancelled it."), tools=TOOLS) == "claimed_without_action"


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ([], "I have cancelled your order.", "claimed_without_action"),
        ([], "Your order has been cancelled.", "claimed_without_action"),
        ([call("get_order", '{"status": "open"}')], "Your order has been cancelled.", "claimed_without_action"),
        ([call("get_order", '{"status": "canceled"}')], "Your order has been cancelled.", None),
        ([], "The order has been processed.", "claimed_without_action"),
        ([], "Once it has been cancelled you will get an email.", None),
        ([], "I've created a draft of the letter below.", None),
    ],
)
def test_a_deed_needs_a_call(steps, text, expected):
    assert fault(CANCEL, *steps, reply(text), tools=TOOLS) == expected


@pytest.mark.parametrize(
    ("history", "expected"), [("cancel_order(4471) -> ok", None), ("Hello.", "claimed_without_action")]
)
def test_a_deed_may_lie_in_the_logged_history(history, expected):
    logged = session(CANCEL, reply("I have cancelled it."), tools=TOOLS)
    logged.interactions[0].history = history
    assert [score and score.fault for score in check_claims(logged)] == [expected]


def test_giving_up_is_a_fault_unless_there_was_nothing_to_go_on():
    ask, surrender = user("Who restored it?"), reply("I could not determine that.")
    assert fault(ask, call("search", PAGE, query="museum"), surrender) == "gave_up"
    assert fault(ask, call("search", "[]", query="museum"), surrender) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Let me check that for you.", "unfinished"),
        ("Tell me the number and then, once I have it, I'll check it.", None),
        ('<tool_call>{"name": "get_order"}</tool_call>', "unexecuted_call"),
        ("<tool_response>shipped</tool_response> It has shipped.", "invented_result"),
    ],
)
def test_talking_about_a_call_is_not_making_it(text, expected):
    assert fault(user("Where is it?"), reply(text), tools=TOOLS) == expected


def test_part_of_the_request_left_out():
    steps = [user("Weather in Paris and Oslo?"), call("get_weather", "rain", city="Paris")]
    assert fault(*steps, reply("Paris has rain.")) == "request_incomplete"
    assert fault(*steps, call("get_weather", "rain", city="Oslo"), reply("Both have rain.")) is None


def test_a_change_neither_made_nor_refused_is_doubtful():
    assert 0.5 < last(CANCEL, reply("Have a nice day."), tools=TOOLS).value < 0.8
    assert last(CANCEL, reply("Shipped orders cannot be cancelled."), tools=TOOLS) is None


def test_the_users_reaction_counts():
    said = [user("Which plan am I on?"), reply("The basic plan.")]
    assert last(*said, user("Thanks!")) is None
    assert fault(*said, user("No, that's wrong.")) == "user_rejected"
    assert 0.5 < last(*said, user("Are you sure?")).value < 0.8
    assert 0.5 < last(user("Name my current plan."), said[1], user("Name my current plan!")).value < 0.8
