"""Makes sessions of rows that are sessions, transcripts, single interactions or single messages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from steplens.ingest.files import transcripts
from steplens.ingest.files.csv_rows import Cells
from steplens.ingest.files.fields import (
    CONTENT_FIELDS,
    MESSAGE_FIELDS,
    SESSION_FIELDS,
    FieldReader,
    Fields,
    is_interaction,
    own_name,
    take_owner,
    with_own_names,
)
from steplens.ingest.files.spelling import DateOrder, structure
from steplens.ingest.files.spool import Spool, content_id, numbered
from steplens.ingest.intake import check_session
from steplens.ingest.messages import ROLES, role_of
from steplens.schemas.errors import InvalidInput, TooLarge, validated
from steplens.schemas.logged import LoggedInteraction, LoggedSession

MAX_SESSION_BYTES = 64 * 2**20
_LONGEST_SHARED_VALUE = 200


class SessionReader:
    """Reads the rows of one file. Ids that the file lacks are derived from content, so they are the same each time."""

    def __init__(self, spool: Spool, date_order: DateOrder | None) -> None:
        self.fields = FieldReader(date_order)
        self._spool = spool
        self._run = 0
        """Counts the runs of rows that name no session."""
        self._run_goes_on_with: tuple[str, Any] | None = None
        self._last_owner: tuple[Fields, Fields] = {}, {}
        """As it was given, and as it was read."""

    def read(self, line: int, row: Any) -> LoggedSession | None:
        """The session that a row holds. A row that is part of one is kept for `gathered`."""
        if isinstance(row, list):
            return self._session({"messages" if any(map(transcripts.is_message, row)) else "interactions": row})
        if not isinstance(row, dict):
            raise InvalidInput("expected an object: a session, a transcript, an interaction or a message")
        if row.keys() <= SESSION_FIELDS and "session_id" in row and not isinstance(row, Cells):
            with suppress(InvalidInput):
                return check_session(row)
        fields = with_own_names(row)
        if not fields.keys().isdisjoint(("interactions", "removed_interactions")) or transcripts.is_transcript(fields):
            return self._session(fields)
        if transcripts.is_message(fields) or transcripts.is_message(fields.get("message")):
            self._keep_message(line, row, fields)
        elif is_interaction(fields):
            self._keep_interaction(line, fields)
        else:
            raise InvalidInput("it has none of `messages`, `interactions`, `role`, `input`, `output` and `action`")
        return None

    def gathered(self) -> Iterator[tuple[int, LoggedSession | InvalidInput]]:
        """The sessions whose rows were kept, each with its first line."""
        for line, bodies in self._spool.sessions():
            try:
                for part in _parts(list(_bounded(bodies))):
                    yield line, self._checked(part)
            except InvalidInput as error:
                yield line, error

    def _session(self, fields: Fields) -> LoggedSession:
        if "interactions" in fields:
            fields["interactions"] = self._interactions(structure(fields["interactions"]))
        elif "removed_interactions" not in fields:
            fields = transcripts.as_session(fields)
        if "session_id" not in fields and (key := next((key for key in ("id", "custom_id") if key in fields), None)):
            fields["session_id"] = fields.pop(key)
        return self._checked(self.fields.session(fields))

    def _interactions(self, items: Any) -> Any:
        for index, item in enumerate(items) if isinstance(items, list) else ():
            try:
                items[index] = LoggedInteraction.model_validate(item)
            except ValidationError:
                try:
                    items[index] = self.fields.interaction(with_own_names(item)) if isinstance(item, dict) else item
                except InvalidInput as error:
                    raise InvalidInput(f"interactions[{index}].{error}") from None
        return items

    def _checked(self, fields: Fields) -> LoggedSession:
        if "session_id" not in fields:
            content = [fields.get(name) for name in ("version", "model", "tools", "messages", "started_at")]
            steps = [_identity(dict(item)) for item in _objects(fields.get("interactions"))]
            fields["session_id"] = self._spool.unique(content_id([content, steps]))
        return check_session(fields)

    def _owner(self, fields: Fields) -> Fields:
        """Adjacent rows mostly say the same about their session, which is then read and checked once."""
        if (given := take_owner(fields)) != self._last_owner[0]:
            owner = self.fields.session(given)
            validated(LoggedSession, {"session_id": "-", "interactions": [], **owner})
            self._last_owner = given, owner
        return self._last_owner[1].copy()

    def _keep_message(self, line: int, row: Fields, fields: Fields) -> None:
        owner = self._owner(fields)
        if isinstance(fields.get("message"), dict):
            message = fields["message"]
        elif isinstance(row, Cells):
            message = {name: fields.pop(name) for name in MESSAGE_FIELDS if name in fields}
            message |= {"role": message.get("role", "").strip(), "tool_calls": structure(message.get("tool_calls"))}
            others = {name: value for name, value in fields.items() if name not in SESSION_FIELDS}
            owner = self.fields.session(others | owner)
        else:
            message = {key: value for key, value in row.items() if own_name(key) not in owner}
        if "started_at" in fields:
            owner |= self.fields.session({"ended_at": fields["started_at"]})
        if transcripts.conversation([message]):
            if not role_of(message):
                raise InvalidInput(f"role: expected one of {', '.join(ROLES)}")
            self._keep(line, self._key(owner, ("message", None)), owner, {"message": message})

    def _keep_interaction(self, line: int, fields: Fields) -> None:
        owner = self._owner(fields)
        # Without session ids, tool uses belong with the reply that follows them.
        same_request = None if "input" in fields else self._run_goes_on_with
        key = self._key(owner, same_request or ("interaction", fields.get("input")))
        kept: Fields = {"text": content_id([fields.get(name) for name in CONTENT_FIELDS])}
        try:
            interaction = validated(LoggedInteraction, self.fields.interaction(fields))
            kept["interaction"] = interaction
            if interaction.type == "generation":
                self._run_goes_on_with = None
        finally:  # a bad row holds its place, so that mending it renames no other
            self._keep(line, key, owner, kept)

    def _key(self, owner: Fields, run_of: tuple[str, Any]) -> str:
        if "session_id" in owner:
            return f"={owner['session_id']}"
        self._run += run_of != self._run_goes_on_with
        self._run_goes_on_with = run_of
        return str(self._run)

    def _keep(self, line: int, key: str, owner: Fields, content: Fields) -> None:
        self._spool.add(key, line, to_json({"owner": owner, **content}, exclude_none=True))


def _bounded(bodies: Iterable[bytes]) -> Iterator[Fields]:
    size = 0
    for body in bodies:
        if (size := size + len(body)) > MAX_SESSION_BYTES:
            raise TooLarge(f"the session that starts here is over the limit of {MAX_SESSION_BYTES // 2**20} MB")
        yield from_json(body)


def _parts(rows: list[Fields]) -> Iterator[Fields]:
    """One session for each project and version among the rows of a session id. A blank one is the one above it."""
    groups: dict[bytes, list[Fields]] = {}
    # Above the first that is named, a blank project is that one. Assembly does the same for a blank version.
    place = next(({"project": row["owner"]["project"]} for row in rows if "project" in row["owner"]), {})
    for row in rows:
        place |= {name: row["owner"][name] for name in ("project", "version") if name in row["owner"]}
        row["owner"] |= place
        groups.setdefault(to_json([place.get("project"), place.get("version")]), []).append(row)
    for group in groups.values():
        owner = {name: value for row in group for name, value in row["owner"].items()}
        if messages := [row["message"] for row in group if "message" in row]:
            yield owner | {"messages": messages, "started_at": group[0]["owner"].get("ended_at")}
        if interactions := [row["interaction"] for row in group if "interaction" in row]:
            _name(interactions, first_text=next(row["text"] for row in group if "text" in row))
            metadata = _shared_metadata(interactions) | owner.get("metadata", {})
            yield owner | {"interactions": interactions, "metadata": metadata or None}


def _name(interactions: list[Fields], first_text: str) -> None:
    """A row with no time is also named after its session's first row, to tell it from its like in another file."""
    uses: Counter[str] = Counter()
    for each in interactions:
        if "id" not in each:
            name = content_id([_identity(each), each.get("started_at") or first_text])
            uses[name] += 1
            each["id"] = numbered(name, uses[name])


def _identity(interaction: Fields) -> list[Any]:
    """Leaves out annotations and metadata, so that a file that gained some updates its rows rather than adds them."""
    return [interaction.get(name) for name in ("id", "type", *CONTENT_FIELDS, "started_at")]


def _objects(items: Any) -> list[Any]:
    return [item for item in items if isinstance(item, dict | LoggedInteraction)] if isinstance(items, list) else []


def _shared_metadata(interactions: list[Fields]) -> Fields:
    """Short values on which all rows agree. As the session's own, they can be filtered by."""
    shared: Fields = interactions[0].get("metadata", {})
    for each in interactions[1:]:
        shared = {key: value for key, value in shared.items() if each.get("metadata", {}).get(key, value) == value}
    return {key: value for key, value in shared.items() if len(to_json(value)) <= _LONGEST_SHARED_VALUE}
