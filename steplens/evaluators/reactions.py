"""Moves in a conversation: refusing, agreeing, objecting, asking again. Only the last is seen in any language."""

import re

from steplens.evaluators.text import cached, content_words, word_set

REFUSAL = re.compile(
    r"\b(?:cannot|can['’]t|unable to|not (?:able|allowed|permitted|possible) to|not eligible for) (?:be |an? )?(\w+)",
    re.I,
)
"""The agent says that something cannot be done; the group is what."""

_OPENING = 300
_REJECTION = re.compile(
    r"\b(?:(?:that|this|it)(?:['’]s| is| was) (?:still )?(?:wrong|incorrect|not (?:right|correct|true|what i))"
    r"|not what i (?:asked|said|meant|want)|you(?:['’]re| are) (?:wrong|not listening)"
    r"|you (?:forgot|ignored|missed|misunderstood|made (?:a mistake|that up))"
    r"|you (?:didn['’]t|did not|haven['’]t|have not|never) (?:answer|do|include|follow))"
)
_FRICTION = re.compile(
    r"\b(?:i (?:already|just) (?:said|told|gave|provided|asked)|i (?:said|meant|asked for|told you)\b"
    r"|as i (?:said|ment)|actually, i (?:was|wanted)"
    r"|misunderstanding|mix-?up|some confusion|(?:a|some) mistake|(?:did|does)(?:n['’]t| not) (?:work|help|seem right)"
    r"|still (?:not|no|isn['’]t|doesn['’]t|can['’]t|broken|fail)|are you sure|try again|(?:check|look) again)"
)
_CUES = word_set("""wrong incorrect right correct true asked said meant want wanted listening forgot ignored missed
misunderstood mistake made answer include follow told gave provided already mentioned misunderstanding mix mixup
confusion work help actually still sure try check look""")
_AGREEMENT = re.compile(
    r"\b(?:yes|yeah|yep|sure|ok|okay|confirm\w*|go ahead|proceed|do it|please do|approved?|agreed?|correct"
    r"|(?:sounds|looks) (?:good|great|fine|right)|that works|let['’]s (?:do|go))\b",
    re.I,
)


@cached
def rejects(message: str) -> bool:
    """The user says outright that the reply was wrong."""
    return not _CUES.isdisjoint(content_words(message)) and _REJECTION.search(message[:_OPENING].lower()) is not None


@cached
def pushes_back(message: str) -> bool:
    """The user corrects the agent, doubts it, or has to say something again."""
    if _CUES.isdisjoint(content_words(message)):
        return message[:3].lower() in ("no,", "no ", "no.") and "not " in message[:80]
    return rejects(message) or _FRICTION.search(message[:_OPENING].lower()) is not None


def asks_again(request: str, message: str) -> bool:
    """The message is the earlier request over again."""
    before, after = content_words(request), content_words(message)
    return len(before) >= 2 and len(before & after) >= 0.8 * max(len(before), len(after))


def agrees(message: str) -> bool:
    return _AGREEMENT.search(message, 0, 2000) is not None
