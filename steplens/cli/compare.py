"""Compare two runs or two versions."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.text import Text

from steplens.cli.shared import AsJson, Project, Url, connect, console, plain, print_json, print_table
from steplens.schemas.errors import InvalidInput, Unavailable
lazy from steplens.experiments.gate.render import (
    CASE_HEADERS,
    SCORE_HEADERS,
    as_junit,
    as_markdown,
    case_cells,
    score_cells,
    summary,
)
lazy from steplens.experiments.gate.runs import compare_runs, read_report
lazy from steplens.schemas.comparison import Comparison, GateOptions
lazy from steplens.schemas.evaluations import RunReport

commands = typer.Typer()

Margin = Annotated[float | None, typer.Option(help="The drop that a pass rules out, as a share of the scale: 0.1.")]
Tolerance = Annotated[float | None, typer.Option(help="A proven drop up to this share does not fail: 0.01.")]
Confidence = Annotated[float | None, typer.Option(help="The confidence of the intervals: 0.95.")]
MinCases = Annotated[int | None, typer.Option(help="Fewer cases never pass: 10.")]
MinScored = Annotated[float | None, typer.Option(help="The share of answers that a pass needs scored: 0.95.")]
Scores = Annotated[list[str] | None, typer.Option("--score", help="Only this score decides. May be repeated.")]
Junit = Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")]
Markdown = Annotated[Path | None, typer.Option(help="Write Markdown to this file.")]

_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_CASES_SHOWN = 10


@commands.command()
def compare(
    baseline: Annotated[str, typer.Argument(help="A run's id, a run's JSON report, or a version.")],
    candidate: Annotated[str, typer.Argument(help="The same for the new release.")],
    versions: Annotated[bool, typer.Option("--versions", help="They are versions, whatever they look like.")] = False,
    margin: Margin = None,
    tolerance: Tolerance = None,
    confidence: Confidence = None,
    min_cases: MinCases = None,
    min_scored: MinScored = None,
    scores: Scores = None,
    source: Annotated[str | None, typer.Option(help="For versions: offline (the default), judge or user.")] = None,
    environment: Annotated[str | None, typer.Option(help="For versions: only this environment.")] = None,
    since: Annotated[str | None, typer.Option(help="For versions: only sessions from this time on.")] = None,
    until: Annotated[str | None, typer.Option(help="For versions: only sessions before this time.")] = None,
    wait: Annotated[float, typer.Option(help="For versions: seconds to wait for new sessions' scores.")] = 30,
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
    url: Url = None,
    project: Project = None,
) -> None:
    """Decide whether the candidate is worse. Exits with 0 for pass, 1 for fail and 3 for inconclusive."""
    options = given(margin=margin, tolerance=tolerance, confidence=confidence, scores=scores)
    options |= given(min_cases=min_cases, min_scored=min_scored)
    gate_options = GateOptions(**options)
    filters = given(source=source, environment=environment, since=since, until=until)
    if versions or not (_is_run(baseline) or _is_run(candidate)):
        with connect(url, project) as client:
            with suppress(Unavailable):  # The gate weighs what is still waiting.
                client.wait_until_scored(wait)
            sides = {"baseline": baseline, "candidate": candidate}
            comparison = client.get(Comparison, "/v1/comparisons/versions", **sides, **options, **filters)
    elif filters:
        raise InvalidInput(f"--{next(iter(filters))} applies to versions, and these are runs")
    else:
        comparison = compare_runs(_report(baseline, url, project), _report(candidate, url, project), gate_options)
    write_comparison(comparison, junit=junit, markdown=markdown)
    (print_json if as_json else print_comparison)(comparison)
    raise typer.Exit(comparison.exit_code)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def write_comparison(comparison: Comparison, *, junit: Path | None, markdown: Path | None) -> None:
    for path, render in ((junit, as_junit), (markdown, as_markdown)):
        if path:
            write_file(path, render(comparison))


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None


def print_comparison(comparison: Comparison) -> None:
    sides = f"{comparison.candidate.name} against the baseline {comparison.baseline.name}"
    console.print(plain(f"{sides}: {summary(comparison)}\n"), soft_wrap=True)
    print_table(SCORE_HEADERS, map(score_cells, comparison.scores))
    if shown := comparison.worse[:_CASES_SHOWN]:
        console.print(f"\nCases that got worse ({len(shown)} of {comparison.worse_count:,} shown)")
        print_table(CASE_HEADERS, (case_cells(case, 80) for case in shown))
    console.print()
    for note in comparison.notes:
        console.print(plain(f"Note: {note}", 500, "dim"), soft_wrap=True)
    console.print(Text(comparison.decision.upper(), _STYLES[comparison.decision]))
    for reason in comparison.reasons:
        console.print(plain(f"- {reason}", 500), soft_wrap=True)


def _is_run(name: str) -> bool:
    return bool(_RUN_ID.fullmatch(name)) or _is_file(name)


def _is_file(name: str) -> bool:
    return name.lower().endswith(".json") or os.path.isfile(name)  # noqa: PTH113 (Path raises for a long name)


def _report(name: str, url: str | None, project: str | None) -> RunReport:
    if _is_file(name):
        return read_report(Path(name))
    with connect(url, project) as client:
        return client.get(RunReport, f"/v1/evaluation_results/{quote(name, safe='')}")
