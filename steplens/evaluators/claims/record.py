"""What the agent had been told and had done by the time of a reply."""

import math

from steplens.evaluators.calls import OpenFailures
from steplens.evaluators.text import MAX_CHARACTERS, numbers, words
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.session import Interaction


class Record:
    """Texts are split only when a reply makes a claim, and then once each."""

    def __init__(self) -> None:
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
        self._lacks_a_result = self._overflowed = False
        self._texts: list[str] = []
        self._turn = -1
        self._known: set[str] = set()
        self._without_words: list[str] = []
        self._without_numbers: list[str] = []
        self._words: set[str] = set()
        self._numbers: set[float] = set()

    def add(self, step: Interaction) -> None:
        if step.turn != self._turn:
            self._turn, self.turn_calls, self.failures = step.turn, [], OpenFailures()
            self.requests.append(step.input)
        self.request = step.input
        self._texts += (step.full_prompt, step.input)
        if step.history:
            self.histories.append(step.history)
            self._texts.append(step.history)
        if step.steps:
            self._texts += (logged.value for logged in step.steps)
        if step.type == "tool_use":
            self.turn_calls.append(step)
            self.failures.add(step)
            self.has_results |= step.tool_response is not None
            if not step.error and effect_of(step.tool_name) != "read":
                self.deeds.add(verb_of(step.tool_name))
            self._lacks_a_result |= step.tool_response is None and not step.error
            self._texts += (step.action, step.tool_response or "")

    def add_reply(self, reply: Interaction) -> None:
        """A claim is judged where it is first made, and not each time that it is repeated."""
        self.replies.add(reply.output)
        self._texts.append(reply.output)

    def _catch_up(self) -> None:
        new = set(self._texts) - self._known
        self._texts.clear()
        self._known |= new
        self._without_words += new
        self._without_numbers += new
        self._overflowed |= max(map(len, new), default=0) > MAX_CHARACTERS

    def is_complete(self) -> bool:
        """False once a result is missing, or a text too long to read in full: anything could have been in it."""
        self._catch_up()
        return not (self._lacks_a_result or self._overflowed)

    def words(self) -> set[str]:
        self._catch_up()
        while self._without_words:
            self._words.update(words(self._without_words.pop()))
        return self._words

    def numbers(self) -> set[float]:
        """Every number so far, and what it may be rounded to."""
        self._catch_up()
        while self._without_numbers:
            for number in numbers(self._without_numbers.pop()):
                self._numbers.add(number)
                if number % 1:
                    self._numbers.update(round(number + 1e-9, places) for places in range(7))
                    self._numbers.add(math.floor(number))
                elif number >= 100_000:
                    self._numbers.add(number % 10_000)  # "the card ending in 1234"
        return self._numbers
