"""Which keys may make which requests. What is not listed here takes an operator key."""

import re
from typing import NamedTuple

from steplens.schemas.keys import ApiKey, Role


class Need(NamedTuple):
    roles: tuple[Role, ...] = ()
    """Besides admin."""
    all_projects: bool = False
    why: str = ""

    def refusal(self, key: ApiKey) -> str | None:
        if self.all_projects and key.project is not None:
            return f"this needs a key for all projects{self.why}"
        if key.role != "admin" and key.role not in self.roles:
            return f"this needs a key with the role {' or '.join([*self.roles, 'admin'])}, and this key's is {key.role}"
        return None


INGEST, READ, ANY_KEY, ADMIN = Need(("ingest",)), Need(("read",)), Need(("ingest", "read")), Need()
OPERATOR = Need(all_projects=True)
_SETS_AGENT = Need(all_projects=True, why=", because the server calls an agent's URL (STEPLENS_ADMINS_SET_AGENTS)")

_VERSION = r"/api/v1/application-versions/[^/]+"
_EVALUATIONS = r"(/ai/api)?/v1/(agent_configs|evaluation_sets|evaluation_results)"
# Every route below these keeps to the key's project.
_OF_PROJECT = (
    r"(/v1/(sessions|interactions|spans|stats|diagnoses|failures|export|rules|rubrics|judge|rescore|comparisons"
    rf"|retention|deletions|projects)|{_EVALUATIONS}|/api/v1"
    r"|/(projects|sessions?|failures?|review|compare|evaluations|setup)?)(/.*)?"
)
_PUBLIC = re.compile(r"GET /(healthz|signin|static/.*|favicon\.ico)|POST /sign(in|out)")
_AGENTS = re.compile(r"(POST|PUT|PATCH) ((/ai/api)?/v1/agent_configs(/.*)?|/evaluations/agents(/[^/]*)?)", re.DOTALL)
_RULES = [
    (re.compile(pattern, re.DOTALL), need)
    for pattern, need in (
        (r"POST (/v1/(traces|logs|sessions|annotations|import)|/api/public/otel/v1/traces)", INGEST),
        (r"GET /(v1/status|openapi\.json)|POST /v1/evaluate", ANY_KEY),
        # The Deepchecks client looks up or makes its application and version before it logs, and reads by POST.
        (rf"(POST|PUT) (/api/v1/(applications(/.*)?|application-versions|annotations)|{_VERSION})", INGEST),
        (rf"POST (/api/v1|{_VERSION})/(span-)?interactions", INGEST),
        (rf"PUT {_VERSION}/interactions/.*|PATCH {_VERSION}/session-property-values", INGEST),
        (r"GET /api/v1/(backend-version|applications(-extended|/[^/]+/[^/]+)?|application-versions)", ANY_KEY),
        (rf"POST {_VERSION}/interactions/complete-status", ANY_KEY),
        (rf"POST {_VERSION}/[a-z-]+-by-filter", READ),
        (r"\w+ /v1/keys(/.*)?", ADMIN),
        (r"GET /metrics", Need(("read",), all_projects=True)),
        (rf"GET {_OF_PROJECT}", READ),
        (rf"\w+ {_OF_PROJECT}", ADMIN),
    )
]


def need_of(method: str, path: str, *, admins_set_agents: bool) -> Need | None:
    """None for what anyone may ask."""
    request = f"{'GET' if method == 'HEAD' else method} {path}"
    if _PUBLIC.fullmatch(request):
        return None
    if not admins_set_agents and _AGENTS.fullmatch(request):
        return _SETS_AGENT
    return next((need for pattern, need in _RULES if pattern.fullmatch(request)), OPERATOR)
