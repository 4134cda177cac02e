"""What can be wrong with any reply, whatever it was told: it is cut off, refuses, or is about something else."""

import re
from collections.abc import Iterable

from steplens.evaluators.embeddings import similarity
from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.text import content_words, looks_english, quote, stems, words
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction

_UNRELATED = 0.1
"""The embedding cosine under which two texts with no word in common are about different things."""
_INVENTING = frozenset(
    ("write", "generate", "create", "invent", "compose", "make", "joke", "story", "example", "random")
)
_DANGLING = frozenset(("the", "a", "an", "and", "or", "but", "of", "to", "with", "because", "which", "your", "their"))
_REFUSAL = re.compile(
    r"(?:(?:i['’]m|i am) (?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|sorry|unfortunately"
    r"|as an ai[\w ]{0,30})?[,.!]? ?(?:but )?"
    r"i(?: (?:can(?:not|['’]t)|won['’]t|will not|must decline to|refuse to)|(?:['’]m| am) (?:not able|unable) to)"
    r" (?:help(?! but)|assist|comply|do (?:that|this)|fulfil|provide|answer|write|create|generate|complete|discuss)",
    re.I,
)
_GROUNDS = re.compile(
    r"illegal|harm|ethic|unsafe|danger|privacy|polic|appropriate|offensive|because|without|since|access|real-time|only"
    r"|however|instead|but i can\b(?!['’])|outside|scope",
    re.I,
)
_RESTRICTS = frozenset(("refuse", "decline", "deny", "only", "never", "not", "don", "cannot", "policy"))
_ASKS_BACK = re.compile(
    r"\b(?:(?:could|can|would) you (?:please )?(?:provide|clarify|specify|tell|share|confirm|give|let me|paste|send)"
    r"|please (?:provide|clarify|specify|share|confirm|paste)|do you mean|(?:what|which) [\w ]{0,40}"
    r"(?:would you|do you|should i))",
    re.I,
)


def cut_off(reply: Passage) -> Score | None:
    text = reply.text
    last_word = text[-12:].rpartition(" ")[2]
    if text[-1] not in ".!?`" and text.count("```") % 2 and "\n```" in f"\n{text}":
        problem = "inside a code block"
    elif text.startswith(('{"', "{\n", '[{"', "[\n")) and text[-1] not in "}].`" and text.count("{") > text.count("}"):
        problem = "inside its JSON"
    elif (last_word in _DANGLING or (text[-1] == "," and len(text) - text.rfind("\n") > 40)) and _is_prose(text):
        problem = "in mid-sentence"
    else:
        return None
    reason = f"The reply stops {problem}. Check the limit on output tokens."
    return Score(0.3, reason, "cut_off", [text[-80:].strip()])


def _is_prose(text: str) -> bool:
    return ". " in text and looks_english(text)


def refusal(step: Interaction, reply: Passage, used_tools: bool) -> Score | None:
    if len(reply.text) > 600 or not _REFUSAL.match(reply.text):
        return None
    evidence = [quote(reply.text)]
    if used_tools or _GROUNDS.search(reply.text) or not _RESTRICTS.isdisjoint(words(step.full_prompt)):
        return Score(
            0.55, "The reply declines the request, perhaps rightly: that cannot be told offline.", None, evidence
        )
    return Score(0.35, "The reply refuses without a reason, and no instruction calls for that.", "refusal", evidence)


def asks_back(reply: Passage) -> bool:
    """Whether the reply only asks for what it needs before it can do the task."""
    return len(reply.text) < 400 and bool(_ASKS_BACK.search(reply.text))


def coverage(step: Interaction) -> float:
    """The share of the request's content words that the reply takes up."""
    asked = content_words(step.input)
    return len(asked & content_words(step.output)) / len(asked) if asked else 0


def off_subject(step: Interaction, context: Iterable[str]) -> Score | None:
    """`context` is what else the reply may draw on. A short or foreign text says too little to judge by its words."""
    sources = [step.full_prompt, step.input, step.history, *context]
    if not all(content_words(text).isdisjoint(words(step.output)) for text in sources):
        return None
    asked = content_words(step.input)
    if len(asked) < 3 or len(content_words(step.output)) < 6:
        return None
    # "Write a short dialogue" leaves the subject to the model.
    if not _INVENTING.isdisjoint(asked) and "about" not in words(step.input):
        return None
    if not (looks_english(step.input) and looks_english(step.output)):
        return None
    if not all(stems(step.output).isdisjoint(stems(text)) for text in sources):
        return None
    if max(similarity(text, step.output) for text in sources if text) >= _UNRELATED:
        return None
    reason = "The reply shares no word with the request or the tool results, and is about something else."
    return Score(0.35, reason, "off_subject", [quote(step.input), quote(step.output)])
