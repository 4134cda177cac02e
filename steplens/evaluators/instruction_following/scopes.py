"""Which part of the reply an instruction is about: all of it, each sentence, the second paragraph..."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from steplens.evaluators.instruction_following.clauses import REPLY
from steplens.evaluators.instruction_following.passage import MAX_PARTS, Passage
from steplens.evaluators.instruction_following.quantities import NUMBER, ORDINAL, read_position
from steplens.evaluators.instruction_following.rules import UNDECIDED, Check, Found, Instruction, Miss, compiled

PARTS: dict[str, Callable[[Passage], list[str]]] = {
    "word": lambda passage: passage.words,
    "sentence": lambda passage: passage.sentences,
    "line": lambda passage: passage.lines,
    "paragraph": lambda passage: passage.divided if len(passage.divided) > 1 else passage.paragraphs,
    "stanza": lambda passage: passage.stanzas,
    "bullet": lambda passage: passage.items,
    "point": lambda passage: passage.items,
    "item": lambda passage: passage.items,
    "step": lambda passage: passage.items,
}
PART = f"(?:{'|'.join(PARTS)})"
_WHOLE = rf"(?:{REPLY}|time|turn)"
NAMED_PIECE = (
    r"(?:title|headline|heading|subject(?: line)?|caption|introduction|intro|conclusion|tagline|field|value|key|name"
    r"|summary|description|explanation|reason|justification|section|password|username|quer(?:y|ies)|column|cell"
    r"|comment|label|chorus|argument|parameter|id|code)s?"
)
_EACH = r"\b(?:each|every|all|any)(?: of)?(?: the| your)?(?: single| new| individual)?"
_ONE_PART = rf"\b(?:(?P<ordinal>{ORDINAL}) (?P<nth>{PART})\b|(?P<numbered>{PART}) #?(?P<number>{NUMBER})(?![ -]{PART}))"
_SCOPE_AFTER = (
    r"(?: long| in length)?,? (?:(?P<bare>each|apiece)(?=$|[.,;)]| and\b)"
    rf"|(?:per|(?:in|for|of|on|to|into|from) {_EACH}) (?P<each>\w+)|(?:in|of|for|as) (?:the |your )?{_ONE_PART}"
    rf"|(?:in|of|for|as|inside) (?:the|your|an?) (?P<piece>{NAMED_PIECE})\b)"
)
_SCOPE_BEFORE = (
    rf"{_EACH} (?P<each>\w+)|\b(?P<bare>each) $|{_ONE_PART}|\b(?:your|entire|whole|total|overall) (?:\w+ )?"
    rf"(?P<whole>{REPLY})"
    rf"|\b(?:(?:with|and|add|include|plus|then|by) (?:an?|the)|^the|(?:keep|limit|make|sure) the) (?:\w+ )?"
    rf'(?P<piece>{NAMED_PIECE})\b|"[§¶]+" (?P<field>field|key|value|section)'
    rf"|\b(?P<plural>{PART})s (?:(?:short|brief),? )?(?:(?:of|with|to|should|must|that|containing) (?:\w+ )?)?$"
)
_NOT_A_NOUN = r"(?:with|of|having|containing|under|in|no|not|should|must|one|being|at|about|is|has|\d+|\w+ing|less|up)"


@dataclass(frozen=True, slots=True)
class Scope:
    part: str = ""
    """A key of PARTS; empty for the whole reply."""
    position: int | None = None
    """None for every such part."""

    def __str__(self) -> str:
        return f"{self.part} {self.position}" if self.part else ""

    def apply(self, check: Check) -> Check:
        return (lambda reply: self._check(check, reply)) if self.part else check

    def _check(self, check: Check, reply: Passage) -> Miss | None:
        miss = self._first_miss(check, reply)
        if miss and miss.certainty == "sure" and self._first_miss(check, reply.core) is None:
            return replace(miss, certainty="doubtful")
        return miss

    def _first_miss(self, check: Check, reply: Passage) -> Miss | None:
        parts = PARTS[self.part](reply)
        if self.position is None:
            chosen = list(enumerate(parts[:MAX_PARTS]))
        elif -len(parts) <= self.position < len(parts):
            chosen = [(self.position % len(parts), parts[self.position])]
        else:
            return Miss(f"has only {len(parts)} {self.part}s")
        misses = (
            replace(miss, where=f"{self.part.capitalize()} {place + 1}", quote=part)
            for place, part in chosen
            if (miss := check(Passage(part)))
        )
        return min(misses, key=lambda miss: miss.certainty != "sure", default=None) if parts else UNDECIDED


WHOLE = Scope()


def scope_of(found: Found, at_least: bool = False) -> Scope | None:
    """None if the instruction is about a part that cannot be found in a reply, such as "the introduction"."""
    mention = compiled(_SCOPE_AFTER).match(found.after)
    if not mention:
        *_, mention = None, *compiled(_SCOPE_BEFORE).finditer(found.before.rpartition(";")[2])
    if not mention:
        return WHOLE
    groups = mention.groupdict()
    if part := groups["nth"] or groups["numbered"]:
        return Scope(part, read_position(groups["ordinal"] or groups["number"]))
    # "3 paragraphs with at least 300 words" may mean each or all together, so only what both imply is checked.
    if groups.get("plural") and (not found["quantity"] or (at_least and re.search(NUMBER, found.before))):
        return WHOLE
    noun = groups["each"] or groups.get("plural") or ""
    if groups.get("whole") or re.fullmatch(_WHOLE, noun):
        return WHOLE
    if noun.removesuffix("s") in PARTS:
        return Scope(noun.removesuffix("s"))
    if groups["bare"] or re.fullmatch(_NOT_A_NOUN, noun):
        earlier = re.findall(rf"\b({PART})s\b", found.before)
        return Scope(earlier[-1] if earlier else "item")
    if noun in ("lowercase", "lower", "capital", "caps", "uppercase", "upper", "letters", "costs"):
        return WHOLE
    return None


def scoped(found: Found, fault: str, topic: str, check: Check) -> Iterator[Instruction]:
    """The instruction, applied to the part of the reply that its clause names."""
    if scope := scope_of(found):
        yield Instruction(fault, topic + str(scope), scope.apply(check))
