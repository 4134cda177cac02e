"""Scores replies given as plain text."""

from steplens.evaluators.instruction_following import score
from tests.evaluators.transcripts import session


def scores_of(*turns, system=""):
    """Texts alternate between the user and the assistant; a dict is a message as it is."""
    messages = [{"role": "system", "content": system}] if system else []
    for turn in turns:
        role = "assistant" if messages and messages[-1]["role"] in ("user", "tool") else "user"
        messages.append(turn if isinstance(turn, dict) else {"role": role, "content": turn})
    return list(score(session(messages)))


def score_of(*turns, system=""):
    return scores_of(*turns, system=system)[-1]


def words(count):
    return " ".join(["tide"] * count) + "."


def sentences(count):
    return " ".join(["The tide is high."] * count)


def paragraphs(count, gap="\n\n"):
    return gap.join([sentences(2)] * count)


def bullets(count):
    return "\n".join(["- The tide is high"] * count)


def numbered(count):
    return "\n".join(f"{number}. The tide is high" for number in range(1, count + 1))
