"""Scores the final reply: by the judge with the set's rubric, or offline when there is no judge."""

from collections import Counter
from typing import Any

from steplens.evaluators.cases.judging import ask
from steplens.evaluators.cases.outcomes import Context, Outcome, shortened
from steplens.evaluators.cases.rubric import binding_scale
from steplens.evaluators.cases.values import differences, leaves
from steplens.evaluators.text import words
from steplens.schemas.jsontext import as_text, parsed

_INSTRUCTIONS = """You grade an AI agent's response to a test case. You are given the Inputs, the Expert Response \
(the expected output) if the case has one, and the Actual Response (the agent's output).
Grade the Actual Response by the rubric below and by nothing else. Give your reason first, in one to three sentences, \
and then the score, as a number on the rubric's own scale. If the rubric names no scale, use 0 (worst) to 1 (best).

Rubric:
"""


def llm_judge(expected: Any, actual: Any, context: Context) -> Outcome:
    rubric = context.evaluation_set.rubric
    sections = {"Expert Response": expected} if expected is not None else {}
    return ask(context, _INSTRUCTIONS + rubric, {**sections, "Actual Response": actual}, binding_scale(rubric))


def exact_match(expected: Any, actual: Any) -> Outcome:
    if isinstance(expected, dict | list):
        found = next(differences(expected, parsed(actual)), None)
        return Outcome(float(found is None), f"The output differs: {found}." if found else "The objects are equal.")
    if _plain(expected) == _plain(actual):
        return Outcome(1, "The reply is the expected text.")
    return Outcome(0, f"Expected {shortened(expected)!r}, got {shortened(actual)!r}.")


def text_f1(expected: Any, actual: Any) -> Outcome:
    wanted, given = Counter(words(as_text(expected))), Counter(words(as_text(actual)))
    shared, total = (wanted & given).total(), wanted.total() + given.total()
    reason = f"The reply has {shared} of the {wanted.total()} expected words, and {given.total() - shared} others."
    return Outcome(2 * shared / total if total else float(_plain(expected) == _plain(actual)), reason)


def field_match(expected: Any, actual: Any) -> Outcome:
    wanted, given = dict(leaves(expected)), dict(leaves(parsed(actual)))
    wrong = [path for path, value in wanted.items() if path not in given or any(differences(value, given[path]))]
    reason = f"{len(wanted) - len(wrong)} of {len(wanted)} fields match."
    return Outcome(1 - len(wrong) / len(wanted), f"{reason} Wrong: {shortened(', '.join(wrong))}." if wrong else reason)


def _plain(value: Any) -> str:
    return " ".join(as_text(value).casefold().split()).removesuffix(".")
