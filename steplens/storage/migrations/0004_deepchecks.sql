-- The Deepchecks client names an interaction without its session. These are the sessions that an id was ever logged
-- in; their raw records say where it is now.
CREATE TABLE IF NOT EXISTS deepchecks_ids (
    project LowCardinality(String),
    version LowCardinality(String),
    node UInt64,
    session_id String
) ENGINE = ReplacingMergeTree ORDER BY (project, version, node, session_id)
SETTINGS index_granularity = 512;
