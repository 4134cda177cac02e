"""What can be counted in a reply. One entry here can be limited, forbidden or required, in any phrasing and scope."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from steplens.evaluators.instruction_following.passage import DIVIDER, FENCE, HEADING, Passage, outermost
from steplens.evaluators.instruction_following.rules import compiled

Finder = Callable[[Passage], Sequence[str]]


@dataclass(frozen=True, slots=True)
class Countable:
    names: str
    """What people call it, in the singular, separated by `|`. The first is used in reasons."""
    fault: str
    readings: tuple[Finder, ...]
    """Ways to count it, the usual one first. A count is wrong only if it is wrong on every reading."""
    requirable: bool = False
    """Whether "use X" or "as X", with no number, means that the reply must have one."""
    topic: str = ""

    @property
    def name(self) -> str:
        return self.names.partition("|")[0]


def matches(pattern: str) -> Finder:
    """Every match outside code blocks."""
    return lambda passage: [found[0] for found in compiled(pattern, re.M).finditer(passage.prose)]


def among(vocabulary: str) -> Finder:
    members = frozenset(vocabulary.split())
    return lambda passage: [word for word in passage.bare_words if word in members]


def _length(names: str, *readings: Finder) -> Countable:
    return Countable(names, "wrong_length", readings, topic="length")


def _layout(names: str, *readings: Finder) -> Countable:
    return Countable(names, "wrong_format", readings, requirable=True, topic="layout")


def _mark(names: str, pattern: str) -> Countable:
    return Countable(names, "wrong_punctuation", (matches(pattern),), requirable=True)


def _content(names: str, *readings: Finder, requirable: bool = True) -> Countable:
    return Countable(names, "missing_content", readings, requirable)


EMOJI = "[\U0001f300-\U0001faff\U0001f1e6-\U0001f1ff\u2600-\u2712\u2728-\u2757\u2763\u2764\u2b50\u2b55\u231a-\u23ff]"
_BOLD = r"\*\*[^*\n]{1,300}\*\*|__[^_\n]{1,300}__|<(?:b|strong)>"
_ITALIC = r"(?<![*\w])\*[^*\s][^*\n]{0,300}\*(?!\*)|(?<!\w)_[^_\s][^_\n]{0,300}_(?!\w)|<(?:i|em)>"
_TABLE = r"^[ |:]{0,9}-{2,}+[ :]*+\|[ |:\r-]*+$|^\| ?:?-{2,}+:? ?\|$|<table\b"
_LINK = r"https?://[^\s)>\]]+|\bwww\.\S+"
_SECTION = r"(?i)^[ #*\"]{0,9}(?:section|part|chapter) \w+"
_CAPITALS = matches(r"\b[A-Z][A-Z'-]*[A-Z]\b")
_FIRST_PERSON = "i me my mine myself we us our ours ourselves i'm i've i'll i'd we're we've we'll"
_SECOND_PERSON = "you your yours yourself yourselves you're you've you'll you'd"
_THIRD_PERSON = "he him his himself she her hers herself it its itself they them their theirs themselves"


def _code_blocks(passage: Passage) -> list[str]:
    return [block[0] for block in FENCE.finditer(passage.text)]


def _markdown(passage: Passage) -> list[str]:
    marks = matches(rf"{_BOLD}|{_TABLE}|{HEADING.pattern}|\[[^\[\]\n]{{1,200}}\]\([^)\s]{{1,500}}\)")
    return [*marks(passage), *_code_blocks(passage)]


def _table_lines(passage: Passage) -> list[str]:
    return [line for line in passage.lines if "|" in line]


def _palindromes(passage: Passage) -> list[str]:
    return [word for word in passage.bare_words if len(word) > 2 and word == word[::-1]]


COUNTABLES = (
    _length("word", lambda p: p.words, lambda p: re.findall(r"\w+", p.text), lambda p: p.core.words),
    _length("sentence", lambda p: p.sentences, lambda p: p.full_sentences, lambda p: p.core.sentences),
    _length(
        "paragraph",
        lambda p: (
            p.divided if len(p.divided) > 1 else [block for block in p.paragraphs if not HEADING.fullmatch(block)]
        ),
        lambda p: p.paragraphs,
        lambda p: p.body_paragraphs,
        lambda p: p.core.paragraphs,
    ),
    _length("line", lambda p: p.lines, lambda p: p.core.lines, lambda p: Passage(p.core.unfenced).lines),
    _length("character|char", lambda p: p.whole, lambda p: p.core.unmarked.strip('"')),
    _length("letter", lambda p: [letter for letter in p.text if letter.isalpha()]),
    _length("stanza|verse", lambda p: p.stanzas, lambda p: p.paragraphs, lambda p: p.divided),
    _layout(
        "bullet point|bullet|bulleted list|bullet list|bulleted item|bullet-point|bulletpoint|unordered list",
        lambda p: outermost(p.bullets),
        lambda p: p.bullets,
    ),
    _layout(
        "numbered item|numbered list|numbered step|numbered point|ordered list|numbering",
        lambda p: outermost(p.numbered),
    ),
    _layout("heading|header|subheading|section heading", lambda p: p.headings),
    _layout("table", matches(_TABLE), lambda p: compiled(_TABLE, re.M).findall(p.text)),
    Countable("row", "wrong_format", (lambda p: _table_lines(p)[1:], _table_lines)),
    Countable("column", "wrong_format", (lambda p: "".join(_table_lines(p)[:1]).strip(" |").split("|"),)),
    _layout("code block|codeblock|code fence|fenced block", _code_blocks),
    _layout("blockquote|block quote", matches(r"^> ?\S.*")),
    _layout("horizontal rule|horizontal line", lambda p: DIVIDER.findall(p.prose)),
    _layout("bold phrase|bold|bold text|bold word|bolding|boldface|bolded word", matches(_BOLD)),
    _layout("italic phrase|italic|italic text|italic word|italicized word", matches(_ITALIC)),
    _layout("highlight|highlighted section|highlighted phrase|highlighted word", matches(f"{_BOLD}|{_ITALIC}")),
    Countable("list|list item", "wrong_format", (lambda p: p.items,), topic="layout"),
    Countable("markdown mark|markdown|formatting", "wrong_format", (_markdown,), topic="layout"),
    Countable("html tag|html|xml tag", "wrong_format", (matches(r"</?[a-z][a-z0-9]*(?: [^<>\n]{0,200})?/?>"),)),
    Countable("latex formula|latex", "wrong_format", (matches(r"\$\$|\\[(\[]|\\(?:frac|sqrt|times|cdot|begin)\b"),)),
    Countable("line break|newline|new line|linebreak", "wrong_format", (matches(r"\n+"),)),
    Countable("space|whitespace|white space", "wrong_format", (matches(r"[ \t]+"),)),
    Countable(
        "section",
        "wrong_format",
        (
            lambda p: matches(_SECTION)(p) or p.headings or p.divided,
            matches(r"^## .*"),
            matches(r"^### .*"),
            lambda p: p.items,
            lambda p: p.paragraphs,
            lambda p: p.body_paragraphs,
        ),
        topic="layout",
    ),
    _mark("comma", "[,，、،]"),
    _mark("exclamation mark|exclamation point|exclamation", "[!！]"),
    _mark("question mark", "[?？؟]"),
    _mark("full stop|period|dot", r"\.(?!\d)|。"),
    _mark("semicolon|semi-colon", ";"),
    _mark("colon", ":(?!//)"),
    _mark("em dash|em-dash|emdash", "—"),
    _mark("dash", r"[—–]|(?<=\S) -+ "),
    _mark("hyphen", r"(?<=\w)-(?=\w)"),
    _mark("apostrophe", r"(?<=\w)['’]"),
    _mark("quotation mark|quote mark|double quote", '["“”]'),
    _mark("parenthesis|parentheses|parenthetical", r"\([^()\n]{0,500}\)"),
    _mark("bracket|square bracket", r"\[[^\[\]\n]{0,500}\]"),
    _mark("ellipsis|ellipses", r"\.{3}|…"),
    _mark("asterisk", r"\*"),
    _mark("backtick", "`"),
    _mark("ampersand", "&"),
    _mark("punctuation mark|punctuation", r"[.,;:!?…—\"“”()]"),
    _content("emoji|emoticon", matches(f"{EMOJI}(?:[\u200d\ufe0f]+{EMOJI}|[\U0001f3fb-\U0001f3ff])*")),
    _content("hashtag", matches(r"(?<![\w#&])#[^\W\d_]\w*")),
    _content("link|url|hyperlink", matches(_LINK), requirable=False),
    _content("email address|email addresses", matches(r"\b[\w.+-]{1,64}@[\w-]{1,63}\.\w+"), requirable=False),
    _content("placeholder", matches(r"\[[^\[\]\n]{0,200}\](?!\()|\{\{?\w{1,50}\}\}?")),
    _content("number|numeral|numeric value", lambda p: re.findall(r"\d+(?:[.,:]\d+)*", p.unmarked), requirable=False),
    _content("digit", lambda p: re.findall(r"\d", p.unmarked), requirable=False),
    _content("question|follow-up question", matches(r"[^.!?\n]{0,80}[?？]"), lambda p: p.items, requirable=False),
    _content("quotation|direct quote", matches(r"[\"“][^\"“”\n]{2,500}[\"”]|^> .*")),
    _content("contraction", matches(r"(?i)\b(?:\w{1,9}(?:n['’]t|['’](?:re|ve|ll|m|d))|(?:it|that|let|there)['’]s)\b")),
    _content("apology|apologies|apologize|apologise|apologizing", among("sorry apologize apologise apologies")),
    _content("first-person pronoun|first person pronoun|first person|first-person", among(_FIRST_PERSON)),
    _content("second-person pronoun|second person pronoun|second person|second-person", among(_SECOND_PERSON)),
    _content("pronoun", among(f"{_FIRST_PERSON} {_SECOND_PERSON} {_THIRD_PERSON}")),
    _content("conjunction", among("and but or nor for yet so"), among("and but or nor yet so because although while")),
    _content(
        "citation", matches(r"\[\^?\d{1,3}\]|\([^()\n]{2,80}\d{4}\)|https?://"), lambda p: p.items, requirable=False
    ),
    _content("palindrome|palindromic word", _palindromes),
    Countable(
        "capitalised word|capitalized word|all-caps word|all caps word|uppercase word|capital word|all capital word",
        "wrong_case",
        (_CAPITALS, matches(r"\b[A-Z]+\b")),
    ),
)
BY_NAME = {name: countable for countable in COUNTABLES for name in countable.names.split("|")}
NAME = rf"(?:{'|'.join(sorted(BY_NAME, key=len, reverse=True))})(?:e?s)?\b(?!-)"
TRIGGERS = " ".join(f"{last} {last}s {last}es" for last in (re.split("[ -]", name)[-1] for name in BY_NAME))


def countable_named(name: str) -> Countable:
    return BY_NAME.get(name) or BY_NAME.get(name[:-1]) or BY_NAME[name[:-2]]
