"""The spans of steplens' own SDK, each of which holds one logged interaction."""

from steplens.ingest.telemetry.vocabulary import Reading, Source
from steplens.schemas.attributes import INTERACTION
from steplens.schemas.logged import LoggedInteraction


def read(source: Source) -> Reading | None:
    if INTERACTION not in source.attributes:
        return None
    return LoggedInteraction.model_validate(source.json(source.attributes[INTERACTION]))
