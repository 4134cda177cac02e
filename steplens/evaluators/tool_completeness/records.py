"""Whether a record, a value or a confirmation belongs to its call and to the request."""

import re
from itertools import chain, filterfalse

from steplens.evaluators.calls import argument_text, is_built_on
from steplens.evaluators.embeddings import Vectors, closest, direction, similarity, text_vector
from steplens.evaluators.text import (
    content_sequence,
    content_words,
    is_english,
    looks_english,
    name_words,
    quote,
    stem,
    stems,
    word_set,
    words,
)
from steplens.evaluators.tool_names import FILLER, argument_role, tool_kind
from steplens.schemas.jsontext import parsed
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction

_ENOUGH_TO_JUDGE = 4
_ON_TOPIC = "The result concerns what was asked for."
_NEARBY = 5
_NO_TIE = 0.1
_ALIKE = 0.42
_SUBJECTS = ("identifier", "entity")
_CODES = ("symbol", "ticker", "isbn")
_BOILERPLATE = word_set("""ok success successful successfully done true completed complete confirmed created sent saved
updated deleted accepted queued scheduled added removed booked cancelled canceled status id message result results data
response output text content type value false null title snippet""")
_IDEAS = word_set("idea ideas suggest suggestion suggestions recommend recommendation recommendations inspiration")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]")
_FILLER_STEMS = frozenset(map(stem, FILLER))
# What these tools return can be about anything.
_ANY_SUBJECT = word_set("""news headlines trending joke quote fact random messages emails inbox feed posts comments
notes notifications translate generate clipboard history titles names""")


def judge_record(steps: list[Interaction], position: int, result: str, is_search: bool) -> Score:
    call = steps[position]
    if mismatch := _other_subject(call, call.tool_response or ""):
        return mismatch
    values = argument_text(call.arguments)
    # The usual case needs no embeddings: the result names what the user asked about and the call passed on.
    requested = content_words(call.input)
    subject, present = content_words(values) & requested, requested.intersection(words(result))
    if subject and subject <= present and not all(map(str.isdigit, subject)):
        return Score(round(0.92 + 0.08 * len(present) / len(requested), 3), _ON_TOPIC)

    found = list(filter(str.isalpha, filterfalse(_BOILERPLATE.__contains__, content_sequence(result)[:300])))
    name, variety = " ".join(name_words(call.tool_name)), len(set(found[:50]))
    if variety < _ENOUGH_TO_JUDGE:
        return Score(0.9, "The tool returned a short value or a confirmation.")

    description = next((tool.description[:300] for tool in call.tools if tool.name == call.tool_name), "")
    topics = (call.input, f"{name} {description}", values)
    about = direction(found)
    relation = max(float(text_vector(topic) @ about) for topic in topics)
    # A longer result has more chances to touch its subject, so more is expected of it.
    expected = min(0.3, 0.11 + 0.005 * variety)
    if relation < expected:
        held = stems(result)
        relation += 0.3 * _share(values, held) + 0.2 * _share(name, held) + 0.3 * _share(call.input, held)
    is_astray = not is_search and _is_astray(steps, position, about, topics[1], values)
    if relation >= expected and not is_astray:
        return Score(round(min(1.0, 0.85 + 0.3 * (relation - expected)), 3), _ON_TOPIC)
    if is_built_on(call, result, steps[position + 1 : position + 1 + _NEARBY]):
        return Score(0.9, "A later call builds on this result.")
    is_command = not FILLER.isdisjoint(words(call.input)[:1])  # "Find hotels in Rome" has no telling function word
    if not ((is_command or is_english(call.input)) and looks_english(result)):
        return Score(state="not_applicable", reason="The result cannot be compared with the request in this language.")
    if not is_search and (tool_kind(call.tool_name) == "general" or not _ANY_SUBJECT.isdisjoint(words(name))):
        return Score(0.75, "The result shares little with the request, as is usual for a tool of this kind.")
    opening = quote(call.tool_response or "")
    if relation >= expected:
        reason = "The result fits the call, but neither has anything to do with the request."
        return Score(0.4, reason, "irrelevant_result", [opening, quote(call.input)])
    purpose = [word for topic in topics[1:] for word in content_sequence(topic)[:100] if word not in FILLER]
    if (variety < 20 and closest(found, purpose) > _ALIKE) or sum(map(str.isdigit, words(result))) > len(found):
        return Score(0.65, "The result is only loosely related to the request.")
    if is_search and variety < 20 and (_is_names(result, found) or not _IDEAS.isdisjoint(requested)):
        return Score(0.65, "The result lists names or ideas, which need share no word with the request.")
    reason = "The result has nothing to do with the request, the tool's purpose or its arguments."
    return Score(round(0.15 + 0.25 * max(relation, 0) / expected, 3), reason, "irrelevant_result", [opening])


def _is_names(result: str, found: list[str]) -> bool:
    return len(_CAPITALISED.findall(result[:2000])) > 0.75 * len(found)


def _is_astray(steps: list[Interaction], position: int, about: Vectors, purpose: str, values: str) -> bool:
    """Whether the call and its result are unrelated to the request and to the steps that led to it."""
    call = steps[position]
    if not values or not content_words(values).isdisjoint(words(call.input)):
        return False
    if len(stems(call.input)) < 2 or not is_english(purpose):
        return False
    earlier = steps[max(0, position - _NEARBY) : position]
    leads = (text for step in earlier for text in (step.input, step.tool_response or step.output))
    own = (stems(values) | stems(purpose) | stems(call.tool_response or "")) - _FILLER_STEMS
    return all(
        own.isdisjoint(stems(text)) and max(float(text_vector(text) @ about), similarity(text, purpose)) < _NO_TIE
        for text in chain((call.input, call.history), leads)
    )


def _share(text: str, held: frozenset[str]) -> float:
    own = stems(text) - _FILLER_STEMS
    return len(own & held) / len(own) if own else 0.0


def _other_subject(call: Interaction, result: str) -> Score | None:
    """Finds a record that answers for another city, order or person than the one that was asked about."""
    if not isinstance(call.arguments, dict) or tool_kind(call.tool_name) == "action":
        return None
    opening = result[:2000]
    subjects = (name for name in call.arguments if argument_role(name) in _SUBJECTS or name in _CODES)
    echoed = [name for name in subjects if f'"{name}"' in opening]
    record = parsed(result) if echoed else None
    if not isinstance(record, dict):
        return None
    for name in echoed:
        asked, got = call.arguments[name], record.get(name)
        if isinstance(asked, str | int) and isinstance(got, str | int) and _differ(name, str(asked), str(got), result):
            reason = f"The call asks about {quote(str(asked))}, but the result's `{name}` is {quote(str(got))}."
            return Score(0.3, reason, "wrong_subject", [quote(result, str(got))], name)
    return None


def _differ(name: str, asked: str, got: str, result: str) -> bool:
    wanted, named = content_sequence(asked)[:10], content_sequence(got)[:10]
    if not wanted or not named:
        return False
    if argument_role(name) == "identifier" or name in _CODES:
        return len(asked) == len(got) and not content_words(result).issuperset(wanted)
    # A name may come back in another form: a code, a translation, or the place at some coordinates.
    are_names = all(text.istitle() and text.isascii() for text in (asked, got))
    return are_names and content_words(result).isdisjoint(wanted) and closest(wanted, named) < _ALIKE
