"""The questions that a session raises: one for each interaction and one for the whole. And what their answers mean."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b

from pydantic import BaseModel
from pydantic_core import to_json

from steplens.evaluators.judge.client import system_prompt
from steplens.evaluators.judge.evidence import Shown
from steplens.evaluators.judge.forms import (
    GOAL_VALUES,
    PROMPT_VERSION,
    SESSION_INSTRUCTIONS,
    GoalRating,
    Rating,
    step_form,
    step_instructions,
)
from steplens.evaluators.judge.replies import read_reply
from steplens.evaluators.judge.rubrics import LABEL_VALUES, rubrics_for
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.evaluators.judge.transcript import Excerpt, Transcript
from steplens.schemas.feedback import Feedback
from steplens.schemas.judge import JudgeCall, Rubric
from steplens.schemas.scores import DEFAULT_THRESHOLD, Score, State
from steplens.schemas.session import Interaction, Session

BYTES_A_TOKEN = 3  # cautious: prose has about four, and JSON about three
LEAST_ROOM = 2500
_LONGEST_REASON = 1000
FAILURE = "The judge failed: "
"""How the reason for an `error` starts."""
_UNSUPPORTED = FAILURE + "it gave the label `{}`, but quoted nothing that is in the session."
_NO_CONTENT = "No content was recorded, so there is nothing to judge."


@dataclass(slots=True)
class Question:
    position: int | None
    """None for the whole session."""
    interaction_id: str | None
    instructions: str
    form: type[BaseModel]
    room: int
    excerpt: Excerpt
    key: int
    """The same for the same content, prompt version and model."""


class Questionnaire:
    def __init__(self, session: Session, custom: Mapping[str, Rubric], settings: JudgeSettings) -> None:
        self._session = session
        self._settings = settings
        self._rubrics = {"tool_use": rubrics_for("tool_use", custom), "generation": rubrics_for("generation", custom)}
        self._transcripts: dict[int, Transcript] = {}

    def questions(self) -> Iterator[Question]:
        """Built one at a time, since together they can be far larger than the session."""
        steps = self._session.interactions
        for position, step in enumerate(steps):
            if _has_content(step):
                rubrics = self._rubrics[step.type]
                yield self._question(position, step_instructions(rubrics), step_form(tuple(rubrics)))
        if any(map(_has_content, steps)):
            yield self._question(None, SESSION_INSTRUCTIONS, GoalRating)

    def excerpt(self, position: int | None, room: int) -> Excerpt:
        if room not in self._transcripts:
            self._transcripts[room] = Transcript(self._session, room)
        transcript = self._transcripts[room]
        return transcript.of_session() if position is None else transcript.of_step(position)

    def without_content(self) -> list[Feedback]:
        """Feedback on what raises no question."""
        steps = self._session.interactions
        empty: list[int | None] = [position for position, step in enumerate(steps) if not _has_content(step)]
        empty += [None] * (len(empty) == len(steps))
        return [self._unscored(position, "not_applicable", _NO_CONTENT) for position in empty]

    def feedback(self, question: Question, call: JudgeCall) -> Feedback:
        if call.error:
            return self._unscored(question.position, "error", FAILURE + call.error)
        reply, shown = read_reply(call.reply, question.form), Shown(call.prompt)
        feedback = self._blank(question.position)
        if isinstance(reply, GoalRating):
            return self._with_goal(feedback, reply, shown)
        assert question.position is not None
        rubrics = self._rubrics[self._session.interactions[question.position].type]
        for (name, rubric), (_, rating) in zip(rubrics.items(), reply, strict=True):
            feedback.scores[name] = _score(rating, rubric, shown)
        return feedback

    def _question(self, position: int | None, instructions: str, form: type[BaseModel]) -> Question:
        settings, system = self._settings, system_prompt(instructions, form)
        room = max((settings.context_tokens - settings.reply_tokens) * BYTES_A_TOKEN - len(system.encode()), LEAST_ROOM)
        excerpt = self.excerpt(position, room)
        key = blake2b(to_json([settings.model, PROMPT_VERSION, system, excerpt.text]), digest_size=8).digest()
        interaction_id = None if position is None else self._session.interactions[position].id
        return Question(position, interaction_id, instructions, form, room, excerpt, int.from_bytes(key))

    def _with_goal(self, feedback: Feedback, rating: GoalRating, shown: Shown) -> Feedback:
        value, steps = GOAL_VALUES[rating.label], self._session.interactions
        feedback.verdict, feedback.reason = "unknown", rating.reason[:_LONGEST_REASON]
        if value is not None and value >= DEFAULT_THRESHOLD:
            feedback.verdict, feedback.score = "good", value
        elif value is not None and shown.confirmed(rating.evidence):
            feedback.verdict, feedback.score = "bad", value
            if 1 <= (number := rating.first_failing_step or 0) <= len(steps):
                feedback.first_failure = steps[number - 1].id
        elif value is not None:
            feedback.reason = _UNSUPPORTED.format(rating.label)
        return feedback

    def _unscored(self, position: int | None, state: State, reason: str) -> Feedback:
        feedback = self._blank(position)
        if position is None:
            feedback.verdict, feedback.reason = "unknown", reason
        else:
            names = self._rubrics[self._session.interactions[position].type]
            feedback.scores = {name: Score(reason=reason, state=state, source="judge") for name in names}
        return feedback

    def _blank(self, position: int | None) -> Feedback:
        session = self._session
        subject = session if position is None else session.interactions[position]
        return Feedback(
            source="judge",
            session_id=session.session_id,
            version=session.version,
            interaction_id=subject.id if isinstance(subject, Interaction) else None,
            basis=subject.fingerprint(),
        )


def _has_content(step: Interaction) -> bool:
    return bool(step.input or step.output or step.tool_response) or step.arguments is not None


def _score(rating: Rating, rubric: Rubric, shown: Shown) -> Score:
    value, reason = LABEL_VALUES[rating.label], rating.reason[:_LONGEST_REASON]
    if value is None:
        return Score(reason=reason, state="not_applicable", source="judge")
    evidence, fails = shown.confirmed(rating.evidence), value < DEFAULT_THRESHOLD
    if fails and not evidence:
        return Score(reason=_UNSUPPORTED.format(rating.label), state="error", source="judge")
    return Score(
        value, reason, rating.fault if fails and rating.fault in rubric.faults else None, evidence, source="judge"
    )
