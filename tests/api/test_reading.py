import re

import pytest

from steplens.schemas.errors import InvalidInput, NotFound
from steplens.schemas.scores import ScoringRules
from tests.support.telemetry import bad_session, good_session

ODD_ID = "../a b/'c\"?%;{x}\\"


@pytest.fixture(scope="module")
def filled(server):
    """Six sessions, one a day. The odd ones are bad, and the last three are v2."""
    sessions = [
        (bad_session if day % 2 else good_session)(
            f"s{day}",
            version="v1" if day < 3 else "v2",
            environment="staging" if day == 0 else "production",
            metadata={"plan": "pro" if day == 4 else "free", "seats": day},
            started_at=f"2026-03-0{day + 1}T12:00:00Z",
            input_tokens=[5, 1, 1, 9, 3, 1][day],
        )
        for day in range(6)
    ]
    with server.client("reading") as client:
        client.log(sessions)
        client.wait_until_scored()
        yield client


def days(items):
    return [int(item.session_id[1:]) for item in items]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, [5, 4, 3, 2, 1, 0]),
        ({"version": "v1"}, [2, 1, 0]),
        ({"environment": "staging"}, [0]),
        ({"since": "2026-03-02", "until": "2026-03-04T12:00:00Z"}, [2, 1]),
        ({"verdict": "bad"}, [5, 3, 1]),
        ({"property": "tool_calling", "max_score": 0.3}, [5, 3, 1]),
        ({"property": "tool_calling", "min_score": 0.5}, [4, 2, 0]),
        ({"tool": "get_forecast"}, [4, 2, 0]),
        ({"fault": "unknown_tool", "version": "v2"}, [5, 3]),
        ({"fault": "unknown_tool", "tool": "get_forecast"}, []),
        ({"metadata": ["plan=pro", "seats=4"]}, [4]),
        ({"q": "NO SUCH tool"}, [5, 3, 1]),
        ({"q": "' OR 1=1 --"}, []),
    ],
)
def test_filters(filled, filters, expected):
    assert days(filled.sessions(**filters)) == expected
    assert list(dict.fromkeys(days(filled.interactions(**filters)))) == expected


@pytest.mark.parametrize(
    ("path", "sort"),
    [("sessions", sort) for sort in ("-started_at", "started_at", "score", "-score", "cost", "-tokens")]
    + [("interactions", sort) for sort in ("position", "started_at", "-started_at", "score", "-duration")],
)
def test_pages_add_up_to_the_whole_list(filled, path, sort):
    whole, paged, cursor = filled.request("GET", f"/v1/{path}", sort=sort).json()["items"], [], None
    for _ in range(0, len(whole), 5):
        page = filled.request("GET", f"/v1/{path}", sort=sort, limit=5, cursor=cursor).json()
        paged, cursor = paged + page["items"], page["next_cursor"]
    assert (paged, cursor) == (whole, None) and len(whole) > 5


def test_sorting(filled):
    assert days(filled.sessions(sort="-tokens")) == [3, 0, 4, 5, 2, 1]
    assert days(filled.sessions(sort="score", limit=3)) == [5, 3, 1]
    assert days(filled.sessions(sort="started_at", limit=2)) == [0, 1]


@pytest.mark.parametrize("query", [{"cursor": "nonsense"}, {"limit": 1001}, {"verdict": "fine"}, {"vrsion": "v1"}])
def test_a_bad_parameter_is_named(filled, query):
    with pytest.raises(InvalidInput, match=next(iter(query))):
        filled.request("GET", "/v1/sessions", **query)


def test_statistics(filled):
    v1, v2 = filled.stats(group_by="version")
    assert (v1.key, v1.sessions, v1.verdicts, v1.input_tokens) == ("v1", 3, {"good": 2, "bad": 1, "unknown": 0}, 7)
    values = [each.scores["tool_calling"].value for each in filled.interactions(version="v2", type="tool_use")]
    assert dict(v2.scores["tool_calling"]) == {
        "mean": pytest.approx(sum(values) / 3, abs=1e-5),
        "scored": 3,
        "total": 3,
    }
    assert [each.key for each in filled.stats(since="2026-03-05")] == ["2026-03-05", "2026-03-06"]
    assert [(each.key, each.calls, each.errors) for each in filled.tool_stats()] == [
        ("get_climate", 3, 3),
        ("get_forecast", 3, 0),
    ]


def test_history_and_prompt_are_expanded_on_request(filled):
    assert next(filled.interactions(session_id="s0")).history is None
    call, reply = filled.interactions(session_id="s0", expand=True)
    assert "get_forecast(city: str)" in call.full_prompt
    assert (call.history, 'Action: get_forecast(city="Oslo")' in reply.history) == ("", True)


def test_any_text_can_be_a_session_id(client):
    client.log([good_session(ODD_ID)])
    client.wait_until_scored()
    assert client.session(ODD_ID).session_id == ODD_ID
    with pytest.raises(NotFound):
        client.session("s0")


def test_new_rules_rescore_the_project(client):
    client.log([bad_session("s")])
    client.wait_until_scored()
    rules = ScoringRules(thresholds=dict.fromkeys(client.session("s").scores, 0))
    client.set_rules(rules)
    client.wait_until_scored()
    assert (client.session("s").verdict, client.rules()) == ("good", rules)


def test_every_reference_in_the_openapi_document_resolves(server):
    document = server.http.get("/openapi.json")
    references = set(re.findall(r'"#/components/schemas/([^"]+)"', document.text))
    assert "LoggedSession" in references
    assert references <= document.json()["components"]["schemas"].keys()
