"""What a run is to do, and how each of the agent's answers becomes a result and a session."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from uuid import uuid4

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status, TracesData

from steplens.evaluators.cases import score_case
from steplens.evaluators.judge.client import Judge
from steplens.experiments.agents.secrets import agent_hash
from steplens.experiments.engine import in_thread
from steplens.schemas import attributes
from steplens.schemas.agents import AgentSpec, Attempt
from steplens.schemas.errors import InvalidInput, TooLarge
from steplens.schemas.evaluations import (
    ENVIRONMENT,
    TRACE_PREFIX,
    Case,
    CaseResult,
    EvaluationSet,
    Grading,
    Run,
    RunOptions,
    content_hash,
)
from steplens.schemas.records import Record
from steplens.storage.masking.masker import Masker
lazy from steplens.experiments.agents.callers import Caller

MAX_RESULTS = 1_000_000
_GRADING = set(Grading.model_fields)


def set_hash(grading: Grading, content_keys: Iterable[str]) -> str:
    """The order of the cases, their names and their metadata decide no score, and are left out."""
    return content_hash([grading.model_dump(include=_GRADING), sorted(content_keys)])


def identity_of(judge: Judge | None) -> str | None:
    return judge.model if judge else None


def new_run(
    evaluation_set: EvaluationSet, agent: AgentSpec, cases: Sequence[Case], options: RunOptions, judge: Judge | None
) -> Run:
    if not cases:
        raise InvalidInput(f"the set {evaluation_set.name!r} has no cases")
    if len(cases) * options.repetitions > MAX_RESULTS:
        raise TooLarge(f"cases times repetitions can be at most {MAX_RESULTS:,}")
    return Run(
        id=str(uuid4()),
        project=evaluation_set.project,
        eval_set_id=evaluation_set.id,
        eval_set_name=evaluation_set.name,
        eval_set_hash=set_hash(evaluation_set, (case.content_key() for case in cases)),
        agent_config_id=evaluation_set.agent_config_id,
        agent_name=agent.name,
        agent_config_hash=agent_hash(agent),
        llm_name=agent.model,
        judge=identity_of(judge),
        grading=Grading(**evaluation_set.model_dump(include=_GRADING)),
        runs_on_client=evaluation_set.kept_in_code,
        created_at=datetime.now(UTC),
        repetitions=options.repetitions,
        concurrency=options.concurrency,
        version=options.version or agent.version,
        num_cases=len(cases),
        total=len(cases) * options.repetitions,
    )


def ended(run: Run, error: str | None = None) -> Run:
    status = "ERROR" if error else "COMPLETED"
    return run.model_copy(update={"run_status": status, "error": error, "finished_at": datetime.now(UTC)})


Graded = tuple[CaseResult, Record]
"""A result, and the root span of its session."""


class Plan:
    def __init__(self, run: Run, cases: Sequence[Case], judge: Judge | None, masker: Masker | None = None) -> None:
        self.run, self.cases, self.judge, self._masker = run, cases, judge, masker
        self._evaluation_set = EvaluationSet(**dict(run.grading), id=run.eval_set_id, project=run.project)

    async def work(self, caller: Caller, number: int) -> Graded:
        attempt = await caller.attempt(number, self.cases[number // self.run.repetitions].inputs)
        return await in_thread(lambda: self.grade(attempt))

    def grade(self, attempt: Attempt) -> Graded:
        place, repetition = divmod(attempt.number, self.run.repetitions)
        case = self.cases[place]
        if self._masker:
            # Stored cases are masked, so the answer has to be before they are compared.
            attempt = attempt.model_copy(update={"answer": self._masker.model(attempt.answer)})
        result = CaseResult(
            **dict(attempt.answer),
            number=attempt.number,
            case_id=case.id,
            case_key=case.content_key(),
            repetition=repetition,
            name=case.name,
            inputs=case.inputs,
            expected_output=case.expected_output,
            scores=score_case(case, attempt.answer, self._evaluation_set, self.judge),
            session_id=f"eval-{attempt.trace_id.removeprefix(TRACE_PREFIX)}",
            execution_time=round(attempt.duration_ns / 1e9, 6),
        )
        return self._masker.model(result) if self._masker else result, self._root_span(attempt, result)

    def _root_span(self, attempt: Attempt, result: CaseResult) -> Record:
        metadata = {"evaluation_run": self.run.id, "evaluation_case": result.case_id, "repetition": result.repetition}
        labels = {
            "session_id": result.session_id,
            "environment": ENVIRONMENT,
            "version": self.run.version,
            "metadata": metadata | ({"error": result.error} if result.error else {}),
        }
        span = Span(
            trace_id=bytes.fromhex(attempt.trace_id),
            span_id=bytes.fromhex(attempt.span_id),
            name=f"evaluate {self.run.agent_name}",
            start_time_unix_nano=attempt.start_ns,
            end_time_unix_nano=attempt.start_ns + attempt.duration_ns,
            status=Status(code=Status.STATUS_CODE_ERROR, message=result.error) if result.error else None,
        )
        fallback = attempt.transcript.model_copy(update=labels).model_dump_json(exclude_none=True)
        for key, value in ((attributes.SESSION_ID, result.session_id), (attributes.FALLBACK, fallback)):
            span.attributes.add(key=key).value.string_value = value
        export = TracesData()
        export.resource_spans.add().scope_spans.add(scope={"name": "steplens"}).spans.append(span)
        return Record(self.run.project, "spans", attempt.trace_id, export.SerializeToString(), span_count=1)
