import gzip
import json

import pytest

from steplens.calibration.agreement import measure
from steplens.calibration.annotations import Listing, project_examples
from tests.cli.commands import run_command

SHORT, LONG = "The Moon makes the tide.", "The tide is made by the Moon, and partly also by the Sun."


def calibrate(*arguments, status=0):
    result = run_command("calibrate", *arguments, status=status)
    return result.stderr if status else result.stdout


def chat(reply, request="Explain the tide in at most 8 words."):
    return [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]


def record(number, reply, good, **labels):
    labels = {"messages": {"1": good}, "property": "instruction_following"} | labels
    return {"id": f"r{number}", "task": number // 2, "pair": number // 2, "messages": chat(reply), "labels": labels}


def write(path, records):
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    return path


def test_a_labelled_file(tmp_path):
    records = [record(n, LONG if n % 2 else SHORT, 1 - n % 2, session=1 - n % 2) for n in range(12)]
    path = write(tmp_path / "labels.jsonl.gz", [*records, record(12, LONG, 1)])
    report = json.loads(calibrate(path, "--json"))

    rows = {(row["level"], row["property"]): row for row in report["agreement"]}
    messages = rows["message", "instruction_following"]
    assert (messages["scored"], messages["pairs"], messages["pair_accuracy"], messages["recall"]) == (13, 6, 1, 1)
    assert messages["false_alarm_rate"] == pytest.approx(1 / 7)
    assert rows["session", "overall"]["auroc"] == 1
    assert [(each["session_id"], each["interaction_id"]) for each in report["disagreements"]] == [("r12", "m1")]
    text = calibrate(path, "--fit")
    assert all(part in text for part in ("13/13", "at most 8", "No threshold was saved."))


def test_a_message_is_as_good_as_its_worst_call_and_an_absent_property_is_unscored(tmp_path):
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in ("get_tide", "get_nothing")]
    both = {
        "tools": [{"type": "function", "function": {"name": "get_tide", "parameters": {"type": "object"}}}],
        "messages": [{"role": "user", "content": "Get the tide."}, {"role": "assistant", "tool_calls": calls}],
        "labels": {"messages": {"1": 0}, "property": "tool_calling"},
    }
    path = write(tmp_path / "calls.jsonl.gz", [both, record(1, SHORT, 1, property="tool_calling")])
    row = json.loads(calibrate(path, "--json"))["agreement"][0]
    assert (row["labelled"], row["scored"], row["recall"]) == (2, 1, 1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"messages": {"0": 1}}, "line 2: labels.messages: 0 is not the zero-based index of an assistant message"),
        ({"messages": {"1": 7}}, "line 2: labels.messages.1: "),
        ({"property": "manners"}, "line 2: labels.property: 'manners' is not one of"),
        ({"sesion": 1}, "line 2: labels.sesion: unknown field"),
    ],
)
def test_a_bad_record_is_named(tmp_path, labels, message):
    path = write(tmp_path / "bad.jsonl.gz", [record(0, SHORT, 1), record(1, SHORT, 1, **labels)])
    assert message in calibrate(path, status=2)


def test_nothing_to_measure(tmp_path, server, project):
    assert "name labelled files" in calibrate(status=2)
    assert f"cannot read {tmp_path / 'absent'}" in calibrate(tmp_path / "absent", status=2)
    assert "no good or bad label in the project" in calibrate("--project", project, "--url", server.url, status=2)


def test_a_projects_annotations_fit_its_thresholds(client, server, project):
    # Twelve words for "in 9 words" is only a doubt by default, and these labels call it bad.
    replies = {f"s{n}": LONG if n % 2 else f"{SHORT} It does so daily." for n in range(20)}
    client.log(
        {"session_id": name, "messages": chat(reply, "Explain the tide in 9 words."), "metadata": {"domain": "sea"}}
        for name, reply in (replies | {"unlabelled": SHORT}).items()
    )
    client.wait_until_scored()
    for name, reply in replies.items():
        verdict = "bad" if reply == LONG else "good"
        client.annotate(name, interaction_id="m1", verdict=verdict)
        client.annotate(name, verdict=verdict)
    arguments = "--project", project, "--url", server.url, "--json"

    before = json.loads(calibrate(*arguments))
    assert {(row["source"], row["labelled"], row["auroc"], row["recall"]) for row in before["agreement"]} == {
        ("offline", 20, 1, 0)
    }
    assert {row["domain"] for row in before["agreement"]} == {None, "sea"}
    assert client.rules().thresholds == {}

    assert json.loads(calibrate(*arguments, "--fit"))["saved"]
    assert 0.55 < client.rules().thresholds["instruction_following"] < 0.95
    assert {row["kappa"] for row in json.loads(calibrate(*arguments))["agreement"]} == {1}


def test_a_users_value_is_the_label_of_its_property_and_the_judge_is_measured_apart(client):
    client.log({"session_id": name, "messages": chat(reply)} for name, reply in (("a", SHORT), ("b", LONG)))
    client.wait_until_scored()
    client.annotate("a", interaction_id="m1", scores={"instruction_following": 0.9, "warmth": 1})
    client.annotate("b", interaction_id="m1", scores={"instruction_following": 0.2})
    client.wait_until_scored()
    people, offline = (list(client.interactions(source=source)) for source in ("user", "offline"))

    listings = {"user": Listing(people), "offline": Listing(offline), "judge": Listing(offline[:1])}
    rows = measure(project_examples(listings, client.rules()))
    assert [(row.source, row.property, row.coverage, row.auroc) for row in rows] == [
        ("judge", "instruction_following", 0.5, None),
        ("offline", "instruction_following", 1, 1),
    ]
