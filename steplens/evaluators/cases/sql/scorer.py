"""Execution accuracy, and then the judge if the data differ."""

from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec

from steplens.evaluators.cases.isolation import LimitExceeded, isolated
from steplens.evaluators.cases.judging import ask
from steplens.evaluators.cases.outcomes import Context, Outcome, Unscorable, shortened
from steplens.evaluators.cases.sql.engines import CONNECT_SECONDS, run_query
from steplens.evaluators.cases.sql.sources import QueryFailed, Table, source_for, sql_settings
from steplens.evaluators.cases.sql.tables import difference, tie_groups
from steplens.evaluators.judge.errors import JudgeError
from steplens.schemas.errors import Unavailable
from steplens.schemas.evaluations import ToolCall
from steplens.schemas.jsontext import parsed
lazy from steplens.evaluators.cases.sql.statements import checked, is_ordered, sort_keys

_ARGUMENTS = ("sql", "sql_query", "query", "statement")
_ROWS_SHOWN = 50
_INSTRUCTIONS = """An AI agent wrote a SQL query for the Inputs, and its result is not identical to that of an \
expert's query. You are given both queries, the first rows of both results, and how the results differ.
Does the agent's result still answer the Inputs as correctly as the expert's? Extra columns, other labels, other \
formats and sensible rounding are acceptable, and so is another order if the Inputs ask for none. Other values, \
missing or extra rows, and other filters or grouping are not.
Give your reason first, in one or two sentences, and then the score: 1 if it does and 0 if it does not."""


def sql_of(call: ToolCall) -> str | None:
    arguments = parsed(call.args)
    if isinstance(arguments, dict):
        return next((text for name in _ARGUMENTS if isinstance(text := arguments.get(name), str)), None)
    return arguments if isinstance(arguments, str) else None


class Queries:
    """Runs a case's queries on its data source, each text once."""

    def __init__(self, context: Context) -> None:
        self._settings = sql_settings()
        self._name, self._source = source_for(context, self._settings)
        self._results: dict[str, Table | QueryFailed | Unscorable] = {}
        driver = {"duckdb": "duckdb", "postgres": "psycopg"}.get(self._source.dialect, "sqlglot")
        if not (find_spec("sqlglot") and find_spec(driver)):
            raise Unscorable("Running SQL needs an extra: pip install 'steplens[sql]'.")

    def run(self, sql: str) -> Table:
        if sql not in self._results:
            self._results[sql] = self._attempt(sql)
        if isinstance(result := self._results[sql], Table):
            return result
        raise result

    def order_of(self, sql: str) -> list[int] | None:
        """A number for each place in the result, shared by rows that tie. None if the query leaves the order open."""
        table, dialect = self.run(sql), self._source.dialect
        query = checked(sql, dialect)
        if not is_ordered(query, dialect):
            return None
        if keys := sort_keys(query, dialect, table.columns):
            with suppress(QueryFailed):
                rows = table.rows if keys[0] == query else self.run(keys[0]).rows
                if len(rows) == len(table.rows):
                    return tie_groups([tuple(row[place] for place in keys[1]) for row in rows])
        return list(range(len(table.rows)))

    def _attempt(self, sql: str) -> Table | QueryFailed | Unscorable:
        settings = self._settings
        # The engine's own limit comes first. This one is for what that does not cover.
        limit = settings.sql_timeout_seconds + 2 * CONNECT_SECONDS + 1
        try:
            query = checked(sql, self._source.dialect)
            return isolated(run_query, self._source, query, settings, seconds=limit, megabytes=settings.sql_memory_mb)
        except (QueryFailed, LimitExceeded) as error:
            return QueryFailed(str(error).rstrip("."))
        except Unavailable as error:
            return Unscorable(f"The data source {self._name!r} is unavailable: {str(error).rstrip('.')}.")


class SqlScorer:
    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def _queries(self) -> Queries:
        return Queries(self._context)

    def __call__(self, expected: ToolCall, actual: ToolCall) -> Outcome:
        reference, sql = sql_of(expected), sql_of(actual)
        if reference is None:
            raise Unscorable(f"The expected call has no query in an argument named {' or '.join(_ARGUMENTS)}.")
        try:
            wanted = self._queries.run(reference)
        except QueryFailed as error:
            raise Unscorable(f"The reference query failed: {error}.") from None
        if sql is None:
            return Outcome(0, "The agent's call holds no query.")
        try:
            given = self._queries.run(sql)
        except QueryFailed as error:
            return Outcome(0, f"The agent's query failed: {error}.")
        found = difference(wanted, given)
        if found is None and wanted.rows != given.rows and (order := self._queries.order_of(reference)):
            found = difference(wanted, given, order)
        if found is None:
            return Outcome(1, f"The tables match ({len(wanted.rows):,} rows)." if wanted.rows else "Both are empty.")
        reason = f"The tables differ: {found}."

        def appeal() -> Outcome:
            if self._context.judge is None:
                return Outcome(0, reason)
            sections = {"Expert Query": reference, "Expert Result": _shown(wanted)}
            sections |= {"Agent Query": sql, "Agent Result": _shown(given), "Difference": found}
            try:
                judged = ask(self._context, _INSTRUCTIONS, sections)
            except JudgeError as error:
                error.args = (f"{reason} The judge could not weigh that: {error}",)
                raise
            return Outcome(judged.value, f"{reason} The judge: {judged.reason}")

        return Outcome(0, reason, appeal)


def _shown(table: Table) -> str:
    lines = [shortened(row, 1000) for row in (table.columns, *table.rows[:_ROWS_SHOWN])]
    return "\n".join([*lines, f"({len(table.rows):,} rows in all)"])
