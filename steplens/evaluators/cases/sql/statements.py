"""What can be told from a query's text: whether it may run, and how it orders its rows."""

import logging
import re

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from steplens.evaluators.cases.sql.sources import Dialect, QueryFailed

logging.getLogger("sqlglot").setLevel(logging.ERROR)

MAX_QUERY_CHARACTERS = 100_000

_OPENINGS = {"SELECT", "WITH", "VALUES", "FROM", "TABLE", "PIVOT", "UNPIVOT"}
_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Command, exp.Into, exp.Lock)
# What a read-only transaction still allows: files, other servers, other sessions, secrets, and SQL inside a string.
# A name is enough to refuse, since `(argument).function` is a call too.
_POSTGRES_REFUSED = re.compile(
    r"pg_(read_|ls_|stat_(file|activity|statements|reset|get_)|file_|logdir_|terminate_|cancel_|reload_|rotate_|promote"
    r"|(try_)?advisory_|notify|logical_|replication_|\w*_replication_slot|create_|backup_|switch_|wal_|log_|import_"
    r"|authid|shadow|user_mapping|subscription|hba_|ident_|largeobject|background_)\w*"
    r"|dblink\w*|lo_(import|export|get|open)|set_config|ts_(stat|rewrite)|(query|cursor|table|schema|database)_to_xml\w*"
    r"|http(_(get|post|put|patch|delete|head))?|crosstab\d?|connectby|xpath_table"
)


def checked(sql: str, dialect: Dialect) -> str:
    """The one query that `sql` holds, with no semicolon. Syntax that the parser does not know is left to the engine."""
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise QueryFailed(f"it is longer than {MAX_QUERY_CHARACTERS:,} characters")
    if "\0" in sql:
        raise QueryFailed("it holds a NUL character")
    try:
        tokens = sqlglot.tokenize(sql, dialect)
    except SqlglotError:
        raise QueryFailed("it has an unclosed quote or comment") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if any(token.token_type == TokenType.SEMICOLON for token in tokens):
        raise QueryFailed("it holds more than one statement")
    opening = next((token.text.upper() for token in tokens if token.token_type != TokenType.L_PAREN), "")
    query = sql[: tokens[-1].end + 1] if tokens else ""
    tree = _parsed(query, dialect) if opening in _OPENINGS else None
    if opening not in _OPENINGS or (tree and tree.find(*_WRITES)):
        raise QueryFailed("only a query that reads is allowed")
    if dialect == "clickhouse" and re.search(r"\bOUTFILE\b", query, re.I):
        raise QueryFailed("OUTFILE is not allowed")
    if dialect == "postgres":
        # In the text as a whole, so that nothing depends on where the parser takes a string or a comment to end.
        for name in re.findall(r'u&"|\w+', query.lower()):
            if name == 'u&"' or (_POSTGRES_REFUSED.fullmatch(name) and not _is_only_a_word(name, query)):
                raise QueryFailed(f"{name} is not allowed")
    return query


def _is_only_a_word(name: str, query: str) -> bool:
    """`http` is a function in an extension, and also how every URL begins."""
    return name == "http" and not re.search(r'\bhttp"?\s*(\(|/\*|--)|\.\s*"?http\b', query, re.I)


def is_ordered(sql: str, dialect: Dialect) -> bool:
    """Whether the outermost query has an ORDER BY. One in a window or a subquery does not order the result."""
    if tree := _outermost(sql, dialect):
        return bool(tree.args.get("order"))
    depth = 0
    for token in sqlglot.tokenize(sql, dialect):
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if token.token_type == TokenType.ORDER_BY and not depth:
            return True
    return False


def sort_keys(sql: str, dialect: Dialect, columns: list[str]) -> tuple[str, list[int]] | None:
    """A query with the same rows that also shows what they are sorted by, and the places of those columns."""
    tree = _outermost(sql, dialect)
    if not tree or not tree.args.get("order"):
        return None
    names, places, added = [name.lower() for name in columns], list[int](), list[exp.Expr]()
    selected = [] if tree.is_star else [each.unalias() for each in tree.selects]
    for key in (ordered.this for ordered in tree.args["order"].expressions):
        if key.is_int and 1 <= int(key.name) <= len(names):
            places.append(int(key.name) - 1)
        elif isinstance(key, exp.Column) and not key.table and names.count(key.name.lower()) == 1:
            places.append(names.index(key.name.lower()))
        elif key in selected and len(selected) == len(names):
            places.append(selected.index(key))
        else:
            places.append(len(names) + len(added))
            added.append(exp.alias_(key.copy(), f"sort_key_{len(added)}"))
    if not added:
        return sql, places
    return (tree.select(*added).sql(dialect), places) if isinstance(tree, exp.Select) else None


def _outermost(sql: str, dialect: Dialect) -> exp.Query | None:
    tree = _parsed(sql, dialect)
    while isinstance(tree, exp.Subquery) and not tree.args.get("order"):
        tree = tree.this
    return tree if isinstance(tree, exp.Query) else None


def _parsed(sql: str, dialect: Dialect) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, dialect)
    except SqlglotError, RecursionError:
        return None
