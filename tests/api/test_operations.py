from tests.support.operations import metrics_of
from tests.support.telemetry import reply, send, span, tool
from tests.support.waiting import until


def test_metrics_count_what_is_stored_scored_and_refused(server, client):
    before = metrics_of(server)
    send(client, span(1, 1, 0, reply()), span(1, 2, 1, tool()))
    assert client.http.post("/v1/sessions", json={"nonsense": 1}).status_code == 422
    client.wait_until_scored()
    until(lambda: metrics_of(server)["steplens_derived_records_total"] > before["steplens_derived_records_total"])
    after = metrics_of(server)
    rise = {name: value - before.get(name, 0) for name, value in after.items()}
    assert (rise["steplens_stored_spans_total"], rise["steplens_refusals_total http 422"]) == (2, 1)
    assert (after["steplens_scheduling"], after["steplens_storage_up"]) == (1, 1)
    assert (after["steplens_judge_spent_usd"], after["steplens_judge_budget_usd"]) == (0, 5)
