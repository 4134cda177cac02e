"""How the reply, or a part of it, starts and ends."""

import re
from collections.abc import Iterator

from steplens.evaluators.instruction_following.clauses import QUOTED, REPLY
from steplens.evaluators.instruction_following.kinds.countables import EMOJI
from steplens.evaluators.instruction_following.passage import Passage, plain
from steplens.evaluators.instruction_following.quantities import NUMBER, ORDINAL, read_position
from steplens.evaluators.instruction_following.rules import (
    QUOTED_TERMS,
    UNDECIDED,
    Check,
    Found,
    Instruction,
    Miss,
    negatable_rule,
    plain_rule,
    rule,
    unless,
)
from steplens.evaluators.instruction_following.scopes import PART, Scope, scope_of, scoped

_EDGE_WORDS = """start starts starting begin begins beginning open opens prefix preface end ends ending finish finishes
finishing conclude concludes close sign"""
_EDGE = (
    r"\b(?:(?P<start>start|begin|open|prefix|preface)|end|finish|conclud|clos|sign(?: off)?)(?:e|es|s|ing|ning)?"
    r"(?P<object> (?:[\w-]+ ){0,5}?| )(?:with|by (?:saying|writing|asking))"
)
_KIND = (
    r"(?:(?:the|this|an?|exact|exactly|following|specific) )*"
    r"(?P<noun>(?:word|phrase|sentence|line|question|text|letter)s?\b)?"
)
_MARKS = {
    "question": "[?？]",
    "question mark": "[?？]",
    "follow-up question": "[?？]",
    "exclamation mark": "[!！]",
    "exclamation point": "[!！]",
    "period": r"[.。]",
    "full stop": r"[.。]",
    "semicolon": ";",
    "emoji": f"{EMOJI}[\ufe0f\u200d]*",
    "number": r"\d",
    "capital letter": "[A-ZÀ-Þ]",
    "vowel": "[aeiouAEIOU]",
    "hashtag": r"#\w{1,50}",
}
_MARK = "|".join(sorted(_MARKS, key=len, reverse=True))


def _at_edge(phrases: list[str], start: bool, wanted: bool = True, letter: bool = False) -> Check:
    def has(reply: Passage, phrase: str) -> bool:
        if not plain(phrase):
            return reply.text.startswith(phrase) if start else reply.text.rstrip(".").endswith(phrase)
        gap = "" if letter or not phrase.isascii() else " "
        reach = 2 * len(phrase) + 200
        if start:
            return any(
                (plain(text[:reach]) + gap).startswith(plain(phrase) + gap) for text in (reply.unmarked, reply.text)
            )
        return (gap + plain(reply.text[-reach:])).endswith(gap + plain(phrase))

    def check(reply: Passage) -> Miss | None:
        verb = "start" if start else "end"
        problem = f"does not {verb}" if wanted else f"{verb}s"
        quote = reply.text[:80] if start else reply.text[-80:]
        named = " or ".join(f'"{phrase}"' for phrase in phrases)
        return unless(any(has(reply, phrase) for phrase in phrases) == wanted, f"{problem} with {named}", quote)

    return check


def _edge_instruction(found: Found, check: Check, start: bool) -> Iterator[Instruction]:
    """The part may be named inside the match ("end each line with") or before it."""
    inner = re.compile(r"(?= with| by|$)").search(found.clause.text, found.match.start(), found.match.end())
    scope = scope_of(Found(found.clause, inner)) if inner else None
    subject = found.before + found["object"]
    other_thing = re.search(r"\b(?:that|which|words|names?|postscript|script|p\.s\.?|titles?|sections?) $", subject)
    if (
        re.search(r"\b(?:let's|let us|we|i|we'll|i'll|that|which)(?: can| will| want to| need to)? $", found.before)
        and scope == Scope()
    ):
        return
    if scope and not (other_thing and not scope.part) and not re.search(r"post ?script", found.before[-40:]):
        topic = f"{'start' if start else 'end'}{scope}"
        claim = None if found.negated else (topic, found.clause.original[found.match.start() :].lower())
        yield Instruction("wrong_start" if start else "wrong_ending", topic, scope.apply(check), claim=claim)


