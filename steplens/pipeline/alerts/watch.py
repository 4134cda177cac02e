"""Looks for alerts now and then, and delivers each once."""

import html
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, Field, HttpUrl, Secret
from pydantic_settings import SettingsConfigDict
lazy import httpx

from steplens.pipeline.alerts.signals import is_new, score_change
from steplens.pipeline.loop import Loop
from steplens.schemas.alerts import Alert
from steplens.schemas.failures import FailureQuery
from steplens.schemas.filters import MAX_PAGE
from steplens.settings import FromEnvironment
from steplens.storage.database import Database
from steplens.storage.documents import Documents, Key
from steplens.storage.failures import failure_groups
from steplens.storage.windows import Window, score_windows

log = logging.getLogger(__name__)

_BASELINE = timedelta(days=7)
_NEWS = timedelta(days=1)
"""How long a failure group counts as new, and how long a delivery is tried."""
_TIMEOUT_SECONDS = 5


class AlertSettings(FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_ALERT_")

    webhook_url: Secret[HttpUrl] | None = None
    interval_seconds: float = Field(300, gt=0, le=86_400)
    window_minutes: int = Field(60, ge=1, le=1440)
    score_drop: float = Field(0.05, gt=0, le=1)
    """The smallest fall of the mean score that is worth an alert."""


class _Raised(BaseModel):
    alert: Alert
    is_delivered: bool = False


class Watch:
    """What was raised is in the store, so neither a restart nor another process raises it again."""

    def __init__(self, database: Database, settings: AlertSettings, is_on_duty: Callable[[], bool]) -> None:
        self._database = database
        self._settings = settings
        self._is_on_duty = is_on_duty
        self._window = timedelta(minutes=settings.window_minutes)
        self._raised = Documents(database, "alert", _Raised)
        self._loop = Loop("alerting", self._turn, retry_seconds=0)

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._loop.stop()

    def _turn(self) -> float:
        url = self._settings.webhook_url
        if not self._loop.stopping.wait(self._settings.interval_seconds) and url and self._is_on_duty():
            self._look()
            self._deliver(str(url.get_secret_value()))
        return 0

    def _look(self) -> None:
        # The very newest sessions are still going on, and would score as if they had been left unfinished.
        until = datetime.now(UTC) - timedelta(seconds=self._settings.interval_seconds)
        for place, windows in score_windows(self._database, until - _BASELINE, until, self._window).items():
            if windows[0].age == 0 and not self._loop.stopping.is_set():
                found = dict([*self._drops(*place, windows), *self._new_failures(*place, windows, until)])
                raised = self._raised.find(project=place[0])
                if self._is_on_duty():
                    self._raised.put(
                        {k: _Raised(alert=alert) for k, alert in found.items() if alert and k not in raised}
                    )
                    self._raised.delete(key for key, alert in found.items() if not alert and key in raised)

    def _drops(self, project: str, environment: str, windows: Sequence[Window]) -> Iterator[tuple[Key, Alert | None]]:
        """None says that the score is back, so that another drop is news again."""
        key = Key(project, "score_drop", environment)
        if change := score_change(windows):
            before, now, sessions, is_beyond_noise = change
            if is_beyond_noise and before - now >= self._settings.score_drop:
                text = f"the mean score fell from {before:.2f} to {now:.2f}, over the last {sessions} sessions"
                yield (
                    key,
                    _alert(key, "score_drop", text, before=round(before, 4), now=round(now, 4), sessions=sessions),
                )
            elif before - now < self._settings.score_drop / 2:
                yield key, None

    def _new_failures(
        self, project: str, environment: str, windows: Sequence[Window], until: datetime
    ) -> Iterator[tuple[Key, Alert]]:
        wanted = FailureQuery(since=until - _NEWS, until=until, source="offline", limit=MAX_PAGE)
        wanted.project, wanted.environment = project, environment
        for group in failure_groups(self._database, wanted).items:
            age = until - group.first_seen
            if age < _NEWS and is_new(group.sessions, age // self._window, windows):
                key = Key(project, json.dumps([group.fault, group.tool, group.argument]), environment)
                text = f"a new failure, {group.fault} in {group.tool or 'replies'}, hurt {group.sessions} sessions"
                details = group.model_dump(include={"fault", "tool", "argument", "sessions", "first_version"})
                yield key, _alert(key, "new_failure_group", text, **details)

    def _deliver(self, url: str) -> None:
        for key, raised in self._raised.find().items():
            if raised.is_delivered or datetime.now(UTC) - raised.alert.raised_at > _NEWS:
                continue
            if self._loop.stopping.is_set() or not self._is_on_duty():
                return
            # The URL is often a secret, so no message quotes it.
            try:
                response = httpx.post(url, json=raised.alert.model_dump(mode="json"), timeout=_TIMEOUT_SECONDS)
            except httpx.HTTPError as error:
                log.error("the alert webhook was not reached (%s), and will be tried again", type(error).__name__)
                return
            if response.is_success:
                log.warning("alert: %s", raised.alert.text)
                self._raised.put({key: _Raised(alert=raised.alert, is_delivered=True)})
            else:
                log.error("the alert webhook answered %d, and will be tried again", response.status_code)


def _alert(key: Key, kind: Any, text: str, **details: Any) -> Alert:
    place = f"{key.project} ({key.parent})" if key.parent else key.project
    return Alert(
        id=uuid4().hex,
        kind=kind,
        project=key.project,
        environment=key.parent,
        raised_at=datetime.now(UTC),
        text=html.escape(f"In {place}, {text}.", quote=False),
        details=details,
    )
