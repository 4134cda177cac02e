"""What people and the judge say about a session. It is stored raw, so it outlives any rescoring."""

from typing import Literal

from pydantic import BaseModel, Field

from steplens.schemas.logged import Name, Strict
from steplens.schemas.scores import Fraction, Score, Scores, Verdict


class Feedback(BaseModel):
    source: Literal["judge", "user"]
    session_id: str
    version: str | None = None
    """None applies it to every version of the session."""
    interaction_id: str | None = None
    """None when it is about the whole session."""
    verdict: Verdict | None = None
    reason: str = ""
    scores: Scores = {}
    score: Fraction | None = None
    first_failure: str | None = None
    basis: str | None = None
    """The fingerprint of the content that was judged. The feedback lapses when the content changes."""


class AnnotationRequest(Strict):
    session_id: Name = Field(min_length=1)
    project: Name | None = None
    version: Name | None = None
    interaction_id: Name | None = Field(None, description="Leave out to annotate the whole session.")
    verdict: Verdict | None = Field(None, description="With no verdict and no scores, the annotation is withdrawn.")
    reason: str = ""
    scores: dict[Name, Fraction] = Field({}, description="An interaction's values, for any property.")

    def as_feedback(self) -> Feedback:
        scores = {name: Score(value, self.reason, source="user") for name, value in self.scores.items()}
        return Feedback(source="user", scores=scores, **self.model_dump(exclude={"project", "scores"}))
