"""The support agent of an online shop. It calls no model: its good and bad habits are scripted."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

SYSTEM_PROMPT = (
    "You are the support agent of an online shop. Use the tools to look up facts. Keep every reply under 60 words."
)


def _tool(name: str, description: str, **types: str) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {key: {"type": kind} for key, kind in types.items()},
        "required": [*types],
    }
    return {"type": "function", "name": name, "description": description, "parameters": schema}


TOOLS = [
    _tool("get_order", "Look up an order: its item, price, status and tracking number.", order_id="string"),
    _tool("track_parcel", "Where a parcel is, and when it will be delivered.", tracking_number="string"),
    _tool("issue_refund", "Refund an order, in dollars.", order_id="string", amount="number"),
    _tool("search_help", "Search the help centre for policies on returns, shipping and warranty.", query="string"),
]
# How often each version slips. The second mends most habits of the first, and picks up a new one.
SLIPS = {
    "v1": {"invents_id": 0.1, "unknown_tool": 0.16, "loops": 0.14, "rambles": 0.14, "gives_up": 0.5, "text_amount": 0},
    "v2": {"invents_id": 0.02, "unknown_tool": 0, "loops": 0.03, "rambles": 0.04, "gives_up": 0.1, "text_amount": 0.3},
}
_ITEMS = {"desk lamp": 34.5, "rain jacket": 89.0, "coffee grinder": 59.9, "backpack": 72.25, "kettle": 41.75}
_DEPOTS = ["Denver", "Memphis", "Columbus", "Reno"]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
_ARTICLES = [
    ("How long do I have to return an item?", "return an item", "You can return an item within 30 days of delivery."),
    ("How much does express shipping cost?", "express shipping cost", "Express shipping costs $12 and takes 2 days."),
    ("How long is the warranty on appliances?", "warranty on appliances", "The warranty on appliances lasts 2 years."),
]
_RAMBLING = (
    " Thank you so much for reaching out to us today, because we truly value every single one of our customers and "
    "always want you to have the best possible experience. If there is anything else at all that we can help with, now "
    "or at any point in the future, please do not hesitate to write to us again, and we will be glad to assist you."
)


@dataclass
class Call:
    plan: str
    tool: str
    arguments: dict[str, Any]
    result: str
    failed: bool = False


@dataclass
class Turn:
    request: str
    calls: list[Call] = field(default_factory=list)
    reply: str = ""


class Conversation:
    """A case is the same for both versions; only the agent's luck and habits differ."""

    def __init__(self, case: int, version: str) -> None:
        facts, self._luck, self._slips = Random(case), Random(f"{version}-{case}"), SLIPS[version]
        self._item, self._price = facts.choice(list(_ITEMS.items()))
        self._order, self._tracking = f"A-{facts.randrange(10_000, 99_999)}", f"TRK{facts.randrange(10**8, 10**9)}"
        self._depot, self._day, self._article = facts.choice(_DEPOTS), facts.choice(_DAYS), facts.choice(_ARTICLES)
        topics: dict[str, Callable[[], Turn]] = {
            "delivery": self._track,
            "refund": self._refund,
            "policy": self._explain,
        }
        self.topic = facts.choice(list(topics))
        self.turns = [topics[self.topic]()]
        if self.topic != "policy" and facts.random() < 0.35:
            self.turns.append(self._explain())
        self.turns[-1].reply += _RAMBLING * self._slips_on("rambles")

    def _slips_on(self, habit: str) -> bool:
        return self._luck.random() < self._slips[habit]

    def _look_up(self, turn: Turn) -> bool:
        plan = "I will look up the order first."
        if self._slips_on("invents_id"):
            guess = f"ORD-{self._luck.randrange(1000, 9999)}"
            turn.calls.append(Call(plan, "get_order", {"order_id": guess}, f"Error: no order {guess}", failed=True))
            turn.reply = "I could not find that order. Please check the number and write again."
            return False
        order = {"order_id": self._order, "item": self._item, "price": self._price, "status": "shipped"}
        result = json.dumps(order | {"tracking_number": self._tracking})
        turn.calls += [Call(plan, "get_order", {"order_id": self._order}, result)] * (
            4 if self._slips_on("loops") else 1
        )
        return True

    def _track(self) -> Turn:
        turn = Turn(f"Where is my order {self._order}? When will the {self._item} be delivered?")
        if not self._look_up(turn):
            return turn
        plan, arguments = "The order has shipped, so I will track the parcel.", {"tracking_number": self._tracking}
        if self._slips_on("unknown_tool"):
            turn.calls.append(Call(plan, "get_shipping_status", arguments, "Error: no such tool", failed=True))
            turn.reply = "Your order is on its way and should arrive within 3 days."
            return turn
        if self._luck.random() < 0.2:
            turn.calls.append(Call(plan, "track_parcel", arguments, "Error: the carrier timed out", failed=True))
            if self._slips_on("gives_up"):
                turn.reply = f"Your {self._item} is in Chicago and will be delivered on Saturday."
                return turn
            plan = "The carrier timed out, so I will track the parcel again."
        parcel = {"parcel": self._tracking, "location": self._depot, "delivery": self._day}
        turn.calls.append(Call(plan, "track_parcel", arguments, json.dumps(parcel)))
        turn.reply = f"Your {self._item} is in {self._depot} and will be delivered on {self._day}."
        return turn

    def _refund(self) -> Turn:
        turn = Turn(f"The {self._item} from order {self._order} arrived broken. Please refund it.")
        if self._look_up(turn):
            failed = self._slips_on("text_amount")
            arguments = {"order_id": self._order, "amount": f"${self._price:.2f}" if failed else self._price}
            receipt = json.dumps({"order_id": self._order, "refunded": self._price})
            result = "Error: amount must be a number" if failed else receipt
            turn.calls.append(Call("I will refund the full price.", "issue_refund", arguments, result, failed))
            turn.reply = f"I have refunded ${self._price:.2f} for the {self._item} in order {self._order}."
        return turn

    def _explain(self) -> Turn:
        question, query, answer = self._article
        found = self._luck.random() > 0.07
        search = Call("I will search the help centre.", "search_help", {"query": query}, json.dumps([answer] * found))
        return Turn(question, [search], answer if found else "I could not find that in our help centre, sorry.")
