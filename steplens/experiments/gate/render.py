"""A comparison as Markdown and as JUnit XML, for CI. Whatever an agent or a user wrote stays text."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from steplens.schemas.comparison import Comparison, ScoreDifference, WorseCase
from steplens.schemas.jsontext import as_text
from steplens.schemas.media import without_inline_files

SCORE_HEADERS = ("Score", "Baseline", "Candidate", "Difference", "Interval", "Cases", "Worse", "Better", "Decision")
CASE_HEADERS = ("Case", "Scores", "Baseline", "Candidate", "Why")

_PAIRINGS = {
    "case": "paired by case",
    "session_id": "paired by session id",
    "first_input": "paired by first input",
    "unpaired": "unpaired",
}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN_BUDGET = 60_000  # a comment on a pull request holds 65,536 characters


def summary(comparison: Comparison) -> str:
    options, source = comparison.options, f", {comparison.source} scores" if comparison.source else ""
    return (
        f"{_PAIRINGS[comparison.pairing]}{source}, {options.confidence * 100:g}% intervals, "
        f"margin {options.margin * 100:g}% of each score's scale"
    )


def score_cells(score: ScoreDifference) -> list[str]:
    return [
        score.name,
        _figure(score.baseline),
        _figure(score.candidate),
        _figure(score.difference, "+"),
        "-" if score.low is None else f"{_figure(score.low, '+')} to {_figure(score.high, '+')}",
        *("-" if count is None else f"{count:,}" for count in (score.cases, score.worse, score.better)),
        score.decision if score.decides else f"({score.decision}, not counted)",
    ]


def case_cells(case: WorseCase, most: int = 200) -> list[str]:
    scores = ", ".join(f"{name} {before:.3g} → {after:.3g}" for name, (before, after) in case.scores.items())
    cells = (case.name or case.inputs, scores, case.baseline.output, case.candidate.output, case.candidate.reason)
    return [_line(cell, most) for cell in cells]


def as_markdown(comparison: Comparison) -> str:
    sides = f"{_code(comparison.candidate.name)} against the baseline {_code(comparison.baseline.name)}"
    lines = [
        f"## steplens gate: {comparison.decision}",
        "",
        f"{sides}: {summary(comparison)}.",
        "",
        *(f"- {_code(_line(reason, 500))}" for reason in [*comparison.reasons, *comparison.notes]),
        "",
        *_table_head(SCORE_HEADERS),
        *(_row([_cell(name), *figures]) for name, *figures in map(score_cells, comparison.scores)),
    ]
    if comparison.worse:
        room, rows = _MARKDOWN_BUDGET - sum(map(len, lines)), []
        for row in (_row(map(_cell, case_cells(case))) for case in comparison.worse):
            if (room := room - len(row)) > 0:
                rows.append(row)
        lines += ["", f"### Cases that got worse ({len(rows):,} of {comparison.worse_count:,} shown)", ""]
        lines += [*_table_head(CASE_HEADERS), *rows]
    return "\n".join(lines) + "\n"


def as_junit(comparison: Comparison) -> str:
    """One test for the decision and one for each score. Inconclusive is an error, since CI shows a skip as green."""
    suite = Element("testsuite", name="steplens gate")
    account = "\n".join([*comparison.reasons, *comparison.notes, summary(comparison)])
    _add_test(suite, "decision", comparison.decision, " ".join(comparison.reasons), account)
    for score in comparison.scores:
        figures = ", ".join(f"{h.lower()} {cell}" for h, cell in zip(SCORE_HEADERS, score_cells(score), strict=True))
        cases = (" | ".join(case_cells(case, 500)) for case in comparison.worse if score.name in case.scores)
        outcome = score.decision if score.decides else "skipped"
        _add_test(suite, score.name, outcome, f"{score.name} {score.reason}", "\n".join([figures, *cases]))
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    suites = Element("testsuites")
    suites.append(suite)
    indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(suites, encoding="unicode") + "\n"


def _add_test(suite: Element, name: str, outcome: str, message: str, detail: str) -> None:
    test = SubElement(suite, "testcase", classname="steplens.gate", name=_line(name, 200))
    if outcome == "pass":
        child = SubElement(test, "system-out")
    else:
        tag = {"fail": "failure", "inconclusive": "error"}.get(outcome, outcome)
        child = SubElement(test, tag, message=_line(message, 1000))
    child.text = _UNPRINTABLE.sub("\ufffd", detail)


def _figure(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.3f}"


def _line(value: Any, most: int) -> str:
    line = " ".join(without_inline_files(as_text(value))[: most * 4].split())
    return _UNPRINTABLE.sub("\ufffd", line if len(line) <= most else f"{line[: most - 1]}…")


def _code(text: str) -> str:
    """A code span: the one place in Markdown where links, mentions, images and HTML all stay text."""
    text = _line(text, 1000)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def _cell(text: str) -> str:
    # Renderers disagree on a pipe that follows a backslash, and one that ended the cell would end the code span too.
    return _code(re.sub(r"(?<=\\)\|", " |", text)).replace("|", "\\|")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table_head(headers: tuple[str, ...]) -> list[str]:
    return [_row(headers), "|---" * len(headers) + "|"]
