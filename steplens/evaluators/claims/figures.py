"""The figures that a reply states, and whether each is given by the session or follows from what is."""

import math
import re
from dataclasses import dataclass
from itertools import permutations

from steplens.evaluators.claims.record import Record
from steplens.evaluators.text import MONTH, is_english, looks_english, numbers, with_decimal_points, word_set, words

_MOST_FIGURES, _MOST_OPERANDS = 60, 30
_LARGEST_COUNT = 12
# Clock times, dates, versions and list markers are rewritten too freely to be matched.
_FIGURE = re.compile(
    r"(?=[\d$€£¥])(?<![\w.,:/#^-])(?:\d+(?:[:/-]\d+)+\w*|\d+(?:\.\d+){2,}|\d{1,2} ?[ap]\.?m\b"
    r"|(?P<currency>[$€£¥])?(?P<digits>\d{1,3}(?:,\d{3}){1,6}|\d{1,24})(?:[.,](?P<decimals>\d{1,20}))?"
    r"(?P<unit> ?(?:%|°[CF]?|[CF]\b|degrees|度))?(?![\w:/]|[.,]\d))",
    re.I | re.A,
)
_MINUS = re.compile(r"(?<=[\s(])-(?=\d)")
_SPAN = r"(?:second|minute|hour|day|night|week|month|year)"
_DATE = re.compile(rf"\d[-/]\d\d?[-/]\d|\d:\d\d|{MONTH} \d|\d {MONTH}")
_AGGREGATING = word_set("total sum altogether combined average mean median overall percent")
_DECIMAL_SCALES = (1, 100, 1000, 1e6, 1e9)
_UNIT_SCALES = (60, 3600, 24, 1024, 1024**2, 1024**3, 1.609, 2.54, 3.281, 2.205, 3.6)
_CALCULATING = word_set("""total sum altogether all combined together difference more less fewer higher lower than extra
additional average mean remaining left each per save saving savings discount tax tip increase decrease up down comes""")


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
    is_beyond_checking: bool = False
    """It may be a count, a total or a reckoning of time that takes more than one step."""

    def is_temperature(self) -> bool:
        return self.text.endswith(("°", "C", "F", "degrees", "度"))

    def margin(self) -> float:
        return 0.51 / math.pow(10, self.places)


def figures_of(text: str, record: Record) -> list[Figure]:
    """The figures worth checking, each marked as supported or not. Small counts are left out."""
    stated: dict[float, Figure] = {}
    if "," in text and not is_english(text):
        text = with_decimal_points(text)
    for match in _FIGURE.finditer(_MINUS.sub(" ", text) if "-" in text else text):
        if match["digits"] and len(stated) < _MOST_FIGURES:
            decimals = match["decimals"] or ""
            value = float(f"{match['digits'].replace(',', '')}.{decimals}")
            is_measure = bool(match["currency"] or match["unit"])
            if decimals or is_measure or value > _LARGEST_COUNT:
                stated.setdefault(value, Figure(match[0], value, len(decimals), is_measure))
    if not stated:
        return []
    known, figures = record.numbers, list(stated.values())
    for figure in figures:
        figure.is_given = figure.value in known or not figure.value or _other_notation(figure) in known
        figure.supported = figure.is_given
    if not all(figure.supported for figure in figures):
        _derive(figures, text, record)
    return figures


def _other_notation(figure: Figure) -> float:
    """Much of the world writes a thousand and a half as 1.500, and one and a half as 1,500."""
    if figure.places == 3:
        return round(figure.value * 1000)
    return figure.value / 1000 if "," in figure.text else figure.value


