"""Reports of evaluation runs, made up from their scores."""

from uuid import uuid4

from steplens.schemas.evaluations import CaseResult, CaseScore, RunReport


def result(case, scores, repetition=0):
    """`scores` is a value of `llm_judge`, a dict by scorer, None for a judge's failure, or the agent's error."""
    fields = {"case_id": str(case), "case_key": f"key-{case}", "repetition": repetition, "inputs": f"question {case}"}
    if isinstance(scores, str):
        return CaseResult(**fields, error=scores)
    named = scores if isinstance(scores, dict) else {"llm_judge": scores}
    given = [
        CaseScore(scorer=name, value=value, state="error" if value is None else "scored", reason=f"It is {value}.")
        for name, value in named.items()
    ]
    return CaseResult(**fields, scores=given, output=f"answer {scores}", session_id=f"session-{case}-{repetition}")


def report(cases, **fields):
    """A case is its scores, or a list of those for its repetitions."""
    results = [
        result(case, scores, repetition)
        for case, each in enumerate(cases)
        for repetition, scores in enumerate(each if isinstance(each, list) else [each])
    ]
    fields = {"id": str(uuid4()), "run_status": "COMPLETED", "total": len(results), "judge": "judge"} | fields
    return RunReport(**fields, results=results)
