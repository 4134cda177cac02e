"""Make, list and revoke API keys."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from steplens.cli.data import require_data_directory, working_directly
from steplens.cli.shared import AsJson, Project, Url, connect, console, errors, print_json, print_table
from steplens.schemas.errors import Unavailable
lazy from steplens.schemas.keys import ApiKey, KeyRequest, NewKey, id_of
lazy from steplens.schemas.results import Page
lazy from steplens.sdk.client import Client
lazy from steplens.storage.embedded import is_data_directory
lazy from steplens.storage.keys import Keys
lazy from steplens.storage.store import Store

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")
Data = Annotated[Path | None, typer.Option(help="Work straight on this data directory, while no server has it open.")]


class _RemoteKeys:
    def __init__(self, client: Client) -> None:
        self._client = client

    def create(self, wanted: KeyRequest) -> NewKey:
        return NewKey.model_validate_json(self._client.request("POST", "/v1/keys", wanted).content)

    def all(self, project: str | None) -> list[ApiKey]:
        return self._client.get(Page[ApiKey], "/v1/keys", project=project).items

    def revoke(self, key_id: str, project: str | None) -> None:
        self._client.request("DELETE", f"/v1/keys/{quote(key_id, safe='')}", project=project)


@contextmanager
def _opened(url: str | None, data: Path | None, *, may_be_new: bool = False) -> Iterator[Keys | _RemoteKeys]:
    if data or (not url and os.environ.get("STEPLENS_CLICKHOUSE_URL")):
        if data and not may_be_new:
            require_data_directory(data)
        elif data and not is_data_directory(data):
            errors.print(f"Making a new data directory in {data}.", soft_wrap=True)
        with closing(Store(working_directly(data))) as store:
            yield store.keys
        return
    try:
        with connect(url) as client:
            yield _RemoteKeys(client)
    except Unavailable as error:
        raise Unavailable(f"{error} With no server, name its data directory in --data.") from None


@keys.command()
def create(
    role: Annotated[str, typer.Option(help="ingest, read or admin.")],
    project: Project = None,
    all_projects: Annotated[bool, typer.Option("--all-projects", help="With admin, this is an operator key.")] = False,
    name: Annotated[str, typer.Option(help="What the key is for.")] = "",
    url: Url = None,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, this once. From the first key on, every request needs one."""
    if all_projects and project == os.environ.get("STEPLENS_PROJECT"):
        project = None
    wanted = KeyRequest.model_validate({"role": role, "project": project, "all_projects": all_projects, "name": name})
    with _opened(url, data, may_be_new=True) as stored:
        made = stored.create(wanted)
    if as_json:
        print_json(made)
    else:
        reach = f"the project {made.project!r}" if made.project else "all projects"
        errors.print(f"The {made.role} key {made.id} for {reach}. It cannot be shown again.", soft_wrap=True)
        console.print(made.key, soft_wrap=True)


@keys.command("list")
def list_keys(project: Project = None, url: Url = None, data: Data = None, as_json: AsJson = False) -> None:
    """List keys, the oldest first. A key begins with `slk_` and its id."""
    with _opened(url, data) as stored:
        found = stored.all(project)
    if as_json:
        return print_json(found)
    return print_table(
        ("id", "role", "project", "name", "created", "revoked"),
        (
            [key.id, key.role, key.project or "(all)", key.name]
            + [f"{moment:%Y-%m-%d %H:%M}" if moment else "-" for moment in (key.created_at, key.revoked_at)]
            for key in found
        ),
    )


@keys.command()
def revoke(
    key: Annotated[str, typer.Argument(metavar="ID", help="Or the whole key.")], url: Url = None, data: Data = None
) -> None:
    """Revoke a key. The server stays locked, even if it was the last."""
    with _opened(url, data) as stored:
        stored.revoke(id_of(key), None)  # a whole key stays out of URLs
    console.print("The key is revoked.")
