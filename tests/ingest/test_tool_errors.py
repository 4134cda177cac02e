import pytest

from steplens.ingest.tool_errors import looks_like_error


@pytest.mark.parametrize(
    "result",
    [
        "Error: no such city",
        "ValueError: bad date",
        "An error occurred while running the tool.",
        "Tool 'nope' not found",
        "1 validation error for Forecast",
        "HTTP 503",
        '{"error": "quota"}',
        "{'error': 'quota'}",
        '{"success": false}',
        '{"status": 404}',
        '{"stdout": "", "stderr": "rejected", "exit_code": 1}',
        '(psycopg2.errors.UndefinedTable) relation "baskets" does not exist',
        "fatal: not a git repository",
        "bash: docker: command not found",
        "cat: notes.txt: No such file or directory",
        "<!DOCTYPE html>\n<html>\n<head><title>502 Bad Gateway</title></head>",
    ],
)
def test_failures(result):
    assert looks_like_error(result)


@pytest.mark.parametrize(
    "result",
    [
        "",
        "Error handling in Go is explicit.",
        "The log has no Error: lines",
        '{"error": null, "t": 3}',
        "404 Main Street",
        '{"stdout": "2 failed", "stderr": "a warning", "exit_code": 1}',
        "<html><head><title>500 ways to cook rice</title></head>",
        "Fatal: a novel",
    ],
)
def test_results_that_only_mention_failure(result):
    assert not looks_like_error(result)
