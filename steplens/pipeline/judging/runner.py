"""Judges sessions in the background, once they are quiet."""

import logging
import queue
import threading
import time
from collections.abc import Iterable
from dataclasses import replace

from pydantic import BaseModel

from steplens.evaluators.judge.budget import Budget
from steplens.evaluators.judge.client import Judge
from steplens.evaluators.judge.errors import JudgeDown, OverBudget
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.pipeline.judging.hearing import Hearing
from steplens.pipeline.judging.policy import skipped
from steplens.pipeline.judging.rubrics import rubrics_of
from steplens.pipeline.lease import Lease
from steplens.pipeline.loop import Loop
from steplens.schemas.errors import NotFound, Unavailable
from steplens.schemas.judge import JudgeStatus, Standing
from steplens.schemas.session import SessionKey
from steplens.storage.documents import Documents, Key
from steplens.storage.judge_calls import StoredLedger
from steplens.storage.judge_work import Work, WorkList
from steplens.storage.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_RETRY_SECONDS = 900
_SHUTDOWN_SECONDS = 3


class _Cursor(BaseModel):
    revision: int
    """Sessions with content up to here are on the work list, or were skipped."""


class Runner:
    """One thread lists owed sessions and others judge them. All that a restart needs is in the store."""

    def __init__(self, store: Store, settings: JudgeSettings, lease: Lease) -> None:
        self._lease = lease
        self.store = store
        self.settings = settings
        self.work = WorkList(store)
        self.quiet_ns = int(settings.quiet_seconds * 1e9)
        self._budget = Budget(settings, StoredLedger(store.database))
        self.judge = Judge(settings, self._budget) if settings.model else None
        self.listed_until: int | None = None
        """None when new sessions are not judged by themselves."""
        self.obstacle: Standing | None = None
        self._cursors = Documents(store.database, "judge_cursor", _Cursor)
        self._paused_until = 0.0
        self._setbacks = 0
        self._may_owe = True
        self._taken: set[SessionKey] = set()
        self._queue: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._loop = Loop("judging", self._dispatch, _POLL_SECONDS)
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        if not self.judge:
            return
        if not self.settings.automatic:
            self._cursors.delete([Key("")])
        elif cursor := self._cursors.get(Key("")):
            self.listed_until = cursor.revision
        else:
            # Turning the judge on must not send a provider all that was ever stored.
            self._advance(time.time_ns())
        self._lease.start()
        self._loop.start()
        for _ in range(self.settings.concurrency):
            self._threads.append(threading.Thread(target=self._serve, args=[self.judge], name="judge", daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        """A call that takes longer than a moment is abandoned. It stays charged, and its session stays owed."""
        if not self.judge:
            return
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        self._loop.stop(_SHUTDOWN_SECONDS)
        self.judge.close()
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._lease.stop()

    def request(self, sessions: Iterable[SessionKey], *, forced: bool) -> None:
        now = time.time_ns()
        self.work.put(Work(session, now, now, requested=True, forced=forced) for session in sessions)
        self.obstacle, self._paused_until, self._may_owe = None, 0, True
        self._loop.woken.set()

    def status(self, project: str | None) -> JudgeStatus:
        limits = self.settings.model_dump(include=set(JudgeStatus.model_fields))
        owed, requested, failure = self.work.count(project) if self.judge else (0, 0, "")
        obstacle = self.obstacle if owed else None
        if failure and not obstacle:
            obstacle = Standing(state="error", cause="failed", reason=failure)
        return JudgeStatus(**limits, owed=owed, requested=requested, obstacle=obstacle, spent=self._budget.spent())

    def _dispatch(self) -> float:
        try:
            self._follow_other_servers()
            if self._lease.is_held:
                self._list_arrivals()
                self._hand_out()
        except Exception:
            self._may_owe = True
            raise
        return _POLL_SECONDS

    def _follow_other_servers(self) -> None:
        """Any of them can request work, and whichever has the lease lists it."""
        if not self.store.database.directory:
            self._may_owe = True
            if self.listed_until is not None and (cursor := self._cursors.get(Key(""))):
                self.listed_until = cursor.revision

    def _list_arrivals(self) -> None:
        if self.listed_until is None:
            return
        rollups, revision = self.work.arrivals(self.listed_until)
        if rollups:
            skips, now = skipped(self.store, self.settings, rollups), time.time_ns()
            chosen = {key: rollup for rollup in rollups if (key := SessionKey.of(rollup)) not in skips}
            owed = {key: work for key, work in self.work.of(chosen).items() if not work.done} if chosen else {}
            self.work.put(
                replace(owed[key], changed_at=now)
                if key in owed and owed[key].requested
                else Work(key, now, rollup.revision * 1000)
                for key, rollup in chosen.items()
            )
            self._may_owe = True
        if revision != self.listed_until:
            self._advance(revision)
            # Catch up quickly, but let arrivals gather while the list is nearly up to date.
            if time.time_ns() - revision > 10 * _POLL_SECONDS * 1e9:
                self._loop.woken.set()

    def _advance(self, revision: int) -> None:
        self._cursors.put({Key(""): _Cursor(revision=revision)})
        self.listed_until = revision

    def _hand_out(self) -> None:
        if not self._may_owe or not self._queue.empty() or time.monotonic() < self._paused_until:
            return
        self._may_owe, taken = False, set(self._taken)
        for work in self.work.next(4 * self.settings.concurrency, self.quiet_ns):
            self._may_owe = True
            if work.is_ready(self.quiet_ns) and work.session not in taken:
                self._taken.add(work.session)
                self._queue.put(work)

    def _serve(self, judge: Judge) -> None:
        while (work := self._queue.get()) and not self._loop.stopping.is_set():
            try:
                if self._lease.is_held and time.monotonic() >= self._paused_until:
                    self.work.update(self._attempt(judge, work))
                    if self._queue.empty():
                        self._loop.woken.set()
            except Unavailable as error:
                log.error("judging will try again: %s", error)
            finally:
                self._taken.discard(work.session)

    def _attempt(self, judge: Judge, work: Work) -> Work:
        """The work as it stands afterwards."""
        project, session_id, version = work.session
        try:
            offline = self.store.listing.session(session_id, project, version, "offline")
            if not skipped(self.store, self.settings, [offline], force=work.forced):
                hearing = Hearing(self.store, work.session, rubrics_of(self.store, project).custom, self.settings)
                if not (reopened := replace(work, due_at=hearing.last_arrival, attempts=0)).is_ready(self.quiet_ns):
                    return reopened
                hearing.run(judge, retry_failed=work.requested)
                self.obstacle, self._setbacks = None, 0
        except NotFound:
            pass  # deleted, or moved to another id or version by a late span
        except Unavailable:
            raise
        except OverBudget as error:
            self._pause(Standing(state="over_budget", cause="over_budget", reason=f"Over budget: {error}."))
            return work
        except JudgeDown as error:
            if self._loop.stopping.is_set():
                return work
            reason = f"The judge is down, and will be tried again: {error}"
            self._pause(Standing(state="error", cause="judge_down", reason=reason))
            return _postponed(replace(work, cause="judge_down", reason=reason))
        except Exception as error:
            log.exception("could not judge %r", session_id)
            reason = f"Judging failed, and will be tried again: {type(error).__name__}: {str(error)[:300]}"
            return _postponed(replace(work, cause="failed", reason=reason))
        return replace(work, done=True, due_at=time.time_ns())

    def _pause(self, obstacle: Standing) -> None:
        """Other sessions would meet the same obstacle."""
        if obstacle != self.obstacle:
            log.warning("%s", obstacle.reason)
        self.obstacle = obstacle
        if time.monotonic() >= self._paused_until:
            self._paused_until = time.monotonic() + min(2**self._setbacks, _LONGEST_PAUSE_SECONDS)
            self._setbacks = min(self._setbacks + 1, 10)


def _postponed(work: Work) -> Work:
    wait = min(2 ** min(work.attempts, 20), _LONGEST_RETRY_SECONDS)
    return replace(work, attempts=work.attempts + 1, due_at=time.time_ns() + wait * 10**9)
