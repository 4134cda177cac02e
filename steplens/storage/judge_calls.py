"""The judge's calls, which are also its cache, and the ledger of what they cost."""

from collections.abc import Collection
from datetime import date

from steplens.schemas.judge import JudgeCall, Spending
from steplens.schemas.session import SessionKey
from steplens.storage.clock import Clock
from steplens.storage.conditions import Conditions
from steplens.storage.database import Database, integers

_CALL_COLUMNS = {
    **dict.fromkeys((*SessionKey._fields, "interaction_id"), "String"),
    "key": "UInt64",
    "stored_at": "UInt64",
    "failed": "Bool",
    "document": "String",
}
_AMOUNTS = ("calls", "input_tokens", "output_tokens", "nanodollars")
_LEDGER_COLUMNS = {"day": "Date", "entry": "String", **dict.fromkeys(_AMOUNTS, "Int64")}
_clock = Clock()


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: int, call: JudgeCall) -> None:
        """It becomes the current call for its interaction."""
        place = *SessionKey.of(call), call.interaction_id or "", key, _clock.take()
        self._database.insert("judge_calls", _CALL_COLUMNS, [(*place, bool(call.error), call.model_dump_json())])

    def answered(self, project: str, keys: Collection[int]) -> dict[int, JudgeCall]:
        """A call with a usable answer for each key that has one, from any session of the project."""
        rows = self._database.query(
            f"""SELECT key, any(document) FROM judge_calls
                WHERE project = {{project:String}} AND key IN {integers(keys)} AND NOT failed GROUP BY key""",
            {"project": project},
        )
        return {key: JudgeCall.model_validate_json(document) for key, document in rows}

    def current_keys(self, session: SessionKey) -> dict[str | None, tuple[int, bool]]:
        """For each interaction, the key of its current call and whether that failed."""
        conditions = Conditions()
        rows = self._database.query(
            f"""SELECT interaction_id, argMax(key, stored_at), argMax(failed, stored_at) FROM judge_calls
                WHERE {" AND ".join(conditions.equal(**session._asdict()))} GROUP BY interaction_id""",
            conditions.parameters,
        )
        return {interaction_id or None: (key, failed) for interaction_id, key, failed in rows}

    def current(self, session: SessionKey, interaction_id: str | None) -> JudgeCall | None:
        conditions = Conditions()
        where = " AND ".join(conditions.equal(**session._asdict(), interaction_id=interaction_id or ""))
        sql = f"SELECT document FROM judge_calls WHERE {where} ORDER BY stored_at DESC LIMIT 1"
        rows = self._database.query(sql, conditions.parameters)
        return JudgeCall.model_validate_json(rows[0][0]) if rows else None


class StoredLedger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, day: date, spending: Spending) -> None:
        amounts = spending.calls, spending.input_tokens, spending.output_tokens, round((spending.cost or 0) * 1e9)
        self._database.insert("judge_spending", _LEDGER_COLUMNS, [(day, str(_clock.take()), *amounts)])

    def since(self, day: date) -> Spending:
        [(calls, read, written, nanodollars)] = self._database.query(
            f"SELECT {', '.join(f'sum({name})' for name in _AMOUNTS)} FROM judge_spending WHERE day >= {{day:Date}}",
            {"day": day},
        )
        return Spending(calls=calls, input_tokens=read, output_tokens=written, cost=nanodollars / 1e9 or None)
