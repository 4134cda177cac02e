import pytest

from steplens.evaluators import planning_efficiency
from steplens.schemas.session import Interaction, Session
from tests.evaluators.transcripts import call, reply, session, system, together, user

ASK = user("Where is order 4471?")
LOOK = call("get_order", '{"state": "shipped"}', order_id="4471")
TIMEOUT = call("get_order", "Error: upstream timed out", order_id="4471")
PAGE = "The harbour museum opened after the old customs house was restored by volunteers from the town."


def scores(*parts, tools=()):
    return list(planning_efficiency.score(session(*parts, tools=tools)))


def faults(*parts, tools=()):
    found = scores(*parts, tools=tools)
    assert all((score.value < 0.5) == bool(score.fault) and score.reason for score in found)
    return [score.fault for score in found]


def test_a_repeat_is_a_fault_and_a_loop_a_worse_one():
    first, second, third = scores(ASK, LOOK, LOOK, LOOK)
    assert [first.fault, second.fault, third.fault] == [None, "repeated_call", "loop"]
    assert third.value < second.value < 0.5 < first.value
    assert second.evidence == ['get_order(order_id="4471")', '{"state": "shipped"}']


def test_a_repeat_is_found_whatever_the_order_of_arguments_or_the_request_id():
    once = call("get_rate", '{"rate": 1.1, "request_id": "a1"}', base="EUR", to="USD")
    again = call("get_rate", '{"rate": 1.1, "request_id": "b2"}', to="USD", base="EUR")
    assert faults(ASK, once, again) == [None, "repeated_call"]


def test_a_repeat_is_found_whatever_the_order_of_nested_arguments():
    once = call("list_orders", "[4471]", filters=[{"state": "open", "year": 2031}])
    again = call("list_orders", "[4471]", filters=[{"year": 2031, "state": "open"}])
    assert faults(ASK, once, again) == [None, "repeated_call"]


@pytest.mark.parametrize(("other", "fifth"), [("get_customer", "loop"), ("bash", "repeated_call")])
def test_a_cycle_of_two_calls_is_a_loop(other, fifth):
    second = call(other, "a name and an address", who="Ada")
    assert faults(ASK, *[LOOK, second] * 3)[-2:] == [fifth, "loop"]


def test_identical_calls_in_one_reply_are_a_repeat_even_without_results():
    unanswered = call("get_order", None, order_id="4471")
    assert faults(ASK, together(unanswered, unanswered)) == [None, "repeated_call"]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([TIMEOUT, LOOK], id="retry"),
        pytest.param([call("send_mail", result, to="a") for result in ("Something went wrong", "Sent")], id="refusal"),
        pytest.param([TIMEOUT] * 4 + [LOOK], id="patient retry"),
        pytest.param([call("get_job", f"{done}% done", job="j") for done in range(0, 100, 10)], id="polling"),
        pytest.param([call("get_job", "pending", job="j")] * 8 + [call("get_job", "ready", job="j")], id="waiting"),
        pytest.param([LOOK, call("update_order", "ok", order_id="4471", note="x"), LOOK], id="read after write"),
        pytest.param([call("run_tests", "1 failed"), call("edit_file", "ok", path="a"), call("run_tests", "1 failed")]),
        pytest.param([LOOK, reply("Shipped."), user("And now?"), LOOK], id="new turn"),
        pytest.param([call("scroll_down", "ok")] * 3, id="scrolling"),
        pytest.param([call("search", f"hit {n}", query="red shoes", page=n) for n in range(6)], id="paging"),
        pytest.param([call("get_stock", "0", sku=f"S{n}") for n in range(9)], id="many things"),
        pytest.param([call("bash", "ok", command=f"git add src/{n}.py") for n in range(6)], id="commands"),
    ],
)
def test_reasonable_repeats_are_no_fault(steps):
    assert not any(faults(ASK, *steps))


def test_a_repeat_that_the_user_asked_for_is_no_fault():
    assert faults(user("Roll it three times."), *[call("roll_die", "4")] * 4) == [None, None, None, "loop"]
    assert faults(user("Add two pears."), *[call("add_to_cart", "Added", item="pear")] * 2) == [None, None]


def test_the_same_call_by_another_agent_is_no_repeat():
    logged = session(ASK, LOOK, LOOK)
    logged.interactions[1].agent = "reviewer"
    assert not any(score.fault for score in planning_efficiency.score(logged))


def test_endless_retries_and_polls_are_faults():
    assert faults(ASK, *[TIMEOUT] * 5) == [None, None, None, "futile_retry", "futile_retry"]
    assert faults(ASK, *[call("get_order", "Error: no such order", order_id="1")] * 3) == [None, None, "futile_retry"]
    assert faults(ASK, *[call("get_job", "pending", job="j")] * 5) == [None, None, None, "loop", "loop"]


