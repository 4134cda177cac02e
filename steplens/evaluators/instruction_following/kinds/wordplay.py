"""Constraints that relate words or sentences to one another: repetition, alliteration, acrostics, proportions."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from steplens.evaluators.instruction_following.clauses import QUOTED
from steplens.evaluators.instruction_following.passage import Passage, indent
from steplens.evaluators.instruction_following.quantities import NUMBER, ORDINAL, TIMES, read_bounds, read_number
from steplens.evaluators.instruction_following.rules import Found, Instruction, Miss, first_of, plain_rule, rule, unless
from steplens.evaluators.instruction_following.scopes import PARTS, scoped
from steplens.evaluators.text import STOP_WORDS

FAULT = "broken_pattern"
_PART = r"(?P<part>word|sentence|line|paragraph)"
_EACH_WORD = r"\b(?:each|every|all)(?: the)? words?\b"
_SENTENCE_TYPES = {"declarative": ".", "interrogative": "?", "exclamatory": "!"}
_TYPE = "|".join(_SENTENCE_TYPES)


def _parts(reply: Passage, part: str) -> list[list[str]]:
    """The words of each part."""
    if part == "word":
        return [[word] for word in reply.bare_words]
    return [words for text in PARTS[part](reply) if (words := Passage(text).bare_words)]


def _neighbours(found: Found, fit: Callable[[list[str], list[str]], bool], problem: str) -> Iterator[Instruction]:
    part = found["part"] or "word"

    def check(reply: Passage) -> Miss | None:
        pairs = pairwise(_parts(reply, part))
        unfit = (f'"{" ".join(a[-4:])}", then "{" ".join(b[:4])}"' for a, b in pairs if not fit(a, b))
        return next((Miss(f"has neighbouring {part}s that {problem}: {pair}") for pair in unfit), None)

    yield Instruction(FAULT, problem, check)


@rule(
    "repeat repeated repeating twice once times",
    r"\b(?:(?:not|never|don't) (?:repeat|use) (?:any|a|the same) word|no word (?:\w+ ){1,3}?(?=more|twice)"
    rf"|no repeated words|without repeating (?:any |a )?word)s? ?(?P<times>{TIMES})?(?!\w)"
    r"(?! (?:that|from|with|in the))",
)
def _no_repeats(found: Found) -> Iterator[Instruction]:
    most = max(read_bounds(found["times"]).low - 1, 1) if found["times"] else 1

    def check(reply: Passage) -> Miss | None:
        repeated = (word for word, count in Counter(reply.bare_words).items() if count > most)
        return first_of(repeated, f"uses a word more than {most:g} time{'s' * (most > 1)}")

    if (found["times"] or "repeat" in found.match[0]) and "in a row" not in found.after:
        yield from scoped(found, FAULT, "repeats", check)


@rule(
    "consecutive adjacent",
    r"\bno (?:two )?(?:consecutive|adjacent) words\b.{0,40}\bsame (?:first |initial |starting )?letter",
)
def _no_alliteration(found: Found) -> Iterator[Instruction]:
    yield from _neighbours(found, lambda a, b: a[0][0] != b[0][0], "start with the same letter")


@rule("same", rf"\b(?:each|every|all)(?: the)? {_PART}s?\b.{{0,30}}\b(?:start|begin)\w* with the same letter")
def _alliteration(found: Found) -> Iterator[Instruction]:
    yield from _neighbours(found, lambda a, b: a[0][0] == b[0][0], "start with different letters")


@rule(
    "alphabet", rf"\b(?:each|every) {_PART}\b.{{0,50}}\b(?:next|successive|consecutive) letters? (?:of|in) the alphabet"
)
def _through_the_alphabet(found: Found) -> Iterator[Instruction]:
    yield from _neighbours(found, lambda a, b: (ord(b[0][0]) - ord(a[0][0])) % 26 == 1, "do not follow the alphabet")


@rule("last", rf"\blast word of (?:each|every|one|a) {_PART}\b.{{0,40}}\bfirst word of the (?:next|following)")
@rule("last", rf"\b(?:each|every) {_PART}\b.{{0,30}}\bwith the last word of the (?:previous|preceding)")
def _chained(found: Found) -> Iterator[Instruction]:
    yield from _neighbours(found, lambda a, b: a[-1] == b[0], "are not linked by a word")


@rule(
    "previous preceding before last",
    rf"\b(?:each|every) {_PART}\b.{{0,40}}?(?:(?P<step>{NUMBER}) (?:more words?|words? (?:more|longer))|longer|"
    r"(?P<less>shorter))"
    r" than the (?:previous|preceding|last|one before)",
)
def _growing(found: Found) -> Iterator[Instruction]:
    def fit(a: list[str], b: list[str]) -> bool:
        growth = len(b) - len(a) if found["part"] != "word" else len(b[0]) - len(a[0])
        return growth == read_number(found["step"]) if found["step"] else growth < 0 if found["less"] else growth > 0

    yield from _neighbours(found, fit, "do not change in length as asked")


@rule(
    "same equal",
    rf"\b{_PART}s?\b.{{0,40}}\b(?:same|equal) (?:number of (?P<unit>word|character)s|(?P<count>word|character) count)",
)
def _equal_lengths(found: Found) -> Iterator[Instruction]:
    unit = found["unit"] or found["count"]

    def check(reply: Passage) -> Miss | None:
        lengths = {len(part.split() if unit == "word" else part) for part in PARTS[found["part"]](reply)}
        return unless(len(lengths) <= 1, f"has {found['part']}s with different numbers of {unit}s")

    if " as " not in found.after[:5]:
        yield Instruction(FAULT, "equal lengths", check)


@rule("different", rf"\b(?:each|every) {_PART}\b.{{0,30}}\bwith a different (?P<unit>word|letter)")
def _different_openings(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        openings = Counter(
            words[0] if found["unit"] == "word" else words[0][0] for words in _parts(reply, found["part"])
        )
        return first_of((opening for opening, count in openings.items() if count > 1), "repeats an opening")

    yield Instruction(FAULT, "openings", check)


@rule(
    "acrostic spell spells",
    r"\b(?:acrostic(?: poem)? (?:for|of|using|with|on|spelling|that spells)|first letters?\b.{0,50}\bspells?)"
    rf"(?: out)?(?: the (?:word|name))? (?:(?P<terms>{QUOTED})|(?P<word>\w+)(?=[.,]|$))",
)
def _acrostic(found: Found) -> Iterator[Instruction]:
    word = re.sub(r"\W", "", "".join(found.terms()) if found["terms"] else found["word"]).lower()

    def check(reply: Passage) -> Miss | None:
        initials = (
            "".join(words[0][0] for words in _parts(reply, part)) for part in ("line", "sentence", "paragraph", "word")
        )
        return unless(any(word in letters for letters in initials), f'has no acrostic of "{word}"')

    yield Instruction(FAULT, "acrostic", check)


def _every_word(triggers: str, pattern: str, fits: Callable[[str], object], problem: str) -> None:
    plain_rule(triggers, pattern, FAULT)(
        lambda reply: first_of((word for word in reply.bare_words if word.isalpha() and not fits(word)), problem)
    )


def _syllables(word: str) -> int:
    """By spelling, erring low."""
    return max(len(re.findall("[aeiouy]+", re.sub("(?<=[^aeiouy])e[sd]?$", "", word))), 1)


_every_word(
    "syllable monosyllabic",
    r"\bonly (?:use )?(?:(?:one|single|1)[ -]syllable|monosyllabic) words|\bwords of one syllable",
    lambda word: _syllables(word) == 1,
    "has a word of several syllables",
)
_every_word(
    "prime",
    r"\bwords?\b.{0,30}\b(?:lengths?\b.{0,20}\bprime|prime number of (?:letters|characters))",
    lambda word: len(word) > 1 and all(len(word) % divisor for divisor in range(2, min(len(word), 50))),
    "has a word whose length is not prime",
)
_every_word(
    "consonant consonants",
    rf"{_EACH_WORD}.{{0,50}}\b(?:consonant cluster|consecutive consonants)",
    lambda word: re.search("[b-df-hj-np-tv-z]{2}", word),
    "has a word without two consonants together",
)


@rule(
    "vowel vowels",
    rf"\b(?:only|at most|no more than) (?P<count>{NUMBER}) (?:(?:types?|kinds?) of |different |distinct )?vowels?\b",
)
def _few_vowels(found: Found) -> Iterator[Instruction]:
    most = read_number(found["count"])

    def check(reply: Passage) -> Miss | None:
        return first_of(
            (word for word in reply.bare_words if len(set(word) & set("aeiou")) > most), "has too many vowels"
        )

    yield Instruction(FAULT, "vowels", check)


@plain_rule(
    "pangram alphabet",
    r"\bwrite a pangram|\b(?:use|contain|include)s? (?:every|each|all(?: the| 26)?) letters? (?:of|in) the alphabet",
    FAULT,
)
def _pangram(reply: Passage) -> Miss | None:
    missing = sorted(set("abcdefghijklmnopqrstuvwxyz") - set(reply.text.lower()))
    return unless(not missing, f"lacks the letters {', '.join(missing)}")


@plain_rule(
    "punctuation",
    r"\b(?:every|each|all)(?: the)?(?: standard| common)? punctuation marks?\b.{0,20}\bonce",
    "wrong_punctuation",
)
def _all_punctuation(reply: Passage) -> Miss | None:
    missing = [mark for mark in ".,!?;:" if mark not in reply.text]
    return unless(not missing, f"lacks the marks {' '.join(missing)}")


def _sentence_counts(reply: Passage) -> Counter[str]:
    return Counter(sentence.rstrip("\"'”’)*")[-1:] for sentence in reply.sentences)


@rule("ratio", rf"(?P<a>\d{{1,2}}):(?P<b>\d{{1,2}}) ratio of (?P<first>{_TYPE})(?: sentences)? to (?P<second>{_TYPE})")
def _sentence_ratio(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        first, second = (_sentence_counts(reply)[_SENTENCE_TYPES[found[group]]] for group in ("first", "second"))
        problem = f"has {first} {found['first']} and {second} {found['second']} sentences"
        return unless(first * int(found["b"]) == second * int(found["a"]), problem)

    yield Instruction(FAULT, "sentence types", check)


@plain_rule(
    "balanced equal balance",
    r"\bsentence types\b.{0,60}\b(?:balanced|equal)|\b(?:balance|equal number)\b.{0,30}\bdeclarative",
    FAULT,
)
def _balanced_sentences(reply: Passage) -> Miss | None:
    counts = [_sentence_counts(reply)[mark] for mark in _SENTENCE_TYPES.values()]
    return unless(max(counts) - min(counts) <= 1, "has unequal numbers of statements, questions and exclamations")


@plain_rule(
    "questions question",
    r"\b(?:only (?:in |with |using |ask )?questions|(?:each|every) sentence (?:must|should) be a question)\b"
    r"(?! (?:about|that|on|related))",
    FAULT,
)
def _only_questions(reply: Passage) -> Miss | None:
    return first_of((sentence for sentence in reply.core.sentences if "?" not in sentence[-4:]), "has a statement")


@rule(
    "stop stopwords",
    r"\bstop ?words\b.{0,40}?\b(?:no more than|at most|less than|under) (?P<percent>\d{1,3}) ?(?:%|percent)",
)
def _share_of_stop_words(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        share = 100 * sum(word in STOP_WORDS for word in reply.bare_words) / max(len(reply.bare_words), 1)
        over = share - int(found["percent"])
        return unless(over <= 0, f"is {share:.0f}% stop words", "", "sure" if over > 5 else "doubtful")

    yield Instruction(FAULT, "stop words", check)


@rule(
    "every",
    rf"\bevery (?P<ordinal>{ORDINAL}|other) word\b.{{0,40}}?\b(?:(?P<capitals>upper[ -]?case|capital|caps)"
    r"|in (?:japanese|chinese|korean|russian|greek|arabic|hebrew|hindi|thai))",
)
def _every_nth_word(found: Found) -> Iterator[Instruction]:
    step = max(read_number(found["ordinal"]), 2)

    def check(reply: Passage) -> Miss | None:
        starts = (0, 1) if found["ordinal"] == "other" else (step - 1,)
        fits = str.isupper if found["capitals"] else lambda word: not word.isascii()
        kept = any(all(map(fits, reply.words[start::step])) for start in starts)
        return unless(kept, f"does not keep the pattern at every {found['ordinal']} word")

    yield Instruction(FAULT, "every nth word", check)


@plain_rule(
    "rhyme rhyming rhymes", r"\b(?:in rhyme|rhyming (?:poem|couplets?|verse)|(?:must|should|it) rhyme)\b", FAULT
)
def _rhymes(reply: Passage) -> Miss | None:
    """Spelling shows only some rhymes, so this can raise a doubt and no more."""
    endings = Counter(words[-1][-2:] for words in _parts(reply, "line" if len(reply.lines) > 1 else "sentence"))
    return unless(endings.total() > len(endings), "has no two lines that end alike", "", "doubtful")


@rule("nest nested", rf"\bnest\w* (?:parenthes|bracket).{{0,60}}?(?P<depth>{NUMBER}) levels")
def _nested_brackets(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        depth = deepest = 0
        for bracket in re.findall(r"[()\[\]{}]", reply.text):
            depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
            deepest = max(deepest, depth)
        return unless(deepest >= read_number(found["depth"]), f"nests brackets only {deepest} deep")

    yield Instruction(FAULT, "nesting", check)


@plain_rule(
    "indent indenting indented",
    r"\b(?:incrementally|increasingly|progressively) indent|\bindent\w* each (?:new )?line (?:more|further)",
    FAULT,
)
def _staircase(reply: Passage) -> Miss | None:
    depths = [indent(line) for line in reply.unfenced.splitlines() if line.strip()]
    return unless(len(depths) > 1 and all(a < b for a, b in pairwise(depths)), "does not indent each line further")
