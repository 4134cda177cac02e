"""Short ways to write down a conversation, and to find its faults."""

import json

from steplens.evaluators.sources import assess
from steplens.ingest.chat import split_chat
from steplens.ingest.messages import read_message
from steplens.schemas.scores import ScoringRules
from steplens.schemas.session import Session, Tool


def system(text):
    return [{"role": "system", "content": text}]


def user(text):
    return [{"role": "user", "content": text}]


def reply(text):
    return [{"role": "assistant", "content": text}]


def call(name, result, plan="", **arguments):
    """One call and its result; a result of None was not captured."""
    request = {"id": name + repr(arguments), "function": {"name": name, "arguments": json.dumps(arguments)}}
    answer = [] if result is None else [{"role": "tool", "tool_call_id": request["id"], "content": result}]
    return [{"role": "assistant", "content": plan, "tool_calls": [request]}, *answer]


def together(*calls):
    """Calls sent in one reply."""
    first = calls[0][0] | {"tool_calls": [each[0]["tool_calls"][0] for each in calls]}
    return [first, *(message for each in calls for message in each[1:])]


def session(*parts, tools=()):
    messages = (read_message(message) for part in parts for message in part)
    interactions, closing_input = split_chat(messages, [Tool(name) for name in tools])
    return Session(session_id="s", interactions=interactions, closing_input=closing_input)


def faults_of(found):
    scores = assess(found, [], ScoringRules())[-1].scores
    return [score.fault for each in scores for score in each.values() if score.fault]
