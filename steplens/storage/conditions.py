"""Turns filters into SQL conditions. Users' values travel only as parameters."""

from collections.abc import Iterable
from typing import Any

from steplens.schemas.filters import Filter, split_pair
from steplens.schemas.times import to_ns
from steplens.storage.database import integers
from steplens.storage.links import node_of

SESSION_KEY = "recency, project, session_id, version"
INTERACTION_START_NS = "(toInt64(offset_ms * 1e6) - recency)"
_SQL_TYPES = {str: "String", int: "Int64", float: "Float64"}


def near_sessions(session_ids: Iterable[str]) -> str:
    """Narrows a read to the key ranges in which these sessions lie."""
    return f"recency IN (SELECT recency FROM placements WHERE node IN {integers(map(node_of, session_ids))})"


class Conditions:
    """Collects the parameters of one query while its conditions are written."""

    def __init__(self) -> None:
        self.parameters: dict[str, Any] = {}

    def bind(self, value: str | int | float) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f"{{{name}:{_SQL_TYPES[type(value)]}}}"

    def on_sessions(self, wanted: Filter) -> str:
        parts = [
            *self._shared(wanted),
            *self._score(wanted, "means[{0}]", "mapContains(means, {0})"),
            *self._metadata(wanted),
            *self.equal(verdict=wanted.verdict),
        ]
        if wanted.q or wanted.argument or (wanted.tool and wanted.fault):
            # One and the same interaction has to match.
            matching = " AND ".join([*self._shared(wanted), *self._content(wanted)])
            parts.append(f"({SESSION_KEY}) IN (SELECT {SESSION_KEY} FROM interactions FINAL WHERE {matching})")
        elif wanted.tool:
            parts.append(f"has(tools, {self.bind(wanted.tool)})")
        elif wanted.fault:
            parts.append(f"has(faults, {self.bind(wanted.fault)})")
        if wanted.diagnosis:
            parts.append(f"has(diagnoses, {self.bind(wanted.diagnosis)})")
        return " AND ".join(parts)

    def on_interactions(self, wanted: Filter, **equal: str | None) -> str:
        parts = [
            *self._shared(wanted),
            *self._score(wanted, "values[{0}]", "values[{0}] IS NOT NULL"),
            *self._content(wanted),
            *self.equal(verdict=wanted.verdict, **equal),
        ]
        if wanted.metadata or wanted.diagnosis:
            of_session = wanted.model_dump(include={"project", "since", "until", "metadata", "diagnosis"})
            sessions = self.on_sessions(Filter(**of_session))
            parts.append(f"({SESSION_KEY}) IN (SELECT {SESSION_KEY} FROM sessions FINAL WHERE {sessions})")
        return " AND ".join(parts)

    def _shared(self, wanted: Filter) -> list[str]:
        parts = self.equal(
            project=wanted.project,
            session_id=wanted.session_id,
            version=wanted.version,
            environment=wanted.environment,
            view=wanted.source,
        )
        if wanted.source is None:
            parts.append("shown")
        if wanted.session_id is not None:
            parts.append(near_sessions([wanted.session_id]))
        if wanted.since:
            parts.append(f"recency <= {self.bind(-to_ns(wanted.since))}")
        if wanted.until:
            parts.append(f"recency > {self.bind(-to_ns(wanted.until))}")
        return parts

    def equal(self, **columns: str | None) -> list[str]:
        return [f"{column} = {self.bind(value)}" for column, value in columns.items() if value is not None]

    def _score(self, wanted: Filter, value: str, is_scored: str) -> list[str]:
        parts, score = [], "score"
        if wanted.property:
            name = self.bind(wanted.property)
            parts, score = [is_scored.format(name)], value.format(name)
        bounds = ((">=", wanted.min_score), ("<=", wanted.max_score))
        return parts + [f"{score} {sign} {self.bind(float(bound))}" for sign, bound in bounds if bound is not None]

    def _metadata(self, wanted: Filter) -> list[str]:
        return [
            f"mapContains(metadata, {(k := self.bind(key))}) AND metadata[{k}] = {self.bind(v)}"
            for key, _, v in map(split_pair, wanted.metadata)
        ]

    def _content(self, wanted: Filter) -> list[str]:
        parts = self.equal(tool_name=wanted.tool)
        if fault := self.equal(**{"f.fault": wanted.fault, "f.argument": wanted.argument}):
            parts.append(f"arrayExists(f -> {' AND '.join(fault)}, faults)")
        if wanted.q:
            # The function for ASCII is several times faster than the one for all of Unicode.
            find = "positionCaseInsensitive" if wanted.q.isascii() else "positionCaseInsensitiveUTF8"
            needle = self.bind(wanted.q)
            in_texts = f"arrayExists(text -> {find}(text, {needle}) > 0, arraySlice(texts, 1, 4))"
            parts.append(f"({in_texts} OR session_id = {needle})")
        return parts
