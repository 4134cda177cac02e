"""JSON as agents write it: integers of any size stay exact, and half an emoji costs only itself."""

import re
from typing import Any

from pydantic_core import from_json, to_json

from steplens.schemas.errors import InvalidInput

MAX_NESTING = 200  # the parser's own bound

# Matching escaped backslashes and whole pairs first leaves only true lone halves for the group.
_SURROGATE_ESCAPE = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.I)


def loads(text: str | bytes) -> Any:
    """Parse JSON, or raise InvalidInput with the place and cause."""
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InvalidInput(f"JSON is nested more than {MAX_NESTING} levels deep") from None
        source = text.decode("utf-8-sig", "replace") if isinstance(text, bytes) else text
    try:
        return from_json(_SURROGATE_ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], source))
    except ValueError as error:
        raise InvalidInput(f"not valid JSON: {error}") from None


def parsed(value: Any) -> Any:
    """The object or array that a string holds; any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return loads(value)
        except InvalidInput:
            pass
    return value


def as_text(value: Any) -> str:
    """A string as it is, None as nothing, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else to_json(value, bytes_mode="base64", serialize_unknown=True).decode()
