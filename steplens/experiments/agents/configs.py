"""Stored agents."""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from steplens.experiments.agents.secrets import URL_FIELDS, agent_hash, shown, with_changes
from steplens.experiments.checks import CaseChecker
from steplens.schemas.agents import AgentConfig, AgentSpec
from steplens.schemas.errors import Conflict, NotFound
from steplens.schemas.evaluations import EvaluationSet
from steplens.storage.documents import Documents, Key
from steplens.storage.store import Store
lazy from steplens.experiments.agents.addresses import check_url


class StoredAgent(BaseModel):
    id: str
    project: str
    created_at: datetime
    kept_in_code: bool = False
    spec: AgentSpec

    def config(self) -> AgentConfig:
        return AgentConfig(
            **self.model_dump(exclude={"spec"}),
            **shown(self.spec),
            header_names=list(self.spec.headers),
            has_api_key=bool(self.spec.api_key),
            agent_config_hash=agent_hash(self.spec),
        )


def check_agent(spec: AgentSpec) -> CaseChecker:
    for url in filter(None, (getattr(spec, name) for name in URL_FIELDS)):
        check_url(url)
    return CaseChecker(spec)


class Agents:
    def __init__(self, store: Store, sets: Documents[EvaluationSet]) -> None:
        self._documents = Documents(store.database, "agent_config", StoredAgent)
        self._sets = sets

    def create(self, spec: AgentSpec, project: str) -> AgentConfig:
        spec = AgentSpec(**spec.model_dump(include=set(AgentSpec.model_fields)))
        return self.save(StoredAgent(id=str(uuid4()), project=project, created_at=datetime.now(UTC), spec=spec))

    def get(self, agent_id: str, project: str | None) -> AgentConfig:
        return self.with_secrets(agent_id, project).config()

    def all(self, project: str | None) -> list[AgentConfig]:
        """The oldest first."""
        agents = self._documents.find(project=project).values()
        return [agent.config() for agent in sorted(agents, key=lambda agent: agent.created_at)]

    def update(self, agent_id: str, project: str | None, changes: dict[str, Any]) -> AgentConfig:
        agent = self.with_secrets(agent_id, project)
        if agent.kept_in_code:
            raise Conflict(f"the agent {agent.spec.name!r} is kept in code; change it there")
        read_only = AgentConfig.model_fields.keys() - AgentSpec.model_fields.keys()
        agent.spec = with_changes(agent.spec, {k: v for k, v in changes.items() if k not in read_only})
        return self.save(agent)

    def delete(self, agent_id: str, project: str | None) -> None:
        agent = self.with_secrets(agent_id, project)
        if self._sets.find(project=agent.project, parent=agent.id):
            raise Conflict("the agent still has evaluation sets; delete those first")
        self._documents.delete([Key(agent.project, agent.id)])

    def with_secrets(self, agent_id: str, project: str | None) -> StoredAgent:
        for agent in self._documents.find(project=project, parent="", id=agent_id).values():
            return agent
        raise NotFound(f"there is no agent config {agent_id!r}")

    def save(self, agent: StoredAgent) -> AgentConfig:
        check_agent(agent.spec)
        self._documents.put({Key(agent.project, agent.id): agent})
        return agent.config()
