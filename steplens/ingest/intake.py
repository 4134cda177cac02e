"""Checks logged sessions and feedback, and makes raw records of them."""

from typing import Any

from pydantic import ValidationError

from steplens.ingest.messages import ROLES, role_of
from steplens.ingest.tools import read_tool
from steplens.schemas.errors import InvalidInput, describe_problems
from steplens.schemas.feedback import Feedback
from steplens.schemas.logged import LoggedSession
from steplens.schemas.records import DEFAULT_PROJECT, Record


def check_sessions(body: Any) -> list[LoggedSession]:
    """Check one session or an array of them. An error names the item and the field."""
    if not isinstance(body, list):
        return [check_session(body)]
    sessions = []
    for index, item in enumerate(body):
        try:
            sessions.append(check_session(item))
        except InvalidInput as error:
            raise InvalidInput(f"item {index}: {error}") from None
    return sessions


def check_session(item: Any) -> LoggedSession:
    if not isinstance(item, dict):
        raise InvalidInput("a session must be an object with `session_id` and `interactions` or `messages`")
    try:
        session = LoggedSession.model_validate(item)
        problem = _unreadable_part(session)
    except ValidationError as error:
        problem = describe_problems(error.errors())
    if problem:
        raise InvalidInput(
            f"session {str(item['session_id'])[:80]!r}: {problem}" if item.get("session_id") else problem
        )
    return session


def _unreadable_part(session: LoggedSession) -> str | None:
    for index, message in enumerate(session.messages or ()):
        if not role_of(message):
            return f"messages[{index}].role: expected one of {', '.join(ROLES)}"
    for index, tool in enumerate(session.tools or ()):
        if read_tool(tool) is None:
            return f"tools[{index}].name: a tool needs a name"
    return None


def session_record(session: LoggedSession, project: str | None = None) -> Record:
    payload = session.model_dump_json(exclude_none=True, exclude={"project"}).encode()
    return Record(project or session.project or DEFAULT_PROJECT, "session", session.session_id, payload)


def feedback_record(feedback: Feedback, project: str) -> Record:
    return Record(project, "feedback", feedback.session_id, feedback.model_dump_json(exclude_defaults=True).encode())
