"""Masks what the operator's own patterns match."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from steplens.schemas.errors import InvalidInput
from steplens.storage.masking.credentials import MASK, Digest

NAMED_PATTERNS = {
    "email": r"(?<![\w.+-])[\w.+-]{1,64}(?:@|%40)(?:[\w-]{1,63}\.){1,9}(?:[A-Za-z]{2,24}|[^\W\d_]{2,24})",
    "phone": (
        r"(?<![\w.+-])(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}"
        r"|(?<!\d )0[1-9]\d{1,3} \d{3,4} ?\d{3,4})(?![\w-])"
    ),
    "card": r"(?<![\w.-])(?:[2-6]\d{3}([ -]?)\d{4}\1\d{4}\1\d{4}|3[47]\d\d([ -]?)\d{6}\2\d{5})(?![\w-])",
    "ssn": r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])",
}
_DOMAIN = "@masked.invalid"
# No phone, card or social security number begins like this.
_NUMBER_MASK, _FEWEST_DIGITS = "999", 9
# A match never reaches across these, so nested JSON stays valid and a mask is not masked again.
_KEPT = re.compile(rf"(\\++(?:u[0-9a-fA-F]{{4}}|.?)|\"|{MASK}[0-9A-F]{{10,}}(?:{re.escape(_DOMAIN)})?)")
_ESCAPED_LETTER = re.compile(r"(?<!\\)\\++u(?!00[0-7]|[dD][89a-fA-F])([0-9a-fA-F]{4})")
_DIGIT = re.compile(r"\d")
_LIST_MARKS = re.compile(r"[\[\]'\"“”‘’]")
_LIST_AS_CLASS = re.compile(r"\s*\[[^\]]*[^\W\d]{3}[^\]]*\]\s*")


class PersonalData:
    def __init__(self, patterns: Iterable[str], digest: Digest) -> None:
        self._patterns = [_compiled(each) for given in patterns for each in _spelt_out(given)]
        self._digest = digest

    def masked(self, text: str) -> str:
        readable = _ESCAPED_LETTER.sub(lambda found: chr(int(found[1], 16)), text) if "\\u" in text else text
        masked = readable
        for pattern in self._patterns:
            parts = _KEPT.split(masked)
            parts[::2] = [pattern.sub(self._mask, part) for part in parts[::2]]
            masked = "".join(parts)
        return text if masked == readable else masked

    def _mask(self, found: re.Match[str]) -> str:
        text = found[0].replace("%40", "@")
        if any(map(str.isalpha, text)):
            return MASK + self._digest(text.casefold().encode(errors="replace"), 10) + (_DOMAIN if "@" in text else "")
        # A number stays a number, with its separators: it may stand in JSON without quotes.
        digits = "".join(_DIGIT.findall(text))
        # A short number's mask has more digits in front, which the pattern may leave out.
        before = found.string[max(found.start() - _FEWEST_DIGITS, 0) : found.start()]
        whole = before[len(before.rstrip("0123456789")) :] + digits
        if not digits or (whole.startswith(_NUMBER_MASK) and len(whole) >= _FEWEST_DIGITS):
            return text
        count = max(len(digits), _FEWEST_DIGITS)
        others = _NUMBER_MASK + "".join(
            str(byte % 10) for byte in bytes.fromhex(self._digest(digits.encode(), 2 * count))
        )
        extra = count - len(digits)
        replacements = iter([others[: extra + 1], *others[extra + 1 :]])
        return _DIGIT.sub(lambda _: next(replacements), text)


def _spelt_out(pattern: str) -> list[str]:
    """A mistyped name or list is also a valid regular expression, and as one it would mask the wrong text."""
    bare = _LIST_MARKS.sub("", pattern.lower())
    separators = r"[\s,;|_]+" if re.fullmatch(r"[\w\s,;|-]+", bare) else r"\s*[,;]\s*"
    words = list(filter(None, re.split(separators, bare)))
    if words and all(word in NAMED_PATTERNS for word in words):
        return [NAMED_PATTERNS[word] for word in words]
    plain = (word for word in words if word.replace("-", "").isalpha())
    for meant in (name for word in plain for name in get_close_matches(word, NAMED_PATTERNS, 1, 0.8)):
        raise InvalidInput(
            f"STEPLENS_MASK_PATTERNS: did you mean {meant!r} in {pattern!r}? Give several patterns as a JSON array. "
            f"To mask this very text, write (?:{pattern})"
        )
    if _LIST_AS_CLASS.fullmatch(pattern):
        raise InvalidInput(f"STEPLENS_MASK_PATTERNS: {pattern!r} would mask single letters; write it as a JSON array")
    return [pattern]


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InvalidInput(f"STEPLENS_MASK_PATTERNS: {pattern!r} is not a regular expression: {error}") from None
