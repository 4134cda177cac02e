"""Tool Completeness: does the tool's result give what the request needs?"""

import math
import re
from collections.abc import Iterator

from steplens.evaluators.calls import argument_values
from steplens.evaluators.failures import check_failure
from steplens.evaluators.text import content_sequence, looks_english, numbers, quote, stems, words
from steplens.evaluators.tool_completeness.passages import answer_odds, is_prose, lacks_figure, measure
from steplens.evaluators.tool_completeness.records import judge_record
from steplens.evaluators.tool_names import argument_role, tool_kind
from steplens.schemas.scores import DEFAULT_THRESHOLD, Score
from steplens.schemas.session import Interaction, Session

VERSION = 1

_MAX_QUESTIONS = 3
_STEEPNESS = 2  # puts a typical answer near 0.95, level with a clean record
_OFF_TOPIC = 0.25
_RESERVATION = re.compile(
    r"\b(?:sorry|unfortunately|unable|however|only (?:found|says?|mentions?)|no (?:information|mention|details?)"
    r"|\w*n[o'’]t (?:\w+ )?(?:find|say|mention|specif|cover|contain|state|includ|provid|answer|sure|know))",
    re.I,
)
_PROGRAM = re.compile(r"\s*(?:select\b.{1,2000}\bfrom\b|with \w+ as|query ?[\w(]*\s*\{|\{)", re.I | re.S)


def score(session: Session) -> Iterator[Score]:
    steps = session.interactions
    for position, step in enumerate(steps):
        if step.type == "tool_use":
            yield _score_result(steps, position)


def _score_result(steps: list[Interaction], position: int) -> Score:
    call = steps[position]
    result = call.tool_response
    if result is None and not call.error:
        return Score(state="not_applicable", reason="No result was captured for this call.")
    if tool_kind(call.tool_name) == "internal" and not call.error:
        return Score(
            state="not_applicable", reason="This tool steers the agent, and is not meant to bring information."
        )
    result = result or ""
    if failure := check_failure(call, result):
        return failure
    if ";base64," in result and len(words(result)) < 12:
        return Score(state="not_applicable", reason="The result is binary data, which cannot be read offline.")
    asked = questions(call)
    for question in asked:
        # A search that repeats its query has not thereby answered it.
        for echo in (f'"query": "{question}"', f'"query":"{question}"'):
            result = result.replace(echo, "", 1)
    if asked and is_prose(result) and looks_english(result):
        found = _judge_passages(asked, result, quote(call.tool_response or ""))
        if found.fault == "incomplete_result" and _is_answered_from(call, steps[position + 1 : position + 2]):
            return Score(0.55, "The result shares few words with the query, but the reply answers from it.")
        return found
    if not call.input and not asked:
        return Score(state="not_applicable", reason="The request was not captured, so nothing says what was needed.")
    return judge_record(steps, position, result, is_search=bool(asked))


def _is_answered_from(call: Interaction, following: list[Interaction]) -> bool:
    """Whether the agent next replies, with no reservation, in figures or words that it got from the result."""
    if not following or following[0].type != "generation" or following[0].turn != call.turn:
        return False
    reply, result = following[0].output, call.tool_response or ""
    new = stems(reply) - stems(call.input)
    taken = new & stems(result)
    has_figure = not numbers(result).isdisjoint(numbers(reply) - numbers(call.input))
    return (has_figure or len(taken) > max(1, len(new) / 2)) and not _RESERVATION.search(reply, 0, 2000)


def questions(call: Interaction) -> list[str]:
    """What a search asks in English. It says what this step needs better than the request does."""
    if isinstance(call.arguments, dict):
        values = [
            value
            for name, given in call.arguments.items()
            if argument_role(name) == "query"
            for value in argument_values(given)
        ]
    else:
        values = argument_values(call.arguments) if "search" in call.tool_name.lower() else []
    return [
        value for value in values if content_sequence(value) and looks_english(value) and not _PROGRAM.match(value)
    ][:_MAX_QUESTIONS]


def _judge_passages(asked: list[str], result: str, opening: str) -> Score:
    measured = dict(zip(asked, measure(asked, result), strict=True))
    question = max(asked, key=lambda question: answer_odds(measured[question]))
    odds = answer_odds(measured[question])
    reason = "The result touches on the subject, but does not seem to answer the query."
    if lacks_figure(question, result):
        odds -= 1.5
        reason = "The query asks for a figure, and the result holds none."
    value = round(1 / (1 + math.exp(-_STEEPNESS * odds)), 4)
    if value >= DEFAULT_THRESHOLD:
        return Score(value, "The result covers the query." if value > 0.75 else "The result covers the query in part.")
    evidence = [quote(question), opening]
    if measured[question].focus < _OFF_TOPIC:
        return Score(value, "The result is not about what the query asks.", "irrelevant_result", evidence)
    return Score(value, reason, "incomplete_result", evidence)
