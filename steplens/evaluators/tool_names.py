"""What names say about a tool call: what the tool does, and the kind of value that an argument holds."""

import re
from typing import Literal

from steplens.evaluators.text import STOP_WORDS, cached, name_words, stem, word_set

Effect = Literal["read", "write", "unknown"]
ToolKind = Literal["lookup", "action", "general", "internal"]
Role = Literal["query", "text", "identifier", "entity", "setting", "other"]

_NAMESPACE_END = re.compile(r"__|[./:]|(?:server|service|mcp)-|-(?=[^-]*[_A-Z])")
_READ_VERBS = word_set("""get list search find fetch read lookup look query retrieve check show view describe inspect
count calculate calc compute convert validate verify compare estimate translate summarize summarise analyze analyse
browse poll think is has can ls cat grep glob pwd display wait sleep""")
WRITE_VERBS = word_set("""create update delete remove cancel book reserve send post put patch write save store insert
modify change edit set pay charge refund purchase buy place submit issue schedule reschedule exchange return upgrade
downgrade enable disable activate deactivate suspend resume approve reject assign publish deploy merge commit push
upload rename move register subscribe unsubscribe reset revoke grant invite archive drop add append apply close
transfer withdraw deposit""")
_ONLY_WITH_AN_OBJECT = word_set("add set return")
_HANDOVER = word_set("agent agents human assistant operator")
_COMMANDS = word_set("""click press type scroll navigate open play pause start stop restart turn toggle switch lock
unlock mark log record notify remind reply forward share copy clear kill install sync wait sleep confirm make mute""")
_INTERNAL = word_set("""think thinking sequentialthinking thought thoughts reflect scratchpad todo todos handoff
delegate escalate human agent agents finish done final clarify ask respond""")
_GENERAL = word_set("""search web google bing duckduckgo tavily serper brave wikipedia wiki internet browser browse
lookup retriever retrieve retrieval rag knowledge kb docs doc documents document vector semantic query sql database db
calculator calculate calc cal math eval evaluate expression python code interpreter repl run execute exec bash shell
terminal command cmd http request url page webpage file files directory dir grep glob ls cat editor computer memory
add subtract multiply divide sum mul sub div mean median power round ceiling floor sqrt sin cos tan""")
FILLER = word_set("""get list find fetch read retrieve retrieves lookup look check show view tool tools function
functions api server mcp service default info information detail details data given based base specific specified
certain use using return returns result results json tell give want need help know provide like calculate compute""")
"""Words that say nothing about what a tool or a request is for."""

_QUERY = word_set("query queries q question questions search keyword keywords term terms")
_TEXT = word_set("""text body message messages msg content contents prompt description summary subject title code sql
expression exp expr formula equation function thought thoughts reasoning reason note notes comment command cmd script
input task instruction instructions answer response pattern regex html markdown patch diff str string caption label
path file filename directory dir folder url urls uri link selector statement justification explanation plan goal""")
_IDENTIFIER = word_set("id ids uuid guid sku email emails phone username password token iban ssn pin passcode apikey")
_NUMBERED = word_set("""order account phone case flight tracking card ticket invoice serial booking confirmation
reservation reference policy customer passport license api access promo coupon discount verification member""")
_ENTITY = word_set("""city cities town location locations loc destination origin address place name names customer
recipient recipients user person company author player team artist country hotel restaurant contact employee patient
attendee attendees participants assignee owner passenger passengers guest traveler traveller payee beneficiary""")
_SETTING = word_set("""limit page offset cursor k top topk results timeout precision decimals decimal places digits
round rounding seed depth retries format unit units language lang locale timezone tz zone sort mode model encoding
style size resolution quality lat latitude lon lng long longitude coordinates index tokens lines""")


def _parts(tool_name: str) -> list[str]:
    """The tool's own name, then those of its namespaces and servers."""
    return [part for part in reversed(_NAMESPACE_END.split(tool_name[:200])) if part] or [""]


def own_name(tool_name: str) -> str:
    """A tool's name without its server's or module's."""
    return _parts(tool_name)[0]


@cached
def verb_of(tool_name: str) -> str:
    """The first known verb of a tool's name, past any server's prefix."""
    for part in _parts(tool_name):
        named = name_words(part)
        for word in named:
            if word in _READ_VERBS or (word in WRITE_VERBS and (word != named[-1] or word not in _ONLY_WITH_AN_OBJECT)):
                return word
    return ""


def is_handover(tool_name: str) -> bool:
    """Whether a tool passes the conversation to a person or another agent."""
    return verb_of(tool_name) == "transfer" and not _HANDOVER.isdisjoint(name_words(tool_name))


@cached
def effect_of(tool_name: str) -> Effect:
    """Whether a tool only reads or changes something, as far as its name tells."""
    verb = verb_of(tool_name)
    if verb in _READ_VERBS or is_handover(tool_name):
        return "read"
    return "write" if verb else "unknown"


@cached
def subject_of(tool_name: str) -> frozenset[str]:
    """The stems of a tool's name, less its verb."""
    return frozenset(map(stem, set(name_words(tool_name)) - STOP_WORDS - {verb_of(tool_name)}))


@cached
def tool_kind(name: str) -> ToolKind:
    """`general` tools, such as web search or a shell, serve any subject. `internal` ones steer the agent itself."""
    parts = name_words(own_name(name)) or ("",)
    effect = effect_of(name)
    if parts[:2] == ("transfer", "to") or (parts[0] not in FILLER and not _INTERNAL.isdisjoint(parts[-2:])):
        return "internal"
    # In `book_search` and `order_exchange_check` the last verb is the true one.
    if (effect == "write" and effect_of(parts[-1]) != "read") or not _COMMANDS.isdisjoint(parts[:1]):
        return "action"
    own = [word for word in name_words(name) if word not in FILLER]
    return "general" if 2 * sum(word in _GENERAL for word in own) > len(own) or not own else "lookup"


@cached
def argument_role(name: str) -> Role:
    parts = [word.rstrip("0123456789") for word in name_words(name) if word not in ("list", "by")]
    *others, last = [word for word in parts if word] or [""]
    if last in _IDENTIFIER or (last in ("number", "no", "code", "key") and not _NUMBERED.isdisjoint(others)):
        return "identifier"
    if last in _QUERY or (last in _TEXT and not _QUERY.isdisjoint(others)):
        return "query"
    if (last in _TEXT and not (last == "code" and others)) or (last == "name" and not _TEXT.isdisjoint(others)):
        return "text"
    if last in _SETTING or (others and others[0] in _SETTING):
        return "setting"
    return "entity" if last in _ENTITY else "other"
