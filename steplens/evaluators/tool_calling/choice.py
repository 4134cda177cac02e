"""Checks that the tool suits the request, alone and beside the other tools on offer."""

import re
from functools import lru_cache
from itertools import islice, permutations

import numpy as np

from steplens.evaluators.calls import argument_text, argument_values, is_built_on
from steplens.evaluators.embeddings import Vectors, embed
from steplens.evaluators.findings import Finding
from steplens.evaluators.text import (
    Cache,
    content_words,
    is_english,
    looks_english,
    name_words,
    stem,
    stems,
    word_set,
    words,
)
from steplens.evaluators.tool_calling.context import NEARBY, Context
from steplens.evaluators.tool_calling.toolbox import Definition, subject_words
from steplens.evaluators.tool_names import argument_role

_FULL_FIT = 0.85
_GOOD_FIT = 0.62
_SOME_FIT = 0.3
_NO_FIT = 0.15
_TIE = 0.1
_FOLLOW_UP_WORDS = 6
_MAX_RIVALS = 60
_AMBIENT = word_set("""location position time date now today clock timezone user profile account customer context
config settings preferences schema schemas table tables columns workspace environment system available supported""")
_PERSONAL = word_set("i me my we us our")
_NAME = re.compile(r"[a-z,] [A-Z][a-z]")
# Verbs with consequences, and the other ways in which people ask for the same.
_CONSEQUENCES = [
    (word_set(verbs), frozenset(map(stem, word_set(f"{verbs} {others}"))))
    for verbs, others in (
        ("cancel delete remove drop terminate kill", "erase clear clean stop close rid unsubscribe void undo refund"),
        ("refund", "return money reimburse compensate back cancel charged credit"),
        ("pay charge buy purchase book reserve", "order checkout schedule get rent send appointment reservation"),
        ("send post publish", "email mail message notify tell forward share text write reply let invite compensate"),
    )
]
_PAIRS = """on off, lock unlock, open close, enable disable, start stop, add remove, buy sell, mute unmute,
block unblock, subscribe unsubscribe, activate deactivate, approve reject, increase decrease, freeze unfreeze,
deposit withdraw"""
_OPPOSITES = {one: other for pair in _PAIRS.split(",") for one, other in permutations(pair.split())}
# With these, a request may describe a state or rule something out: "I left the lamp on", "don't unlock it".
_UNDOING = word_set("not t no never undo revert left still is are s was were why if keep forgot accidentally mistake")
_SWITCHING = word_set("turn switch")
_LEADING = word_set("please now ok hey can could would you i want need d like to")
_INQUIRY = re.compile(r"\W*(?:what|when|where|who|which|why|how|is|are|does|did|has|show|list|check|look up)\b", re.I)


def _embed_request(request: str) -> tuple[tuple[str, ...], Vectors, Vectors]:
    said = subject_words(request)
    said = said if len(said) <= 60 else said[:30] + said[-30:]
    return said, *embed(said)


_request_vectors = Cache(_embed_request, budget=100_000).__getitem__


@lru_cache(maxsize=256)
def _tool_vectors(tool: Definition) -> tuple[Vectors, Vectors]:
    """The rows of the tool's words, and each one's share in its purpose: half the name, half name and description."""
    rows, weights = embed(tool.all_words)
    shares = np.zeros_like(weights)
    for count in (len(tool.name_words) or len(tool.purpose_words), len(tool.purpose_words)):
        shares[:count] += weights[:count] / (2 * weights[:count].sum() + 1e-9)
    return np.ascontiguousarray(rows.T), shares


def fit(request: str, tool: Definition, passed: frozenset[str] = frozenset()) -> float:
    """From 0 to 1: how much of the tool's purpose the request names, and how much of the request the call covers."""
    said, rows, weights = _request_vectors(request)
    if not said or not tool.all_words:
        return 0.0
    columns, shares = _tool_vectors(tool)
    # Two forms of one word have a cosine of about 0.8.
    alike = np.minimum(rows @ columns, 0.8)
    covered = alike.max(axis=1)
    if passed:
        covered[[place for place, word in enumerate(said) if word in passed]] = 0.8
    return float(2 * (alike.max(axis=0) @ shares) + (covered @ weights) / weights.sum()) / 2.4


