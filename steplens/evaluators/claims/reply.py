"""The parts of a reply that are said to the user."""

import re

from steplens.evaluators.text import cached

_LONGEST = 20_000
_REASONING = re.compile(r"<(think|thinking|reasoning|scratchpad)>.*?(</\1>|\Z)", re.S)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_MARKED_ANSWER = re.compile(
    r"(?:<(?:final_)?answer>([^<]{1,150})</\w+>|\b(?:final )?answer\**:\**[ \t]([^\n]{1,150})"
    r"|\\boxed\{([^{}]{1,150})\})\W*\Z",
    re.I,
)


def spoken(reply: str) -> str:
    """The reply without its reasoning and code blocks. Of a very long one, only the two ends."""
    if len(reply) > _LONGEST:
        reply = f"{reply[: _LONGEST // 2].rpartition(' ')[0]}\n{reply[-_LONGEST // 2 :].partition(' ')[2]}"
    if "<" in reply:
        # A tag that is never closed is only mentioned, unless the reply opens with it.
        reply = _REASONING.sub(lambda block: " " if block[2] or not block.start() else block[0], reply)
    return _CODE.sub(" ", reply) if "```" in reply else reply


@cached
def short_answer(text: str) -> str:
    """A brief final answer that the reply sets apart, or nothing."""
    ending = text[-200:]
    marked = _MARKED_ANSWER.search(ending) if "nswer" in ending or "NSWER" in ending or "boxed" in ending else None
    return (marked[1] or marked[2] or marked[3]).strip() if marked else ""