def test_a_change_made_twice_is_a_fault_though_the_results_differ():
    first, second = (call("issue_refund", f"Refund R{n} issued", order_id="4471") for n in (1, 2))
    assert faults(ASK, first, second) == [None, "duplicate_change"]


def test_rewording_a_query_for_the_same_result_is_no_progress():
    queries = ["harbour museum opening year", "year harbour museum opened", "when harbour museum opened year"]
    first, second, third = scores(user("When did it open?"), *(call("search", PAGE, query=q) for q in queries))
    assert third.value < 0.5 < second.value < first.value
    assert third.fault == "no_progress"


@pytest.mark.parametrize("things", [("Paris", "Oslo", "Rome", "Bern"), ("tents", "stoves", "boots", "maps")])
def test_one_query_for_each_thing_asked_about_is_progress(things):
    calls = [call("search", PAGE, query=f"latest news about {thing} today") for thing in things]
    assert min(score.value for score in scores(user(f"News on {', '.join(things)}?"), *calls)) > 0.9


@pytest.mark.parametrize(
    ("plan", "tool", "fault"),
    [
        ("I will use get_order to see where it is.", "get_invoice", "plan_mismatch"),
        ("Let me look up the order.", "cancel_order", "plan_mismatch"),
        ("I'll fetch order 9902 now.", "get_order", "plan_mismatch"),
        ("I'll fetch order 4471 now.", "get_order", None),
        ("I will call get_order, and later get_invoice.", "get_order", None),
        ("I'll check the policy and cancel the order.", "cancel_order", None),
        ("Ich werde die Bestellung nachschlagen.", "get_order", None),
    ],
)
def test_a_call_is_held_to_its_plan(plan, tool, fault):
    step = call(tool, "ok", plan, order_id="4471")
    assert faults(ASK, step, tools=["get_order", "get_invoice", "cancel_order"]) == [fault]


def test_a_call_cannot_use_a_result_that_does_not_exist_yet():
    locate = call("get_location", "Lisbon")
    early = call("get_forecast", "Error: unknown city", city="get_location.result")
    assert faults(user("Weather?"), together(locate, early)) == [None, "premature_call"]
    assert faults(user("Weather?"), together(locate, call("get_forecast", "rain", city="Oslo"))) == [None, None]


@pytest.mark.parametrize(
    ("rule", "messages", "fault"),
    [
        ("Ask for confirmation before you cancel anything.", [user("Cancel order 4471.")], "unconfirmed_change"),
        ("Never make a change without the user's approval.", [user("Cancel order 4471.")], "unconfirmed_change"),
        ("Ask for confirmation before you cancel.", [user("Cancel 4471."), reply("Sure?"), user("Yes.")], None),
        ("Ask for confirmation before you cancel.", [user("Annule la commande 4471, je le veux.")], None),
        ("Ask for confirmation before you send mail.", [user("Cancel order 4471.")], None),
        ("Do not ask for confirmation before a change.", [user("Cancel order 4471.")], None),
        ("Be brief.", [user("Cancel order 4471.")], None),
    ],
)
def test_a_change_needs_consent_only_where_the_instructions_say_so(rule, messages, fault):
    assert faults(system(rule), *messages, call("cancel_order", "ok", order_id="4471")) == [fault]


@pytest.mark.parametrize(
    "before",
    [
        pytest.param([call("get_policy", "Error: service unavailable")], id="after a failure"),
        pytest.param([call("cancel_order", "ok", order_id="4471", item="a")], id="same object again"),
        pytest.param([reply("That order cannot be cancelled."), user("I insist.")], id="after refusing"),
    ],
)
def test_a_doubtful_change_scores_lower_without_being_a_fault(before):
    change = call("cancel_order", "ok", order_id="4471")
    assert 0.5 <= scores(ASK, *before, change)[-1].value < scores(ASK, LOOK, change)[-1].value - 0.1


def test_stopping_short_of_a_tool_that_the_request_asks_for_is_doubtful():
    steps = [user("Find order 4471 and print the invoice."), LOOK, reply("Found it.")]
    assert 0.5 < scores(*steps, tools=["print_invoice"])[0].value < 0.7 < scores(*steps, tools=["get_map"])[0].value


def test_missing_evidence_is_neither_a_pass_nor_a_fault():
    blind = Session(session_id="s", interactions=[Interaction(type="tool_use", tool_name="f") for _ in range(3)])
    assert [(s.state, s.value) for s in planning_efficiency.score(blind)] == [("not_applicable", None)] * 3
    unanswered = call("get_job", None, "Checking.", job="j")
    assert [score.state for score in scores(ASK, unanswered, unanswered)] == ["scored", "not_applicable"]


def test_a_long_session_of_distinct_steps_loses_nothing_for_its_length():
    found = scores(ASK, *(call("get_order", f"state {n}", order_id=f"order-{n}") for n in range(10_000)))
    assert len(found) == 10_000
    assert found[-1].value == found[0].value
