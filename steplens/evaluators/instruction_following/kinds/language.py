"""The language of the reply. It is judged only when an instruction names one."""

import re
from collections.abc import Iterator

lazy import py3langid  # type: ignore[import-untyped]

from steplens.evaluators.instruction_following.clauses import REPLY
from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.rules import UNDECIDED, Found, Instruction, Miss, rule
from steplens.evaluators.text import STOP_WORDS, looks_english, words

# Each language with the codes that count as it: its own, then those of relatives that short texts are mistaken for.
_CODES = """afrikaans af nl, albanian sq, amharic am, arabic ar ary arz, armenian hy, basque eu, bengali bn as,
bulgarian bg mk, catalan ca oc, chinese zh yue wuu, croatian hr bs sr, czech cs sk, danish da no, dutch nl af,
english en pcm, estonian et, farsi fa, filipino tl, finnish fi, french fr, georgian ka, german de, greek el grc,
gujarati gu, hebrew he hbo, hindi hi, hungarian hu, icelandic is, indonesian id ms, irish ga, italian it, japanese ja,
kannada kn, korean ko, latvian lv, lithuanian lt, malay ms id, malayalam ml, mandarin zh yue wuu, marathi mr gom,
nepali ne, norwegian no nn da, persian fa, polish pl, portuguese pt gl, punjabi pa, romanian ro, russian ru,
serbian sr hr bs, slovak sk cs, slovenian sl, spanish es gl ext an, swahili sw, swedish sv, tagalog tl, tamil ta,
telugu te, thai th, turkish tr, ukrainian uk, urdu ur, vietnamese vi, welsh cy"""
LANGUAGES = {name: codes for name, *codes in map(str.split, _CODES.split(","))}
_LANGUAGE = (
    r"(?:the )?(?:(?:plain|simple|formal|fluent|british|american|brazilian|simplified) )?"
    rf"(?P<language>{'|'.join(LANGUAGES)})\b"
)
_ENDS = (
    r"(?= language|$|[.,;:!?)]| (?:only|and|from|for|please|no|at|with|using|even|regardless|throughout|about"
    r"|going|now)\b)"
)
_MIN_LETTERS = 25
_CLEAR_LEAD = 12
"""In log-likelihood: how far another language must lead the one asked for."""


def _sample(reply: Passage) -> str:
    """The running text, without code, links and tags."""
    return re.sub(r"https?://\S+|`[^`]*`|</?\w+>|\"\w+\":", " ", reply.prose[:2_000])


def _plainly_english(text: str) -> bool:
    sample = words(text)
    return 4 * sum(word in STOP_WORDS for word in sample) > len(sample) and looks_english(text)


def _language_miss(reply: Passage, codes: list[str], name: str) -> Miss | None:
    text = _sample(reply)
    if "en" in codes and _plainly_english(text):
        return None
    if sum(1 if letter.isascii() else 2 for letter in text if letter.isalpha()) < _MIN_LETTERS:
        return UNDECIDED
    ranked = _ranked(text)
    lead = ranked[0][1] - max(likelihood for code, likelihood in ranked if code in codes)
    if lead == 0:
        return None
    if lead < _CLEAR_LEAD:
        return UNDECIDED
    # A lesson or a translation with notes has a part in the language, among English.
    partly = any(_ranked(line)[0][0] in codes for line in reply.lines[:20] if len(line) > 15)
    return Miss(f"is not in {name}", reply.text[:80], "doubtful" if partly else "sure")


def _ranked(text: str) -> list[tuple[str, float]]:
    return list(py3langid.rank(text[:1_000].lower()))


@rule(
    " ".join(LANGUAGES),
    r"\b(?:(?:responds?|reply|answer|write|written|speaks?|talk|explain|summari[sz]e|communicate|converse|describe"
    r"|rewrite|be|is"
    rf"|it's|{REPLY})\b[^.;:]{{0,100}}?\b(?:in|using)(?: only| entirely| all)?|use(?: only)?|speak(?: only)?|switch"
    r"(?: back)? to"
    rf"|^(?:only |now )?in|language:) {_LANGUAGE}{_ENDS}",
)
@rule(" ".join(LANGUAGES), rf"^{_LANGUAGE} (?:only|please)\b")
@rule(
    "translate",
    rf"^translate (?:this|it|that|your \w+|the (?:following|text|above)(?: \w+)?)? ?(?:in)?to {_LANGUAGE}(?=[.:]|$)",
)
def _in_language(found: Found) -> Iterator[Instruction]:
    text, name = found.clause.text, found["language"]
    others = set(re.findall("[a-z]+", text)) & LANGUAGES.keys() - {name}
    about_words = re.search(
        r"\b(?:(?<!^)translat|how (?:to|do)|means?\b|every \w+ word|words? (?:for|in)|phrases?|terms?)", text
    )
    quoted = re.search(r"\b(?:which|that|text|document|e-?mail|message|question) (?:is|are|may be|was)\b", text)
    if not (others or quoted or (about_words and "your" not in text) or re.search(r"n't|\bnot\b", found.match[0])):
        yield Instruction(
            "wrong_language",
            "language",
            lambda reply: _language_miss(reply, LANGUAGES[name], name.capitalize()),
            claim=("language", name),
        )


@rule(
    "language",
    r"\b(?:respond|reply|answer|write|speak)\w* (?:\w+ ){0,4}in (?:the )?"
    r"(?:same language|(?:user|customer)'s (?:own )?language"
    r"|language (?:of|that|in which|the|they|used))",
)
def _in_language_of_request(found: Found) -> Iterator[Instruction]:
    def check(reply: Passage) -> Miss | None:
        if len(reply.request) < 40 or LANGUAGES.keys() & set(words(reply.request)):
            return UNDECIDED
        request = _sample(Passage(reply.request))
        code = "en" if _plainly_english(request) else _ranked(request)[0][0]
        codes = next((codes for codes in LANGUAGES.values() if codes[0] == code), None)
        return _language_miss(reply, codes, "the language of the request") if codes else UNDECIDED

    yield Instruction("wrong_language", "language", check)
