"""A hard limit on what the judge spends."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Protocol

from steplens.evaluators.cost import cost_of
from steplens.evaluators.judge.errors import OverBudget
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.schemas.judge import Spending
from steplens.schemas.session import Usage


class Ledger(Protocol):
    def add(self, day: date, spending: Spending) -> None:
        """Store an amount durably. It is negative when it corrects an earlier one."""

    def since(self, day: date) -> Spending: ...


@dataclass(slots=True)
class Charge:
    amount: Spending


class Budget:
    """The most that a call can cost is stored before it is made, and corrected after. A crash only overcounts."""

    def __init__(self, settings: JudgeSettings, ledger: Ledger) -> None:
        self._settings = settings
        self._ledger = ledger
        self._open_charges = 0
        self._changed = threading.Condition()

    def spent(self) -> Spending:
        today = _today()
        starts = {"day": today, "month": today.replace(day=1), "total": date(1970, 1, 1)}
        return self._ledger.since(starts[self._settings.budget_period])

    @contextmanager
    def charging(self, most: Spending) -> Iterator[Charge]:
        """Set the charge's amount once it is known."""
        with self._changed:
            while problem := self._exceeded(self.spent() + most):
                if not self._open_charges:
                    raise OverBudget(problem)
                self._changed.wait()  # calls under way usually cost less than was set aside for them
            self._ledger.add(day := _today(), most)
            # Another server may have set money aside at the same moment.
            if problem := self._exceeded(self.spent()):
                self._ledger.add(day, Spending() - most)
                raise OverBudget(problem)
            self._open_charges += 1
        charge = Charge(most)
        try:
            yield charge
        finally:
            try:
                self._ledger.add(day, charge.amount - most)
            finally:
                with self._changed:
                    self._open_charges -= 1
                    self._changed.notify_all()

    def _exceeded(self, total: Spending) -> str | None:
        settings = self._settings
        period = "in total" if settings.budget_period == "total" else f"a {settings.budget_period}"
        for amount, limit, shown, name in (
            (total.cost or 0, settings.budget_usd, f"${settings.budget_usd:g}", "USD"),
            (total.calls, settings.budget_calls, f"{settings.budget_calls:,} calls", "CALLS"),
            (total.tokens, settings.budget_tokens, f"{settings.budget_tokens:,} tokens", "TOKENS"),
        ):
            if amount > limit:
                return f"one more call could exceed the budget of {shown} {period} (STEPLENS_JUDGE_BUDGET_{name})"
        return None


def priced(settings: JudgeSettings, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> Spending:
    """One call with these tokens."""
    if settings.input_price is None or settings.output_price is None:
        cost = cost_of([Usage(settings.model or "", input_tokens, output_tokens, cached_tokens)], _today())
    else:
        cost = (input_tokens * settings.input_price + output_tokens * settings.output_price) / 1e6
    return Spending(calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost)


def _today() -> date:
    return datetime.now(UTC).date()
