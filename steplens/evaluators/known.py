"""The texts that an agent has seen so far, and what can be found in them."""

import re
from collections.abc import Callable, Hashable, Iterable

from steplens.evaluators.text import MAX_CHARACTERS, words

_ATTACHMENT = re.compile(r"\[(?:input_)?(?:image|audio|file|document|video|blob|uri)\w*\]")


class Index:
    """What `extract` finds in a growing list of texts. A text is read once, and only when an answer needs it."""

    def __init__(self, texts: list[str], extract: Callable[[str], Iterable[Hashable]]) -> None:
        self._texts, self._extract = texts, extract
        self._found: set[Hashable] = set()
        self._read = 0

    def __contains__(self, item: Hashable) -> bool:
        while item not in self._found and self._read < len(self._texts):
            self._found.update(self._extract(self._texts[self._read]))
            self._read += 1
        return item in self._found


class Known:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.words = Index(self.texts, words)
        self.has_gap = False
        """The agent saw something that cannot be read here."""
        self._seen = {""}
        self._checked = 0

    def add(self, *texts: str) -> None:
        for text in texts:
            if text not in self._seen:
                self._seen.add(text)
                self.texts.append(text)

    def is_complete(self) -> bool:
        """False once a result is missing, or a text is too long or has an attachment: anything could be in it."""
        for text in self.texts[self._checked :]:
            self.has_gap = self.has_gap or len(text) > MAX_CHARACTERS or _has_attachment(text)
        self._checked = len(self.texts)
        return not self.has_gap


def _has_attachment(text: str) -> bool:
    return ";base64," in text or _ATTACHMENT.search(text) is not None
