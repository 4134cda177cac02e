"""Watching a running server."""

import time

from prometheus_client.parser import text_string_to_metric_families


def metrics_of(server):
    """By name, followed by the values of any labels."""
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    return {" ".join([each.name, *each.labels.values()]): each.value for family in families for each in family.samples}


def eventually(check, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result
