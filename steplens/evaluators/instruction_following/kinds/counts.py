"""How many of something the reply may have: a number of them, none, or at least one."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from steplens.evaluators.instruction_following.clauses import REPLY, VERBS
from steplens.evaluators.instruction_following.kinds.countables import (
    BY_NAME,
    NAME,
    TRIGGERS,
    Countable,
    Finder,
    countable_named,
)
from steplens.evaluators.instruction_following.passage import Passage, outermost
from steplens.evaluators.instruction_following.quantities import (
    AFTERWORD,
    NONE,
    NUMBER,
    QUANTITY,
    SOME,
    TIMES,
    Bounds,
    read_bounds,
)
from steplens.evaluators.instruction_following.rules import (
    NEGATION,
    UNDECIDED,
    Check,
    Found,
    Instruction,
    Miss,
    compiled,
    negatable_rule,
    rule,
)
from steplens.evaluators.instruction_following.scopes import WHOLE, scope_of

_ADJECTIVE = (
    r"(?:very|short|brief|concise|long|full|complete|simple|clear|separate|total|main|key|relevant|small|detailed|plain"
    r"|markdown|different|distinct|unique|english|coordinating|single-word|descriptive|rhetorical|well-\w+|fenced"
    r"|text|h[1-6])"
)
_GIVEN = (
    r"\b(?:this|these|those|following|above|my|the|first|last|next|previous|given|our|his|her|their|top|every|from) $"
)
_A_PORTION = (
    r"\b(?:add(?:ing)?|includ\w+|(?:end|start|begin|finish|conclud|open|clos)\w* (?:\w+ ){0,2}with|followed by|then"
    r"|plus|choose|pick|select|replace|change|remove|by|after|before|highlight|italici[sz]e|bold|and"
    r"(?: an?)?) (?:an? )?$"
)
_TASK = r"(?:write|list|give|summari[sz]e|explain|describe|suggest|provide|translate)"
_TWO_TASKS = rf"^{_TASK}\b(?!.*\b(?:total|entire|whole|{REPLY})\b).*\b(?:and|then) {_TASK}\b"
_SOME_OF_THEM = (
    r" (?:that|which|starting|beginning|ending|with (?:all|the letter|more|at)|in "
    r"(?:all|capital|bold|italic|upper)|from"
    r"|for|related|to describe|of (?:code|dialogue)|below|above|apart|ago|should be (?:in|high)|containing|synonyms?)\b"
)
_USING = (
    r"(?:(?:be )?allowed to |need for |the use of |ever |to |\w+ly )?"
    r"(?:(?:us|shar|includ|add|contain|hav|putt?|writ|insert|output|return|produc|employ|provid|ask|giv)"
    r"(?:e|es|s|ing)? )?"
    r"(?:(?:respond|reply|answer|format|wrap|write|speak)\w*(?: it| them| (?:your|the) \w+)? (?:in|with|as|using) )?"
)
_FILLER = r"(?:(?:any|an?|the|all|other|extra|kinds? of|forms? of|use of|special|markdown|single|more) )*"
_UNQUALIFIED = (
    r"(?: (?:formatting|syntax|characters?|symbols?|marks?))?(?:$|[.!:;)*]| ?[(—-]| (?:at all|whatsoever|anywhere|ever"
    rf"|please|allowed|or|and|but|so|because|as|since|from now|going|any ?more|of any|like|such|throughout|when \w+ing"
    rf"|(?:should|must|may|can) (?:be|appear)|(?:is|are) (?:allowed|permitted|used)|in (?!the (?:middle|end|start))"
    rf"|for the rest|to (?:your|the) {REPLY})\b)"
)
_OFTEN_SUBJECTS = ("list", "table", "space", "line break", "asterisk", "number", "digit", "question", "full stop")
"""These are as often what a request is about, or a separator, as something to count."""
_CAPITALS = "capital capitals caps capitalized capitalised uppercase uppercased"
_TOPICS = {"json": "layout", "case": "case", "caps": "case", "capital": "case", "long": "length", "limit": "length"}
_PASSIVE_BAN = (
    r" (?:(?:is|are) (?:not allowed|not permitted|forbidden|prohibited|banned)|(?:must|should) not (?:be|appear))"
)


def count_check(name: str, readings: Sequence[Finder], bounds: Bounds, tolerant: bool = False) -> Check:
    """A tolerant check takes "500 words" to mean about that many."""
    wanted = bounds.widened(0.9, 1.25) if tolerant else bounds
    plausible = bounds.widened(0.5, 1.75) if tolerant else bounds

    def check(reply: Passage) -> Miss | None:
        found = readings[0](reply)
        if len(found) in wanted:
            return None
        arguable = len(found) in plausible or any(len(reading(reply)) in plausible for reading in readings[1:])
        problem = f"has {len(found)} {name}{'' if len(found) == 1 else 's'}, where the instruction allows {bounds}"
        surplus = found[int(bounds.high)] if len(found) > bounds.high >= 0 else ""
        return Miss(problem, surplus, "doubtful" if arguable else "sure")

    return check


def stated_bounds(found: Found, text: str) -> Bounds | None:
    """The bounds that a quantity sets, given the words before it."""
    bounds = read_bounds(text)
    if found.negated:
        return bounds.negated()
    if bounds.low == bounds.high and re.search(r"\b(?:limit|keep|restrict|cap|confine)\b.* (?:to|at) $", found.before):
        return Bounds(high=bounds.high)
    return bounds


def _counted(found: Found, thing: Countable, bounds: Bounds | None) -> Iterator[Instruction]:
    scope = scope_of(found, at_least=bounds is not None and bounds.high == math.inf)
    if bounds is None or scope is None:
        return
    if scope.part and (scope.part in thing.name or (thing.name, scope.part) == ("paragraph", "sentence")):
        scope = WHOLE
    readings = thing.readings
    if re.search("different|distinct|unique", found["adjectives"]) and thing.topic != "layout":
        if thing.topic != "length" or thing.name == "word":
            readings = (lambda reply: sorted({item.lower().strip(".,;:!?") for item in thing.readings[0](reply)}),)
    elif thing.name == "letter" and not (
        scope.part and re.search(r"\b(?:only|each|every|all|no|not|don't|avoid)\b", found.before)
    ):
        return
    fine = thing.name in ("word", "character") and bounds.high > 5
    fault = "forbidden_content" if thing.fault == "missing_content" and bounds.low == 0 else thing.fault
    check = count_check(thing.name, readings, bounds, tolerant=fine and bounds.approximate)
    instruction = Instruction(fault, (thing.topic or thing.name) + str(scope), scope.apply(check))
    if thing.topic == "length" and readings is thing.readings:
        side = "least" if bounds.high == math.inf else "most"
        instruction.claim = (f"{side} {thing.name} {scope}", bounds)
    yield instruction


@negatable_rule(
    TRIGGERS,
    rf"(?P<quantity>{QUANTITY})[ -](?P<adjectives>(?:{_ADJECTIVE},? ){{0,3}}?)(?P<name>{NAME}|(?:word|sentence|line"
    rf"|paragraph|character)(?=-))(?P<afterword>{AFTERWORD})?",
)
def _number_of(found: Found) -> Iterator[Instruction]:
    thing = countable_named(found["name"])
    bounds = stated_bounds(found, found["quantity"] + found["afterword"])
    if not bounds or _is_given(found, bounds) or not _is_about_reply(found, thing, bounds):
        return
    is_added = bounds.low == bounds.high < 20 and re.search(_A_PORTION, found.before)
    is_one_of_two = bounds.high < math.inf and re.search(_TWO_TASKS, found.clause.text)
    is_portion = thing.topic == "length" and (is_added or is_one_of_two)
    for instruction in _counted(found, thing, bounds):
        # A portion cannot be found in the reply, but it still shows that another length is not the whole reply's.
        yield replace(instruction, check=lambda _: UNDECIDED) if is_portion else instruction


def _is_given(found: Found, bounds: Bounds) -> bool:
    """Whether it describes the material, as in "these three sentences" or "a review of a 900-word essay"."""
    is_title = found.verbatim("quantity").istitle() and found.verbatim("name").istitle()
    is_source = found["quantity"].startswith("from") and bounds.low == bounds.high
    if is_title or is_source or re.search(_GIVEN, found.before):
        return True
    is_size = re.search(
        rf"\b(?:{REPLY}|consist\w*|\w+s|essay|story|summary|poem|list|total|length) (?:of|has) $", found.before
    )
    return bounds.approximate and not is_size and bool(re.search(r"\b(?:of|on|has|had|from)(?: an?)? $", found.before))


def _is_about_reply(found: Found, thing: Countable, bounds: Bounds) -> bool:
    before, few = found.before, 0 < bounds.low < 20
    if thing.topic == "length":
        is_selection = few and thing.name in ("word", "line") and re.match(_SOME_OF_THEM, found.after)
        are_people = thing.name == "character" and 0 < bounds.low < 15
        return not (is_selection or are_people or re.search(r"(?:highlight|italici[sz]e|bold) $", before))
    if thing.name in ("row", "column"):
        return "table" in before and not re.search(r"\b(?:sql|database|html|latex|csv)\b", found.clause.text)
    if thing.name == "section":
        return not re.search(r"highlight|italic|bold", found.clause.text)
    if thing.name in _OFTEN_SUBJECTS:
        wanted = re.search(r"\b(?:include|contain|use|ask|have|with)\w* $", before)
        return bool(wanted) and not bounds.approximate and not re.search(r"separat|divid", found.clause.text)
    return "bracket" not in thing.name


@negatable_rule(
    "count limit length",
    rf"\b(?P<side>max(?:imum)? |min(?:imum)? )?(?P<name>word|character|sentence) (?P<noun>count|limit|length)"
    rf"(?::| is| of| (?:should|must) be| to)? (?P<quantity>{QUANTITY})(?! (?:words|characters))",
)
def _stated_count(found: Found) -> Iterator[Instruction]:
    side = found["side"] or ("max " if found["noun"] == "limit" else "")
    yield from _counted(found, BY_NAME[found["name"]], read_bounds(side + found["quantity"]))


@negatable_rule(
    "number",
    rf"\bnumber of (?P<name>{NAME})(?: in (?:your|the) {REPLY})? (?:(?:should|must) be|is|to) (?P<quantity>{QUANTITY})",
)
def _stated_number(found: Found) -> Iterator[Instruction]:
    yield from _counted(found, countable_named(found["name"]), stated_bounds(found, found["quantity"]))


@negatable_rule(
    _CAPITALS, rf"\b(?P<quantity>{QUANTITY}) words (?:that are |written )?(?:in|with) (?:all[ -])?(?:cap|upper)\w+"
)
@negatable_rule(
    _CAPITALS,
    rf"\bwords (?:that are |written )?(?:in|with) (?:all[ -])?(?:cap|upper)[\w ,]{{1,50}}? (?P<quantity>{TIMES})",
)
@negatable_rule(
    _CAPITALS,
    r"\bwords (?:in|with) (?:all[ -])?(?:cap|upper)\w+(?: letters)?"
    r"(?:,|.{0,70}\b(?:such words|them|these)(?: is| to| should be)?)"
    rf" (?P<quantity>{QUANTITY})(?: times)?(?=[.,;]|$)",
)
def _capitalised_words(found: Found) -> Iterator[Instruction]:
    yield from _counted(found, BY_NAME["capitalised word"], stated_bounds(found, found["quantity"]))


@negatable_rule(TRIGGERS, rf"\b(?:use|include) {_FILLER}(?P<name>{NAME}) (?P<quantity>{TIMES})")
def _times_used(found: Found) -> Iterator[Instruction]:
    if (thing := countable_named(found["name"])).topic != "length":
        yield from _counted(found, thing, stated_bounds(found, found["quantity"]))


@rule(
    "highlight highlighted italicize italicise bold emphasize emphasise",
    rf"\b(?:highlight|italici[sz]e|bold|emphasi[sz]e) (?P<quantity>{QUANTITY}) (?:\w+ )?"
    r"(?:section|part|word|phrase|keyword|term)"
    rf"|(?P<passive>{QUANTITY}) (?:\w+ )?(?:section|part|word|phrase)s? (?:\w+ ){{0,3}}(?:highlighted|italici[sz]ed)",
)
@rule(
    "highlight italicize italicise", r"\b(?:highlight|italici[sz]e) (?:some|a few|the key|key)\b.{0,60}(?:\*|markdown)"
)
def _highlights(found: Found) -> Iterator[Instruction]:
    bounds = read_bounds(found["quantity"] or found["passive"] or "1")
    yield from _counted(found, BY_NAME["highlight"], Bounds(bounds.low) if bounds.approximate else bounds)


@negatable_rule(TRIGGERS, rf"(?:{NEGATION}|\bzero\b) {_USING}(?:in (?=the \w+ person))?(?=(?P<list>[^.;:!?]{{1,160}}))")
def _forbidden(found: Found) -> Iterator[Instruction]:
    start = found.match.end()
    for piece in re.split(r"(,? (?:or|and|nor) |, |/)", found["list"]):
        named = compiled(rf"(?:no )?{_FILLER}({NAME})(?={_UNQUALIFIED}|,|/)").match(found.clause.text, start)
        if named and (thing := countable_named(named[1])).topic != "length":
            # A user's "No questions, thanks" is an answer.
            if found.clause.system or named[1] != "questions" or found.match[0] != "no ":
                yield from _counted(Found(found.clause, named), thing, NONE)
        elif len(piece.split()) > 3 or re.match(rf"(?:{VERBS}|just|only|but|with|in)\b", piece):
            return
        start += len(piece)


@negatable_rule(TRIGGERS, rf"(?P<name>{NAME}){_PASSIVE_BAN}|\b(?P<free>comma|emoji|markdown)-free\b")
def _banned(found: Found) -> Iterator[Instruction]:
    thing = countable_named(found["name"] or found["free"])
    if thing.topic != "length" and re.match(r"$|\S| (?:used|in|anywhere)\b", found.after):
        yield from _counted(found, thing, NONE)


@rule(
    TRIGGERS,
    r"\b(?P<verb>us(?:e|ing)|includ(?:e|ing)|add|contain|as|in|into|with|give me|make|create)"
    rf"(?: the form(?:at)? of)? (?:(?:an?|some|only|{_ADJECTIVE}|python|sql|json|bash),? ){{0,3}}(?P<name>{NAME})"
    r"(?: form(?:at)?)?(?=$|[.,;:!)?]| (?:and|only|please|to|in (?:your|each|every|the)|from now|with|of|comparing"
    r"|that|showing|listing)\b)",
)
def _required(found: Found) -> Iterator[Instruction]:
    thing = countable_named(found["name"])
    if not thing.requirable or re.search(r"\b(?:or|either|how to|separat\w+|replace)\b", found.before):
        return
    as_layout = found["verb"] in ("as", "in", "into", "with", "give me", "make", "create")
    if as_layout and thing.topic != "layout" and not (found["verb"] == "with" and thing.name in ("emoji", "hashtag")):
        return
    if thing.name == "table" and re.search(r"\b(?:sql|database|query|schema|html|latex|book)\b", found.clause.text):
        return
    if re.search(r"\b(?:end|start|begin|finish)\w* (?:\w+ ){0,3}$", found.before):
        return
    for instruction in _counted(found, thing, SOME):
        is_house_style = found.clause.system and not found.clause.standing
        yield replace(instruction, check=_unless_brief(instruction.check)) if is_house_style else instruction


def _unless_brief(check: Check) -> Check:
    """A system prompt's "use bullet points" is not meant for a reply such as "You're welcome"."""
    return lambda reply: UNDECIDED if len(reply.words) < 12 else check(reply)


