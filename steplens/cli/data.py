"""Delete, set retention, back up and restore."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from urllib.parse import quote

import typer

from steplens.cli.shared import Url, Version, connect, console, errors
from steplens.schemas.errors import Conflict, InvalidInput, NotFound, SteplensError
lazy from steplens.logs import start_logging
lazy from steplens.schemas.deletions import Deletion, Retention
lazy from steplens.sdk.client import Client
lazy from steplens.settings import Settings
lazy from steplens.storage.backup import check_backup, restore_backup, write_backup
lazy from steplens.storage.database import Database
lazy from steplens.storage.embedded import is_data_directory
lazy from steplens.storage.migrate import migrate
lazy from steplens.storage.store import Store

commands = typer.Typer()
_POLL_SECONDS, _SILENT_POLLS = 0.5, 30
ProjectOrDefault = Annotated[str | None, typer.Option(envvar="STEPLENS_PROJECT", help="By default `default`.")]


def require_data_directory(data: Path) -> None:
    if not is_data_directory(data):
        raise NotFound(f"there is no data directory {data}")


def working_directly(data: Path | None) -> Settings:
    """For a command that opens the store itself, and so logs as a server would.

    A directory that is named comes before a ClickHouse server in the environment.
    """
    settings = Settings(data=data, clickhouse_url=None, clickhouse_cluster=None) if data else Settings()
    start_logging(settings.log_format, settings.log_level)
    return settings


@commands.command()
def delete(
    session_ids: Annotated[list[str] | None, typer.Argument(metavar="SESSION", help="Session ids.")] = None,
    project: ProjectOrDefault = None,
    version: Version = None,
    environment: str | None = None,
    verdict: Annotated[str | None, typer.Option(help="good, bad or unknown.")] = None,
    since: Annotated[str | None, typer.Option(help="A date or time, in UTC unless it has a zone.")] = None,
    until: str | None = None,
    metadata: Annotated[list[str] | None, typer.Option(help="key=value. Can be repeated.")] = None,
    search: Annotated[str | None, typer.Option(help="Text in any interaction.")] = None,
    whole_project: Annotated[bool, typer.Option("--whole-project", help="With its evaluations and settings.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    url: Url = None,
) -> None:
    """Delete sessions by id or by filter, or a whole project, and wait until no table holds them."""
    given = {"environment": environment, "verdict": verdict, "since": since, "until": until, "q": search}
    filters: dict[str, Any] = {k: v for k, v in (given | {"metadata": metadata}).items() if v is not None}
    is_filtered = bool(filters) or (version is not None and not session_ids)
    if [bool(session_ids), is_filtered, whole_project].count(True) != 1:
        raise InvalidInput("give session ids, or filters, or --whole-project")
    if whole_project and not project:
        raise InvalidInput("name the project in --project")
    with connect(url, project) as client:
        if not (yes or session_ids):
            what = f"the whole project {project!r}"
            if is_filtered:
                found = client.request("POST", "/v1/deletions/preview", version=version, **filters).json()
                what = f"every session of {found['project']!r} that matches ({found['sessions']:,} now)"
            if not sys.stdin.isatty():
                raise InvalidInput(f"add --yes to delete {what}")
            typer.confirm(f"Delete {what}? This cannot be undone.", abort=True)
        if session_ids:
            response = client.request("POST", "/v1/deletions", {"session_ids": session_ids, "version": version})
        elif is_filtered:
            response = client.request("DELETE", "/v1/sessions", version=version, **filters)
        else:
            response = client.request("DELETE", f"/v1/projects/{quote(project or '', safe='').replace('.', '%2E')}")
        deletion = Deletion.model_validate_json(response.content)
        console.print(f"Sessions deleted from the project {deletion.project!r}: {deletion.sessions}.", soft_wrap=True)
        _wait_until_done(client, deletion)
    if deletion.missing:
        names = ", ".join(map(repr, deletion.missing)) + (f" of the version {version!r}" if version else "")
        raise NotFound(f"the project {deletion.project!r} has no session {names}")


def _wait_until_done(client: Client, deletion: Deletion) -> None:
    for polls in count():
        if client.get(Deletion, f"/v1/deletions/{deletion.id}").state == "done":
            return
        if polls == _SILENT_POLLS:
            errors.print("No read shows them. Erasing waits for scoring, and goes on if you stop this.", soft_wrap=True)
        time.sleep(_POLL_SECONDS)


@commands.command()
def retention(
    days: Annotated[str | None, typer.Argument(help="A number of days, or `off`. Leave out to show it.")] = None,
    project: ProjectOrDefault = None,
    url: Url = None,
) -> None:
    """Show or set how long a project keeps its sessions. Older ones are deleted at once, and then every hour."""
    with connect(url, project) as client:
        if days is not None:
            client.request("PUT", "/v1/retention", Retention.model_validate({"days": None if days == "off" else days}))
        kept = client.get(Retention, "/v1/retention").days
        stored = client.request("GET", "/v1/status", project=project or "default").json()["sessions"]
    whose = f"The project {project!r}" if project else "The project 'default', or the key's own,"
    span = f"{kept} days" if kept else "good"
    console.print(f"{whose} keeps sessions for {span}. It has {stored:,}.", soft_wrap=True)


@commands.command()
def backup(
    file: Path,
    url: Url = None,
    data: Annotated[Path | None, typer.Option(help="Read this data directory, while no server has it open.")] = None,
) -> None:
    """Write everything that the server holds to one new file."""
    if file.exists():
        raise Conflict(f"{file} exists; name a new file")
    try:
        with TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.") as folder:
            draft = Path(folder, file.name)
            draft.touch(0o600)
            with draft.open("wb") as stream:
                _read_directory(data, stream.write) if data else _download(url, stream.write)
                stream.flush()
                os.fsync(stream.fileno())
            check_backup(draft)
            draft.rename(file)
    except OSError as error:
        raise SteplensError(f"cannot write {file}: {error.strerror}") from None
    console.print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB).", soft_wrap=True)


def _download(url: str | None, write: Callable[[bytes], object]) -> None:
    with connect(url) as client:
        for piece in client.download("/v1/backup"):
            write(piece)


def _read_directory(data: Path, write: Callable[[bytes], object]) -> None:
    require_data_directory(data)
    with closing(Store(working_directly(data))) as store:
        write_backup(store.database, write)


@commands.command()
def restore(
    file: Path,
    data: Annotated[Path | None, typer.Option(help="By default STEPLENS_CLICKHOUSE_URL, else ./steplens-data.")] = None,
) -> None:
    """Load a backup into an empty data directory or ClickHouse database, while no server uses it."""
    check_backup(file)
    settings = working_directly(data)
    with closing(Database(settings)) as database:
        if database.directory:
            database.directory.keep_temporary_files()
        migrate(database)
        restore_backup(database, file)
    target = f"the database {settings.clickhouse_database}" if settings.clickhouse_url else settings.data
    console.print(f"Restored {file} into {target}.", soft_wrap=True)
