"""Checks that a number was given or can be worked out, and is in the unit that its parameter asks for."""

import math
import re
from itertools import combinations, islice, permutations
from operator import ne

from steplens.evaluators.findings import Finding
from steplens.evaluators.text import cached, is_english, numbers, stem, word_set, words
from steplens.evaluators.tool_calling.context import Context
from steplens.evaluators.tool_calling.grounding import check_text
from steplens.evaluators.tool_calling.toolbox import Parameter

# For each dimension: a unit's size, its name, and then its other spellings.
_DIMENSIONS = {
    "length": """1 meter metre m; 1e3 kilometer kilometre km; 1e-2 centimeter centimetre cm; 1e-3 millimeter mm;
        1e-9 nanometer nm; 1609.344 mile mi; 0.3048 feet foot ft; 0.0254 inch inches; 0.9144 yard""",
    "mass": "1 kilogram kg kilo; 1e-3 gram g; 1e-6 milligram mg; 0.45359237 pound lb; 0.028349523 ounce oz",
    "time": """1 second sec; 1e-3 millisecond ms; 60 minute min; 3600 hour hr h; 86400 day; 604800 week;
        2629800 month; 31557600 year yr; 315576000 decade""",
    "volume": "1 liter litre l; 1e-3 milliliter ml; 3.785411784 gallon",
    "frequency": "1 hertz hz; 1e3 kilohertz khz; 1e6 megahertz mhz; 1e9 gigahertz ghz",
    "power": "1 watt w; 1e3 kilowatt kw",
    "current": "1 ampere amp; 1e-3 milliampere ma",
    "capacitance": "1 farad; 1e-6 microfarad µf μf uf; 1e-9 nanofarad nf; 1e-12 picofarad pf",
    "inductance": "1 henry henries; 1e-3 millihenry mh; 1e-6 microhenry µh μh uh",
    "angle": f"1 radian rad; {math.pi / 180} degree deg",
    "money": "1 dollar usd euro eur $ €; 1e-2 cent",
    "data": "1 byte; 1e3 kilobyte kb; 1e6 megabyte mb; 1e9 gigabyte gb",
}
_UNITS = {
    spelling + plural: (dimension, float(size), spellings[0])
    for dimension, listing in _DIMENSIONS.items()
    for size, *spellings in map(str.split, listing.split(";"))
    for spelling in spellings
    for plural in (("", "s") if len(spelling) > 1 else ("",))
}
_DISTINCT_UNITS = frozenset(_UNITS.values())
_AMOUNT = r"(?<![\d.,])(\d[\d,]{0,20}(?:\.\d{1,12})?)"
_MEASURE = re.compile(rf"([$€]){_AMOUNT}|{_AMOUNT}[ -]?(%|percent|[^\W\d]{{1,12}})(?![\w/]| per )")
_LABELLED = re.compile(rf"\b([^\W\d]{{1,30}})(?: of | is | ?[=:] ?)[$€]?{_AMOUNT}")
_ASKED_UNIT = re.compile(r"\bin \(?([a-z]+)\b(?![/^]| per | squared| or |, ?[a-z]+(?:,| or))")
_ARITHMETIC = re.compile(r"(?=.*[*+/])[\d .()*/+%^-]{5,200}")
_FRACTION = re.compile(r"decimal|fraction|between 0 and 1\b|0 ?(?:-|to) ?1\b|\b0\.\d")
_FACTORS = (100, 1e3, 1e6, 1e9, 60, 3600, 24, 7, 12, 30, 365, 1024, math.pi, 2)
_PERIODS = {
    **{"week": (7,), "weekly": (7, 52), "fortnight": (14,), "month": (30,), "monthly": (12, 30), "day": (24,)},
    **{"year": (12, 365), "daily": (365,), "quarter": (3, 4, 90, 15), "quarterly": (4,), "decade": (10,)},
    **{"hour": (60, 3600, 15, 30, 90), "minute": (60,), "century": (100,), "noon": (12,), "weekend": (2,)},
}
_STAKES = word_set("amount price quantity qty cost total")
_FEW = 10
_SHARES = (1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 2, 3, 100, 0.01)
_CLOCK = word_set("year month day date time timestamp hour hours minute")