@negatable_rule(
    "list name give suggest provide recommend generate write brainstorm share identify come create offer top",
    r"\b(?:list|name|give|suggest|provide|recommend|generate|write|brainstorm|share|identify|come up with|create|offer)"
    rf"(?: me| us)?(?: (?:a|the) (?:\w+ )?list of| the top| with)? (?P<quantity>{QUANTITY}) "
    r"(?P<noun>(?:[a-z-]+ ){0,2}?[a-z]+s)\b",
)
@negatable_rule("top", rf"\b(?:are|me) the top (?P<quantity>{NUMBER}) (?P<noun>(?:[a-z-]+ ){{0,2}}?[a-z]+s)\b")
@negatable_rule(
    "steps points items",
    rf"\b(?:in|as|with) (?P<quantity>{QUANTITY}) (?:{_ADJECTIVE} |easy )?(?P<noun>steps|points|items)(?=[.,:?]|$)",
)
def _number_of_items(found: Found) -> Iterator[Instruction]:
    bounds = stated_bounds(found, found["quantity"])
    others = re.search(rf"\b(?:{NUMBER} (?:\w+ )?\w+s\b(?<!words)|for (?:each|every)|per\b)", found.after)
    is_countable = compiled(rf"\b{NAME}").search(found["noun"])
    if not bounds or others or is_countable or found.clause.system or scope_of(found) != WHOLE:
        return

    def check(reply: Passage) -> Miss | None:
        lists = [reply.items, outermost(reply.bullets), reply.headings, reply.divided]
        if any(len(items) in bounds for items in lists if len(items) > 1):
            return None
        restarts = sum(item.lstrip(" #*(").startswith(("1.", "1)")) for item in reply.items) > 1
        one_list = len(reply.items) > 1 and not reply.headings and not restarts and len(reply.divided) == 1
        return Miss(f"lists {len(reply.items)} items, where the instruction allows {bounds}") if one_list else UNDECIDED

    yield Instruction("wrong_length", "items", check, may_concern_tools=True, claim=("items", bounds))


@rule("sentence word", r"\bin (?:just |only )?an? (?:short |brief )?(?P<name>sentence|word)(?=[.,?:]|$)")
def _in_a_sentence(found: Found) -> Iterator[Instruction]:
    if not re.search(r"\b(?:use|words?|letters?)\b", found.before):
        yield from _counted(found, BY_NAME[found["name"]], Bounds(1, 2))


@rule("spell", r"\bspell out (?:all |any |the )?numbers\b")
def _no_digits(found: Found) -> Iterator[Instruction]:
    if not re.match(r" (?:under|below|less|up to|from|between|one|\d)", found.after):
        yield from _counted(found, BY_NAME["digit"], NONE)


def topics_named(text: str) -> Iterator[str]:
    """What a sentence such as "emoji are fine now" is about."""
    for name in compiled(rf"\b{NAME}").findall(text):
        thing = countable_named(name)
        yield thing.topic or thing.name
    yield from (topic for word, topic in _TOPICS.items() if word in text)
