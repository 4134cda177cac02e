"""Compares a call with the plan stated for it, and with the order that its inputs need."""

import re
from collections.abc import Sequence

from steplens.evaluators.calls import argument_values
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import cached, content_words, name_words, quote, stem, stems, words
from steplens.evaluators.tool_names import WRITE_VERBS, effect_of, own_name, subject_of, verb_of
from steplens.schemas.session import Interaction

_NEARBY = 8
_INTENTION = re.compile(
    r"\b(?:i['’]ll|i will|i(?:['’]m| am) going to|i (?:need to|should)|let me|let['’]s)\s((?:[^.!?\n]|\.\w){1,300})",
    re.I,
)
_LEAD_IN = frozenset(("now", "first", "just", "go", "ahead", "and", "quickly", "try", "to", "also", "then"))
_LOOKING = frozenset(("check", "look", "search", "find", "fetch", "read", "retrieve", "review", "verify", "list"))
_DESTRUCTIVE = frozenset(("delete", "remove", "cancel", "drop", "revoke", "refund", "charge", "pay", "send"))
_IN_SEQUENCE = frozenset(("then", "once", "after", "afterwards", "before", "first", "finally"))
_PLACEHOLDER = re.compile(r"[$@]?\{+[\w. -]*(?:result|output)[\w. -]*\}+|<?\$?\w*(?:[_.]result|result_of_\w+)>?", re.I)


def check_plan(steps: Sequence[Interaction], position: int) -> Finding | None:
    """Faults a call that does something other than what its plan announces."""
    step = steps[position]
    plan = step.output[-2000:]
    intentions = _INTENTION.findall(plan) if "I" in plan or "et " in plan or "et'" in plan or "et’" in plan else None
    if not intentions:
        return None
    # A plan often covers several calls, so whatever a call nearby does is not left undone.
    nearby = [s for s in steps[max(0, position - _NEARBY) : position + _NEARBY] if s.turn == step.turn]
    covered = [s for s in nearby if s.model_call >= step.model_call]
    intention = intentions[-1]
    problem = _other_tool(step, intention, covered) or _other_action(step, intention)
    argument = None
    if not problem and (swapped := _other_value(step, intention, covered)):
        argument, problem = swapped
    if not problem:
        return None
    return Finding(0.35, problem, "plan_mismatch", [quote(intention), quote(step.action)], argument)


def _other_tool(step: Interaction, intention: str, covered: Sequence[Interaction]) -> str:
    if step.tool_name in step.output:
        return ""
    called, planned = {other.tool_name for other in covered}, stems(intention)
    describes_the_call = not subject_of(step.tool_name).isdisjoint(stems(step.output))
    for tool in step.tools:
        if tool.name not in called and len(name_words(tool.name)) > 1:
            named = re.search(rf"(?<!\w){re.escape(tool.name)}(?!\w)", intention) if tool.name in intention else None
            described = not describes_the_call and planned >= _name_stems(tool.name)
            if named or (described and effect_of(step.tool_name) == "write"):
                return f"The plan is for {tool.name}, but the agent called {step.tool_name}."
    return ""


def _other_action(step: Interaction, intention: str) -> str:
    verb = verb_of(step.tool_name)
    if effect_of(step.tool_name) != "write" or stem(verb) in stems(step.output) | stems(step.input):
        return ""
    planned = next((word for word in words(intention) if word not in _LEAD_IN), "")
    only_looks = planned in _LOOKING and WRITE_VERBS.isdisjoint(words(intention)[1:])
    if only_looks or (
        planned in WRITE_VERBS and (planned in _DESTRUCTIVE) != (verb in _DESTRUCTIVE) and _offered(step, planned)
    ):
        return f"The plan is to {planned}, but {step.tool_name} does something else, and changes state."
    return ""


def _offered(step: Interaction, verb: str) -> bool:
    return any(verb_of(tool.name) == verb for tool in step.tools)


def _other_value(step: Interaction, intention: str, covered: Sequence[Interaction]) -> tuple[str, str] | None:
    """The plan names one id, and the call has another of the same shape."""
    planned = [word for word in content_words(intention) if len(word) >= 4 and not word.isalpha()]
    if not planned or not isinstance(step.arguments, dict):
        return None
    used = {word for other in covered for word in words(other.action[:2000])}
    unused = {_shape(word): word for word in sorted(planned) if word not in used}
    for name, value in step.arguments.items():
        if name_words(name)[-1:] in (("id",), ("number",)):
            for word in words(str(value)[:100]):
                if _shape(word) in unused and word not in words(step.output):
                    return name, f"The plan is about {unused[_shape(word)].upper()}, but {name} is {value}."
    return None


def _shape(word: str) -> str:
    return re.sub(r"\d", "0", re.sub(r"\D", "a", word))


def check_stop(step: Interaction, called: set[str]) -> Finding | None:
    """Notices a turn's last call leaving unused a tool that the request all but names."""
    asked = content_words(step.input) | {""}
    for tool in step.tools:
        if tool.name in called or verb_of(tool.name) not in asked:  # spares most requests the stemming
            continue
        if len(name := _name_stems(tool.name)) > 1 and name <= stems(step.input):
            reason = f"The agent stopped here, although the request seems to call for {tool.name} too."
            return Finding(0.65, reason, None, [quote(step.input, verb_of(tool.name))])
    return None


@cached
def _name_stems(tool_name: str) -> frozenset[str]:
    return stems(" ".join(name_words(own_name(tool_name))))


def check_order(steps: Sequence[Interaction], position: int) -> Finding | None:
    """Notices a call sent together with another, before the result that it depends on existed."""
    step = steps[position]
    if not position or steps[position - 1].model_call != step.model_call:
        return None
    siblings = [
        other.tool_name
        for other in steps[max(0, position - _NEARBY) : position]
        if other.model_call == step.model_call and other.tool_name != step.tool_name
    ]
    if not siblings:
        return None
    for value in argument_values(step.arguments):
        if len(value) < 100 and value not in step.input and _stands_for_a_result(value, siblings):
            reason = f"An argument stands in for a result that did not exist yet. Wait for {siblings[-1]} to return."
            return Finding(0.3, reason, "premature_call", [quote(step.action, value)])
    opens_the_turn = all(
        other.model_call == step.model_call or other.turn != step.turn
        for other in steps[max(0, position - _NEARBY) : position]
    )
    if opens_the_turn and _orders_steps(step.input):
        reason = f"The request puts its steps in order, but this call went out before {siblings[-1]} had returned."
        return Finding(0.75, reason, None, [quote(step.action)])
    if effect_of(step.tool_name) == "write" and any(effect_of(name) == "read" for name in siblings):
        reason = "The change went out together with a lookup, so it could not take the result into account."
        return Finding(0.8, reason, None, [quote(step.action)])
    return None


def _stands_for_a_result(value: str, siblings: Sequence[str]) -> bool:
    core = value.strip("$@{}<>() ").removesuffix(".result").removesuffix(".output")
    names_a_sibling = any(core == name or (core != value and name.endswith(core)) for name in siblings)
    return (len(core) > 2 and names_a_sibling and not value.isalpha()) or _PLACEHOLDER.fullmatch(value) is not None


@cached
def _orders_steps(request: str) -> bool:
    return not _IN_SEQUENCE.isdisjoint(words(request))
