"""Finds credentials by their look. One pass for literal prefixes rules out nearly all text, at memory speed."""

import re
from collections.abc import Callable, Iterator

from ahocorasick_rs import BytesAhoCorasick, MatchKind

MASK = "MASKED"
Digest = Callable[[bytes, int], str]
"""So many upper-case hex digits that stand for a secret."""

_LINE_BREAK = rb"(?:\s|\\++[nr])"
# JSON may escape a slash, and does so again at each level of nesting.
_BASE64 = rb"(?:[A-Za-z0-9+/=]|\\++/)"
_PEM_BODY = (
    rb"(?: BLOCK)?-----%(gap)s*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\\\n\"]{1,100}+%(gap)s++){0,4}+"
    rb"(%(char)s{16,}+(?:%(gap)s++%(char)s{16,}+)*+(?:(?:%(gap)s++%(char)s{1,15}+){1,2}+(?=%(gap)s*+-----END))?)"
) % {b"gap": _LINE_BREAK, b"char": _BASE64}
# Unlike `sk-learn-for-beginners`, a key has a known second part or a long unbroken run.
_AFTER_SK = rb"(?:(?:proj|ant|svcacct|admin|lf|or)-|(?=[\w-]{0,40}?[A-Za-z0-9]{16}))([\w-]{20,}+)"
_TOKEN = rb"(?=[\w.~+/-]{0,31}?\d|[\w.~+/-]{32})((?=[\w.~+/-]{16})[\w~+/-]++(?:\.[\w~+/-]++)*+=*+)"
# What lies between a name and its value, in text or in a protobuf attribute.
_ASSIGNED = rb"(?:[\\\"' ]{0,9}[=:][\\\"' ]{0,9}|(?s:\x12..?\x0a[\x80-\xff]?.))"
_NAMED_KEY = _ASSIGNED + rb"(?=[\w+/\\-]{0,80}?\d)((?:[\w+/-]|\\++/){32,}+=*+)"
# People leave `@`, `/`, `?` and `#` in passwords unescaped. What follows a port is a path, as is `/@name`.
_URL_PASSWORD = (
    rb"[\w.~%+-]{0,100}+:(?![$<{/]|\*+@|(?:\d{1,5}|(?i:port))[,;&/?\\])"
    rb"((?:[!#-+\-.0-;=?A-Z^_a-z~]|\\*+/(?!@)|@(?=[\w.!?#$%^*+-]*+@)){1,256}+)@[\w\[]"
)

# Each is a literal and what must follow it, with the secret as the group.
_PREFIXED = {
    ("sk-",): _AFTER_SK,
    ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"): rb"([A-Za-z0-9]{16,}+)",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "hf_", "gsk_", "xai-", "pplx-", "npm_", "r8_"): rb"([A-Za-z0-9]{30,}+)",
    ("slk_",): rb"([A-Za-z0-9]{48})",
    ("github_pat_", "lsv2_pt_", "lsv2_sk_", "pypi-AgE", "nvapi-", "AIza", "ya29."): rb"([\w-]{30,}+)",
    ("glpat-", "tvly-", "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"): rb"([\w-]{20,}+)",
    ("AKIA", "ASIA"): rb"([A-Z0-9]{16})(?![a-z])",
    ("SG.",): rb"([\w-]{22}\.[\w-]{43})",
    ("eyJ",): rb"([\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]*+)",
}
_NAMED = {
    ("secret_access_key", "SECRET_ACCESS_KEY", "ecretAccessKey"): _ASSIGNED + rb"([A-Za-z0-9+/]{40})",
    ("api_key", "api-key", "apikey", "apiKey", "ApiKey", "Api-Key", "API-Key", "API_KEY", "AccountKey"): _NAMED_KEY,
}
_NAMES = tuple(name for names in _NAMED for name in names)
_INTRODUCED = {
    ("Bearer", "bearer", "BEARER", "Basic"): rb"(?: |%20)" + _TOKEN,
    ("PRIVATE KEY",): _PEM_BODY,
    ("://",): _URL_PASSWORD,
}
_SHAPES = [
    (literal.encode(), re.compile(rest), table is _PREFIXED)
    for table in (_PREFIXED, _NAMED, _INTRODUCED)
    for literals, rest in table.items()
    for literal in literals
]
# The vectorised search takes at most 64 literals.
_LITERALS = BytesAhoCorasick([literal for literal, _, _ in _SHAPES], MatchKind.LeftmostFirst)
_WINDOW, _OVERLAP = 2**18, max(len(literal) for literal, _, _ in _SHAPES)

_WORD_START = rb"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-F]{2})"
_IN_TEXT = re.compile(_WORD_START)
# In protobuf a text follows its tag and its length, and the length can look like a letter.
_IN_PAYLOAD = re.compile(_WORD_START + rb"|(?<=[\x0a\x12\x1a\x2a\x3a\x80-\xff].)", re.DOTALL)
_LAYOUT = re.compile(rb"\s|\\+[nr]?")
_MASK_BYTES = MASK.encode()
_FEWEST_DIGITS, _MOST_DIGITS = 10, 250


def may_hold_credential(payload: bytes) -> bool:
    """Whether text, JSON or protobuf needs a closer look."""
    return next(_secrets(payload, _IN_PAYLOAD), None) is not None


def introduction(name: str) -> str:
    """What would stand before the value of this field in a text, if the field's name is that of a credential."""
    return next(f"{known}=" for known in _NAMES if name.endswith(known)) if name.endswith(_NAMES) else ""


def without_credentials(text: bytes, digest: Digest) -> bytes:
    """A mask keeps the key's prefix and length, so that it passes the checks that the key would."""
    parts, done = [], 0
    for start, end in _secrets(text, _IN_TEXT):
        # The same key has other line breaks in JSON than outside it.
        secret = _LAYOUT.sub(b"", text[start:end])
        digits = min(max(len(secret) - len(MASK), _FEWEST_DIGITS), _MOST_DIGITS)
        parts += [text[done:start], _MASK_BYTES, digest(secret, digits).encode()]
        done = end
    return b"".join([*parts, text[done:]]) if parts else text


def _secrets(data: bytes, word_start: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    done = 0
    for window in range(0, len(data), _WINDOW):
        for shape, start, end in _LITERALS.find_matches_as_indexes(data[window : window + _WINDOW + _OVERLAP]):
            _, rest, is_prefix = _SHAPES[shape]
            if window + start < done or (is_prefix and not word_start.match(data, window + start)):
                continue
            found = rest.match(data, window + end)
            # A key that is sent as a bearer token gets the mask that it has elsewhere.
            if found and (is_prefix or not _is_prefixed(data, found.start(1))):
                done = found.end(1)
                if not data.startswith(_MASK_BYTES, found.start(1)):
                    yield found.span(1)


def _is_prefixed(data: bytes, at: int) -> bool:
    for shape, start, end in _LITERALS.find_matches_as_indexes(data[at : at + _OVERLAP])[:1]:
        _, rest, is_prefix = _SHAPES[shape]
        if is_prefix and start == 0:
            return data.startswith(_MASK_BYTES, at + end) or rest.match(data, at + end) is not None
    return False
