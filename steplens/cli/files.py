"""Import, score and export files."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal
lazy import gzip

import typer
lazy from rich.progress import track

from steplens.cli.filters import Filters, Sort, with_filters
from steplens.cli.shared import AsJson, Project, Url, connect, console, errors, plain, print_json
from steplens.schemas.errors import InvalidInput, Unavailable
lazy from steplens.cli.reading import FileReading
lazy from steplens.cli.report import print_report
lazy from steplens.cli.upload import Upload
lazy from steplens.ingest.files.reader import Problem
lazy from steplens.pipeline.batch import Unscored, score_records
lazy from steplens.pipeline.processes import usable_cores
lazy from steplens.sdk.client import Client

commands = typer.Typer()
Files = Annotated[list[Path], typer.Argument(help="JSON, JSONL, CSV or OTLP, gzipped or not. - is standard input.")]
Into = Annotated[str | None, typer.Option(envvar="STEPLENS_PROJECT", help="Overrides the projects that files name.")]
Encoding = Annotated[str | None, typer.Option(help="Such as utf-8 or cp1251. By default it is detected.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2025.")]

_SCORING_WAIT_SECONDS = 30


@commands.command("import")
def import_files(
    files: Files,
    project: Into = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    wait: Annotated[bool, typer.Option(help="Return only once everything is scored.")] = False,
    url: Url = None,
) -> None:
    """Send sessions, transcripts and telemetry from files to a server. Importing twice adds nothing."""
    client = connect(url, project)
    client.status()  # a server that is down shows before a long file is read
    reading = FileReading(files, project, encoding, date_order)
    upload = Upload(client, reading.report)
    upload.send(reading.entries())
    console.print(upload.summary(), soft_wrap=True)
    if wait:
        with errors.status("Scoring"):
            client.wait_until_scored(float("inf"))
    reading.fail_if_problems()


@commands.command()
def score(
    files: Files,
    project: Into = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    limit: Annotated[int, typer.Option(min=1, help="How many sessions the report lists, the worst first.")] = 20,
    timelines: Annotated[bool, typer.Option(help="Show each listed session step by step.")] = False,
    processes: Annotated[int | None, typer.Option(min=1, help="At most. By default one a core, up to 16.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score the sessions in files, with no server."""
    reading = FileReading(files, project, encoding, date_order)
    records = [record for entry in reading.entries() for record in entry.records]
    scored, sessions = score_records(records, processes or usable_cores()), []
    for each in track(scored, "Scoring", console=errors, transient=True, disable=not errors.is_terminal):
        if isinstance(each, Unscored):
            reading.report(Problem(each.key, f"cannot be scored: {each.cause}"))
        else:
            sessions.append(each)
    if as_json:
        print_json(sessions)
    elif sessions:
        print_report(sessions, limit, timelines=timelines)
    elif records:
        console.print("The files make no session. Log records need their spans.")
    reading.fail_if_problems()


@commands.command()
@with_filters
def export(
    filters: Filters,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default standard output. A .gz name is compressed.")
    ] = None,
    format: Annotated[Literal["jsonl", "csv"] | None, typer.Option(help="By default by name, or else jsonl.")] = None,
    project: Project = None,
    session: Annotated[str | None, typer.Option(help="Only this session id.")] = None,
    sort: Sort = "-started_at",
    limit: Annotated[int | None, typer.Option(min=1, help="By default every matching session.")] = None,
    url: Url = None,
) -> None:
    """Write sessions as JSONL that imports again with nothing lost, or as CSV for a spreadsheet."""
    client = connect(url, project)
    _await_scores(client)
    chosen = format or ("csv" if output and ".csv" in output.name.lower() else "jsonl")
    blocks = client.download("/v1/export", **filters, format=chosen, session_id=session, sort=sort, limit=limit)
    if output is None or str(output) == "-":
        sys.stdout.buffer.writelines(blocks)
        return
    try:
        _save(blocks, output)
    except OSError as error:
        raise InvalidInput(f"cannot write {output}: {error.strerror}") from None


def _await_scores(client: Client) -> None:
    """What was just sent belongs in the export, but a server that is always receiving is never done."""
    with suppress(Unavailable):
        client.wait_until_scored(_SCORING_WAIT_SECONDS)
        return
    if pending := client.status().pending:
        errors.print(plain(f"note: new data for {pending:,} sessions is not scored yet, and may be missing"))


def _save(blocks: Iterable[bytes], path: Path) -> None:
    """An export that breaks off never replaces a whole one."""
    # A pipe or a device cannot be replaced.
    partial = path if path.exists() and not path.is_file() else path.resolve().with_name(f"{path.name}.partial")
    try:
        with (
            gzip.open(partial, "wb", 6) if path.suffix == ".gz" else partial.open("wb") as file,
            errors.status("Exporting") as status,
        ):
            size = 0
            for block in blocks:
                size += file.write(block)
                status.update(f"Exporting ({size / 1e6:,.0f} MB)")
        if partial != path:
            partial.replace(path.resolve())
    finally:
        if partial != path:
            partial.unlink(missing_ok=True)
