"""One file for each way of writing spans. A dialect's `read` gives None for a span that is not its own.

`langgraph` and `smolagents` hold a framework's habits, which the dialects that carry it share.
"""

from collections.abc import Callable

from steplens.ingest.telemetry.dialects import adk, genai, langfuse, openinference, openllmetry, steplens, vercel
from steplens.ingest.telemetry.vocabulary import Reading, Source

# The first to know a span reads it. Many dialects add GenAI attributes to their own, so that one comes last.
DIALECTS: tuple[Callable[[Source], Reading | None], ...] = (
    steplens.read,
    openinference.read,
    vercel.read,
    adk.read,
    openllmetry.read,
    langfuse.read,
    genai.read,
)
