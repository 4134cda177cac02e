"""The scale that a rubric states."""

import re
from collections.abc import Collection

Scale = tuple[float, float]

_NUMBER = r"(-?\d{1,6}(?:\.\d{1,6})?)"
_GLOSS = r"(?: ?\([^()]{1,60}\))?"
_RANGE = re.compile(
    rf"\[ ?{_NUMBER} ?, ?{_NUMBER} ?\]"
    rf"|between {_NUMBER}{_GLOSS} and {_NUMBER}"
    rf"|(?<![\w.]){_NUMBER}{_GLOSS} ?(?:to|through|or|-|–|—|\.\.) ?{_NUMBER}"
    rf"|out of (){_NUMBER}"
)
_SCORING = re.compile(r"\b(?:scor|rat(?:e|ing)|grad|scale|points?\b)")
# "2 to 3 sentences" counts something else.
_UNIT = re.compile(r" ?%| (?!points|scores|as\b|is\b|plus\b|unless\b)[a-z]+s\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ONE_AND_ZERO = re.compile(r"\bscore 1 if\b.{0,300}\b0 otherwise\b")
_ARITHMETIC = re.compile(r"\b(?:each|per|sum|add|plus|bonus|deduct|subtract|multiply)\b")


def stated_scales(rubric: str) -> set[Scale]:
    found: set[Scale] = set()
    for sentence in filter(_SCORING.search, _SENTENCE_END.split(rubric.casefold())):
        if _ONE_AND_ZERO.search(sentence):
            found.add((0, 1))
        for match in _RANGE.finditer(sentence):
            low, high = sorted(float(bound or 0) for bound in match.groups() if bound is not None)
            if low < high and not _UNIT.match(sentence, match.end()):
                found.add((low, high))
    return found


def binding_scale(rubric: str) -> Scale | None:
    """The range outside which a score is surely a mistake: there is one, and no sign of parts that add up."""
    scales, text = stated_scales(rubric), rubric.casefold()
    if len(scales) != 1 or _ARITHMETIC.search(text):
        return None
    [(low, high)] = scales
    # "Score 0 or 1 for ..., and 2 for ..." names a value beside its range.
    named = (float(number) for number in re.findall(rf"(?<![\d.]){_NUMBER}", text))
    return (low, high) if all(low <= number <= high for number in named) else None


def scale_of(rubric: str, values: Collection[float]) -> Scale:
    """The narrowest range that fits the scores. Too wide a range would make every drop look small."""
    least, most = min(values, default=0), max(values, default=0)
    # A range whose lowest tenth holds every score is about something else, such as a temperature.
    fitting = [
        (low, high)
        for low, high in stated_scales(rubric) | {(0, 1)}
        if low <= least and most <= high and (high <= 1 or most > low + (high - low) / 10)
    ]
    shown = (1 if least >= 1 else min(least, 0), max(most, 1))
    return min(fitting, key=lambda scale: (scale[1] - scale[0], scale), default=shown)
