"""The layout of a session's spans: their order and depth, and their place in time."""

from collections import defaultdict
from collections.abc import Sequence

from steplens.schemas.spans import Span


def without_pauses(spans: Sequence[Span]) -> tuple[dict[int, int], int]:
    """The busy time before each start, and in all. A user's pause would otherwise dwarf every span."""
    offsets, paused, busy_until = {}, 0, 0
    for span in spans:
        paused += max(span.start_ns - busy_until, 0)
        offsets[span.start_ns] = span.start_ns - paused
        busy_until = max(busy_until, span.start_ns, span.end_ns)
    return offsets, busy_until - paused


def as_tree(spans: Sequence[Span]) -> list[tuple[int, Span]]:
    """Each span with its depth, after its parent. One whose parent is missing, or in a cycle, stands as a root."""
    known = {(span.trace_id, span.span_id) for span in spans}
    children: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for span in spans:
        children[span.trace_id, span.parent_id].append(span)
    roots = [span for span in spans if (span.trace_id, span.parent_id) not in known]
    waiting, rows = [(0, span) for span in reversed([*roots, *spans])], {}
    while waiting:
        depth, span = waiting.pop()
        if (key := (span.trace_id, span.span_id)) not in rows:
            rows[key] = depth, span
            waiting += [(depth + 1, child) for child in reversed(children[key])]
    return list(rows.values())
