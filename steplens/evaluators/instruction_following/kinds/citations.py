"""Replies that must say where their facts come from."""

import re
from collections.abc import Iterator

from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.rules import UNDECIDED, Found, Instruction, Miss, rule, unless

TOPIC = "sources"
_CITATION = re.compile(
    r"https?://|\w\.[a-z]{2,4}\b|[\[【][^\]】\n]{1,100}[\]】]|\([^()\n]{2,100}\)|[¹²³§]|[\"“*_][^\"“”*_\n]{4,100}[\"”*_]"
    r"|\b(?:sources?|references?|according to|per (?:the|our)|based on|says|states|reports|notes|credits|via|see"
    r"|wikipedia|section|page|chapter|article|doc(?:ument)?s?|quellen?|laut|selon|fuentes?|según)\b|来源|出典|\b[a-z]{2,8}[-_]\d",
    re.I,
)
_NOTHING_FOUND = re.compile(r"(?:n[o'’]t|unable to) (?:\w+ )?(?:find|know|answer)|\bno (?:information|results?)", re.I)


def _cites(reply: Passage) -> Miss | None:
    if _NOTHING_FOUND.search(reply.text):
        return UNDECIDED
    return unless(_CITATION.search(reply.text), "names no source", reply.text[:80])


@rule("cite citing", r"\bcit(?:e|ing) (?:\w+ ){0,3}(?:sources?|references|documents?|passages?|urls?)\b")
@rule(
    "sources source citations citation",
    r"\b(?:include|provide|give|add|list|name|with) (?:(?:your|the|an?|inline) )?(?:sources|citations?|source(?=[.,]|$"
    r"| (?:of|for|url|link)))\b",
)
def _cite_sources(found: Found) -> Iterator[Instruction]:
    # "List the sources of vitamin C" asks for something else.
    if found.clause.system or not found.after.startswith((" of", " for")):
        yield Instruction("missing_content", TOPIC, _cites)