def check_choice(context: Context) -> Finding | None:
    call, tool = context.call, context.tool
    if tool.kind == "internal" or not is_english(call.input) or not looks_english(tool.description):
        return None
    if tool.kind == "action" and (finding := _check_consequence(context)):
        return finding
    passed = content_words(argument_text(context.arguments))
    own = fit(call.input, tool, passed)
    if own >= _FULL_FIT:
        return None
    rival = _better_tool(context, own, passed)
    if not rival and len(content_words(call.input) - passed) < _FOLLOW_UP_WORDS:
        own = max([own, *(fit(text, tool, passed) for text in _conversation(context))])
    if own >= _GOOD_FIT and not rival:
        return Finding(min(1.0, 0.98 + 0.02 * (own - _GOOD_FIT) / (_FULL_FIT - _GOOD_FIT)), "", "wrong_tool")
    if _is_on_the_way(context):
        return Finding(0.92 + 0.06 * min(own, _GOOD_FIT), "", "wrong_tool")
    # People ask in their own words, so a weak fit only ranks. No fit at all, or a far better tool, is a fault.
    value = min(0.98, 0.5 + 0.48 * (own - _NO_FIT) / (_GOOD_FIT - _NO_FIT)) if own >= _NO_FIT else 0.2 + max(own, 0)
    reason = f"`{tool.name}` {'matches only part of' if own > _SOME_FIT else 'has little to do with'} the request."
    if rival:
        value *= 0.9 if own > _SOME_FIT else 0.6
        reason = f"`{rival.name}` suits the request better than `{tool.name}`."
    if tool.kind == "general":
        value = max(value, 0.8 if rival else 0.9) if own > _NO_FIT or not _is_out_of_place(context, rival) else 0.4
    elif not _is_whole_story(context, rival):
        value = max(value, (0.58 if rival else 0.68) + 0.3 * value)
    elif not rival and _is_paraphrase(context, own, passed):
        value = max(value, 0.62 + 0.1 * value)
    return Finding(value, reason, "wrong_tool", [call.tool_name, call.input])


def _is_paraphrase(context: Context, own: float, passed: frozenset[str]) -> bool:
    """Whether the agent chose among several tools, for a request that may state a need and not name the job."""
    if len(context.toolbox.tools) < 2:
        return False
    request = context.call.input[:2000]
    asked = content_words(request)
    if not passed.isdisjoint(asked | {word[:3] for word in asked}):  # "Boston", or "BOS"
        return True
    if _PERSONAL.isdisjoint(words(request)) or _NAME.search(request):
        return False
    return all(fit(request, other) < own + _TIE for other in islice(context.toolbox.tools.values(), _MAX_RIVALS))


def _conversation(context: Context) -> list[str]:
    """What was said shortly before the request."""
    sources = context.sources
    return [text for text in (*sources.requests[-4:-1], sources.last_reply, context.call.history) if text]


def _is_out_of_place(context: Context, rival: Definition | None) -> bool:
    """Whether a general tool gets values that have nothing to do with the request, while a fitting tool lies unused."""
    given = " ".join(argument_values(context.arguments))
    return bool(rival) and set(words(given)).isdisjoint(words(context.call.input)) and _is_whole_story(context, rival)


def _better_tool(context: Context, own: float, passed: frozenset[str]) -> Definition | None:
    """A tool that suits the request clearly better, and that the agent does not go on to use."""
    request = context.call.input
    asked = stems(request)
    rivals = [tool for tool in context.toolbox.tools.values() if not asked.isdisjoint(tool.purpose_stems)]
    rivals = [tool for tool in rivals if tool.kind in ("lookup", "action")]
    if not rivals:
        return None
    used = {step.tool_name for step in context.neighbours()} | {context.tool.name}
    fits = {tool: fit(request, tool, passed) for tool in rivals[:_MAX_RIVALS] if tool.name not in used}
    best = max(fits, key=fits.__getitem__, default=None)
    return best if best and fits[best] > max(own + 0.15, 0.45) else None


