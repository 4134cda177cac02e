"""Sums up sessions that were scored from files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from steplens.cli.sessions import print_timeline
from steplens.cli.shared import console, figure, plain, print_table, verdict_text
from steplens.schemas.results import EvaluatedSession

_WORST_FIRST = {"bad": 0, "unknown": 1, "good": 2}


def print_report(sessions: Sequence[EvaluatedSession], limit: int, *, timelines: bool) -> None:
    if len(sessions) == 1:
        return print_timeline(sessions[0], sessions[0].interactions)
    listed = sorted(sessions, key=lambda each: (_WORST_FIRST[each.verdict], each.score or 0))[:limit]
    for each in listed if timelines else ():
        print_timeline(each, each.interactions)
        console.print()
    _print_sessions(listed)
    if len(sessions) > limit:
        console.print(f"… and {len(sessions) - limit:,} more; --limit lists more.", style="dim")
    console.print()
    _print_properties(sessions)
    for diagnosis, count in Counter(each for session in sessions for each in session.diagnoses).most_common(5):
        console.print(plain(f"\n{count:,} of the sessions: {diagnosis.problem} {diagnosis.fix}", style="yellow"))
    verdicts = Counter(session.verdict for session in sessions)
    counts = ", ".join(f"{verdicts[name]:,} {name}" for name in ("good", "bad", "unknown"))
    return console.print(f"\n{len(sessions):,} sessions: {counts}", style="bold")


def _print_sessions(sessions: Sequence[EvaluatedSession]) -> None:
    print_table(
        ["session", "verdict", "score", "steps", "first failure", "why"],
        (
            [
                f"{each.session_id} ({each.version})" if each.version else each.session_id,
                verdict_text(each.verdict),
                figure(each.score),
                str(each.interaction_count),
                "" if each.first_failure_position is None else f"step {each.first_failure_position + 1}",
                plain("" if each.verdict == "good" else each.reason, 160),
            ]
            for each in sessions
        ),
    )


def _print_properties(sessions: Sequence[EvaluatedSession]) -> None:
    values: dict[str, list[float]] = defaultdict(list)
    faults: dict[str, Counter[str]] = defaultdict(Counter)
    for name, score in (item for session in sessions for each in session.interactions for item in each.scores.items()):
        if score.value is not None:
            values[name].append(score.value)
        if score.fault:
            faults[name][score.fault] += 1
    print_table(
        ["property", "mean", "steps scored", "commonest faults"],
        (
            [
                name,
                figure(fmean(found)),
                f"{len(found):,}",
                ", ".join(f"{fault} ({count:,})" for fault, count in faults[name].most_common(3)),
            ]
            for name, found in values.items()
        ),
    )
