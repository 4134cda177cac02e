"""Renders migrations for a cluster: a replicated table on each shard, and a distributed one under the plain name."""

import re
from dataclasses import dataclass

from steplens.schemas.errors import SteplensError

LOCAL_SUFFIX = "_local"
CLUSTER_SETTINGS = {
    # Acknowledged means on its shard, and there on most replicas.
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    # Every process writes to and reads from a shard's first live replica, so each reads what any has written.
    "load_balancing": "in_order",
    "prefer_localhost_replica": 0,
    "max_replica_delay_for_distributed_queries": 1,
    "fallback_to_stale_replicas_for_distributed_queries": 0,
    # A subquery's rows may lie on other shards than those that it selects, so it runs once over all of them.
    "distributed_product_mode": "global",
    "prefer_global_in_and_join": 1,
}
_CREATE = re.compile(
    r"CREATE TABLE IF NOT EXISTS (?P<table>\w+) (?P<columns>.*)\sENGINE = (?P<engine>\w*MergeTree)"
    r"(?:\((?P<arguments>[^)]*)\))?(?P<rest>.*?ORDER BY \(?(?P<key>\w+(?:, \w+)*).*)",
    re.DOTALL,
)
_ALTER = re.compile(r"ALTER TABLE (?P<table>\w+)\s+(?P<change>.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Cluster:
    name: str
    database: str

    @property
    def clause(self) -> str:
        return f"ON CLUSTER `{self.name}`"

    def local(self, table: str) -> str:
        return self._everywhere(table + LOCAL_SUFFIX)

    def rendered(self, statement: str) -> list[str]:
        if create := _CREATE.fullmatch(statement):
            table, local = create["table"], create["table"] + LOCAL_SUFFIX
            place = f"'/clickhouse/tables/{{shard}}/{self.database}/{table}', '{{replica}}'"
            engine = f"Replicated{create['engine']}({', '.join(filter(None, (place, create['arguments'])))})"
            shard = f"cityHash64({_sharding_columns(table, create['key'].split(', '))})"
            return [
                f"CREATE TABLE IF NOT EXISTS {self.local(table)} {create['columns']} ENGINE = {engine}{create['rest']}",
                f"CREATE TABLE IF NOT EXISTS {self._everywhere(table)} AS `{self.database}`.{local} "
                f"ENGINE = Distributed('{self.name}', '{self.database}', '{local}', {shard})",
            ]
        if alter := _ALTER.fullmatch(statement):
            targets = [self.local(alter["table"])]
            if re.match(r"(ADD|DROP|MODIFY|RENAME) COLUMN", alter["change"]):
                targets.append(self._everywhere(alter["table"]))
            return [f"ALTER TABLE {target} {alter['change']}" for target in targets]
        raise SteplensError(f"this migration cannot be rendered for a cluster: {statement[:80]}")

    def _everywhere(self, table: str) -> str:
        return f"`{self.database}`.{table} {self.clause}"


def _sharding_columns(table: str, key: list[str]) -> str:
    """Rows replace one another only within a shard, and only by sort key, so the shard has to follow from that key."""
    if table == "records":
        return "batch"  # nothing is replaced here, but a batch must appear whole or not at all
    return "session_id" if "session_id" in key else ", ".join(key[:2])
