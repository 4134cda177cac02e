"""One call and its surroundings, as the checks see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from steplens.evaluators.calls import argument_text
from steplens.evaluators.tool_calling.sources import Sources
from steplens.evaluators.tool_calling.toolbox import Definition, Toolbox
from steplens.schemas.session import Interaction

NEARBY = 12
"""How many neighbouring calls a check may look at, which keeps scoring linear in a session's length."""


@dataclass
class Context:
    call: Interaction
    arguments: dict[str, Any]
    tool: Definition
    toolbox: Toolbox
    sources: Sources
    steps: list[Interaction]
    position: int

    def neighbours(self) -> list[Interaction]:
        """The nearby calls that serve the same request, this one among them."""
        nearby = self.steps[max(0, self.position - NEARBY) : self.position + NEARBY]
        return [step for step in nearby if step.type == "tool_use" and step.turn == self.call.turn]

    @cached_property
    def values_of_turn(self) -> str:
        """The argument values of those calls, as one text."""
        return " ".join(filter(None, (argument_text(step.arguments) for step in self.neighbours())))
