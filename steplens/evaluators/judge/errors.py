"""Why the judge gave no verdict."""

from steplens.schemas.errors import SteplensError
from steplens.schemas.judge import Spending


class JudgeError(SteplensError):
    """The judge gave no usable answer. Unless it is one of the kinds below, the cause lies in this one question."""

    raw = ""
    """The last reply, if there was one."""
    spent = Spending()


class JudgeDown(JudgeError):
    """The endpoint cannot be reached, is overloaded or refuses everything. The same question may succeed later."""


class OverBudget(JudgeError):
    """The call could take the judge past its budget, so it was not made."""


class PromptTooLong(JudgeError):
    """The prompt does not fit the model's context."""
