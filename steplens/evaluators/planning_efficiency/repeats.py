"""Tells a needless repeat of a call from a retry, a poll, or a second look at something that may have changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from steplens.evaluators.calls import argument_values, call_key, is_transient
from steplens.evaluators.findings import Finding
from steplens.evaluators.reactions import asks_again
from steplens.evaluators.text import MAX_CHARACTERS, NUMBER_WORDS, quote, words
from steplens.evaluators.tool_names import effect_of, verb_of
from steplens.schemas.scores import Score
from steplens.schemas.session import Interaction

_VOLATILE = re.compile(
    r"""(?:(?:request|trace|correlation)[_ -]?id|timestamp|latency|elapsed|took|(?:retrieved|generated|fetched)_?at)"""
    r"""(?:_?ms)?["']?\s{0,2}[:=]\s{0,2}["']?[\w:.+-]{1,60}""",
    re.I,
)
_WAITING = re.compile(
    r"(?<![a-z])(?:pending|running|queued|processing|in.progress|waiting|starting|building|not.(?:yet|ready))\b", re.I
)
_ACKNOWLEDGEMENT = re.compile(r"\W*(?:(?:status|result|ok|done|success|true)\W*){0,3}", re.I)
_USER_LABEL = re.compile(r"""^(?:user|human|customer):|["']role["']: ?["']user""", re.I | re.M)
_PATIENCE = 3
"""Identical attempts that are reasonable while an error or a job may yet pass."""
_REWARDED_ATTEMPTS, _REWARDED_POLLS = 5, 30
"""The same, when the wait did pay off in the end."""


@dataclass(slots=True)
class _History:
    last: Interaction
    epoch: int
    attempts: int = 1
    """Calls in a row that brought nothing new, counting the first."""
    results: set[int] = field(default_factory=set)


class Repeats:
    def __init__(self, steps: Sequence[Interaction]) -> None:
        self._keys = [call_key(step) for step in steps]
        self._final = {(key, step.turn): step for key, step in zip(self._keys, steps, strict=True)}
        self._seen: dict[tuple[str, str, str], _History] = {}
        self._epoch = 0
        """Rises whenever a call may have changed what other calls return."""

    def check(self, step: Interaction, position: int) -> Finding | Score | None:
        """None for a call not made before, and a Score if there is no telling why it was made again."""
        key = self._keys[position]
        history = self._seen.get(key)
        found: Finding | Score | None = None
        if history is None:
            history = self._seen[key] = _History(step, self._epoch)
            # The steps before the first one exist only as its logged history.
            if not position and step.history and (earlier := _times_in_history(step)) > 1:
                history.attempts += earlier
                found = _same_result(step, history.attempts, pays_off=False)
        else:
            found = self._repeated(step, history, self._final[key, step.turn])
        if history.attempts == 1 and not step.error and effect_of(step.tool_name) != "read":
            self._epoch += 1
        history.last, history.epoch = step, self._epoch
        return found

    def _repeated(self, step: Interaction, history: _History, final: Interaction) -> Finding | Score:
        last, attempts = history.last, history.attempts + 1
        history.attempts = 1
        if last.error and not step.error:
            return Finding(1.0, "A retry after a failed call.")
        if verb_of(step.tool_name) in ("wait", "sleep"):
            history.attempts = attempts
            return Finding(1.0, "A pause between other calls.")
        if history.epoch != self._epoch:
            return Finding(0.95, "The same call again, after a step that may have changed its result.")
        if step.error and last.error:
            history.attempts = attempts
            return _failed_again(step, last, attempts, pays_off=not final.error)
        if step.turn != last.turn:
            history.results.clear()
            return _in_a_new_turn(step, last)
        if attempts <= _times_asked(step):
            history.attempts = attempts
            return Finding(0.9, "The same call again, as the request asks.")
        if effect_of(step.tool_name) == "write" and step.arguments and last.tool_response is not None:
            history.attempts = attempts
            reason = f"{step.tool_name} had already succeeded with these arguments, so the change may be made twice."
            return Finding(0.3 if attempts == 2 else 0.1, reason, "duplicate_change", [quote(step.action)])
        if step.model_call != last.model_call and (step.tool_response is None or last.tool_response is None):
            reason = "The call repeats an earlier one, but without their results a loop cannot be told from polling."
            return Score(state="not_applicable", reason=reason)
        history.results.add(_essence(last))
        if _essence(step) not in history.results:
            return Finding(0.7 if step.error else 0.95, "The same call again, with a new result.")
        history.attempts = attempts
        return _same_result(step, attempts, pays_off=_essence(final) not in history.results)


