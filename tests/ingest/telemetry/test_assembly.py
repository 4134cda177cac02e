import json
from dataclasses import replace
from itertools import permutations

import pytest

from steplens.ingest.telemetry.assembly import assemble_spans
from steplens.schemas.spans import Event
from tests.support.spans import agent, assistant, chat, result, span, tool, user

HI = user("Hi")
ASK = assistant("Looking.", ("c1", "look", {"q": 1}))


def one(*spans):
    (session,) = assemble_spans(spans, [])
    return session


def outline(session):
    return [(step.input, step.action or step.output, step.tool_response) for step in session.interactions]


def tokens(session):
    return sum(usage.input_tokens for usage in session.usage)


def codes(session):
    return {diagnosis.code for diagnosis in session.diagnoses}


def test_the_session_id_may_be_on_the_root_a_child_or_an_orphan():
    session = one(
        span("a", 1, {"session.id": "s"}),
        span("b", 2, chat([user("1")], assistant("one"), 10), parent="a"),
        span("c", 3, trace="t2"),
        span("d", 4, {"session.id": "s"}, parent="c", trace="t2"),
        span("e", 5, chat([user("2")], assistant("two"), 20), parent="c", trace="t2"),
        span("f", 6, chat([user("3")], assistant("three"), 30, "s"), parent="lost", trace="t3"),
    )
    assert (session.session_id, session.span_count, tokens(session)) == ("s", 6, 60)
    assert (session.trace_ids, session.start_ns, session.end_ns) == (["t1", "t2", "t3"], 1, 7)
    assert [step.turn for step in session.interactions] == [1, 2, 3]


def test_one_trace_can_hold_several_sessions():
    spans = [span("job", 1), *(span(name, 2, {"session.id": name}, parent="job") for name in "ab")]
    assert [(each.session_id, each.span_count) for each in assemble_spans(spans, [])] == [("a", 2), ("b", 1)]


def test_a_parents_tokens_count_only_when_no_child_reports():
    parent = span("p", 1, agent("a") | {"llm.token_count.prompt": 124})
    children = [span(str(n), n, chat([HI], assistant("Hello"), n), parent="p") for n in (61, 63)]
    assert {tokens(one(*order)) for order in permutations([parent, *children])} == {124}
    assert tokens(one(parent, span("c", 2, chat([HI], assistant("Hello")), parent="p"))) == 124
    assert tokens(one(parent, *(replace(child, parent_id="lost") for child in children))) == 124


@pytest.mark.parametrize("link", [{"parent": "outer"}, {"trace": "t2"}])
def test_a_call_that_two_instrumentations_record_counts_once(link):
    attributes = chat([HI], ASK, 10, "s")
    session = one(span("outer", 1, attributes, end=9, scope="a"), span("inner", 2, attributes, scope="b", **link))
    assert (len(session.interactions), tokens(session)) == (1, 10)


def test_a_huge_attribute_and_a_cut_one_are_kept_beside_a_normal_span():
    huge, cut = "x" * 5_000_000, chat([user("Two")], assistant("A long reply"), session="s")
    cut["gen_ai.output.messages"] = cut["gen_ai.output.messages"][:-10]
    session = one(
        span("a", 1, chat([user(huge)], assistant("Big\0"), session="s")),
        span("b", 2, cut),
        span("c", 3, chat([user("Three")], assistant("Fine"))),
    )
    assert outline(session) == [(huge, "Big\0", None), ("Two", "A long ", None), ("Three", "Fine", None)]
    assert codes(session) == {"truncated_attribute"}


def test_the_start_of_a_cut_input_is_not_taken_for_the_latest_request():
    cut = chat([HI, assistant("Hello"), user("Weather?")], assistant("Rain"))
    cut["gen_ai.input.messages"] = cut["gen_ai.input.messages"][:80]
    session = one(
        span("a", 1, chat([HI], assistant("Hello"), session="s")),
        span("b", 2, agent("bot", "Weather?") | {"session.id": "s"}, trace="t2"),
        span("c", 3, cut, parent="b", trace="t2"),
    )
    assert outline(session) == [("Hi", "Hello", None), ("Weather?", "Rain", None)]


