"""Watching a running server."""

from prometheus_client.parser import text_string_to_metric_families


def metrics_of(server):
    """By name, followed by the values of any labels."""
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    return {" ".join([each.name, *each.labels.values()]): each.value for family in families for each in family.samples}