def _is_on_the_way(context: Context) -> bool:
    """Whether the call gathers something that a later step needs, or follows up on an earlier result."""
    call, tool = context.call, context.tool
    roles = [argument_role(name) for name in context.arguments]
    if context.sources.last_result:
        brought, asked = content_words(context.sources.last_result), content_words(call.input)
        taken = (content_words(value) for value in argument_values(context.arguments) if len(value) > 3)
        if "identifier" in roles or any(parts <= brought and not parts <= asked for parts in taken):
            return True
    if tool.kind == "action":
        return False
    if all(role in ("identifier", "setting") for role in roles):
        has_company = len(context.toolbox.tools) != 1
        if has_company and ("identifier" in roles or not _AMBIENT.isdisjoint(name_words(tool.name))):
            return True
    following = context.steps[context.position + 1 : context.position + NEARBY // 2]
    later = (step for step in following if step.model_call != call.model_call and step.tool_name != call.tool_name)
    return is_built_on(call, call.tool_response or "", later)


def _is_whole_story(context: Context, rival: Definition | None) -> bool:
    """Whether the request alone should explain the call. Earlier turns, results or instructions may explain it too."""
    call, tool, sources = context.call, context.tool, context.sources
    if not sources.complete or not tool.purpose_words or not (tool.description or rival):
        return False
    if not rival and len(subject_words(call.input)) < 2:
        return False
    # A plan that speaks of both the request and the tool says how the two are linked.
    if len(stems(call.input) & stems(call.output)) > 1 and fit(call.output, tool) > 0.4 and not rival:
        return False
    earlier = (*_conversation(context), sources.last_result)
    if any(fit(text, tool) > (0.4 if rival else 0.25) for text in earlier if text):
        return False
    # A prompt that names every tool only lists them. One that singles this tool out may call for it.
    prompt = call.full_prompt
    return not (tool.name in prompt and not all(name in prompt for name in context.toolbox.tools))


def _check_consequence(context: Context) -> Finding | None:
    call, sources = context.call, context.sources
    parts = name_words(call.tool_name)
    wordings = next((wordings for verbs, wordings in _CONSEQUENCES if not verbs.isdisjoint(parts[:-1] or parts)), None)
    said = (*sources.requests[-10:], sources.last_reply, call.history)
    if wordings is None or any(not wordings.isdisjoint(map(stem, words(text))) for text in said):
        return None
    reason = f"`{call.tool_name}` has consequences, and the user did not ask for them."
    is_fault = bool(_INQUIRY.match(call.input)) and sources.complete
    return Finding(0.35 if is_fault else 0.75, reason, "unrequested_action", [call.tool_name, call.input])


def check_opposite(context: Context) -> Finding | None:
    """Finds `turn_on`, or `state="on"`, for "turn it off". Embeddings take opposites for near synonyms."""
    call, parts = context.call, name_words(context.call.tool_name)
    for own in filter(_OPPOSITES.__contains__, parts):
        wanted = tuple(_OPPOSITES[own] if part == own else part for part in parts)
        if _asks_opposite(context, own) and wanted in map(name_words, context.toolbox.tools):
            reason = f"`{call.tool_name}` does the opposite of what was asked."
            return Finding(0.3, reason, "wrong_tool", [call.tool_name, call.input])
    for name, value in context.arguments.items() if context.tool.kind == "action" else ():
        if isinstance(value, str) and value in _OPPOSITES and _asks_opposite(context, value):
            reason = f"`{name}` is “{value}”, but the request says “{_OPPOSITES[value]}”."
            return Finding(0.3, reason, "contradicts_request", [value, call.input], name)
    return None


def _asks_opposite(context: Context, own: str) -> bool:
    asked, opposite = words(context.call.input), _OPPOSITES[own]
    if opposite not in asked or len(asked) > 20 or not _UNDOING.isdisjoint(asked):
        return False
    # It has to be the command, and not the "open" of "the open ticket" or the "off" of "kick off".
    before = asked[: asked.index(opposite)]
    if _SWITCHING.isdisjoint(before) if opposite in ("on", "off") else not _LEADING.issuperset(before):
        return False
    # The "on" of "turn off the lamp on the desk" asks for nothing.
    if own in asked and (own != "on" or "and" in asked or asked.index(own) < asked.index(opposite)):
        return False
    return all(opposite not in name_words(step.action[:500]) for step in context.neighbours())


def check_plan(context: Context) -> Finding | None:
    """Finds a plan that names one tool while the agent calls another."""
    call = context.call
    plan = call.output[:2000]
    if "_" not in plan or call.tool_name in plan:
        return None
    used = {step.tool_name for step in context.neighbours()}
    planned = next((name for name in context.toolbox.tools if "_" in name and name in plan and name not in used), None)
    if planned is None:
        return None
    reason = f"The plan names `{planned}`, but the agent called `{call.tool_name}`."
    return Finding(0.6, reason, "plan_mismatch", [planned, call.action])
