from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from steplens.experiments.gate.render import as_junit, as_markdown
from steplens.experiments.gate.runs import compare_runs
from tests.support.runs import report

PIECES = ["`", "``", "|", "\\", "\n", " ", "<b>", "[a](b)", "![a](b)", "*a*", "# ", "]]>", "\x00", "\x1b[2J", "&amp;"]


def with_text(text, cases=10):
    before, after = (report([{f"s{text}": value}] * cases, agent_name=f"a{text}") for value in (1, 0))
    for result in after.results:
        result.name, result.output, result.scores[0].reason = text, text, text
    after.notes = [text]
    return compare_runs(before, after)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
@example("\\| <img src=x> |")
def test_users_text_stays_text(text):
    comparison = with_text(text)
    tokens = MarkdownIt("commonmark").enable("table").parse(as_markdown(comparison))
    assert {child.type for token in tokens for child in token.children or ()} <= {"text", "code_inline"}
    assert sum(token.type == "tr_open" for token in tokens) == 2 + 11
    outside = "".join(c.content for token in tokens for c in token.children or () if c.type == "text")
    assert not set(outside) & set("`<[*\\&|")
    assert len(fromstring(as_junit(comparison).encode()).findall("*/testcase")) == 2


@pytest.mark.parametrize(
    ("after", "failures", "errors"), [([1] * 30, "0", "0"), ([0] * 30, "2", "0"), ([0] * 2 + [1] * 28, "0", "2")]
)
def test_junit_is_green_only_for_a_pass(after, failures, errors):
    [suite] = fromstring(as_junit(compare_runs(report([1] * 30), report(after))).encode())
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", failures, errors)


def test_markdown_fits_a_comment():
    comparison = with_text("|" * 5000, cases=60)
    assert len(as_markdown(comparison)) < 65_536 and " of 60 shown" in as_markdown(comparison)
