"""What a webhook is sent. It holds no text of any session."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel


class Alert(BaseModel):
    id: str
    """The same when a delivery is tried again."""
    kind: Literal["score_drop", "new_failure_group"]
    project: str
    environment: str
    raised_at: datetime
    text: str
    """One sentence, with `&`, `<` and `>` escaped as chat services expect."""
    details: dict[str, str | int | float]