@negatable_rule(
    _EDGE_WORDS, rf"{_EDGE}\b ?{_KIND}(?:[:,]? ?(?P<terms>{QUOTED_TERMS})|: ?(?P<rest>.*)|,? ?(?P<word>[\w'-]+))"
)
@negatable_rule(
    "end",
    rf"^the (?:very )?end(?P<object> of your (?:\w+ )?{REPLY} )(?:should|must) (?:be|read)(?: exactly)?(?: like this)?"
    rf"(?::? (?P<terms>{QUOTED})|: ?(?P<rest>.*))",
)
def _starts_or_ends_with(found: Found) -> Iterator[Instruction]:
    if found["terms"]:
        phrases = found.terms()
    elif found["word"]:
        named = found["noun"] in ("word", "letter") and found["word"] not in ("that", "of", "which", "you", "from")
        phrases = [found.verbatim("word")] if named and not re.search(r"\ban? (?:word|letter)", found.match[0]) else []
    else:
        line = (found.verbatim("rest") + found.following).strip().partition("\n")[0]
        phrases = [re.split(r"(?<=[.!?]) +(?=No |Do not|Don't|Nothing)", line)[0]] if line else []
    is_template = any(re.search(r"[\[{<].+[\]}>]|\.\.\.|\b[XN]\b", phrase) for phrase in phrases)
    goes_on = not found["start"] and re.match(r",? (?:followed by|and then|then)", found.after)
    if phrases and not is_template and not goes_on:
        check = _at_edge(phrases, bool(found["start"]), not found.negated, letter=found["noun"] == "letter")
        yield from _edge_instruction(found, check, bool(found["start"]))


def _mark_at_edge(name: str, start: bool, wanted: bool) -> Check:
    def check(reply: Passage) -> Miss | None:
        text = reply.unmarked.strip(" *_\"'”“)")
        found = re.match(_MARKS[name], text) if start else re.search(rf"{_MARKS[name]}[\W]{{0,4}}$", text[-80:])
        verb = "start" if start else "end"
        problem = f"does not {verb} with the {name} asked for" if wanted else f"{verb}s with a forbidden {name}"
        return unless(bool(found) == wanted, problem, text[:80] if start else text[-80:])

    return check


@negatable_rule(_EDGE_WORDS, rf"{_EDGE} (?:an?|one) (?:\w+ )??(?P<mark>{_MARK})\b(?! (?:or|and an?|followed)\b)")
def _starts_or_ends_with_mark(found: Found) -> Iterator[Instruction]:
    start = bool(found["start"])
    if not (start and "question" in found["mark"]):
        yield from _edge_instruction(found, _mark_at_edge(found["mark"], start, not found.negated), start)


@negatable_rule(
    "end beginning start",
    rf"(?:an? (?P<mark>{_MARK})|(?P<terms>{QUOTED})) (?:at|to) the (?:very )?(?:end|(?P<start>start|beginning))"
    rf"(?: of (?:(?:each|every) (?:(?P<part>{PART})|{REPLY})|(?:your|the) {REPLY})|(?=[.,;]|$))",
)
def _placed_at_edge(found: Found) -> Iterator[Instruction]:
    start, wanted = bool(found["start"]), not found.negated
    if not re.search(r"\bwith $|repeat", found.before):
        check = _mark_at_edge(found["mark"], start, wanted) if found["mark"] else _at_edge(found.terms(), start, wanted)
        scope = Scope(found["part"])
        yield Instruction(
            "wrong_start" if start else "wrong_ending", f"{'start' if start else 'end'}{scope}", scope.apply(check)
        )


@rule(
    "word sentence line words",
    rf"\b(?P<ordinal>{ORDINAL}) (?P<part>word|sentence|line)s?(?P<object> (?:of|in) (?:[\w-]+ ){{1,4}}?| )"
    rf"(?:should|must|has to|needs to|is to) (?:be|read)(?: exactly)?:? {_KIND} ?"
    rf"(?:(?P<terms>{QUOTED})|(?<=word )(?P<word>\w+))",
)
def _part_is(found: Found) -> Iterator[Instruction]:
    phrases = found.terms() if found["terms"] else [found.verbatim("word")]
    position = read_position(found["ordinal"])
    check = _at_edge(phrases, start=position != -1)
    if position not in (0, -1):
        check = Scope(found["part"], position).apply(check)
    owner = re.search(rf"(?:each|every) ({PART})|({ORDINAL}) ({PART})", found["object"])
    scope = Scope(owner[1] or owner[3], read_position(owner[2]) if owner[2] else None) if owner else Scope()
    if phrases and (owner or re.search(rf"^ $|your|{REPLY}", found["object"])):
        yield Instruction("wrong_ending" if position < 0 else "wrong_start", f"{position}{scope}", scope.apply(check))


