import json
from functools import partial
from xml.etree.ElementTree import parse

import pytest

from tests.cli.commands import run_command
from tests.support.runs import report

compare = partial(run_command, "compare")


@pytest.fixture
def saved(tmp_path):
    def save(name, cases, encoding="utf-8"):
        (path := tmp_path / f"{name}.json").write_text(report(cases).model_dump_json(), encoding)
        return path

    return save


@pytest.mark.parametrize(
    ("after", "code", "decision"),
    [([1] * 30, 0, "pass"), ([0] * 30, 1, "fail"), ([0] * 2 + [1] * 28, 3, "inconclusive")],
)
def test_saved_reports_need_no_server(saved, tmp_path, after, code, decision):
    junit, markdown = tmp_path / "ci" / "gate.xml", tmp_path / "gate.md"
    done = compare(saved("a", [1] * 30), saved("b", after), "--junit", junit, "--markdown", markdown, status=code)
    assert decision.upper() in done.output
    assert ("question 0" in done.output) == bool(code)
    assert parse(junit).find("*/testcase") is not None and f"gate: {decision}" in markdown.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reports_as_windows_saves_them(saved, encoding):
    done = compare(saved("a", [1] * 12, encoding), saved("b", [1] * 12), "--json", "--margin", 0.2)
    assert json.loads(done.stdout)["decision"] == "pass"


def test_usage_errors_exit_with_2(saved, tmp_path):
    good = saved("a", [1])
    (tmp_path / "other.json").write_text('{"data": []}')
    (tmp_path / "cut.json").write_text(good.read_text()[:50])
    for arguments, message in [
        ([tmp_path / "none.json"], "cannot read"),
        ([tmp_path / "other.json"], "not the JSON report"),
        ([tmp_path / "cut.json"], "not valid JSON"),
        ([good, "--margin", 10], "margin"),
        ([good, "--source", "judge"], "applies to versions"),
        ([good, "--junit", tmp_path], "cannot write"),
    ]:
        assert message in compare(good, *arguments, status=2).output


def test_versions_on_a_server(client, steplens):
    messages = [{"role": "user", "content": "Say hello."}, {"role": "assistant", "content": "Hello!"}]
    client.log({"session_id": f"s{n}", "version": v, "messages": messages} for v in ("1.0", "1.1") for n in range(20))
    assert "paired by session id" in steplens("compare", "1.0", "1.1").output
    assert "version '2.0'" in steplens("compare", "1.0", "2.0", status=2).output
