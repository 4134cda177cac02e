"""Instruction Following: does each reply keep the instructions in force that a program can check?"""

from collections import deque
from collections.abc import Iterable, Iterator

from steplens.evaluators.claims import check_claims
from steplens.evaluators.instruction_following import conduct
from steplens.evaluators.instruction_following.grading import grade
from steplens.evaluators.instruction_following.grammar import (
    MAX_INSTRUCTIONS,
    NOTHING,
    Reading,
    read_request,
    read_system_prompt,
)
from steplens.evaluators.instruction_following.kinds import citations
from steplens.evaluators.instruction_following.passage import Passage
from steplens.evaluators.instruction_following.rules import Instruction
from steplens.evaluators.text import name_words, word_set
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction, Session

VERSION = 2

_CONTEXT = 12
_SEARCHING = word_set("search retrieve retriever retrieval rag kb knowledge docs documents wikipedia browse")
_BINDING_ON_ANY_REPLY = ("forbidden_content", "wrong_language")
"""Faults that a question back or a note on progress can have, though it is not the answer."""


def score(session: Session) -> Iterable[Score]:
    """One score for each Generation: the lower of how it keeps its instructions and how its claims are supported."""
    for own, claims in zip(_score_replies(session), check_claims(session), strict=True):
        lower = claims and claims.value is not None and own.value is not None and claims.value < own.value
        yield claims if claims and lower else own


class _Conversation:
    """What the user has asked for so far."""

    def __init__(self) -> None:
        self.turn: tuple[int, str] | None = None
        self.request = NOTHING
        self.standing: list[Instruction] = []
        self.overridden: set[str] = set()
        """Topics on which the user has lastingly replaced the system prompt."""
        self.context: deque[str] = deque(maxlen=_CONTEXT)
        """The latest texts that a reply may draw on, newest first."""
        self.used_tools = self.searched = False

    def advance(self, step: Interaction) -> None:
        if self.turn != (step.turn, step.input):
            if lasting := [instruction for instruction in self.request.instructions if instruction.standing]:
                self.standing = (_without(self.standing, _topics(lasting)) + lasting)[-MAX_INSTRUCTIONS:]
            if self.turn:
                self.context.appendleft(self.turn[1])
            self.turn, self.request = (step.turn, step.input), read_request(step.input)
            self.used_tools = self.searched = False
            if self.request is not NOTHING:
                self._lift(self.request)
        if step.type == "tool_use":
            self.used_tools = True
            self.searched |= not step.error and not _SEARCHING.isdisjoint(name_words(step.tool_name))
            self.context.appendleft(step.tool_response or "")

    def _lift(self, request: Reading) -> None:
        # A new language is meant to last even when the user does not say so.
        lifted = request.lifted | (_topics(request.instructions) & {"language"})
        self.standing = [] if request.resets else _without(self.standing, lifted)
        self.overridden |= lifted

    def in_force(self, step: Interaction) -> list[Instruction]:
        """The system prompt's instructions, then the standing ones, then the request's; later ones override."""
        instructions = _without(read_system_prompt(step.full_prompt).instructions, self.overridden)
        for later in (self.standing, self.request.instructions):
            if later:
                instructions = _without(instructions, _topics(later)) + later
        return [each for each in instructions if self._binds(each)]

    def _binds(self, instruction: Instruction) -> bool:
        if instruction.topic == citations.TOPIC:  # a greeting or a confirmation has nothing to cite
            return self.searched or instruction in self.request.instructions
        return not (self.used_tools and instruction.may_concern_tools)


def _topics(instructions: list[Instruction]) -> set[str]:
    return {instruction.topic for instruction in instructions}


def _without(instructions: list[Instruction], topics: set[str]) -> list[Instruction]:
    return [instruction for instruction in instructions if instruction.topic not in topics]


def _score_replies(session: Session) -> Iterator[Score]:
    conversation = _Conversation()
    steps = session.interactions
    for position, step in enumerate(steps, 1):
        conversation.advance(step)
        if step.type == "generation":
            interim = position < len(steps) and conversation.turn == (steps[position].turn, steps[position].input)
            yield _score_reply(step, conversation, interim)
            conversation.context.appendleft(step.output)


def _score_reply(step: Interaction, conversation: _Conversation, interim: bool) -> Score:
    """An interim reply is followed by more work on the same request, so it is not yet the answer."""
    reply = Passage.of_reply(step.output, step.input)
    if not step.input and not step.full_prompt:
        return Score(state="not_applicable", reason="Neither the request nor the instructions were captured.")
    if not reply.text:
        if interim or not step.input or (step.output_tokens or 0) > 5:
            return Score(
                state="not_applicable", reason="The model's text was not captured, or it only went on working."
            )
        return Score(0.1, "The reply is empty.", "empty_reply")
    if fault := conduct.cut_off(reply):
        return fault
    instructions = conversation.in_force(step)
    if instructions and (interim or conduct.asks_back(reply)):
        instructions = [each for each in instructions if each.fault in _BINDING_ON_ANY_REPLY]
    if declined := conduct.refusal(step, reply, conversation.used_tools):
        return declined
    # After tool calls, how much of the request a reply echoes says nothing about it.
    graded = grade(reply, instructions, conversation.request, 1 if conversation.used_tools else conduct.coverage(step))
    if graded.fault or interim or conversation.request.instructions:
        return graded
    astray = conduct.off_subject(step, conversation.context)
    return astray if astray and not conduct.asks_back(reply) else graded
