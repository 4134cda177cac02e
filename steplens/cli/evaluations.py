"""Run an evaluation set that is kept in a repository, and gate a release on it."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated
lazy import asyncio

import typer
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from steplens.cli import compare as gate
from steplens.cli.shared import AsJson, Project, connect, console, errors, figure, plain, print_json, print_table
from steplens.schemas.errors import InvalidInput
lazy from steplens.experiments.gate.runs import compare_runs, read_report
lazy from steplens.experiments.set_files import load_function, read_set_file
lazy from steplens.schemas.agents import SetDefinition
lazy from steplens.schemas.comparison import Comparison, Decision, GateOptions, Side
lazy from steplens.schemas.evaluations import RunReport
lazy from steplens.sdk.client import Client
lazy from steplens.sdk.evaluations import find_run, run_definition

commands = typer.Typer()

_BASELINE_HELP = "A saved report or, with a server, a run's id or a version. By default FILE with .baseline.json."
_URL_HELP = "A server that scores and keeps the run. With none, it all happens here."


@commands.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="The set, as YAML or JSON.")],
    baseline: Annotated[str | None, typer.Option(help=_BASELINE_HELP)] = None,
    save_baseline: Annotated[bool, typer.Option("--save-baseline", help="Save this run as the baseline file.")] = False,
    agent: Annotated[str | None, typer.Option(help="A URL or module:function, in place of the file's.")] = None,
    version: Annotated[str | None, typer.Option(help="The version of the agent, such as a branch or a commit.")] = None,
    repetitions: Annotated[int | None, typer.Option(help="How many times each case is run: 1.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="How many cases are run at once: 4.")] = None,
    margin: gate.Margin = None,
    tolerance: gate.Tolerance = None,
    confidence: gate.Confidence = None,
    min_cases: gate.MinCases = None,
    min_scored: gate.MinScored = None,
    scores: gate.Scores = None,
    report: Annotated[Path | None, typer.Option(help="Write the run's JSON report to this file.")] = None,
    junit: gate.Junit = None,
    markdown: gate.Markdown = None,
    as_json: AsJson = False,
    url: Annotated[str | None, typer.Option(envvar="STEPLENS_URL", help=_URL_HELP)] = None,
    project: Project = None,
) -> None:
    """Run a set and compare it with a baseline. Exits with 0 for pass, 1 for fail and 3 for inconclusive."""
    run_options = gate.given(version=version, repetitions=repetitions, concurrency=concurrency)
    gate_options = gate.given(margin=margin, tolerance=tolerance, confidence=confidence, scores=scores)
    gate_options |= gate.given(min_cases=min_cases, min_scored=min_scored)
    definition, options = read_set_file(file, agent, run_options, gate_options)
    saved = Path(baseline or file.with_suffix(".baseline.json"))
    if save_baseline and saved.suffix != ".json":
        raise InvalidInput("with --save-baseline, --baseline names the .json file to write")
    with connect(url, project) if url else nullcontext() as client:
        # Read first, so that a mistake in its name does not cost a whole run.
        is_wanted = not save_baseline and (baseline or saved.exists())
        before = _baseline(baseline or str(saved), definition, client, project) if is_wanted else None
        run = _run(definition, file.parent, client)
    if report:
        _write(report, run)
    if before:
        comparison = compare_runs(before, run, options)
    else:
        comparison = _uncompared(run, options, *(_save(run, saved) if save_baseline else _first_run(baseline, saved)))
    gate.write_comparison(comparison, junit=junit, markdown=markdown)
    if as_json:
        print_json(comparison)
    elif before:
        gate.print_comparison(comparison)
    else:
        _print_alone(run, comparison)
    raise typer.Exit(comparison.exit_code)


def _baseline(name: str, definition: SetDefinition, client: Client | None, project: str | None) -> RunReport | None:
    """A version stands for the newest completed run of this set with it. None while there is no such run."""
    if name.lower().endswith(".json"):
        return read_report(Path(name))
    if client is None:
        raise InvalidInput(f"the baseline {name!r} is not a .json report; for a run's id or a version, give --url")
    run_id = find_run(client, definition, name, project)
    return client.get(RunReport, f"/v1/evaluation_results/{run_id}") if run_id else None


def _run(definition: SetDefinition, folder: Path, client: Client | None) -> RunReport:
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    # Whatever the agent prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        function = load_function(definition.agent.function, folder) if definition.agent.function else None
        with Progress(*columns, console=errors) as bar:
            task = bar.add_task("", total=len(definition.cases) * definition.repetitions)
            run = asyncio.run(run_definition(definition, function, client, lambda n: bar.update(task, completed=n)))
    if client:
        errors.print(f"The report is at {client.url}/evaluations/runs/{run.id}", soft_wrap=True)
    return run


def _save(run: RunReport, path: Path) -> tuple[Decision, str]:
    lacking = [name for name, mean in run.score_details.items() if mean.mean is None]
    if run.error or run.failed or lacking:
        cause = run.error or (f"{run.failed} answers are missing." if run.failed else f"{lacking[0]} scored nothing.")
        return "inconclusive", f"The baseline was not saved, since no run could pass against it: {cause}"
    _write(path, run)
    return "pass", f"Nothing was compared. This run is now the baseline, in {path}."


def _first_run(version: str | None, path: Path) -> tuple[Decision, str]:
    if version:
        return "inconclusive", f"There is no baseline yet. A completed run with --version {version} becomes it."
    return "inconclusive", f"There is no baseline yet. Run again with --save-baseline, and commit {path}."


def _uncompared(run: RunReport, options: GateOptions, decision: Decision, reason: str) -> Comparison:
    means = [f"{name}: {figure(m.mean)} over {m.scored} of {m.total}" for name, m in run.score_details.items()]
    return Comparison(
        decision=decision,
        reasons=[reason],
        notes=[*means, *run.notes],
        kind="runs",
        baseline=Side(id="", name="none", sessions=0),
        candidate=Side(id=run.id, name=run.agent_name, sessions=run.done),
        pairing="case",
        options=options,
        scores=[],
        worse_count=0,
        worse=[],
    )


def _print_alone(run: RunReport, comparison: Comparison) -> None:
    means = run.score_details | run.properties
    print_table(
        ("Score", "Mean", "Scored"), ((n, figure(m.mean), f"{m.scored} of {m.total}") for n, m in means.items())
    )
    console.print()
    for note in run.notes:
        console.print(plain(f"Note: {note}", 500, "dim"), soft_wrap=True)
    console.print(plain(comparison.reasons[0], style="bold"), soft_wrap=True)


def _write(path: Path, run: RunReport) -> None:
    gate.write_file(path, run.model_dump_json(indent=1) + "\n")