@cached
def _measures(request: str) -> list[tuple[float, str, str]]:
    """Each amount with a unit: its number, the unit's spelling, and the words as written."""
    found = [
        (float((match[2] or match[3]).replace(",", "")), (match[1] or match[4]).lower(), match[0])
        for match in _MEASURE.finditer(request[:5000])
    ]
    return [measure for measure in found if measure[1] in _UNITS or measure[1] in ("%", "percent")][:30]


def check_number(context: Context, parameter: Parameter, value: float) -> Finding | None:
    if parameter.role == "identifier":
        return check_text(context, parameter, str(value))
    if not abs(value) < 1e300:
        return None
    size, given = abs(value), numbers(context.call.input)
    if size in given:
        return _check_unit(context, parameter, size) or _check_label(context, parameter, size)
    if parameter.role == "setting":
        return Finding(0.98 if parameter.required else 0.96, "", "invented_value")
    if size in context.sources.numbers or _is_worked_out(context, size):
        return None
    name, evidence = parameter.name, [context.call.action]
    if unused := unused_numbers(context):
        if not _STAKES.isdisjoint(words(name)) and (meant := [each for each in unused if _is_miscopy(size, each)]):
            unused, given = meant[:1], frozenset(meant[:1])
        reason = f"`{name}` is {value}, which the request does not give, while its {unused[0]:g} is not used."
        is_fault = len(unused) == 1 and len(given) < 4 and _CLOCK.isdisjoint(words(name)) and size > 1
        is_fault = is_fault and 0.01 < size / unused[0] < 100 and parameter.role != "entity"
        is_fault = is_fault and context.sources.complete and not context.sources.last_result
        return Finding(0.42 if is_fault else 0.7, reason, "contradicts_request", [*evidence, context.call.input], name)
    reason = f"`{name}` is {value}, which was not given and does not follow from the request."
    if size in (0, 1) or not context.sources.complete:
        return Finding(0.9, reason, "invented_value", evidence, name)
    has_stakes = context.tool.kind == "action" and not _STAKES.isdisjoint(words(name))
    has_stakes = has_stakes and (bool(given) or is_english(context.call.input))  # only English number words are read
    if has_stakes and ((not given and not context.sources.last_result) or _is_out_of_reach(context, size)):
        reason = f"`{name}` is {value}, which neither the request nor a result gives or implies."
        return Finding(0.42, reason, "invented_value", evidence, name)
    value = 0.9 if context.sources.last_result else 0.72 if parameter.required else 0.8
    return Finding(value, reason, "invented_value", evidence, name)


def check_arithmetic(context: Context, parameter: Parameter, expression: str) -> Finding | None:
    """Finds a number of the request that was miscopied into a sum, as 2840 for 2480."""
    if not _ARITHMETIC.fullmatch(expression) or not context.sources.complete:
        return None
    for size in sorted(numbers(expression))[:_FEW]:
        if size in _FACTORS or size in context.sources.numbers or _is_worked_out(context, size):
            continue
        for meant in unused_numbers(context):
            if _is_miscopy(size, meant):
                reason = f"`{parameter.name}` has {size:.12g}, but the request says {meant:.12g}."
                return Finding(0.35, reason, "contradicts_request", [expression, context.call.input], parameter.name)
    return None


def _is_miscopy(size: float, meant: float) -> bool:
    """Whether a number of three digits or more has the digits of another, but for their order or for one."""
    written, given = f"{size:.12g}", f"{meant:.12g}"
    is_alike = sorted(written) == sorted(given) or sum(map(ne, written, given, strict=False)) == 1
    return size >= 100 and len(written) == len(given) and is_alike


def _is_out_of_reach(context: Context, size: float) -> bool:
    """Whether the session has few numbers, and no share, sum or product of them gives this one."""
    known = context.sources.few_numbers(_FEW)
    if known is None:
        return False
    results = {number * share for number in known for share in _SHARES}
    for a, b in permutations(known, 2):
        results |= {a + b, a - b, a * b, b and a / b, a * b / 100, a * (1 + b / 100), a * (1 - b / 100)}
    if size % 1 or size > _FEW:  # three numbers reach almost any small count
        results |= {each for a, b, c in permutations(known, 3) for each in (a + b + c, a + b - c, a * b + c, a - b - c)}
        results.add(sum(number for number in known if number % 1))
    return not any(abs(size - result) < 0.011 for result in results)


