"""Words, stems and numbers of a text. Results are cached, so evaluators split a text once between them."""

import re
import unicodedata
from collections.abc import Callable, Sized
from itertools import filterfalse

import Stemmer  # type: ignore[import-not-found]

MAX_CHARACTERS = 200_000
"""Of a longer text, only this much is read: its two ends."""


def word_set(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


STOP_WORDS = word_set("""a about above after again all also am an and any are aren as at be because been before being
below between both but by can could couldn d did didn do does doesn doing don down during each few for from further had
has have having he her here hers him his how i if in into is isn it its itself just let ll m may me might more most must
my myself no nor not now of off on once only or other our ours out over own please re s same shall she should so some
such t than thank thanks that the their theirs them then there these they this those through to too under until up us ve
very was wasn we were what when where which while who whom whose why will with would you your yours""")
_ENGLISH_WORDS = STOP_WORDS - word_set("a i in no me do as on was so an am d s t m")
# Function words of the widely used Latin-script languages that are not also common in English text.
_FOREIGN_WORDS = word_set("""el del una uno que por para como cual donde cuando esta este es mi con pero quiero
hace hay y le les des du une est et je vous nous pour dans avec sur quel quelle quels il ce qui mon ma moi au aux der
das und ist ich nicht ein eine einen wie mit fur von zu mir mein meine bitte wo wer wird den dem im che di della sono
non mio qual quale nao uma voce meu minha em os het een van ik niet wat hoe voor mijn och att jag vad hur och hva hvad
hvordan jeg ikke jak jest nie sie czy jaka bir ve nasil icin nedir yang dan apa saya bagaimana untuk ini cua khong toi
la de en se""")

CALENDAR_WORDS = word_set("""january february march april may june july august september october november december
monday tuesday wednesday thursday friday saturday sunday celsius fahrenheit""")
"""Words that take a capital, and are no names."""
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"

_NUMBER_NAMES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty"""
_ORDINAL_NAMES = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS_NAMES = "twenty thirty forty fifty sixty seventy eighty ninety"
_SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SUFFIXES = _SCALES | {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "万": 1e4, "亿": 1e8, "億": 1e8}
NUMBER_WORDS: dict[str, float] = {
    **{name: value for value, name in enumerate(_NUMBER_NAMES.split())},
    **{name: value for value, name in enumerate(_ORDINAL_NAMES.split(), 1)},
    **{name: 10 * tens for tens, name in enumerate(_TENS_NAMES.split(), 2)},
    **_SCALES,
    **{"half": 0.5, "single": 1, "couple": 2, "pair": 2, "twice": 2, "double": 2, "dozen": 12},
}
_NUMBER_WORD_SET = frozenset(NUMBER_WORDS)

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]+|(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]{{3}}")
_ACCENTS = re.compile("[\u0300-\u036f]")
_ASCII_FOLD = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256)).lower()
_NOT_DIGITS = bytes(code for code in range(256) if not 48 <= code <= 57)
_DATA_URI = re.compile(r"data:[\w/+.-]{0,80};base64,[\w+/=\\-]*", re.A)
_ESCAPE = re.compile(r'((?:\\u[0-9a-fA-F]{4})+)|\\([nrt"/\\])')
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER = re.compile(
    r"(\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,30})?|\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,2}(?!\w))?|(?<![\w.])\.\d{1,30})"
    rf"(?: ?((?:{'|'.join(_SUFFIXES)})(?![a-z])))?",
    re.I,
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d{1,3}(?:[. \xa0\u202f]\d{3}){1,6}|\d{1,15}),(\d\d?)(?![.,]?\d)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_STEMMER = Stemmer.Stemmer("english", 0)


class Cache[Key: Sized, Value](dict[Key, Value]):
    """A pure function's results, forgotten once their keys outgrow a budget of characters.

    `lru_cache` counts entries instead, so a few huge texts could fill the memory.
    """

    def __init__(self, function: Callable[[Key], Value], budget: int = 500_000) -> None:
        self._function, self._budget, self._spent = function, budget, 0

    def __missing__(self, key: Key) -> Value:
        if self._spent > self._budget:
            self.clear()
            self._spent = 0
        # Past the part that is read, a text costs only its own bytes.
        self._spent += 16 + min(len(key), MAX_CHARACTERS + len(key) // 64)
        value = self[key] = self._function(key)
        return value


def cached[Key: Sized, Value](function: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Remember what a pure function of one text returns."""
    return Cache(function).__getitem__


def clip(text: str, length: int) -> str:
    """A text's two ends, if it is longer than `length`."""
    return text if len(text) <= length else f"{text[: length // 2]}\n\n{text[-length // 2 :]}"


def readable(text: str) -> str:
    """The text as a person would read it: JSON escapes as their characters, no data URIs, a bounded length."""
    if ";base64," in text:
        text = _DATA_URI.sub(" ", text)
    text = clip(text, MAX_CHARACTERS)
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return bytes.fromhex(escape[1].replace("\\u", "")).decode("utf-16-be", "replace")
    return _ESCAPED.get(escape[2], escape[2])


@cached
def words(text: str) -> tuple[str, ...]:
    """Runs of letters and digits, in order, without case or accents. Scripts without spaces give character pairs."""
    folded = readable(text).encode(errors="replace").translate(_ASCII_FOLD).decode()
    if folded.isascii():
        return tuple(folded.split())
    # Most texts are nearly all ASCII, and only the rest takes the slow way.
    return tuple([word for run in folded.split() for word in ((run,) if run.isascii() else _unicode_words(run))])


def _unicode_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
    return [part for run in _WORD.findall(text) for part in (_pairs(run) if _UNSPACED_RUN.match(run) else (run,))]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


@cached
def name_words(name: str) -> tuple[str, ...]:
    """The words of an identifier such as `getUserID` or `get_user_id`."""
    return words(_CAMEL_HUMP.sub(" ", name))


@cached
def content_words(text: str) -> frozenset[str]:
    """The distinct words, less English function words."""
    return frozenset(words(text)) - STOP_WORDS


@cached
def content_sequence(text: str) -> tuple[str, ...]:
    """The words in order and with repeats, less English function words."""
    return tuple(filterfalse(STOP_WORDS.__contains__, words(text)))


def _stem(word: str) -> str:
    return str(_STEMMER.stemWord(word)) if len(word) < 40 else word


stem = Cache(_stem, budget=2_000_000).__getitem__
"""The English stem of one of `words`."""


@cached
def stems(text: str) -> frozenset[str]:
    """The stems of the content words."""
    return frozenset(map(stem, content_words(text)))


def has_digit(text: str) -> bool:
    return bool(text.encode(errors="ignore").translate(None, _NOT_DIGITS))


@cached
def numbers(text: str) -> frozenset[float]:
    """The unsigned numbers, in digits or English words. "1.5 million" gives both 1.5 and 1,500,000."""
    found: set[float] = set()
    plain = readable(text)
    if has_digit(plain) or not plain.isascii():
        if plain[0] not in "{[" and "," in plain and not is_english(text):
            plain += f" | {with_decimal_points(plain)}"
        for digits, suffix in _NUMBER.findall(plain):
            found.add(value := float(digits.replace(",", "")))
            if suffix:
                found.add(round(value * _SUFFIXES.get(suffix.casefold(), 1), 6))
    if not _NUMBER_WORD_SET.isdisjoint(words(text)):
        found.update(_spelled_numbers(words(text)))
    return frozenset(found)


def with_decimal_points(text: str) -> str:
    """Writes 1.520,50 and 1 520,50 as 1520.50."""
    return _DECIMAL_COMMA.sub(lambda found: f"{re.sub(r'[^0-9]', '', found[1])}.{found[2]}", text)


def _spelled_numbers(sequence: tuple[str, ...]) -> set[float]:
    found: set[float] = set()
    running = 0.0
    for word in sequence:
        if (value := NUMBER_WORDS.get(word)) is None:
            running = 0
        else:
            running = (running or 1) * value if word in _SCALES else running + value if running >= 20 else value
            found.update((value, running))
    return found


@cached
def looks_english(text: str) -> bool:
    """Whether English word lists and the embeddings apply. A few plain ASCII words get the benefit of the doubt."""
    sample = words(text)[:200]
    if not "".join(sample).isascii():
        lettered = [word for word in sample if not word.isdigit()]
        if 4 * sum(not word.isascii() for word in lettered) > len(lettered):
            return False
    foreign = _FOREIGN_WORDS.intersection(sample)
    return not foreign or len(foreign) <= len(_ENGLISH_WORDS.intersection(sample))


def is_english(text: str) -> bool:
    """As `looks_english`, without the benefit of the doubt."""
    return not _ENGLISH_WORDS.isdisjoint(words(text)) and looks_english(text)


def quote(text: str, around: str = "", length: int = 160) -> str:
    """A short verbatim excerpt for evidence: the opening, or the place where `around` first occurs."""
    found = (
        re.search(re.escape(around[:length]), text[:MAX_CHARACTERS], re.I) if around and len(text) > length else None
    )
    start = max(0, found.start() - length // 3) if found else 0
    return text[start : start + length].strip()
