import gzip
import io
import json
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from steplens.ingest.assembly import assemble
from steplens.ingest.files.portable import read_records, write_record
from steplens.ingest.files.reader import Entry, Note, Problem, ReadOptions, read_file
from steplens.ingest.otlp.readable import as_otlp_json
from steplens.ingest.otlp.split import split_export
from steplens.schemas.scores import Annotation
from steplens.schemas.session import Step
from steplens.schemas.times import from_ns
from tests.support.captures import load_capture
from tests.support.telemetry import export, span

EXAMPLES = Path(__file__).parents[3] / "examples" / "files"
ASK, ANSWER = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
CALL = {"session_id": "s", "type": "tool_use", "input": "Poll it", "action": "poll()", "tool_response": "busy"}


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def found_in(data, name="f", **options):
    return list(read_file(io.BytesIO(data.encode() if isinstance(data, str) else data), name, ReadOptions(**options)))


def records_of(*files, **options):
    return [r for data in files for each in found_in(data, **options) if isinstance(each, Entry) for r in each.records]


def problems_of(data, name="f", **options):
    return [f"{each.place}: {each.cause}" for each in found_in(data, name, **options) if isinstance(each, Problem)]


def sessions_of(*files, **options):
    return assemble(records_of(*files, **options))


def test_a_table_with_scattered_rows():
    data = (EXAMPLES / "sessions.csv").read_bytes()
    first, second = sessions_of(data)
    call, reply = first.interactions
    assert (first.session_id, first.metadata, second.metadata) == ("trip-1", {"channel": "web"}, {"channel": "app"})
    assert (call.tool_name, call.arguments, call.input_tokens) == ("get_forecast", {"city": "Tromsø"}, 1200)
    assert (reply.type, reply.metadata) == ("generation", {"channel": "web"})
    assert second.interactions[1].annotation == Annotation("bad", "The temperature is made up.")
    assert found_in(data)[-1] == Note("f", "kept as metadata: channel")


def test_deepchecks_columns():
    (session,) = sessions_of(
        "user_interaction_id,session_id,interaction_type,input,output,information_retrieval,history,expected_output,"
        "user_annotation,finished_at,input_token_count,steps\n"
        '7,s,Q&A,Why?,Because.,"[\'a page\']","[""before""]",So.,Good,2025-01-01 00:00:01 UTC,"1,200",'
        '"[{""route"": ""faq""}]"\n'
    )
    (reply,) = session.interactions
    assert (reply.id, reply.type, reply.history, reply.annotation) == ("7", "generation", "before", Annotation("good"))
    assert reply.steps == [Step("route", "faq"), Step("information_retrieval", '["a page"]')]
    assert reply.metadata == {"expected_output": "So.", "interaction_type": "Q&A"}
    assert (from_ns(reply.end_ns), reply.input_tokens) == (datetime(2025, 1, 1, 0, 0, 1, tzinfo=UTC), 1200)


def test_without_session_ids_calls_belong_to_the_reply_after_them():
    sessions = sessions_of(
        "Input,Output,Action,Tool Response\n"
        "A?,Look it up,find(a=1),one\nA?,One.,No action was taken,\nB?,Two.,,\nB?,Two.,,\nC?,,find(),\nD?,,find(),\n"
    )
    assert [[each.type[0] for each in session.interactions] for session in sessions] == [
        *(["t", "g"], ["g"], ["g"], ["t"], ["t"])
    ]


@pytest.mark.parametrize("action", ["No action was taken.", "“No action was taken.”"])
def test_a_row_with_no_type_and_a_placeholder_for_its_action_is_a_reply(action):
    (session,) = sessions_of(f"output,action\nHello,{action}\n")
    assert [each.type for each in session.interactions] == ["generation"]


def test_a_blank_project_is_that_of_the_other_rows():
    (record,) = records_of("session_id,project,output\ns,,1\ns,shop,2\ns,,3\n")
    assert record.project == "shop"
    assert [each.output for each in assemble([record])[0].interactions] == ["1", "2", "3"]


def test_versions_of_a_session_stay_apart():
    sessions = sessions_of("session_id,version,input,output\ns,v1,a,1\ns,,b,2\ns,v2,a,3\n")
    assert {each.version: [i.output for i in each.interactions] for each in sessions} == {"v1": ["1", "2"], "v2": ["3"]}


@pytest.mark.parametrize(
    "written",
    [
        *("2025-03-14T09:30:00Z", "2025-03-14 11:30:00+02:00", "2025/03/14 09:30", "20250314093000"),
        *("14/03/2025 09:30", "3/14/25 9:30 AM", "14.03.2025 09:30:00", "14-Mar-2025 09:30", "March 14, 2025 9:30"),
        *("2025-03-14 11:30 UTC+2", "Fri, 14 Mar 2025 09:30:00 GMT", "45730.3958333333", "45730,3958333333"),
        *("1741944600", "1741944600000", "1741944600000000000"),
    ],
)
def test_spellings_of_a_time(written):
    (session,) = sessions_of(f"output;started_at\nHi;{written}\n")
    assert from_ns(session.start_ns) == datetime(2025, 3, 14, 9, 30, tzinfo=UTC)


