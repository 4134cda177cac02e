"""Scores a search by the share of the expected objects that it returned."""

from collections.abc import Sequence
from typing import Any

from steplens.evaluators.cases.outcomes import Outcome, Unscorable, shortened
from steplens.evaluators.cases.values import differences
from steplens.schemas.evaluations import ToolCall
from steplens.schemas.jsontext import as_text, parsed

_IDS = ("id", "_id", "object_id", "uuid", "oid", "urn", "key", "uri", "url", "path")
_NAMES = ("name", "title")
_KINDS = ("otype", "object_type", "type")
_LISTS = ("results", "items", "objects", "hits", "matches", "documents", "records", "rows", "data")
_RANKING = {"score", "_score", "rank", "relevance", "similarity", "distance"}


def search_recall(expected: ToolCall, searches: Sequence[ToolCall]) -> Outcome:
    """Over all of the agent's searches with this tool, since it may take several to find everything."""
    if all(search.result is None for search in searches):
        raise Unscorable(f"The agent did not report what {expected.tool_name} returned.")
    wanted = list({as_text(each): each for each in _objects(expected.result)}.values())
    returned = [each for search in searches for each in _objects(search.result)]
    if not wanted:
        return Outcome(float(not returned), f"Nothing was to be found, and {len(returned)} objects were returned.")
    by_label: dict[str, list[Any]] = {}
    for each in returned:
        for label in _labels(each):
            by_label.setdefault(label, []).append(each)
    missed = []
    for each in wanted:
        labels = _labels(each)
        if not any(_is_same(each, other) for other in (by_label.get(labels[0], ()) if labels else returned)):
            missed.append(each)
    reason = f"{len(wanted) - len(missed)} of {len(wanted)} expected objects were returned."
    return Outcome(1 - len(missed) / len(wanted), f"{reason} Missed: {shortened(missed, 400)}" if missed else reason)


def _objects(result: Any) -> list[Any]:
    """The objects in a return: a list, an envelope around one, lines of text, or a single object."""
    result = parsed(result)
    if isinstance(result, dict):
        if name := next((name for name in _LISTS if isinstance(result.get(name), list | dict)), None):
            return _objects(result[name])
        lists = [value for value in result.values() if isinstance(value, list)]
        return [each for inner in lists for each in inner] if lists and not _labels(result) else [result]
    if isinstance(result, str):
        return [line.strip() for line in result.splitlines() if line.strip()]
    return [] if result is None else result if isinstance(result, list) else [result]


def _labels(thing: Any) -> list[str]:
    """What an object can be known by, its id first."""
    if not isinstance(thing, dict):
        return [as_text(thing)]
    return [as_text(thing[name]) for name in (*_IDS, *_NAMES) if thing.get(name) is not None]


def _is_same(wanted: Any, returned: Any) -> bool:
    """For two objects that share a label, if they have any. A table and a column may have the same id."""
    if not isinstance(wanted, dict) or not isinstance(returned, dict):
        return bool(_labels(wanted))
    if name := next((name for name in _IDS if wanted.get(name) is not None and name in returned), None):
        kinds = (kind for kind in _KINDS if kind in wanted and kind in returned)
        return all(as_text(wanted[field]) == as_text(returned[field]) for field in (name, *kinds))
    return not any(any(differences(wanted[field], returned.get(field))) for field in wanted.keys() - _RANKING)
