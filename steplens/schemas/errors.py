"""Failures that users are told about. Each interface maps them to its own status codes."""


class SteplensError(Exception):
    """A failure whose message is written for the user."""


class InvalidInput(SteplensError, ValueError):
    """The input cannot be used, and sending it again will not help."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class NotFound(SteplensError):
    """The named object does not exist."""


class Conflict(SteplensError):
    """The request does not fit the object's present state."""


class Unavailable(SteplensError):
    """Overload or a storage fault: the same request may succeed later."""
