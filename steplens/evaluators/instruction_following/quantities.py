"""The ways of saying how many: "at least three", "100-120", "no more than 50", "300+"."""

import math
import re
from dataclasses import dataclass

from steplens.evaluators.text import NUMBER_WORDS

_DIGIT = "one|two|three|four|five|six|seven|eight|nine"
_SPELLED = (
    rf"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[ -](?:{_DIGIT}))?"
    rf"|(?:thir|four|fif|six|seven|eigh|nine)teen|twelve|eleven|ten|{_DIGIT}|zero)"
)
NUMBER = (
    r"(?:(?<![\d.,$#])\d{1,3}(?:,\d{3}){1,2}|(?<![\d.$#])\d{1,7}(?![\d%]|\.\d)"
    rf"|(?:(?:a|{_DIGIT}) (?:hundred|thousand)(?:(?: and)? {_SPELLED})?|(?:a |one )?single|a dozen|{_SPELLED})\b)"
)
ORDINAL = (
    r"(?:(?:second|next)[ -]to[ -]last|second[ -]last|penultimate|first|opening|last|final|closing|second|third|fourth"
    r"|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|\d{1,3}-?(?:st|nd|rd|th))"
)

_NOT = r"(?:no|not|never) "
_COMPARISONS = {
    "most": rf"{_NOT}(?:more|longer|greater) than|{_NOT}(?:to )?(?:over|above|exceed(?:ing)?)|at (?:the )?most|up to"
    r"|(?:a )?max(?:imum)?(?: length)?(?: of|[.:])?|within|limit(?:ed)? (?:of|to)|capped at|<=|≤",
    "least": rf"{_NOT}(?:less|fewer|shorter) than|{_NOT}(?:under|below)|at ?least|(?:a )?min(?:imum)?(?: length)?"
    r"(?: of|[.:])?|>=|≥",
    "under": r"(?:less|fewer|shorter) than|under|below|<",
    "over": r"(?:more|longer|greater) than|over|above|beyond|exceed(?:s|ing)?|upwards of|>",
    "exactly": r"exactly|precisely|only|just|strictly",
    "about": r"about|around|roughly|approximately|approx\.?|close to|~",
}
_COMPARISON = "|".join(_COMPARISONS.values())
_OR_LESS = r"or (?:less|fewer|under|below|shorter)|max(?:imum)?\b(?! of| \d)|at (?:the )?most(?! \d)|tops"
_OR_MORE = r"\+|or (?:more|over|above|longer)|min(?:imum)?\b(?! of| \d)|at (?:the )?least(?= ?[.,;)]|$)"
AFTERWORD = rf"(?:(?: long| in length| total)?,? ?\(?(?:{_OR_LESS}|{_OR_MORE}|exactly(?= ?[.,;)]|$)))"
"""What may follow the unit, as in "50 words or fewer"."""
QUANTITY = (
    rf"(?<![\w-])(?:(?:{_COMPARISON}) ?{NUMBER},? (?:and|but) (?=\D))?(?:(?:{_COMPARISON}|between|from) ?)?{NUMBER}"
    rf"(?:(?: ?[-–—] ?| to | and | or ){NUMBER})?(?: ?(?:{_OR_LESS}|{_OR_MORE}))?"
)
TIMES = rf"(?:{QUANTITY} times?|(?:(?:{_COMPARISON}) )?(?:once|twice|thrice))\b{AFTERWORD}?"

_TERM = re.compile(
    "(?:(?:{}) ?)?(?P<number>{}|once|twice|thrice)".format(
        "|".join(f"(?P<{name}>{words})" for name, words in _COMPARISONS.items()), NUMBER
    )
)
_SPOKEN = NUMBER_WORDS | {"once": 1, "thrice": 3}


@dataclass(frozen=True, slots=True)
class Bounds:
    low: float = 0
    high: float = math.inf
    approximate: bool = False
    """No comparison was stated, as in "a 500-word essay", or a vague one."""

    def __contains__(self, count: float) -> bool:
        return self.low <= count <= self.high

    def __str__(self) -> str:
        if self.high == 0:
            return "none"
        if self.low == self.high:
            return f"{self.low:g}"
        if self.high == math.inf:
            return f"at least {self.low:g}"
        return f"{self.low:g} to {self.high:g}" if self.low else f"at most {self.high:g}"

    def widened(self, low: float, high: float) -> Bounds:
        return Bounds(self.low * low, self.high * high)

    def negated(self) -> Bounds | None:
        """What "do not write more than 3" allows. Only a one-sided bound has a plain opposite."""
        if self.high == math.inf:
            return Bounds(high=self.low - 1)
        return Bounds(low=self.high + 1) if self.low == 0 else None


NONE = Bounds(high=0)
SOME = Bounds(low=1)


def read_number(text: str) -> int:
    if digits := re.sub(r"\D", "", text):
        return int(digits)
    total = 0.0
    for word in re.findall("[a-z]+", text.replace("one single", "one")):
        value = _SPOKEN.get(word, 0)
        total = (total or 1) * value if value >= 100 else total + value
    return int(total)


def read_position(ordinal: str) -> int:
    """The list index that an ordinal or a number names."""
    if ordinal in ("last", "final", "closing"):
        return -1
    if ordinal.endswith(("last", "penultimate")):
        return -2
    return max(read_number(ordinal) - 1, 0)


def read_bounds(text: str) -> Bounds:
    """Read a QUANTITY, with its AFTERWORD if it has one, or a TIMES."""
    terms = list(_TERM.finditer(text))
    numbers = [read_number(term["number"]) for term in terms]
    first, last = terms[0], terms[-1]
    if len(terms) > 1 and last.start() == last.start("number"):
        low = 0 if first["most"] or first["under"] else min(numbers)
        return Bounds(low, math.inf if first["least"] else max(numbers), approximate=bool(first["about"]))
    tail = text[last.end() :]
    if re.search(_OR_LESS, tail):
        return Bounds(high=numbers[-1])
    if re.search(_OR_MORE, tail):
        return Bounds(low=numbers[-1])
    lows = [n + bool(term["over"]) for term, n in zip(terms, numbers, strict=True) if term["over"] or term["least"]]
    highs = [n - bool(term["under"]) for term, n in zip(terms, numbers, strict=True) if term["under"] or term["most"]]
    if lows or highs:
        return Bounds(max(lows, default=0), min(highs, default=math.inf))
    return Bounds(numbers[0], numbers[0], approximate=not (first["exactly"] or "exactly" in tail or "single" in text))