def unused_numbers(context: Context) -> list[float]:
    """The request's numbers that no nearby call uses, as they are or rescaled."""
    used = numbers(context.values_of_turn)
    left = sorted(number for number in numbers(context.call.input) - used if number > 2)[:10]
    return [number for number in left if not any(_is_scaled(number, value) for value in sorted(used)[:10])]


def _is_worked_out(context: Context, size: float) -> bool:
    request = context.call.input
    given = sorted(numbers(request))[:12]
    return (
        any(_is_scaled(number, size) for number in given)
        or any(size in _PERIODS.get(word, ()) for word in words(request)[:500])
        or any(
            _close(size, result)
            for low, high in combinations(given, 2)
            for result in (low + high, high - low, low * high, low * high / 100, low and high / low, low and low / high)
        )
        or any(
            _close(size, result) for n in given for result in (n + 1, n - 1, n * 1.8 + 32, (n - 32) / 1.8, n + 273.15)
        )
        or any(
            _close(number * _UNITS[unit][1], size * other_size)
            for number, unit, _ in _measures(request)
            if unit in _UNITS
            for dimension, other_size, _ in _DISTINCT_UNITS
            if dimension == _UNITS[unit][0]
        )
        or ("pm" in request.lower() and size - 12 in given)
    )


def _is_scaled(number: float, size: float) -> bool:
    return any(_close(number * factor, size) or _close(number, size * factor) for factor in _FACTORS)


def _close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=2e-3 if first % 1 or second % 1 else 1e-9)


@cached
def _labelled(request: str) -> dict[str, set[float]]:
    """The numbers that directly follow a word, as in "a height of 5", by its stem."""
    found: dict[str, set[float]] = {}
    for label, amount in _LABELLED.findall(request[:5000]):
        found.setdefault(stem(label.lower()), set()).add(float(amount.replace(",", "")))
    return found


def _check_label(context: Context, parameter: Parameter, size: float) -> Finding | None:
    """Finds a number that the request gives for another parameter, while it gives this one a different number."""
    labelled = _labelled(context.call.input)
    own = [number for label in parameter.stems for number in labelled.get(label, ())]
    if not own or size in own:
        return None
    for other in islice(context.tool.root.fields.values(), 50):
        if other.stems.isdisjoint(parameter.stems) and any(size in labelled.get(label, ()) for label in other.stems):
            reason = f"`{parameter.name}` is {size:g}, which the request gives for `{other.name}`."
            return Finding(0.4, reason, "swapped_arguments", [context.call.action, context.call.input], parameter.name)
    return None


def _check_unit(context: Context, parameter: Parameter, size: float) -> Finding | None:
    """Finds a number that was copied although its unit is not the parameter's."""
    written = [(unit, text) for number, unit, text in _measures(context.call.input) if number == size]
    if len(written) != 1 or not size:
        return None
    (unit, text), name, description = written[0], parameter.name, parameter.description.lower()
    if unit not in _UNITS:
        if "percent" in description or "%" in description or "percent" in name.lower():
            return None
        wants_fraction = bool(_FRACTION.search(f"{description} {parameter.default}"))
        reason = f"`{name}` takes a fraction, but {text} was passed as {size:g}."
        return Finding(0.35 if wants_fraction else 0.93, reason, "wrong_unit", [text], name)
    if any("unit" in key.lower() for key in context.arguments):
        return None
    dimension, unit_size, _ = _UNITS[unit]
    # Alone, `seconds` names a unit, but `second` or `m` need not.
    suffix = words(name)[-1:] if name.endswith("s") else words(name)[1:][-1:]
    asked = [_UNITS[word] for word in (*_ASKED_UNIT.findall(description), *suffix) if word in _UNITS]
    if asked and all(other[0] == dimension and other[1] != unit_size for other in asked):
        reason = f"`{name}` is measured in the unit {asked[0][2]}, but {text} was passed without converting it."
        return Finding(0.3, reason, "wrong_unit", [text, parameter.description], name)
    return None
