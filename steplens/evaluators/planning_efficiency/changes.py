"""Checks on calls that change something, where a wrong step costs more than time."""

import re
from collections.abc import Sequence

from steplens.evaluators.calls import makes_good
from steplens.evaluators.findings import Finding
from steplens.evaluators.reactions import REFUSAL, agrees
from steplens.evaluators.text import MAX_CHARACTERS, cached, looks_english, name_words, quote, stem, stems
from steplens.evaluators.tool_names import verb_of
from steplens.schemas.session import Interaction

_CONSENT = r"(?:confirm(?:ation)?|approval|consent|permission)"
_CONSENT_RULE = re.compile(
    rf"\b(?:(?:ask|obtain|get|seek|require|wait|without)\w*\b[^.\n]{{0,60}}\b{_CONSENT}|confirm with the)\b", re.I
)
_ANY_CHANGE = frozenset(map(stem, ("action", "change", "modify", "update", "write", "anything", "irreversible")))
_UNVERIFIED = Finding(0.88, "It changes state. Nothing is amiss, but whether it is the right change cannot be checked.")


class Changes:
    def __init__(self) -> None:
        self._reply: Interaction | None = None
        self._unread: list[str] = []
        self._refused: dict[str, str] = {}
        self._changed: dict[tuple[str, str], Interaction] = {}

    def hear(self, reply: Interaction) -> None:
        self._reply = reply
        self._unread.append(reply.output)

    def check(self, step: Interaction, failures: Sequence[Interaction]) -> list[Finding | None]:
        return [
            _UNVERIFIED,
            self._unconfirmed(step),
            self._after_refusing(step),
            self._changed_again(step),
            _despite_failure(step, failures),
        ]

    def _unconfirmed(self, step: Interaction) -> Finding | None:
        rule = next((r for r in _consent_rules(step.full_prompt) if _governs(r, step.tool_name)), None)
        if rule is None or not step.input or agrees(step.input) or not looks_english(step.input):
            return None
        reason = f"The instructions ask for the user's confirmation, and {step.tool_name} was called without it."
        # After a question, or history that we do not have, the user's words may be consent in other terms.
        never_asked = self._reply is None and not step.history
        return Finding(0.4 if never_asked else 0.6, reason, "unconfirmed_change", [quote(rule), quote(step.input)])

    def _after_refusing(self, step: Interaction) -> Finding | None:
        for reply in self._unread:
            if "not " in reply or "unable" in reply or "can't" in reply or "can’t" in reply:
                self._refused |= {stem(m[1].lower()): m[0] for m in REFUSAL.finditer(reply, 0, 5000)}
        self._unread.clear()
        refusal = self._refused.get(stem(verb_of(step.tool_name)))
        if refusal is None:
            return None
        return Finding(0.65, "The agent makes a kind of change that it had said it could not make.", None, [refusal])

    def _changed_again(self, step: Interaction) -> Finding | None:
        target = _target_of(step)
        if target is None or step.error:
            return None
        earlier, self._changed[step.tool_name, target] = self._changed.get((step.tool_name, target)), step
        if earlier is None:
            return None
        reason = f"{step.tool_name} was already applied to {quote(target)}; one call might have made both changes."
        return Finding(0.65, reason, None, [quote(earlier.action), quote(step.action)])


@cached
def _consent_rules(instructions: str) -> tuple[str, ...]:
    sentences = re.split(r"(?<=[.!?])\s|\n", instructions[:MAX_CHARACTERS])
    rules = (s.strip() for s in sentences if len(s) < 1000 and _CONSENT_RULE.search(s))
    return tuple(rule for rule in rules if _demands_consent(rule.lower()))[:20]


def _demands_consent(rule: str) -> bool:
    """ "Never act without confirmation" and "ask for confirmation" do; "act without it" and "do not ask" do not."""
    negated = re.search(r"\b(?:never|not|no need)\b|n['’]t\b", rule) is not None
    return negated == ("without" in rule)


def _governs(rule: str, tool_name: str) -> bool:
    return stem(verb_of(tool_name)) in stems(rule) or not _ANY_CHANGE.isdisjoint(stems(rule))


def _target_of(step: Interaction) -> str | None:
    """The first id among the arguments, which is as a rule the thing being changed."""
    if isinstance(step.arguments, dict):
        for name, value in step.arguments.items():
            if name_words(name)[-1:] == ("id",) and isinstance(value, str | int):
                return str(value)
    return None


def _despite_failure(step: Interaction, failures: Sequence[Interaction]) -> Finding | None:
    for failed in failures:
        seen = failed.turn == step.turn and failed.model_call != step.model_call
        if seen and failed.tool_name != step.tool_name and not makes_good(failed, step):
            reason = f"It changes state although {failed.tool_name} had failed and was not made good."
            return Finding(0.55, reason, None, [quote(failed.tool_response or failed.action)])
    return None