def test_a_date_that_reads_two_ways_needs_its_order():
    table = "output,started_at\nHi,01/02/2025\n"
    assert problems_of(table) == [
        "f, line 2: started_at: '01/02/2025' could be day or month first; pass --date-order dmy or --date-order mdy"
    ]
    assert [from_ns(sessions_of(table, date_order=order)[0].start_ns).month for order in ("dmy", "mdy")] == [2, 1]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("started_at", "09:30", "is not a date"),
        ("started_at", "2025-03-14 09:30 IST", "several meanings"),
        ("input_tokens", "12.5", "input_tokens"),
        ("annotation", "fine", "annotation.verdict"),
        ("session_annotation", "fine", "annotation.verdict"),
        ("type", "banana", "expected Tool Use or Generation"),
    ],
)
def test_a_bad_cell_costs_only_its_row(column, value, cause):
    table = f"session_id,output,{column}\ns,one,\ns,two,{value}\ns,three,\n"
    (problem,) = problems_of(table)
    assert problem.startswith("f, line 3: ")
    assert cause in problem
    assert [each.output for each in sessions_of(table)[0].interactions] == ["one", "three"]


def test_reading_goes_on_after_broken_json():
    rows = [{"session_id": name, "messages": [ASK, ANSWER]} for name in "abc"]
    for text, line in ((jsonl(*rows), 2), (json.dumps(rows, indent=1), 16)):
        broken = text.replace('"b"', "b")
        assert [each.session_id for each in sessions_of(broken)] == ["a", "c"]
        assert [problem.partition(": ")[0] for problem in problems_of(broken)] == [f"f, line {line}"]


def test_a_cut_gzip_file_keeps_what_came_before():
    data = gzip.compress(jsonl(*({**CALL, "id": number} for number in range(3000))).encode())[:-20]
    assert len(sessions_of(data)[0].interactions) > 2900
    assert "cut off" in problems_of(data)[0]


def test_bytes_of_another_encoding_cost_only_their_row():
    data = b"output\nfine\ncaf\xe9\n"
    assert [each.interactions[0].output for each in sessions_of(data, encoding="utf-8")] == ["fine"]
    assert "line 3: the text is not valid utf-8" in problems_of(data, encoding="utf-8")[0]


@pytest.mark.parametrize("data", ["", "[]", "session_id,input\n", "7\n8\n", '{"colour": "red"}', bytes(range(256))])
def test_a_file_with_no_sessions_is_a_problem(data):
    assert problems_of(data)
    assert not records_of(data)


def test_identical_rows_all_survive_and_a_second_import_adds_none():
    loop = jsonl(CALL, CALL, CALL)
    assert len(sessions_of(loop, loop)[0].interactions) == 3
    assert len(sessions_of(loop, loop + jsonl(CALL))[0].interactions) == 4
    chats = jsonl([ASK, ANSWER], [ASK, ANSWER])
    assert len(sessions_of(chats, chats)) == 2


def test_a_derived_id_does_not_depend_on_the_order_of_keys():
    assert len(sessions_of(json.dumps([ASK, ANSWER]), json.dumps([ASK, ANSWER], sort_keys=True))) == 1


def test_different_files_do_not_collide():
    later = jsonl({**CALL, "action": "wait()"}, CALL)
    assert [each.tool_name for each in sessions_of(jsonl(CALL), later)[0].interactions] == ["poll", "wait", "poll"]
    assert len(sessions_of(jsonl(ASK, ANSWER), jsonl(ASK, {**ANSWER, "content": "Hey"}))) == 2


def test_mending_a_row_or_adding_a_label_adds_no_copies():
    table = "session_id,output,annotation\ns,one,{}\ns,two,{}\n"
    (session,) = sessions_of(table.format("goood", ""), table.format("good", "bad"))
    assert {each.output: each.annotation.verdict for each in session.interactions} == {"one": "good", "two": "bad"}
    assert len(session.interactions) == 2