def test_cut_arguments_are_unknown_rather_than_the_models_fault():
    cut = chat([HI], assistant("", ("c1", "look", {"q": "a long query", "n": 2})))
    cut["gen_ai.output.messages"] = cut["gen_ai.output.messages"][:-22]
    (step,) = one(span("a", 1, cut)).interactions
    assert (step.tool_name, step.arguments) == ("look", None)


@pytest.mark.parametrize("kept", [slice(128), slice(-128, None)], ids=["newest dropped", "oldest dropped"])
def test_the_exporters_limit_of_128_attributes_costs_no_turn(kept):
    history, spans = [{"role": "system", "content": "Be brief."}], []
    for turn in range(40):
        history.append({"role": "user", "content": f"q{turn}"})
        reply = {"role": "assistant", "content": f"a{turn}"}
        response = {"choices": [{"message": reply}], "usage": {"prompt_tokens": 1}}
        pairs = [("input.value", json.dumps({"messages": history})), ("output.value", json.dumps(response))]
        pairs += [
            (f"llm.input_messages.{n}.message.{key}", each[key]) for n, each in enumerate(history) for key in each
        ]
        pairs += [("llm.output_messages.0.message.content", f"a{turn}"), ("llm.token_count.prompt", 1)]
        pairs.append(("openinference.span.kind", "LLM"))
        spans.append(span(str(turn), turn, dict(pairs[kept]), dropped_attributes=max(0, len(pairs) - 128)))
        history.append(reply)
    session = one(*spans)
    assert outline(session) == [(f"q{turn}", f"a{turn}", None) for turn in range(40)]
    assert ({step.full_prompt for step in session.interactions}, tokens(session)) == ({"Be brief."}, 40)
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in session.diagnoses[-1].fix


def test_an_agents_running_total_counts_each_token_once():
    turns = [
        span(
            "a",
            n,
            agent("bot") | {"session.id": "s", "llm.token_count.prompt": total},
            trace=str(n),
            scope="smolagents",
        )
        for n, total in enumerate([100, 250])
    ]
    assert tokens(one(*turns)) == 250


def test_large_integers_stay_exact_and_tell_calls_apart():
    numbers = [2**64 + 1, 2**64, 9007199254740993]
    session = one(
        span("m", 1, chat([HI], assistant("", *((f"c{n}", "look", {"id": n}) for n in numbers)))),
        *(span(f"t{n}", 2 + place, tool("look", {"id": n}, f"row {n}")) for place, n in enumerate(sorted(numbers))),
    )
    assert outline(session) == [("Hi", f"look(id={n})", f"row {n}") for n in numbers]


def test_identical_parallel_calls_are_told_apart_by_their_results():
    ask = assistant("", ("c1", "look", {}), ("c2", "look", {}))
    session = one(
        span("m1", 1, chat([HI], ask)),
        span("t1", 2, tool("look", {}), failed=True, status_message="boom"),
        span("t2", 3, tool("look", {}, "fine")),
        span("m2", 5, chat([HI, ask, result("c1", "fine"), result("c2", "It went boom")], assistant("Done"))),
    )
    assert [(step.tool_response, step.error) for step in session.interactions[:2]] == [
        ("fine", False),
        ("It went boom", True),
    ]


def test_call_ids_that_start_over_in_each_reply():
    session = one(
        span("m1", 1, chat([HI], ASK)),
        span("t1", 2, tool("look", {"q": 1}, "first", "c1")),
        span("m2", 3, chat([HI, ASK, result("c1", "first")], ASK)),
        span("t2", 4, tool("look", {"q": 1}, "second", "c1")),
        span("m3", 5, chat([HI, ASK, result("c1", "first"), ASK, result("c1", "second")], ASK)),
    )
    assert [step.tool_response for step in session.interactions] == ["first", "second", None]
    assert len({step.id for step in session.interactions}) == 3


def test_results_between_the_calls_of_one_reply_and_an_empty_one():
    first, second = ("c1", "look", {}), ("c2", "look", {})
    later = [HI, assistant("", first), result("c1", ""), assistant("", second), result("c2", r'["Z\u00fcrich"]')]
    session = one(span("a", 1, chat([HI], assistant("", first, second))), span("b", 2, chat(later, assistant("Done"))))
    assert [step.tool_response for step in session.interactions] == ["", '["Zürich"]', None]