def _derive(figures: list[Figure], text: str, record: Record) -> None:
    """Accept, in reading order, each figure that is a conversion or one step of arithmetic away."""
    known = record.numbers
    quoted = set(sorted(number for number in numbers(text) if number in known)[-_MOST_OPERANDS:])
    at_hand = set(quoted)
    for source in (record.request, *(call.tool_response or "" for call in record.turn_calls[:-5:-1])):
        if len(at_hand) + len(numbers(source)) <= _MOST_OPERANDS:
            at_hand |= numbers(source)
    # Among many numbers almost anything is some sum, so unquoted ones count only where the reply says it calculated.
    calculates = not _CALCULATING.isdisjoint(words(text)) or "=" in text or not looks_english(text)
    results = [call.tool_response or "" for call in record.turn_calls[-4:]]
    rows = max(map(_row_count, results), default=0)
    dated = any(_DATE.search(result, 0, 20_000) for result in results)
    running_total = 0.0
    for figure in figures:
        if not figure.supported:
            # A figure of many digits is no sum by chance, and nor is one made of the only two numbers at hand.
            is_precise = len(figure.text.strip("0$€£¥%")) > 4 or len(at_hand) == 2
            operands = (at_hand if calculates or (is_precise and not figure.is_temperature()) else quoted) - {0}
            figure.supported = _converts(figure, at_hand) or _follows(figure, operands, running_total)
            if figure.supported and len(at_hand) < 2 * _MOST_OPERANDS:
                at_hand.add(figure.value)
                quoted.add(figure.value)
            is_count = not figure.is_measure and not figure.places and figure.value <= rows
            is_total = rows > 2 and not _AGGREGATING.isdisjoint(words(text))
            figure.is_beyond_checking = is_count or is_total or _is_reckoned_time(figure, text, dated)
        running_total += figure.value


def _row_count(result: str) -> int:
    """Roughly how many items a result lists."""
    return max(result.count("},") + 1, result.count("\n") + 1, result.count(",") + 1 if result[:1] == "[" else 0)


def _is_reckoned_time(figure: Figure, text: str, dated: bool) -> bool:
    """A span between dates, or a date that no result spells out and may come from a timestamp or from "tomorrow"."""
    if dated:
        return re.search(rf"{re.escape(figure.text)}[ -]{_SPAN}", text) is not None
    return (
        re.search(rf"{MONTH} (?:\d\d?,? )?{re.escape(figure.text)}|{re.escape(figure.text)} {MONTH}", text) is not None
    )


def _converts(figure: Figure, sources: set[float]) -> bool:
    """Whether it is one of the sources, loosely rounded or in another unit."""
    digits = str(int(figure.value))
    zeros = 0 if figure.places else len(digits) - len(digits.rstrip("0"))
    margin = max(figure.margin(), min(0.5 * 10**zeros, 0.03 * figure.value))
    if figure.is_temperature():
        results = [*sources, *(abs(kelvin - 273.15) for kelvin in sources)]
        if not figure.text.endswith("C"):
            results += [abs(32 + sign * 1.8 * celsius) for celsius in sources for sign in (1, -1)]
        if not figure.text.endswith("F"):
            results += [abs(fahrenheit - 32) / 1.8 for fahrenheit in sources if fahrenheit >= 1]
    else:
        scales = _DECIMAL_SCALES if figure.is_measure else _DECIMAL_SCALES + _UNIT_SCALES
        results = [result for a in sources for scale in scales for result in (a * scale, a / scale)]
    return any(abs(result - figure.value) <= margin for result in results)


def _follows(figure: Figure, operands: set[float], running_total: float) -> bool:
    low, high = figure.value - figure.margin(), figure.value + figure.margin()
    whole = math.fsum(operands)
    if any(low <= result <= high for result in (running_total, whole, whole / max(1, len(operands)))):
        return True
    is_percentage = figure.text.endswith("%")
    for a, b in permutations(operands, 2):
        ratios = (100 * a / b, 100 * abs(a - b) / b) if is_percentage else (a * b, a / b)
        if any(low <= result <= high for result in (a + b, a - b, *ratios)):
            return True
        if figure.is_measure and b < 100 and any(low <= a * share / 100 <= high for share in (b, 100 - b, 100 + b)):
            return True
    return False
