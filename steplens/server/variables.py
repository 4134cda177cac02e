"""Catches a misspelt setting, which would otherwise leave a server open or data unmasked."""

from collections.abc import Iterable
from difflib import get_close_matches

from steplens.api.access.gate import AccessSettings
from steplens.api.deepchecks.applications import DeepchecksSettings
from steplens.evaluators.cases.sql.sources import SqlSettings
from steplens.evaluators.judge.settings import JudgeSettings
from steplens.experiments.leases import EvaluationSettings
from steplens.pipeline.alerts.watch import AlertSettings
from steplens.schemas.errors import InvalidInput
from steplens.settings import Settings
from steplens.storage.masking.masker import MaskSettings

_PREFIX = "STEPLENS_"
_GROUPS = (
    *(Settings, AccessSettings, MaskSettings, AlertSettings),
    *(JudgeSettings, EvaluationSettings, SqlSettings, DeepchecksSettings),
)
_KNOWN = {group.variable(field).removeprefix(_PREFIX) for group in _GROUPS for field in group.model_fields}
# About one letter in nine. Other names are left to clients, to users' scripts and to Kubernetes, which makes up some.
_LIKENESS = 0.88


def refuse_misspelt(variables: Iterable[str]) -> None:
    given = {name.removeprefix(_PREFIX) for name in map(str.upper, variables) if name.startswith(_PREFIX)}
    for name in sorted(given - _KNOWN):
        for meant in get_close_matches(name, _KNOWN - given, 1, _LIKENESS):
            raise InvalidInput(f"{_PREFIX}{name} is not a setting; did you mean {_PREFIX}{meant}?")