def test_with_no_clock_the_conversation_gives_the_order():
    session = one(span("a", 0, chat([HI, ASK, result("c1", "x")], assistant("Done"))), span("b", 0, chat([HI], ASK)))
    assert outline(session) == [("Hi", "look(q=1)", "x"), ("Hi", "Done", None)]


def test_a_failed_model_call_shows_only_if_no_retry_follows():
    failed = span("a", 1, chat([HI]), failed=True, status_message="429")
    (step,) = one(failed).interactions
    assert (step.input, step.output, step.error, step.steps[0].value) == ("Hi", "", True, "429")
    assert outline(one(failed, span("b", 2, chat([HI], assistant("Hello"))))) == [("Hi", "Hello", None)]


def test_a_reply_that_was_not_captured_is_read_from_the_next_input():
    session = one(span("a", 1, chat([HI])), span("b", 2, chat([HI, ASK, result("c1", "x")], assistant("Done"))))
    assert outline(session) == [("Hi", "look(q=1)", "x"), ("Hi", "Done", None)]


def test_conversation_from_before_the_session_goes_into_history_once():
    earlier = [user("I am 7"), ASK, result("c1", "found"), assistant("Noted"), HI]
    session = one(
        span("a", 1, chat(earlier, assistant("Hello"))),
        span("b", 2, chat([*earlier, assistant("Hello"), user("Bye")], assistant("Bye now"))),
    )
    history = "user: I am 7\nassistant: Looking.\nassistant: look(q=1)\ntool: found\nassistant: Noted"
    assert [step.history for step in session.interactions] == [history, ""]


def test_a_sub_agent_keeps_its_name_and_prompt_within_the_session_and_turn():
    session = one(
        span("root", 1, agent("boss") | {"session.id": "s"}),
        span("m1", 2, chat([HI], ASK), parent="root"),
        span("tool", 3, tool("look", {"q": 1}, "Found"), parent="root"),
        span("sub", 4, agent("scout") | {"gen_ai.conversation.id": "its-own"}, parent="tool"),
        span("m2", 5, chat([user("Find 1")], assistant("Found")), parent="sub"),
        span("m3", 6, chat([HI, ASK, result("c1", "Found")], assistant("Done")), parent="root"),
    )
    steps = [(step.agent, step.input, step.turn) for step in session.interactions]
    assert steps == [("boss", "Hi", 1), ("scout", "Find 1", 1), ("boss", "Hi", 1)]


def test_tools_retrievers_and_an_agent_need_no_model_span():
    retriever = {
        "openinference.span.kind": "RETRIEVER",
        "input.value": "cats",
        "retrieval.documents.0.document.content": "Purr",
    }
    session = one(
        span("root", 1, agent("bot", "Hi", "Hello"), end=9),
        span("tool", 2, tool("look", {"q": 1}, "x"), parent="root"),
        span("inner", 3, retriever, parent="tool", name="index"),
        span("docs", 4, retriever, parent="root", name="index"),
    )
    assert outline(session) == [("Hi", "look(q=1)", "x"), ("Hi", 'index("cats")', '["Purr"]'), ("Hi", "Hello", None)]
    assert [step.name for step in session.interactions[0].steps] == ['index("cats")']
    assert {step.turn for step in session.interactions} == {1}


def test_a_reply_that_calls_a_tool_in_words_is_its_plan():
    thought = assistant("Action: look\nAction Input: {}")
    session = one(
        span("m1", 1, chat([HI], thought)),
        span("t", 2, tool("look", {}, "x")),
        span("m2", 3, chat([HI, thought, user("Observation: x")], assistant("Done"))),
    )
    assert outline(session) == [("Hi", "look()", "x"), ("Hi", "Done", None)]


def test_a_hand_built_model_span_with_plain_input_and_output():
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": "Hi",
        "output.value": "Hello",
        "full_prompt.value": "Be kind",
    }
    (step,) = one(span("a", 1, attributes)).interactions
    assert (step.input, step.output, step.full_prompt) == ("Hi", "Hello", "Be kind")


def test_two_copies_of_a_span_and_a_cycle_of_parents_resolve_one_way():
    spans = [span("a", 1, chat([HI], assistant(text)), parent="b") for text in ("One", "Two")] + [
        span("b", 1, parent="a")
    ]
    sessions = [one(*order) for order in permutations(spans)]
    assert all(session == sessions[0] for session in sessions)
    assert (sessions[0].span_count, len(sessions[0].interactions)) == (2, 1)


