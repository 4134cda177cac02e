"""The figures that a reply states, and whether each is given by the session or follows from what is."""

import re
from dataclasses import dataclass

from steplens.evaluators.claims.record import Record
from steplens.evaluators.text import numbers

_MOST_FIGURES, _MOST_OPERANDS = 60, 30
_LARGEST_COUNT = 12
# Clock times, dates, versions and list markers are rewritten too freely to be matched.
_FIGURE = re.compile(
    r"(?=[\d$€£¥])(?<![\w.,:/#^-])(?:\d+(?:[:/-]\d+)+\w*|\d+(?:\.\d+){2,}|\d{1,2} ?[ap]\.?m\b"
    r"|(?P<currency>[$€£¥])?(?P<digits>\d{1,3}(?:,\d{3}){1,6}|\d{1,24})(?:[.,](?P<decimals>\d{1,20}))?"
    r"(?P<unit> ?(?:%|°[CF]?|[CF]\b|degrees))?(?![\w:/]|[.,]\d))",
    re.I,
)
_MINUS = re.compile(r"(?<=[\s(])-(?=\d)")
_SCALES = (100, 1000, 1e6, 1e9, 60, 3600, 24, 1024, 1024**2, 1024**3, 1.609, 2.54, 3.281, 2.205, 3.6)


@dataclass(slots=True)
class Figure:
    text: str
    value: float
    places: int
    is_measure: bool
    """It has a currency or a unit."""
    is_given: bool = False
    supported: bool = False
    """It is given, or follows from what is."""


def figures_of(text: str, record: Record) -> list[Figure]:
    """The figures worth checking, each marked as supported or not. Small counts are left out."""
    stated: dict[float, Figure] = {}
    for match in _FIGURE.finditer(_MINUS.sub(" ", text) if "-" in text else text):
        if match["digits"] and len(stated) < _MOST_FIGURES:
            decimals = match["decimals"] or ""
            value = float(f"{match['digits'].replace(',', '')}.{decimals}")
            is_measure = bool(match["currency"] or match["unit"])
            if decimals or is_measure or value > _LARGEST_COUNT:
                stated.setdefault(value, Figure(match[0], value, len(decimals), is_measure))
    if not stated:
        return []
    known, figures = record.numbers(), list(stated.values())
    for figure in figures:
        figure.is_given = figure.value in known or not figure.value or _other_notation(figure) in known
        figure.supported = figure.is_given
    if not all(figure.supported for figure in figures):
        _derive(figures, _operands(text, record))
    return figures


def _other_notation(figure: Figure) -> float:
    """Much of the world writes a thousand and a half as 1.500, and one and a half as 1,500."""
    if figure.places == 3:
        return round(figure.value * 1000)
    return figure.value / 1000 if "," in figure.text else figure.value


def _operands(text: str, record: Record) -> set[float]:
    """The numbers at hand: those that the reply quotes, the request's, and those of short recent results."""
    known = record.numbers()
    operands = set(sorted(number for number in numbers(text) if number in known)[-_MOST_OPERANDS:])
    for source in (record.request, *(call.tool_response or "" for call in record.turn_calls[:-5:-1])):
        if len(operands) + len(numbers(source)) <= _MOST_OPERANDS:
            operands |= numbers(source)
    return operands - {0}


def _derive(figures: list[Figure], operands: set[float]) -> None:
    """Accept, in reading order, each figure that is a conversion or one step of arithmetic away."""
    total = 0.0
    for figure in figures:
        if not figure.supported:
            figure.supported = _follows(figure, operands, total)
            if figure.supported and len(operands) < 2 * _MOST_OPERANDS:
                operands.add(figure.value)
        total += figure.value


def _follows(figure: Figure, operands: set[float], total: float) -> bool:
    value = figure.value
    zeros = 0 if figure.places else len(str(int(value))) - len(str(int(value)).rstrip("0"))
    exact = 0.51 * 10**-figure.places
    rough = max(exact, min(0.5 * 10**zeros, 0.03 * value))
    low, high = value - exact, value + exact
    is_percentage, is_temperature = figure.text.endswith("%"), figure.text.endswith(("°", "C", "F", "degrees"))
    whole = sum(operands)
    if any(low <= result <= high for result in (total, whole, whole / max(1, len(operands)))):
        return True
    for a in operands:
        conversions = [a, *(a * scale for scale in _SCALES), *(a / scale for scale in _SCALES)]
        if is_temperature:
            conversions = [a, a * 1.8 + 32, abs(32 - a * 1.8), abs(a - 32) / 1.8, abs(a - 273.15)]
        if any(abs(result - value) <= rough for result in conversions):
            return True
        for b in operands:
            if a != b and (
                low <= a + b <= high or low <= a - b <= high or low <= a * b <= high or low <= a / b <= high
            ):
                return True
            if is_percentage:
                if low <= 100 * a / b <= high or low <= 100 * abs(a - b) / b <= high:
                    return True
            elif figure.places and b < 100 and any(low <= a * p / 100 <= high for p in (b, 100 - b, 100 + b)):
                return True
    return False
