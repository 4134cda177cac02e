"""Decides which of a session's failed interactions the agent made good, whoever judged them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from steplens.evaluators.calls import argument_words, call_key, makes_good, same_goal
from steplens.evaluators.reactions import asks_again, pushes_back
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.scores import Scores
from steplens.schemas.session import Interaction

_HORIZON = 20
"""How many later calls are tried as the remedy for a failed one. An identical retry counts at any distance."""
_PLANNING, _RESULT = {"planning_efficiency"}, {"tool_completeness"}
_OWED_CALLS = ("unexecuted_call", "unfinished")


def first_unrecovered(
    steps: Sequence[Interaction], scores: Sequence[Scores], failed: dict[int, set[str]]
) -> int | None:
    """The first position in `failed` that stays failed. It maps each one to its failing properties."""
    session = _Recovery(steps, scores, failed)
    return next((position for position in failed if not session.recovered(position)), None)


class _Recovery:
    def __init__(self, steps: Sequence[Interaction], scores: Sequence[Scores], failed: dict[int, set[str]]) -> None:
        self._steps, self._scores, self._failed = steps, scores, failed
        self._turn_ends = {step.turn: position for position, step in enumerate(steps)}
        self._sound = [
            position
            for position, step in enumerate(steps)
            # A needless call still brings its result.
            if step.type == "tool_use" and not step.error and failed.get(position, _PLANNING) == _PLANNING
        ]

    @cached_property
    def _wasted(self) -> Counter[int]:
        return Counter(self._steps[position].turn for position in self._failed if self._is_waste(position))

    @cached_property
    def _last_sound(self) -> dict[tuple[str, str, str], int]:
        return {call_key(self._steps[position]): position for position in self._sound}

    @cached_property
    def _sound_by_tool(self) -> dict[str, list[int]]:
        by_tool: dict[str, list[int]] = defaultdict(list)
        for position in self._sound:
            by_tool[self._steps[position].tool_name].append(position)
        return by_tool

    def recovered(self, position: int) -> bool:
        step, properties = self._steps[position], self._failed[position]
        if step.type == "generation":
            return self._answered_again(position)
        if self._is_waste(position) and self._wasted[step.turn] > 1:
            return False  # a loop
        if not step.error and effect_of(step.tool_name) == "write" and properties != _RESULT:
            return False  # what is done stays done
        if properties == _PLANNING and not step.error:
            return self._ends_well(position)
        return (properties == _RESULT and not step.error and self._found_elsewhere(position)) or self._redone(position)

    def _is_waste(self, position: int) -> bool:
        """Poor planning that no later call can undo: a needless result, or a failure met again."""
        step = self._steps[position]
        if "planning_efficiency" not in self._failed[position]:
            return False
        earlier = self._steps[max(0, position - _HORIZON) : position]
        return not step.error or any(s.tool_name == step.tool_name and s.arguments == step.arguments for s in earlier)

    def _ends_well(self, position: int) -> bool:
        end = self._turn_ends[self._steps[position].turn]
        return end > position and end not in self._failed

    def _redone(self, position: int) -> bool:
        step = self._steps[position]
        if self._last_sound.get(call_key(step), -1) > position:
            return True
        later = _after(self._sound_by_tool[step.tool_name], position) + _after(self._sound, position)
        return any(makes_good(step, self._steps[other]) for other in later)

    def _found_elsewhere(self, position: int) -> bool:
        """A lookup that came to nothing is part of exploring, if another on the subject bore fruit in the same turn."""
        step, middle = self._steps[position], bisect_right(self._sound, position)
        nearby = (self._steps[other] for other in self._sound[max(0, middle - _HORIZON) : middle + _HORIZON])
        return self._ends_well(position) and any(
            same_goal(step, other)
            or (other.tool_name != step.tool_name and _is_search(step) and argument_words(step) & argument_words(other))
            for other in nearby
            if other.turn == step.turn
        )

    def _answered_again(self, position: int) -> bool:
        """The same turn went on to a good reply, or the user had it done over until it was good."""
        step = self._steps[position]
        end = self._turn_ends[step.turn]
        # A call that the reply only announced or spelt out is made good by making it.
        owes_a_call = any(score.fault in _OWED_CALLS for score in self._scores[position].values())
        for _ in range(_HORIZON):
            if end > position and end not in self._failed and self._steps[end].type == "generation":
                return True
            if end + 1 == len(self._steps):
                break
            following = self._steps[end + 1]
            makes_the_call = owes_a_call and following.type == "tool_use"
            if not (makes_the_call or pushes_back(following.input) or asks_again(step.input, following.input)):
                break
            end = self._turn_ends[following.turn]
        return False


def _after(positions: list[int], position: int) -> list[int]:
    start = bisect_right(positions, position)
    return positions[start : start + _HORIZON]


def _is_search(step: Interaction) -> bool:
    return verb_of(step.tool_name) in ("search", "find", "query", "retrieve")
