"""A reply, or a part of one, cut into the pieces that instructions count."""

import re
from functools import cached_property
from itertools import pairwise

from steplens.evaluators.text import MAX_CHARACTERS, clip

MAX_PARTS = 500
"""An instruction about each sentence, line or word is checked on this many of them."""

ABBREVIATIONS = r"(?<!\b[a-z]\.[a-z])(?<!\b(?:mr|ms|dr|st|vs|jr|sr|eg|ie))(?<!\b(?:mrs|inc|ltd|max|min))(?<!\bapprox)"
FENCE = re.compile(r"^[ \t]*```([^\n`]*)\n(.*?)(?:```|\Z)", re.M | re.S)
DIVIDER = re.compile(r"^[ \t]*(?:[*_=-] ?){3,}+[ \t\r]*$", re.M)
HEADING = re.compile(r"^#{1,6} +\S.*", re.M)
_BOLD_LINE = re.compile(r"^\*\*[^*\n]{1,100}\*\*:?[ \t\r]*$", re.M)
_BULLET = re.compile(r"^[ \t]*+[-*+•‣◦▪–][ \t]++(?![*-] [*-]).+", re.M)
_NUMBERED = re.compile(r"^[ \t]*+(?:#{1,6} |\*\*)?(?:[Ss]tep )?\(?\d{1,3}(?:[.)]|:(?= ))(?!\d).+", re.M)
WORD = re.compile(r"[^\W_][\w\u0900-\u0dff]*+(?:['’][^\W_]+)*+")
_MARKER = re.compile(r"^[ \t]*+(?:#{1,6}|[-*+•‣◦▪–>]|\(?\d{1,3}[.)])[ \t]++", re.M)
_SENTENCE_END = re.compile(
    rf"(?<![.!?…])(?:[!?…][.!?…]*+|(?=\.){ABBREVIATIONS}(?-i:(?<!\b[A-Z]))\.[.!?]*+)[\"'”’)*_]*+"
    r"(?: ?[\u2600-\u27bf\U0001f000-\U0001faff\ufe0f]++)?(?=\s)|[。！？।؟]+",
    re.I,
)
_THINKING = re.compile(r"\s*<(think|thinking)>.*?</\1>", re.S)
_LEAD_IN = re.compile(
    r"(?:(?:sure|certainly|of course|absolutely|okay|here(?:['’]s| is| are))\b.{0,200}|.{1,200}:)\n", re.I
)
_SIGN_OFF = re.compile(r"\n(?:let me know|i hope|hope th|feel free|would you like|if you).{0,200}\Z", re.I)


class Passage:
    def __init__(self, text: str, request: str = "") -> None:
        self.request = request
        self.whole = text.strip()
        self.text = clip(self.whole, MAX_CHARACTERS)

    @classmethod
    def of_reply(cls, output: str, request: str) -> Passage:
        """Instructions bind what the user is shown, which is not a reasoning model's thinking."""
        thinking = _THINKING.match(output)
        return cls(output[thinking.end() :] if thinking else output, request)

    @cached_property
    def core(self) -> Passage:
        """Without a "Here is your poem:" before it or an offer of more help after it."""
        lead_in = _LEAD_IN.match(self.text)
        return Passage(_SIGN_OFF.sub("", self.text[lead_in.end() if lead_in else 0 :]) or self.text)

    @cached_property
    def unfenced(self) -> str:
        """The content of the code block that makes up the whole reply, or else the reply."""
        fence = FENCE.match(self.whole)
        return fence[2].strip() if fence and fence.end() == len(self.whole) else self.whole

    @cached_property
    def prose(self) -> str:
        """Without code blocks."""
        return FENCE.sub("", self.text)

    @cached_property
    def unmarked(self) -> str:
        """Without the markers of lists, headings and quotations."""
        return _MARKER.sub("", self.text)

    @cached_property
    def words(self) -> list[str]:
        """Words as editors count them: "well-known" is one."""
        return [word for word in self.unmarked.split() if word.isalnum() or WORD.search(word)]

    @cached_property
    def bare_words(self) -> list[str]:
        """Lower-case words without punctuation: "well-known" is two."""
        return WORD.findall(self.unmarked.lower())

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.splitlines() if WORD.search(line)]

    @cached_property
    def sentences(self) -> list[str]:
        return [sentence for line in self.unmarked.splitlines() for sentence in _split_sentences(line)]

    @cached_property
    def full_sentences(self) -> list[str]:
        """Sentences as their closing marks give them, so that a heading or a line of verse is not one."""
        return _split_sentences(self.unmarked)

    @cached_property
    def paragraphs(self) -> list[str]:
        return [block.strip() for block in re.split(r"\n[ \t\r]*\n", self.text) if WORD.search(block)]

    @cached_property
    def body_paragraphs(self) -> list[str]:
        """Paragraphs other than titles, greetings and sign-offs."""
        return [block for block in self.core.paragraphs if len(block) > 80 or block[-1] in ".!?。"]

    @cached_property
    def stanzas(self) -> list[str]:
        return [block for block in self.paragraphs if "\n" in block]

    @cached_property
    def headings(self) -> list[str]:
        """Markdown's, or else the lines in bold."""
        return HEADING.findall(self.prose) or _BOLD_LINE.findall(self.prose)

    @cached_property
    def divided(self) -> list[str]:
        """The parts between horizontal rules."""
        return [part.strip() for part in DIVIDER.split(self.text) if part.strip()]

    @cached_property
    def bullets(self) -> list[str]:
        return _BULLET.findall(self.prose)

    @cached_property
    def numbered(self) -> list[str]:
        return _NUMBERED.findall(self.prose)

    @cached_property
    def items(self) -> list[str]:
        """The top level of the reply's list, of either kind."""
        return outermost(self.numbered or self.bullets)


def plain(text: str) -> str:
    """The words alone, so that case, punctuation and emphasis do not decide a comparison."""
    return " ".join(WORD.findall(text.lower().replace("’", "'").replace("_", " ")))


def _split_sentences(text: str) -> list[str]:
    ends = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]
    pieces = (text[start:end].strip() for start, end in pairwise(ends))
    return [piece for piece in pieces if WORD.search(piece)]


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def outermost(items: list[str]) -> list[str]:
    least = min(map(indent, items), default=0)
    return [item for item in items if indent(item) == least]