def test_log_records_without_content_still_name_the_calls():
    choice = {"index": 0, "message": {"tool_calls": [{"id": "c1", "function": {"name": "look"}}]}}
    logs = [("a", Event("gen_ai.user.message", 1, {})), ("a", Event("gen_ai.choice", 2, {}, choice))]
    (session,) = assemble_spans([span("a", 1, {"gen_ai.operation.name": "chat"})], logs)
    (step,) = session.interactions
    assert (step.tool_name, step.arguments, step.tool_response) == ("look", None, None)
    assert "content_capture_off" in codes(session)


def test_labels_come_from_the_earliest_root_without_framework_noise():
    attributes = {
        "session.id": "s",
        "user.id": "u",
        "tag.tags": ["a"],
        "metadata": '{"plan": "pro", "ls_provider": "x"}',
    }
    resource = {"service.name": "shop", "service.version": "1", "deployment.environment": "prod"}
    session = one(
        span("a", 1, attributes, resource=resource),
        span("b", 2, {"session.id": "s"}, trace="t2", resource={"service.version": "2"}),
    )
    assert (session.version, session.environment) == ("1", "prod")
    assert session.metadata == {"service.name": "shop", "user_id": "u", "tags": ["a"], "plan": "pro"}


def test_spans_of_no_known_dialect_are_a_session_that_says_so():
    session = one(span("a", 1, {"http.method": "GET"}))
    assert (session.session_id, session.span_count, codes(session)) == ("t1", 1, {"unknown_dialect"})


def logged(span_id, start, end=None, **fields):
    return span(span_id, start, {"session.id": "s", "steplens.interaction": json.dumps(fields)}, end=end)


SDK_SPANS = [
    span("root", 1, {"steplens.version": "2", "steplens.metadata": '{"a": 1}', "steplens.tools": '[{"name": "look"}]'}),
    logged(
        "g", 2, 9, type="generation", input="Hi", output="Done", input_tokens=30, steps=[{"name": "n", "value": "v"}]
    ),
    logged("t", 5, type="tool_use", input="Hi", action="look(q=1)", tool_response="x"),
]


def test_the_sdks_spans():
    session = one(*SDK_SPANS, logged("bad", 7, type="poem"))
    assert outline(session) == [("Hi", "look(q=1)", "x"), ("Hi", "Done", None)]
    assert (session.version, session.metadata, tokens(session)) == ("2", {"a": 1}, 30)
    assert [each.name for each in session.interactions[0].tools] == ["look"]
    assert codes(session) == {"unreadable_span"}


def test_the_sdk_beside_a_framework_doubles_nothing():
    session = one(
        *SDK_SPANS,
        logged("own", 6, type="tool_use", action="audit()"),
        span("m1", 3, chat([HI], ASK, 10)),
        span("m2", 7, chat([HI, ASK, result("c1", "x")], assistant("Done"), 20)),
    )
    assert outline(session) == [("Hi", "look(q=1)", "x"), ("Hi", "audit()", None), ("Hi", "Done", None)]
    assert (tokens(session), session.interactions[0].output, len(session.interactions[2].steps)) == (30, "Looking.", 1)
    assert [(step.turn, step.model_call) for step in session.interactions] == [(1, 1), (1, 2), (1, 3)]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [([], ["told()", "Told"]), ([ASK], ["look(q=1)", "Told"]), ([assistant("Traced")], ["Traced"])],
)
def test_the_fallback_adds_only_what_spans_do_not_show(replies, expected):
    told = [{"type": "tool_use", "input": "Hi", "action": "told()"}, {"type": "generation", "output": "Told"}]
    root = span("root", 1, {"steplens.fallback": json.dumps({"session_id": "s", "interactions": told})}, end=9)
    session = one(root, *(span("m", 2, chat([HI], reply), parent="root") for reply in replies))
    assert [step.action or step.output for step in session.interactions] == expected
    assert {step.turn for step in session.interactions} == {1}


@pytest.mark.parametrize(("name", "arguments"), [("Library.look", [1]), ("_look_up", {"q": 1})])
def test_a_tool_span_named_after_its_function_is_still_the_models_call(name, arguments):
    session = one(span("m", 1, chat([HI], ASK)), span("t", 2, tool(name, arguments, "x")))
    assert outline(session) == [("Hi", "look(q=1)", "x")]
