"""The offline evaluators, and the one way to run them."""

from steplens.schemas.scores import Scores
from steplens.schemas.session import Session


def score_interactions(session: Session) -> list[Scores]:
    """The offline scores of each interaction, in order."""
    return [{} for _ in session.interactions]
