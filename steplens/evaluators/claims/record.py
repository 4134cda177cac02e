"""What the agent had been told and had done by the time of a reply."""

import math
from collections.abc import Iterator

from steplens.evaluators.calls import OpenFailures
from steplens.evaluators.known import Index, Known
from steplens.evaluators.text import numbers
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.session import Interaction


class Record(Known):
    def __init__(self) -> None:
        super().__init__()
        self.numbers = Index(self.texts, _with_roundings)
        self.turn_calls: list[Interaction] = []
        self.failures = OpenFailures()
        """Of the current turn."""
        self.request = ""
        self.requests: list[str] = []
        self.replies: set[str] = set()
        self.deeds: set[str] = set()
        """The verbs of the calls that may have changed something; an empty one for a tool with no known verb."""
        self.has_results = False
        self.histories: list[str] = []
        self._turn = -1

    def add_step(self, step: Interaction) -> None:
        if step.turn != self._turn:
            self._turn, self.turn_calls, self.failures = step.turn, [], OpenFailures()
            self.requests.append(step.input)
        self.request = step.input
        self.add(step.input, step.full_prompt, step.history)
        if step.history:
            self.histories.append(step.history)
        for extra in step.steps:
            self.add(extra.value)
        if step.type == "tool_use":
            self.turn_calls.append(step)
            self.failures.add(step)
            self.has_results |= step.tool_response is not None
            if not step.error and effect_of(step.tool_name) != "read":
                self.deeds.add(verb_of(step.tool_name))
            self.has_gap |= step.tool_response is None and not step.error
            self.add(step.action, step.tool_response or "")

    def add_reply(self, reply: Interaction) -> None:
        """A claim is judged where it is first made, and not each time that it is repeated."""
        self.replies.add(reply.output)
        self.add(reply.output)


def _with_roundings(text: str) -> Iterator[float]:
    """Each number of a text, and what it may be shortened to."""
    for number in numbers(text):
        yield number
        if number % 1:
            yield from (round(number + 1e-9, places) for places in range(7))
            yield math.floor(number)
        elif number >= 100_000:
            yield number % 10_000  # "the card ending in 1234"