@rule(
    "word",
    rf"(?:(?P<terms>{QUOTED})|(?<=word )(?P<word>\w+))(?: in the (?P<outer>{ORDINAL}) sentence,?)? as the "
    rf"(?P<ordinal>{ORDINAL}) word"
    r"(?: of (?:that|the|your) (?:sentence|response|answer|reply))?(?! of| in)",
)
def _word_at(found: Found) -> Iterator[Instruction]:
    if phrases := found.terms() if found["terms"] else [found.verbatim("word")]:
        check = Scope("word", read_position(found["ordinal"])).apply(_at_edge(phrases, start=True))
        scope = Scope("sentence", read_position(found["outer"])) if found["outer"] else Scope()
        yield Instruction("missing_content", f"word {found['ordinal']}", scope.apply(check))


@rule(
    "postscript script ps",
    r"\bpost[ -]?script\b(?:.{0,60}?(?P<marker>p\.? ?p\.? ?s|p\.? ?s\b|(?<=\")§+(?=[§¶]\")))?|\b"
    r"(?:add|include|with) a p\.?s\b",
)
@rule("p", r"\b(?:add|include|with) an? (?P<marker>p\.p\.s|p\.s)\b")
def _postscript(found: Found) -> Iterator[Instruction]:
    letters = re.sub(r"\W", "", found.verbatim("marker").upper()) if found["marker"] else "PS"
    if letters in ("PS", "PPS", "PP", "P") and not re.search("post ?script.*$", found.before):
        marker = "P.P.S" if letters.startswith("PP") else "P.S"
        pattern = r"(?i)\b" + marker.replace(".", r"\.? ?") + r"\b"
        problem = f"has no postscript marked {marker}."
        yield Instruction(
            "missing_content", "postscript", lambda reply: unless(re.search(pattern, reply.text), problem)
        )


@rule(
    "repeat restate copy echo repeating",
    rf"\b(?:repeat|restate|copy|echo)(?:ing)?,? (?:back )?(?:(?P<terms>{QUOTED})|"
    r"(?:(?:the|this|my|that|entire|whole|exact"
    r"|original|same|above|first|following|all|of|user's) ?,? ?)+"
    r"(?:request|prompt|question|sentence|line|text|instruction)s?\b)",
)
def _repeat_request(found: Found) -> Iterator[Instruction]:
    clause = found.clause
    exact = re.search(
        r"word[ -](?:for|by)[ -]word|verbatim|exact|without (?:any )?chang|\bfirst\b|before|beginning", clause.text
    )
    if not exact or re.search(r"before $|need to $", found.before) or re.match(rf" {NUMBER} times", found.after):
        return
    above = clause.prompt[: clause.start].rpartition("\n")[0].strip() or clause.prompt[: clause.start]
    below = clause.prompt[clause.start :].partition("\n")[2].strip()
    request = "".join(found.terms()) if found["terms"] else above if len(plain(above)) > 15 else below
    request = request.partition("\n")[0] if "first line" in found.match[0] else request
    if request and not clause.standing:
        opening = plain(request)[:2_000]

        def check(reply: Passage) -> Miss | None:
            start = plain(reply.text[:6_000])
            if not start.startswith(opening):
                return Miss("does not start by repeating the request", reply.text[:80])
            exactly = reply.text.lower().startswith(request.strip().lower()[:2_000])
            return unless(exactly, "repeats the request with changed punctuation", reply.text[:80], "doubtful")

        yield Instruction("wrong_start", "start", check)


@rule(
    "same",
    r"\b(?:start|begin)s? and ends? (?:\w+ ){0,3}with the same word|\bends? with the same word (?:that )?it "
    r"(?:start|beg)",
)
def _same_word_at_both_ends(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        words = reply.bare_words
        return unless(words[:1] == words[-1:], "does not end with the word that it starts with") if words else UNDECIDED

    yield from scoped(found, "wrong_ending", "same word", check)


@plain_rule(
    "preamble preambles introduction intro pleasantries filler",
    r"\b(?:no|without(?: any| an?)?|skip(?: the)?|(?:not|don't|never) (?:add|include|use|write)(?: any| an?)?)"
    r" (?:preambles?|intro(?:duction)?|pleasantries|filler)\b",
    "wrong_start",
)
def _no_preamble(reply: Passage) -> Miss | None:
    opener = re.match(
        r"(?i)(?:sure|certainly|of course|absolutely|great question|here(?:['’]s| is| are))\b.{0,60}", reply.text
    )
    return Miss("opens with a preamble", opener[0]) if opener else None
