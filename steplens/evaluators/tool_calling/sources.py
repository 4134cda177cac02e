"""Everything that the agent had been told before a call: where a value can come from."""

import re

from steplens.evaluators.calls import argument_values
from steplens.evaluators.known import Index, Known
from steplens.evaluators.text import numbers, readable, stems
from steplens.schemas.session import Interaction

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}")
VERSION_NUMBER = re.compile(r"(?<![\d.])\d{1,4}(?:\.\d{1,5}){2,3}(?!\.?\d)")
"""Also an IPv4 address."""
_DIGITS = re.compile(r"\d+")
_SPACED_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){6,20}")
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]{2,12})?")
_BRIEF = 5_000
# A secret with no prefix is masked only where its surroundings give it away, so its copies can differ.
PARTLY_MASKED = re.compile(r"(?:(?i:bearer|basic) |:)MASKED[0-9A-F]{10}|(?<![\w.-])MASKED[0-9A-F]{26}")
PHONE_DIGITS = 7


def digit_runs(text: str) -> list[str]:
    return _DIGITS.findall(text)


def _exact_forms(text: str) -> list[str]:
    """E-mail addresses, runs of digits, and the end of each number that is written in groups."""
    text = readable(text)
    grouped = ["".join(digit_runs(number))[-PHONE_DIGITS:] for number in _SPACED_DIGITS.findall(text)]
    return [*digit_runs(text), *grouped, *(EMAIL.findall(text.lower()) if "@" in text else ())]


class Sources(Known):
    def __init__(self) -> None:
        super().__init__()
        self.stems = Index(self.texts, stems)
        self.numbers = Index(self.texts, numbers)
        self.exact = Index(self.texts, _exact_forms)
        self.versions = Index(self.texts, VERSION_NUMBER.findall)
        self.marks = Index(self.texts, lambda text: ["masked"] if PARTLY_MASKED.search(text) else [])
        self.requests: list[str] = []
        self.last_reply = self.last_result = ""

    def begin(self, step: Interaction) -> None:
        """Take in what the agent saw before this step."""
        if not self.requests or self.requests[-1] != step.input:
            self.requests.append(step.input)
        self.add(step.input, step.full_prompt, step.history)
        for extra in step.steps:
            self.add(extra.value)

    def finish(self, step: Interaction) -> None:
        """Take in what the step brought. A plan is no source: that is where a model invents its values."""
        if step.type == "generation":
            self.last_reply = step.output
            self.add(step.output)
        elif step.tool_response is None:
            self.has_gap = True
        else:
            result = step.tool_response
            self.last_result = result or self.last_result
            if step.error:
                # "No user u_17" does not make u_17 a known value.
                for value in argument_values(step.arguments):
                    result = result.replace(value, " ") if len(value) > 2 else result
            self.add(result)

    def few_numbers(self, most: int) -> frozenset[float] | None:
        """Every number so far outside dates, unless there are more than `most`."""
        if len(self.texts) > 2 * most or max(map(len, self.texts), default=0) > _BRIEF:
            return None
        found = frozenset().union(*(numbers(_DATE.sub(" ", text)) for text in self.texts))
        return found if len(found) <= most else None

    @property
    def complete(self) -> bool:
        """Whether the request and all else that the agent saw can be read, so that a value found nowhere is made up."""
        return self.is_complete() and bool(self.requests[-1])