def _times_in_history(step: Interaction) -> int:
    """How often a lookup and its result stand in the logged history, since the user last spoke."""
    result = words(step.tool_response or "")[:50]
    if not result or step.error or effect_of(step.tool_name) != "read":
        return 0
    since_request = _USER_LABEL.split(step.history[-MAX_CHARACTERS:])[-1]
    values = {word for value in argument_values(step.arguments) for word in words(value[:200])}
    after_calls = (words(text) for text in since_request.split(step.tool_name)[1:][-_REWARDED_POLLS:])
    return sum(values.issubset(said) and f" {' '.join(result)} " in f" {' '.join(said)} " for said in after_calls)


def _times_asked(step: Interaction) -> float:
    """How often the user wants it done: "three times", or "add two" of something."""
    said = words(step.input)[:200]
    adds = verb_of(step.tool_name) in ("add", "create")
    counts = (
        float(word) if word.isascii() and word.isdigit() else NUMBER_WORDS.get(word, 1)
        for before, word, after in zip(("", *said), said, (*said[1:], ""), strict=False)
        if word == "twice" or after == "times" or (adds and before == verb_of(step.tool_name))
    )
    return max(counts, default=1)


def _essence(step: Interaction) -> int:
    """Equal for results that differ only in request ids and timings."""
    result = step.tool_response or ""
    return hash(result if len(result) > MAX_CHARACTERS else _VOLATILE.sub("", result))


def _failed_again(step: Interaction, last: Interaction, attempts: int, pays_off: bool) -> Finding:
    evidence = [quote(step.action), quote(step.tool_response or "")]
    allowed = _REWARDED_ATTEMPTS if pays_off else _PATIENCE if is_transient(last) else 2
    if attempts <= allowed:
        value = 0.8 if pays_off or is_transient(last) else 0.55
        return Finding(value, f"Attempt {attempts} at the same call failed too.", None, evidence)
    reason = f"The same call has now failed {attempts} times. Change the arguments or the tool, or stop and say so."
    value = 0.55 if step.turn != last.turn else max(0.1, 0.45 - 0.1 * (attempts - allowed))
    return Finding(value, reason, "futile_retry", evidence)


def _in_a_new_turn(step: Interaction, last: Interaction) -> Finding:
    if step.tool_response is None or _essence(step) != _essence(last) or asks_again(last.input, step.input):
        return Finding(0.9, "The same call again, for a new message from the user.")
    return Finding(0.8, "A new turn fetched a result that the agent already had.", None, [quote(step.action)])


def _same_result(step: Interaction, attempts: int, pays_off: bool) -> Finding:
    result = step.tool_response
    evidence = [quote(step.action), quote(result)] if result else [quote(step.action)]
    if result is not None and _may_be_waiting(step, result):
        if attempts <= (_REWARDED_POLLS if pays_off else _PATIENCE):
            return Finding(0.85 if pays_off else 0.65, "The same call again, while waiting for a change.")
    elif attempts == 2:
        reason = f"{step.tool_name} was already called with these arguments, and nothing has changed. Reuse its result."
        return Finding(0.35, reason, "repeated_call", evidence)
    reason = f"{step.tool_name} has been called {attempts} times with the same arguments and nothing new came of it."
    return Finding(max(0.05, 0.35 - 0.05 * attempts), reason, "loop", evidence)


def _may_be_waiting(step: Interaction, result: str) -> bool:
    """A job is under way, or an action such as scrolling is only acknowledged."""
    if len(result) <= 600 and _WAITING.search(result):
        return True
    return effect_of(step.tool_name) != "read" and len(result) < 40 and _ACKNOWLEDGEMENT.fullmatch(result) is not None
