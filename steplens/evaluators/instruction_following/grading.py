"""Turns the checks of one reply into its score."""

from collections.abc import Sequence

from steplens.evaluators.instruction_following.grammar import Reading
from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.rules import Instruction, Miss
from steplens.evaluators.text import quote
from steplens.schemas.scores import Score

UNVERIFIED = 0.75
"""A plain reply, for which nothing could be checked."""
VERIFIED = 0.95
DOUBTFUL = 0.55
BROKEN = 0.3
"""The most that a reply with a broken instruction gets: nearly this if it kept many others."""
_PER_DIFFICULTY = 0.05
_FOR_COVERAGE = 0.04


def grade(reply: Passage, instructions: Sequence[Instruction], request: Reading, coverage: float) -> Score:
    results = [(instruction, instruction.check(reply)) for instruction in instructions]
    misses = [(instruction, miss) for instruction, miss in results if miss]
    kept = [instruction for instruction, miss in results if not miss]
    if broken := [(instruction, miss) for instruction, miss in misses if miss.certainty == "sure"]:
        value = 0.1 + (BROKEN - 0.1) * len(kept) / (len(kept) + len(broken))
        return Score(round(value, 3), _explain(broken), broken[0][0].fault, _evidence(reply, broken))
    if doubtful := [(instruction, miss) for instruction, miss in misses if miss.certainty == "doubtful"]:
        reason = f"{_explain(doubtful)} On a looser reading it complies."
        return Score(DOUBTFUL, reason, None, _evidence(reply, doubtful))
    best = VERIFIED if kept else UNVERIFIED
    value = max(best - _PER_DIFFICULTY * request.difficulty, DOUBTFUL + 0.01) + _FOR_COVERAGE * coverage
    if kept:
        quotes = list(dict.fromkeys(quote(instruction.quote) for instruction in kept))
        reason = (
            f"The reply passes {len(kept)} check{'s' * (len(kept) > 1)} of its instructions. Its content is not judged."
        )
    else:
        quotes = []
        reason = (
            "No instruction could be checked. The reply is not empty, cut off or a refusal; its content is not judged."
        )
    if unchecked := request.unchecked or [instruction.quote for instruction, _ in misses]:
        more = f" and {len(unchecked) - 1} more" if len(unchecked) > 1 else ""
        reason += f" Not checked: “{quote(unchecked[0])}”{more}."
    return Score(round(value, 3), reason, None, quotes[:3])


def _explain(misses: list[tuple[Instruction, Miss]]) -> str:
    told = dict.fromkeys(
        f"{miss.where} {quote(miss.problem, length=200).rstrip('.')} (“{quote(instruction.quote)}”)."
        for instruction, miss in misses
    )
    return " ".join(list(told)[:3]) + (f" {len(told) - 3} more are missed." if len(told) > 3 else "")


def _evidence(reply: Passage, misses: list[tuple[Instruction, Miss]]) -> list[str]:
    quotes = []
    for instruction, miss in misses[:3]:
        quotes.append(quote(instruction.quote))
        if miss.quote:
            quotes.append(quote(reply.text, around=miss.quote, length=120))
    return list(dict.fromkeys(quotes))
