"""Who is working on which run. A lease has to be renewed, so any process can tell when its holder is gone."""

import random
import threading
import time
from collections.abc import Callable
from uuid import uuid4

from pydantic import BaseModel, Field
from pydantic_settings import SettingsConfigDict

from steplens.schemas.evaluations import Run
from steplens.settings import FromEnvironment
from steplens.storage.documents import Documents, Key
from steplens.storage.store import Store

_CLAIM_ATTEMPTS = 5


class EvaluationSettings(FromEnvironment):
    model_config = SettingsConfigDict(env_prefix="STEPLENS_EVALUATION_")

    lease_seconds: float = Field(60, ge=1)
    """How long a run's server or client may be silent before the run is taken over or ended."""


class Lease(BaseModel):
    project: str
    agent_id: str
    run_id: str
    holder: str
    """New for each claim. A client's is its run's id, so that any process can renew it."""
    renewed_at: float = 0
    crashes: int = 0
    """How many holders in a row died without finishing a case."""

    @classmethod
    def on(cls, run: Run) -> Lease:
        holder = run.id if run.runs_on_client else uuid4().hex
        return cls(project=run.project, agent_id=run.agent_config_id, run_id=run.id, holder=holder)

    @property
    def key(self) -> Key:
        return Key(self.project, self.holder, self.agent_id)


class Leases:
    def __init__(self, store: Store, seconds: float) -> None:
        self.seconds = seconds
        self._documents = Documents(store.database, "evaluation_lease", Lease)
        self._claiming = threading.Lock()
        # Only one process opens an embedded store, so whichever held a lease before this one is gone.
        self._alone_since = time.time() if store.database.directory else 0

    def claim(self, lease: Lease, is_rival: Callable[[Lease], bool]) -> Lease | None:
        """Returns the rival that holds the agent, or None once the lease is taken.

        ClickHouse cannot compare and swap. Each claimant writes and then reads, so of two at once at least one sees
        the other, and steps back.
        """
        with self._claiming:
            for _ in range(_CLAIM_ATTEMPTS):
                if rival := self._rival(lease, is_rival):
                    break
                self.renew(lease)
                if not (rival := self._rival(lease, is_rival)):
                    break
                self.release(lease)
                time.sleep(random.uniform(0, 0.3))
        return rival

    def renew(self, lease: Lease) -> None:
        lease.renewed_at = time.time()
        self._documents.put({lease.key: lease})

    def hand_on(self, lease: Lease) -> None:
        """Let it lapse now, for another process or the next start to take."""
        self._documents.put({lease.key: lease.model_copy(update={"renewed_at": 0})})

    def release(self, *leases: Lease) -> None:
        self._documents.delete(lease.key for lease in leases)

    def of_agent(self, project: str, agent_id: str) -> list[Lease]:
        return list(self._documents.find(project=project, parent=agent_id).values())

    def is_held(self, lease: Lease) -> bool:
        return self._documents.get(lease.key) is not None

    def lapsed(self) -> list[Lease]:
        return list(filter(self.has_lapsed, self._documents.find().values()))

    def has_lapsed(self, lease: Lease) -> bool:
        is_of_a_server = lease.holder != lease.run_id
        return lease.renewed_at < max(time.time() - self.seconds, self._alone_since * is_of_a_server)

    def _rival(self, lease: Lease, is_rival: Callable[[Lease], bool]) -> Lease | None:
        others = (other for other in self.of_agent(lease.project, lease.agent_id) if other.holder != lease.holder)
        return next(filter(is_rival, others), None)
