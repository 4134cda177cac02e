"""Compares two runs of an evaluation set, case by case."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite, nan
from pathlib import Path
from statistics import fmean

from pydantic import ValidationError

from steplens.evaluators.cases.rubric import Scale, scale_of
from steplens.experiments.gate.decision import OVERALL, choose, decide, differences
from steplens.experiments.gate.samples import Measure, Sample, worse_cases
from steplens.ingest.files.content import encoding_of, open_content
from steplens.schemas.comparison import CaseSide, Comparison, GateOptions, Side, WorseCase
from steplens.schemas.errors import InvalidInput, describe_problems
from steplens.schemas.evaluations import CaseResult, RunReport
from steplens.schemas.jsontext import loads

Values = dict[str, float | None]


def _finite(values: Values) -> Values:
    return {name: value if value is not None and isfinite(value) else None for name, value in values.items()}


class _Run:
    def __init__(self, role: str, report: RunReport, case_numbers: dict[str, int]) -> None:
        self.role, self.report = role, report
        self.results = sorted(report.results, key=lambda result: result.repetition)
        self.cases = [case_numbers.setdefault(result.case_key, len(case_numbers)) for result in self.results]
        self.values: list[Values] = [_finite(result.values()) for result in self.results]

    def sample(self, name: str) -> Sample:
        return Sample(self.cases, [nan if (value := each.get(name)) is None else value for each in self.values])

    def side(self, other: RunReport) -> Side:
        own = self.report.agent_name, self.report.version
        name = " ".join(filter(None, own)) or self.report.id
        if any(own) and own == (other.agent_name, other.version):
            name += f" (run {self.report.id[:8]})"
        return Side(id=self.report.id, name=name, sessions=len(self.results))


def read_report(path: Path) -> RunReport:
    """A run's JSON report, as the API and `steplens eval` write it."""
    try:
        with path.open("rb") as file:
            content = open_content(file)
            text = content.stream.read().decode(encoding_of(content.head), "replace")
        return RunReport.model_validate(loads(text))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        raise InvalidInput(f"{path} is not the JSON report of a run: {describe_problems(error.errors())}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def compare_runs(baseline: RunReport, candidate: RunReport, options: GateOptions | None = None) -> Comparison:
    options, case_numbers = options or GateOptions(), dict[str, int]()
    runs = before, after = _Run("baseline", baseline, case_numbers), _Run("candidate", candidate, case_numbers)
    scales = _scales(runs)
    scorers = list(scales)
    measures = _measures(before, after, scales)
    choose(measures, options)
    deciding = [measure for measure in measures if measure.decides]
    scores = differences(measures, options, paired=True)
    # Choosing only the overall score must not hide that one of its parts is missing.
    needed = [name for name in scorers if not options.scores or {name, OVERALL} & set(options.scores)]
    gaps = [*_unfinished(runs), *_unscored(before, after, needed, options)]
    decision, reasons = decide(scores, changes=list(_changes(before, after, deciding)), gaps=gaps)
    count, fallen = worse_cases([each for each in deciding if each.name != OVERALL] or deciding, options.max_worse)
    return Comparison(
        decision=decision,
        reasons=reasons,
        notes=list(_notes(baseline, candidate)),
        kind="runs",
        baseline=before.side(candidate),
        candidate=after.side(baseline),
        pairing="case",
        options=options,
        scores=scores,
        worse_count=count,
        worse=_side_by_side(before, after, fallen),
    )


def _scales(runs: Sequence[_Run]) -> dict[str, Scale]:
    given: dict[str, set[float | None]] = {}
    for values in (values for run in runs for values in run.values):
        for name, value in values.items():
            given.setdefault(name, set()).add(value)
    rubric = runs[0].report.grading.rubric
    return {
        name: scale_of(rubric if name == "llm_judge" else "", [value for value in given[name] if value is not None])
        for name in sorted(given)
    }


def _measures(before: _Run, after: _Run, scales: Mapping[str, Scale]) -> list[Measure]:
    """The scorers, their mean if there are several, and the offline properties, which decide if nothing else can."""
    applies = {case: values.keys() & scales.keys() for case, values in zip(before.cases, before.values, strict=True)}
    for case, result, values in zip(after.cases, after.results, after.values, strict=True):
        if result.error is not None:
            values.update({name: scales[name][0] for name in applies.get(case, ())})
    properties: set[str] = set()
    for run in (before, after):
        for result, values in zip(run.results, run.values, strict=True):
            shares = [
                (value - scales[name][0]) / (scales[name][1] - scales[name][0])
                for name, value in values.items()
                if value is not None
            ]
            values[OVERALL] = fmean(shares) if shares and len(shares) == len(values) else None
            values.update(result.properties)
            properties.update(name for name, value in result.properties.items() if value is not None)
    names = [*([OVERALL] if len(scales) > 1 else []), *scales, *sorted(properties - scales.keys())]
    return [
        Measure(
            name,
            before.sample(name),
            after.sample(name),
            scales.get(name, (0, 1)),
            decides=name not in properties or not scales,
        )
        for name in names
    ]


def _changes(before: _Run, after: _Run, deciding: Sequence[Measure]) -> Iterator[str]:
    old, new = before.report, after.report
    complete = old.run_status == new.run_status == "COMPLETED"
    if old.judge != new.judge:
        yield f"The judge changed, from {old.judge or 'none'} to {new.judge or 'none'}. Run the baseline again."
    if old.grading.rubric != new.grading.rubric:
        yield "The rubric changed. Run the baseline again."
    elif old.grading != new.grading:
        yield "The choice of scorers or of the data source changed. Run the baseline again."
    elif old.eval_set_hash != new.eval_set_hash or (complete and set(before.cases) != set(after.cases)):
        yield "The set's cases changed. Run the baseline again."
    results = [*before.results, *after.results]
    for name in (measure.name for measure in deciding):
        if len({each.evaluators.get(name, 1) for each in results if name in each.properties}) > 1:
            yield f"The evaluator of {name} changed. Run the baseline again."


def _unfinished(runs: Sequence[_Run]) -> Iterator[str]:
    for run in runs:
        report, count = run.report, len(run.results)
        if report.run_status == "RUNNING":
            yield f"The {run.role} is still running."
        elif report.run_status == "ERROR":
            yield f"The {run.role} did not finish: {report.error}"
        elif count < report.total:
            yield f"The {run.role}'s report has {count} of its {report.total} results."
        if errors := [result.error for result in run.results if result.error is not None]:
            yield f"The {run.role} failed to answer {len(errors)} of {count} times: {errors[0]}"


def _unscored(before: _Run, after: _Run, names: Sequence[str], options: GateOptions) -> Iterator[str]:
    for name in names:
        cases = {
            case for run in (before, after) for case, each in zip(run.cases, run.values, strict=True) if name in each
        }
        for run in (before, after):
            due = [
                (result, values.get(name))
                for case, result, values in zip(run.cases, run.results, run.values, strict=True)
                if case in cases and result.error is None
            ]
            missing = [result for result, value in due if value is None]
            if len(due) - len(missing) < options.min_scored * len(due) - 1e-9:
                cause = next((s.reason for s in missing[0].scores if s.scorer == name and s.value is None), "")
                scored = f"{name} scored {len(due) - len(missing)} of {len(due)} answers of the {run.role}."
                yield f"{scored} {cause}".strip()


def _notes(baseline: RunReport, candidate: RunReport) -> Iterator[str]:
    if baseline.id == candidate.id:
        yield "The run is compared with itself."
    if any(result.error is not None for result in candidate.results):
        yield "Where the candidate gave no answer, it has the lowest score of the scale."
    yield from candidate.notes


def _side_by_side(before: _Run, after: _Run, fallen: Mapping[int, dict[str, tuple[float, float]]]) -> list[WorseCase]:
    def answers(run: _Run) -> dict[int, list[tuple[float, CaseResult]]]:
        found: dict[int, list[tuple[float, CaseResult]]] = {}
        for case, result, values in zip(run.cases, run.results, run.values, strict=True):
            if case in fallen and (value := values.get(next(iter(fallen[case])))) is not None:
                found.setdefault(case, []).append((value, result))
        return found

    old, new, listed = answers(before), answers(after), []
    for case, scores in fallen.items():
        best, worst = max(old[case], key=lambda each: each[0])[1], min(new[case], key=lambda each: each[0])[1]
        listed.append(
            WorseCase(
                key=worst.case_key,
                name=worst.name,
                inputs=worst.inputs,
                expected_output=worst.expected_output,
                scores=scores,
                baseline=_answer(before.report, best, scores),
                candidate=_answer(after.report, worst, scores),
            )
        )
    return listed


def _answer(report: RunReport, result: CaseResult, fallen: Mapping[str, object]) -> CaseSide:
    reasons = (score.reason for name in fallen for score in result.scores if score.scorer == name and score.reason)
    return CaseSide(
        project=report.project,
        session_id=result.session_id,
        output=result.output,
        tool_calls=result.tool_calls,
        error=result.error,
        reason=result.error or "\n".join(dict.fromkeys(reasons)),
    )
