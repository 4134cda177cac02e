"""Measure scores against labels."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from steplens.cli.shared import AsJson, Project, Url, connect, console, figure, plain, print_json, print_table
from steplens.schemas.errors import InvalidInput
from steplens.schemas.scores import ScoringRules, Source
lazy from steplens.calibration.agreement import Agreement, Disagreement, measure, worst_disagreements
lazy from steplens.calibration.annotations import ESTIMATES, Listing, project_examples
lazy from steplens.calibration.files import file_examples
lazy from steplens.calibration.thresholds import Fit, fit_thresholds, with_fits
lazy from steplens.sdk.client import Client

commands = typer.Typer()
_SESSIONS_PER_PAGE = 100
"""About how many sessions one page of interactions holds."""


@commands.command()
def calibrate(
    files: Annotated[list[Path] | None, typer.Argument(help="Labelled conversations, as JSONL.")] = None,
    project: Project = None,
    fit: Annotated[bool, typer.Option("--fit", help="Fit thresholds. A project's are saved if they help.")] = False,
    fit_source: Annotated[Literal["offline", "judge"], typer.Option(help="Whose scores to fit them to.")] = "offline",
    worst: Annotated[int, typer.Option(min=0, help="How many disagreements to list.")] = 10,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well the scores agree with labelled files, or with a project's annotations."""
    if files:
        rules = ScoringRules()
        examples = [example for path in dict.fromkeys(files) for example in file_examples(path, rules)]
    elif project:
        with connect(url, project) as client:
            client.wait_until_scored()
            rules = client.rules()
            examples = list(project_examples(_listings(client), rules))
    else:
        raise InvalidInput("name labelled files, or a --project that has annotations")
    if not examples:
        place = ", ".join(map(str, files)) if files else f"the project {project}"
        raise InvalidInput(f"there is no good or bad label in {place}")

    rows, disagreements = measure(examples), worst_disagreements(examples, worst)
    fits = fit_thresholds(examples, rules, fit_source) if fit else None
    saves = not files and any(each.adopted for each in fits or ())
    if saves:
        with connect(url, project) as client:
            client.set_rules(with_fits(client.rules(), fits or ()))
    if as_json:
        print_json({"agreement": rows, "disagreements": disagreements, "fits": fits, "saved": saves})
        return
    _print_agreement(rows)
    _print_disagreements(disagreements)
    if fits is not None:
        _print_fits(fits)
        console.print(plain(f"Saved: {project} is being scored again." if saves else "No threshold was saved."))


def _listings(client: Client) -> dict[Source, Listing]:
    people = Listing(list(client.interactions(source="user")), list(client.sessions(source="user")))
    listings: dict[Source, Listing] = {"user": people}
    stored = client.status().sessions
    for source in ESTIMATES:
        wanted = {rollup.session_id for rollup in people.sessions if source in rollup.sources}
        # A few labelled sessions in a large project are fetched one by one; many, by reading it all.
        queries = [*wanted] if len(wanted) * _SESSIONS_PER_PAGE <= stored else [None]
        listings[source] = Listing(
            [
                step
                for session_id in queries
                for step in client.interactions(source=source, session_id=session_id)
                if step.session_id in wanted
            ],
            [
                rollup
                for session_id in queries
                for rollup in client.sessions(source=source, session_id=session_id)
                if rollup.session_id in wanted
            ],
        )
    return listings


def _print_agreement(rows: Sequence[Agreement]) -> None:
    for heading, group in groupby(rows, lambda row: f"{row.dataset}: {row.level}s, {row.property}, {row.source}"):
        console.print(plain(heading, style="bold"), soft_wrap=True)
        print_table(
            ("", "scored", "bad", "AUROC", "95%", "length", "pairs", "kappa", "precision", "recall", "false alarms"),
            (
                (
                    row.domain or row.subset,
                    f"{row.scored}/{row.labelled}",
                    str(row.bad),
                    figure(row.auroc),
                    "-".join(map(figure, row.auroc_interval or (None,))),
                    figure(row.length_auroc),
                    *map(figure, (row.pair_accuracy, row.kappa, row.precision, row.recall, row.false_alarm_rate)),
                )
                for row in group
            ),
        )
        console.print()
    console.print("length: the AUROC of length alone. pairs: pair accuracy. Unscored labels count in no figure.\n")


def _print_disagreements(disagreements: Sequence[Disagreement]) -> None:
    if disagreements:
        console.print(plain("Worst disagreements", style="bold"))
        print_table(
            ("session", "interaction", "property", "source", "label", "value", "reason"),
            (
                (
                    each.session_id,
                    each.interaction_id or "-",
                    each.property,
                    each.source,
                    each.label,
                    figure(each.value),
                    plain(each.reason, 160),
                )
                for each in disagreements
            ),
        )
        console.print()


def _print_fits(fits: Sequence[Fit]) -> None:
    console.print(plain("Thresholds", style="bold"))
    if not fits:
        console.print("Fitting needs labels on scored interactions, not only on whole sessions.")
        return
    print_table(
        ("property", "labels", "now", "kappa", "fitted", "held-out kappa", "held-out false alarms", ""),
        (
            (
                each.property,
                str(each.labelled),
                f"{each.current:g}",
                figure(each.current_kappa),
                "-" if each.fitted is None else f"{each.fitted:g}",
                figure(each.cross_validated_kappa),
                figure(each.cross_validated_false_alarm_rate),
                each.reason,
            )
            for each in fits
        ),
    )
