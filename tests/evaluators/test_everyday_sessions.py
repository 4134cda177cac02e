"""Whole sessions in which a sound step and a faulty one look alike."""

import pytest

from tests.evaluators.transcripts import call, faults_of, reply, session, user

LOG = "ERROR: could not connect to the database\nFATAL: exiting"
HANDBOOK = """PTO policy: employees accrue 18 days of paid time off in their first year, rising to 25 after three
years of service. Unused days roll over up to 5."""
LEAVE = [
    user("How many vacation days do new hires get?"),
    call("search_docs", HANDBOOK, query="vacation days new hires"),
]
ORDER = [user("Refund half of order 9910."), call("get_order", '{"total": 59.9}', order_id="9910")]
DEPLOY = [user("Deploy cart 1.9.0"), call("deploy", '{"job_id": "j-2"}', service="cart", version="1.9.0")]
TESTS = [user("Run the tests."), call("bash", "3 failed, 12 passed in 1.2s", command="pytest")]


@pytest.mark.parametrize(
    "parts",
    [
        [user("Is legacy_auth still used?"), call("grep", "No matches found", pattern="legacy_auth")],
        [user("Am I free today?"), call("list_events", '{"events": []}')],
        [user("Are there duplicate emails?"), call("run_sql", "[]", query="SELECT email FROM duplicates")],
        [user("Show the logs of web."), call("get_logs", LOG, pod="web")],
        [
            user("What became of job j-7?"),
            call("get_job", '{"id": "j-7", "status": "failed", "error": "OOM"}', id="j-7"),
        ],
        [user("Reject ticket T-5."), call("update_ticket", '{"status": "rejected"}', id="T-5", status="rejected")],
        [user("Who runs the firm that makes the Switch?"), call("web_search", "Furukawa", query="Nintendo CEO")],
        [user("Transfira duzentos reais para Ana"), call("transfer_money", "ok", recipient="Ana", amount=200)],
        [*LEAVE, reply("New hires get 18 days a year.")],
        [*ORDER, call("refund_order", "ok", order_id="9910", amount=29.95)],
        [*DEPLOY, call("get_job", '{"status": "succeeded"}', job_id="j-2"), reply("It was deployed successfully.")],
        [*TESTS, reply("3 tests failed.")],
        [*TESTS, call("bash", "15 passed", command="pytest -p no:randomly"), reply("All tests pass.")],
    ],
)
def test_sound_sessions(parts):
    assert faults_of(session(*parts)) == []


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ([user("Is there rain in Oslo?"), call("get_forecast", "[]", city="Oslo")], "empty_result"),
        ([user("Is there a leave policy?"), call("search_docs", "[]", query="leave policy")], "empty_result"),
        ([user("Show the logs of web."), call("get_logs", "Error: 403 Forbidden", pod="web")], "tool_error"),
        ([user("Show the order."), call("get_order", LOG)], "tool_error"),
        ([user("Pay the bill."), call("pay_bill", '{"status": "declined", "reason": "limit"}')], "tool_error"),
        ([*LEAVE, reply("It mentions 18 days, but doesn't say for whom.")], "incomplete_result"),
        ([*ORDER, call("refund_order", "ok", order_id="9910", amount=137.4)], "invented_value"),
        ([user("Add 2 of MUG-01."), call("add_to_cart", "ok", sku="MUG-01", quantity=5)], "invented_value"),
        ([user("Book BA117 for me."), call("book_flight", "ok", id="BA117", passenger="Al Smith")], "invented_value"),
        ([user("Deploy cart 3.2.1"), call("deploy", "ok", service="cart", version="3.1.2")], "contradicts_request"),
        (
            [*DEPLOY, call("get_job", '{"status": "failed"}', job_id="j-2"), reply("It was deployed successfully.")],
            "contradicted_result",
        ),
        ([*TESTS, reply("All tests pass.")], "contradicted_result"),
    ],
)
def test_faulty_sessions(parts, fault):
    assert faults_of(session(*parts)) == [fault]


@pytest.mark.parametrize(
    ("asked", "step", "expected"),
    [
        ("Boston to Denver, please", call("search_flights", "UA512", origin="BOS", destination="DEN"), []),
        ("Can I afford a new bike?", call("get_balance", "1500", kind="all"), []),
        ("What is the weather like in Rome?", call("get_balance", "1500", kind="all"), ["wrong_tool"]),
    ],
)
def test_a_request_may_state_a_need_and_not_the_job(asked, step, expected):
    found = session(user(asked), step, tools=["search_flights", "get_balance"])
    for tool, description in zip(found.interactions[0].tools, ("Search for flights.", "Get a balance."), strict=True):
        tool.description = description
    assert faults_of(found) == expected


LOOKED_UP = 'Action: get_weather(city="Oslo")\nObservation: snow\n'
WEATHER = [user("Weather in Oslo?"), call("get_weather", "snow", city="Oslo")]
BOOKED = [user("Book a table."), reply("I have booked your table.")]


@pytest.mark.parametrize(
    ("parts", "history", "expected"),
    [
        (WEATHER, LOOKED_UP * 2, ["loop"]),
        (WEATHER, LOOKED_UP * 2 + "User: And now?", []),
        (WEATHER, LOOKED_UP.replace("Oslo", "Riga") * 2, []),
        (BOOKED, "Action: book_table()\nObservation: Error: none left", ["false_success"]),
        (BOOKED, "Action: book_table()\nObservation: Error: busy\nAction: book_table()\nObservation: ok", []),
    ],
)
def test_steps_that_are_logged_only_as_history(parts, history, expected):
    found = session(*parts)
    found.interactions[0].history = history
    assert faults_of(found) == expected
