"""Score stored sessions again."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

import typer
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress

from steplens.cli.filters import Filters, with_filters
from steplens.cli.shared import AsJson, Project, Url, connect, console, errors, plain, print_json
from steplens.schemas.errors import SteplensError
lazy from steplens.schemas.judge import Estimate, JudgeStatus, Rescoring, Spending
lazy from steplens.sdk.client import Client

commands = typer.Typer()
_POLL_SECONDS = 0.25
_SKIPS = {
    "no_judge": "no judge is configured",
    "empty": "no interactions",
    "filtered_out": "filtered out (--force includes them)",
    "sampled_out": "sampled out (--force includes them)",
    "offline_certain": "the offline score is certain (--force includes them)",
}


@commands.command()
@with_filters
def rescore(
    filters: Filters,
    session: Annotated[str | None, typer.Argument(help="Only this session id. It implies --force.")] = None,
    project: Project = None,
    force: Annotated[bool, typer.Option("--force", help="Judge also what sampling and filters leave out.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate calls, tokens and cost.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Score sessions again offline, and have the judge score what it has not seen. Run it again to resume."""
    query = filters | {"session_id": session, "force": force}
    client = connect(url, project)
    before = client.get(JudgeStatus, "/v1/judge")
    if dry_run:
        estimate = _estimate(client, query)
        print_json(estimate.model_dump(exclude={"next_cursor"})) if as_json else _print_estimate(estimate, before)
        return
    started = Rescoring.model_validate(client.request("POST", "/v1/rescore", **query).json())
    after = _follow(client, started)
    spent = after.spent - before.spent
    if as_json:
        print_json({**dict(started), "spent": spent, "unfinished": after.requested, "obstacle": after.obstacle})
    else:
        _print_sessions("Rescored", started)
        if after.model:
            console.print(f"Meanwhile the judge used {_amount(spent)}.", soft_wrap=True)
    if started.for_judge and after.requested and after.obstacle:
        raise SteplensError(f"{after.requested:,} sessions are not finished, and stay owed. {after.obstacle.reason}")


def _estimate(client: Client, query: Mapping[str, Any]) -> Estimate:
    total = Estimate()
    with _progress() as progress:
        task = progress.add_task("Estimating", total=None)
        while True:
            page = client.get(Estimate, "/v1/rescore/estimate", **query, cursor=total.next_cursor, limit=50)
            sums = {name: getattr(total, name) + getattr(page, name) for name in ("sessions", "for_judge", "needed")}
            total = Estimate(
                **sums,
                cached_calls=total.cached_calls + page.cached_calls,
                skipped=Counter(total.skipped) + Counter(page.skipped),
                next_cursor=page.next_cursor,
            )
            progress.update(task, completed=total.sessions)
            if not total.next_cursor:
                return total


def _follow(client: Client, started: Rescoring) -> JudgeStatus:
    """Waits until the work is done, or until the judge cannot go on."""
    with _progress() as progress:
        offline = progress.add_task("Offline", total=started.sessions)
        judged = progress.add_task("Judge", total=started.for_judge, visible=bool(started.for_judge))
        while True:
            judge, status = client.get(JudgeStatus, "/v1/judge"), client.status()
            progress.update(offline, completed=max(started.sessions - status.pending, 0))
            progress.update(judged, completed=max(started.for_judge - judge.requested, 0))
            if not status.pending and not (started.for_judge and judge.requested and not judge.obstacle):
                return judge
            time.sleep(_POLL_SECONDS)


def _progress() -> Progress:
    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def _print_estimate(estimate: Estimate, judge: JudgeStatus) -> None:
    _print_sessions("Would rescore", estimate)
    if judge.model:
        lines = (
            f"{judge.model} would need about {_amount(estimate.needed)}. {estimate.cached_calls:,} calls are cached.",
            f"Budget ({judge.budget_period}): {judge.budget_calls:,} calls, {judge.budget_tokens:,} tokens, "
            f"${judge.budget_usd:g}. Used: {_amount(judge.spent)}.",
        )
        console.print(plain("\n".join(lines)), soft_wrap=True)


def _print_sessions(verb: str, result: Rescoring) -> None:
    console.print(f"{verb} {result.sessions:,} sessions offline; {result.for_judge:,} are for the judge.")
    for cause, count in result.skipped.items():
        console.print(f"  {count:,} not for the judge: {_SKIPS[cause]}")


def _amount(spent: Spending) -> str:
    cost = "no known price" if spent.cost is None else f"${spent.cost:,.4f}"
    tokens = f"{spent.input_tokens:,} input and {spent.output_tokens:,} output tokens"
    return f"{spent.calls:,} calls, {tokens}, {cost}" if spent.calls else "0 calls"