@pytest.mark.parametrize("name", ["anthropic.json", "openai-responses.json"])
def test_a_request_with_its_response(name):
    logged = json.loads((EXAMPLES / name).read_bytes())
    request, response = logged["request"], logged["response"] | {"stop_reason": "end_turn"}
    for text in (json.dumps(logged), json.dumps(request | {"response": response}), jsonl(request, response)):
        (session,) = sessions_of(text)
        call, reply = session.interactions
        assert (call.tool_name, call.arguments) == ("track_order", {"order_id": "A-1042"})
        assert "shipped" in call.tool_response
        assert [tool.name for tool in call.tools] == ["track_order"]
        assert (reply.full_prompt, reply.output[:5]) == ("You help customers with their orders.", "Order")
        assert [(usage.model, usage.input_tokens) for usage in session.usage] == [(request["model"], 480)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([ASK, ANSWER]),
        jsonl(ASK, ANSWER),
        jsonl({"sessionId": "s", **ASK}, {"sessionId": "s", **ANSWER}),
        jsonl({"session_id": "s", "message": ASK}, {"session_id": "s", "message": ANSWER}),
        "Role,Content\nUser,Hi\nAssistant,Hello\n",
        json.dumps({"sessions": [{"messages": [ASK, ANSWER]}]}),
        json.dumps({"messages": [ASK], "choices": [{"message": ANSWER}]}),
        json.dumps({"messages": [ASK], "response": "Hello"}),
        json.dumps({"messages": [ASK, ANSWER], "output": "The expected answer"}),
        json.dumps({"input": "Hi", "output": [{"type": "reasoning"}, {"type": "message", **ANSWER}]}),
        json.dumps({"body": {"messages": [ASK]}, "response": {"body": {"choices": [{"message": ANSWER}]}}}),
        json.dumps({"interactions": [{"Interaction Type": "Generation", "Input": "Hi", "Output": "Hello"}]}),
        "input,output,role,status\nHi,Hello,admin,ok\n",
    ],
    ids=range(13),
)
def test_shapes_of_one_exchange(text):
    (session,) = sessions_of(text)
    assert [(each.input, each.output) for each in session.interactions] == [("Hi", "Hello")]
    assert all(isinstance(each, Entry) or each.text.startswith("kept as metadata") for each in found_in(text))


def test_conversations_stay_apart_when_the_first_is_very_long():
    long = [{**ASK, "content": "x" * 2**21}, ANSWER]
    assert [len(each.interactions) for each in sessions_of(jsonl(long, [ASK, ANSWER], [ASK, ANSWER]))] == [1, 1, 1]


def test_id_names_a_transcript_and_other_keys_are_metadata():
    (session,) = sessions_of(jsonl({"id": "abc", "task": "t", "labels": {"session": 1}, "messages": [ASK, ANSWER]}))
    assert (session.session_id, session.metadata) == ("abc", {"task": "t", "labels": {"session": 1}})


def test_otlp_in_every_framing():
    requests = load_capture("openai-genai-logs").requests
    signals = ["spans" if each.signal == "traces" else "logs" for each in requests]
    pairs = list(zip(signals, (each.body for each in requests), strict=True))
    expected = assemble([record for pair in pairs for record in split_export(*pair).records])
    assert expected[0].interactions
    joined = b"".join(body for _, body in pairs)
    with_lengths = b"".join(len(body).to_bytes(4) + body for _, body in pairs)
    lines = jsonl(*(as_otlp_json(*pair) for pair in pairs), {"resourceMetrics": []})
    for data in (joined, gzip.compress(joined), with_lengths, lines):
        assert (sessions_of(data), problems_of(data)) == (expected, [])
    assert "cut off" in problems_of(joined[:-5])[0]


def test_telemetry_survives_being_written_as_json():
    odd = span(1, 2, parent=1, attributes={"empty": "", "large": 2**62})
    odd.attributes.add(key="bytes").value.bytes_value = b"\xff\x00"
    odd.attributes.add(key="far").value.double_value = float("-inf")
    odd.attributes.add(key="list").value.array_value.values.add().bool_value = False
    odd.events.add(name="event", time_unix_nano=5).attributes.add(key="k").value.kvlist_value.values.add(key="inner")
    odd.links.add(trace_id=b"t" * 16, span_id=b"s" * 8)
    odd.status.code, odd.flags = 2, 1
    from_the_future = span(1, 3)
    from_the_future.MergeFromString(b"\xf8\x07\x01")
    for made, form in ((odd, dict), (from_the_future, str)):
        (record,) = split_export("spans", export(made, resource={"service.name": "shop"})).records
        written = json.loads(write_record(record, for_reading=True))
        (back,) = read_records([written], None)
        assert isinstance(written["data"], form)
        assert TracesData.FromString(back.payload).resource_spans[0].scope_spans[0].spans[0] == made


@pytest.mark.parametrize("layout", ["array", "scattered"])
def test_memory_does_not_grow_with_the_file(layout):
    row = {"output": "x" * 20_000} if layout == "scattered" else {"messages": [{**ASK, "content": "x" * 20_000}]}
    data = io.BytesIO(json.dumps([{"session_id": f"s{n % 500}", **row} for n in range(2000)]).encode())
    sessions_of("output\nloads the encoding detector\n")
    tracemalloc.start()
    entries = sum(isinstance(each, Entry) for each in read_file(data, "f.json", ReadOptions()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert entries == (500 if layout == "scattered" else 2000)
    assert peak < len(data.getvalue()) / 3
