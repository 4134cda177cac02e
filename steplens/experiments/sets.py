"""Stored evaluation sets and their cases."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, BinaryIO
from uuid import UUID, uuid4

from steplens.experiments.agents.configs import Agents, StoredAgent, check_agent
from steplens.experiments.agents.secrets import shown
from steplens.experiments.case_files import cases_in_file
from steplens.experiments.case_sessions import case_in_session
from steplens.experiments.checks import CaseChecker, check_count, numbered
from steplens.experiments.plans import set_hash
from steplens.schemas.agents import AgentSpec, SetDefinition
from steplens.schemas.errors import Conflict, NotFound, validated
from steplens.schemas.evaluations import (
    MAX_CASES,
    Case,
    CaseContent,
    CaseFromSession,
    EvaluationSet,
    EvaluationSetRequest,
    Grading,
    content_hash,
)
from steplens.schemas.results import Page
from steplens.storage.documents import Documents, Key
from steplens.storage.evaluations import Cases, new_cases
from steplens.storage.store import Store

_WRITTEN = {"name", "description", *Grading.model_fields}


class Sets:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._documents = Documents(store.database, "evaluation_set", EvaluationSet)
        self._cases = Cases(store.database)
        self.agents = Agents(store, self._documents)

    def create(self, request: EvaluationSetRequest, project: str | None) -> EvaluationSet:
        """It belongs to its agent's project."""
        agent = self.agents.get(request.agent_config_id, project)
        made = EvaluationSet(**dict(request), id=str(uuid4()), project=agent.project, created_at=datetime.now(UTC))
        return self._save(made)

    def get(self, set_id: str, project: str | None) -> EvaluationSet:
        return self._counted(self.stored(set_id, project))

    def all(self, project: str | None, agent_id: str | None = None) -> list[EvaluationSet]:
        """The oldest first."""
        found = self._documents.find(project=project, parent=agent_id).values()
        return [self._counted(each) for each in sorted(found, key=lambda each: (each.created_at, each.id))]

    def update(self, set_id: str, project: str | None, changes: dict[str, Any]) -> EvaluationSet:
        found = self._editable(set_id, project)
        read_only = EvaluationSet.model_fields.keys() - _WRITTEN
        fields = found.model_dump(include=_WRITTEN) | {k: v for k, v in changes.items() if k not in read_only}
        request = validated(EvaluationSetRequest, fields | {"agent_config_id": found.agent_config_id})
        return self._save(found.model_copy(update=dict(request)))

    def delete(self, set_id: str, project: str | None) -> None:
        """Its runs stay."""
        found = self.stored(set_id, project)
        self._documents.delete([Key(found.project, found.id, found.agent_config_id)])
        self._cases.change(found.project, found.id, delete=self._cases.content_keys(found.project, found.id))

    def cases(self, set_id: str, project: str | None, limit: int = MAX_CASES, cursor: str | None = None) -> Page[Case]:
        """In the order in which they were added."""
        cases = self._cases.find(self.stored(set_id, project).project, set_id, limit + 1, after=cursor or "")
        return Page[Case](items=cases[:limit], next_cursor=cases[-2].id if len(cases) > limit else None)

    def case(self, set_id: str, project: str | None, case_id: str) -> Case:
        for case in self._cases.find(self.stored(set_id, project).project, set_id, 1, id=case_id):
            return case
        raise NotFound(f"there is no case {case_id!r} in this set")

    def add_cases(self, set_id: str, project: str | None, items: Iterable[Any]) -> list[Case]:
        """All of them or, if one is at fault, none."""
        return self._add(self._editable(set_id, project), numbered(items))

    def upload(self, set_id: str, project: str | None, stream: BinaryIO, file_name: str) -> list[Case]:
        return self._add(self._editable(set_id, project), cases_in_file(stream, file_name))

    def add_session(self, set_id: str, project: str | None, wanted: CaseFromSession) -> Case:
        found = self._editable(set_id, project)
        schema = self.agents.get(found.agent_config_id, found.project).input_schema
        item = case_in_session(self._store, wanted, project, schema)
        return self._add(found, [(f"session {wanted.session_id!r}", item)])[0]

    def update_case(self, set_id: str, project: str | None, case_id: str, changes: dict[str, Any]) -> Case:
        found = self._editable(set_id, project)
        content = self._checker(found).check(dict(self.case(set_id, project, case_id)) | changes)
        case = Case(**dict(self._store.masker.model(content)), id=case_id)
        self._cases.change(found.project, found.id, put=[case])
        return case

    def delete_case(self, set_id: str, project: str | None, case_id: str) -> None:
        found = self._editable(set_id, project)
        self._cases.change(found.project, found.id, delete=[self.case(set_id, project, case_id).id])

    def mirror(self, definition: SetDefinition, project: str) -> tuple[StoredAgent, EvaluationSet, list[Case]]:
        """Store a copy of what is kept in code. Its ids follow from its names, so it never replaces anything else."""
        cases = self._new_cases(check_agent(definition.agent).check_all(numbered(definition.cases)))
        agent_id = mirrored_agent_id(definition, project)
        set_id = _id_from(agent_id, definition.name)
        earlier = self._documents.get(Key(project, set_id, agent_id))
        shared: dict[str, Any] = {"project": project, "kept_in_code": True}
        shared["created_at"] = earlier.created_at if earlier else datetime.now(UTC)
        agent = validated(StoredAgent, shared | {"id": agent_id, "spec": AgentSpec(**shown(definition.agent))})
        self.agents.save(agent)
        self._cases.change(project, set_id, put=cases, delete=self._cases.content_keys(project, set_id))
        fields = definition.model_dump(include=_WRITTEN) | shared | {"id": set_id, "agent_config_id": agent_id}
        return agent, self._save(EvaluationSet(**fields)), cases

    def stored(self, set_id: str, project: str | None) -> EvaluationSet:
        """Without the count and the hash of its cases."""
        for found in self._documents.find(project=project, id=set_id).values():
            return found
        raise NotFound(f"there is no evaluation set {set_id!r}")

    def _editable(self, set_id: str, project: str | None) -> EvaluationSet:
        if (found := self.stored(set_id, project)).kept_in_code:
            raise Conflict(f"the set {found.name!r} is kept in code, and its next run would undo this; change it there")
        return found

    def _add(self, found: EvaluationSet, items: Iterable[tuple[str, Any]]) -> list[Case]:
        cases = self._new_cases(self._checker(found).check_all(items))
        check_count(len(cases) + self._cases.count(found.project, found.id))
        self._cases.change(found.project, found.id, put=cases)
        return cases

    def _new_cases(self, contents: Iterable[CaseContent]) -> list[Case]:
        return new_cases(list(map(self._store.masker.model, contents)))

    def _checker(self, found: EvaluationSet) -> CaseChecker:
        return CaseChecker(self.agents.get(found.agent_config_id, found.project))

    def _save(self, found: EvaluationSet) -> EvaluationSet:
        self._documents.put({Key(found.project, found.id, found.agent_config_id): found})
        return self._counted(found)

    def _counted(self, found: EvaluationSet) -> EvaluationSet:
        keys = self._cases.content_keys(found.project, found.id).values()
        return found.model_copy(update={"num_cases": len(keys), "eval_set_hash": set_hash(found, keys)})


def mirrored_agent_id(definition: SetDefinition, project: str) -> str:
    return _id_from(project, definition.agent.name)


def _id_from(*names: str) -> str:
    return str(UUID(content_hash(names)[:32]))
