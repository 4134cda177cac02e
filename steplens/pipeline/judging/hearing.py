"""Puts one stored session before the judge, paying only for questions that have no stored answer."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice

from steplens.evaluators.judge.client import Judge, system_prompt
from steplens.evaluators.judge.errors import JudgeDown, JudgeError, OverBudget, PromptTooLong
from steplens.evaluators.judge.forms import PROMPT_VERSION
from steplens.evaluators.judge.questions import LEAST_ROOM, Question, Questionnaire
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.ingest.assembly import assemble
from steplens.ingest.intake import feedback_record
from steplens.schemas.errors import NotFound
from steplens.schemas.feedback import Feedback
from steplens.schemas.judge import JudgeCall, Rubric, Spending
from steplens.schemas.session import SessionKey
from steplens.storage.judge_calls import Calls
from steplens.storage.judge_work import CONTENT_KINDS
from steplens.storage.store import Store

_LOOKUPS_AT_ONCE = 50


class Hearing:
    def __init__(self, store: Store, key: SessionKey, rubrics: Mapping[str, Rubric], settings: JudgeSettings) -> None:
        records = store.records_of(key.project, key.session_id)
        session = next((each for each in assemble(records) if SessionKey.of(each) == key), None)
        if session is None:
            raise NotFound(f"there is no session {key.session_id!r}")
        self.last_arrival = max(record.revision for record in records if record.kind in CONTENT_KINDS)
        self._store = store
        self._key = key
        self._calls = Calls(store.database)
        self._questionnaire = Questionnaire(session, rubrics, settings)
        stored = [(Feedback.model_validate_json(r.payload), r.payload) for r in records if r.kind == "feedback"]
        self._published = {_subject(item): payload for item, payload in stored if item.source == "judge"}

    def questions(self) -> Iterator[tuple[Question, JudgeCall | None]]:
        """Each with its cached answer, if it has one."""
        questions = self._questionnaire.questions()
        while some := list(islice(questions, _LOOKUPS_AT_ONCE)):
            answered = self._calls.answered(self._key.project, [question.key for question in some])
            yield from ((question, answered.get(question.key)) for question in some)

    def run(self, judge: Judge, *, retry_failed: bool) -> None:
        """Stores what could be judged, and then raises JudgeDown or OverBudget if something is left."""
        current = self._calls.current_keys(self._key)
        feedback = self._questionnaire.without_content()
        obstacles: list[JudgeError] = []
        for question, call in self.questions():
            key, failed = current.get(question.interaction_id, (None, False))
            if call and (key != question.key or failed):
                own = self._key._asdict() | {"interaction_id": question.interaction_id}
                self._keep(question, call.model_copy(update=own | {"cached": True, "spent": Spending()}))
            elif not call and key == question.key and not retry_failed:
                call = self._calls.current(self._key, question.interaction_id)
            # One question that the endpoint chokes on must not hold up the rest, so it takes two to give up.
            elif not call and len(obstacles) < 2:
                try:
                    self._keep(question, call := self._ask(judge, question))
                except (JudgeDown, OverBudget) as obstacle:
                    obstacles.append(obstacle)
            if call:
                feedback.append(self._questionnaire.feedback(question, call))
        self._publish(feedback)
        if obstacles:
            raise obstacles[-1]

    def _ask(self, judge: Judge, question: Question) -> JudgeCall:
        excerpt, room, error = question.excerpt, question.room, None
        while True:
            try:
                answer = judge.ask(question.instructions, excerpt.text, question.form)
                reply, spent = answer.raw, answer.spent
            except JudgeDown, OverBudget:
                raise
            except JudgeError as failure:
                if isinstance(failure, PromptTooLong) and min(room, excerpt.size) > LEAST_ROOM:
                    while room > max(excerpt.size * 2 // 3, LEAST_ROOM):
                        room = max(room // 2, LEAST_ROOM)
                    excerpt = self._questionnaire.excerpt(question.position, room)
                    continue
                reply, spent, error = failure.raw, failure.spent, str(failure)
            return JudgeCall(
                **self._key._asdict(),
                interaction_id=question.interaction_id,
                model=judge.model,
                prompt_version=PROMPT_VERSION,
                asked_at=datetime.now(UTC),
                instructions=system_prompt(question.instructions, question.form),
                prompt=excerpt.text,
                left_out=excerpt.left_out,
                reply=reply,
                error=error,
                spent=spent,
            )

    def _keep(self, question: Question, call: JudgeCall) -> None:
        self._check_not_deleted()
        self._calls.add(question.key, call)

    def _publish(self, feedback: list[Feedback]) -> None:
        records = {_subject(item): feedback_record(item, self._key.project) for item in feedback}
        if new := [record for subject, record in records.items() if record.payload != self._published.get(subject)]:
            self._check_not_deleted()
            self._store.writer.submit(new).result()

    def _check_not_deleted(self) -> None:
        """A call takes a while, and its text must not bring back what was erased meanwhile."""
        self._store.listing.session(self._key.session_id, self._key.project, self._key.version)


def _subject(feedback: Feedback) -> tuple[str | None, ...]:
    return feedback.session_id, feedback.version, feedback.interaction_id, feedback.basis
