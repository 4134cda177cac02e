-- Ids rise with time, so the key's order is the order in which cases were added.
CREATE TABLE IF NOT EXISTS evaluation_cases (
    project LowCardinality(String),
    set_id String,
    id String,
    changed_at UInt64,
    deleted UInt8,
    content_key String,
    document String
) ENGINE = ReplacingMergeTree(changed_at, deleted) ORDER BY (project, set_id, id)
SETTINGS index_granularity = 512;

-- One row for each repetition of each case in a run. A run's progress and means are read from here.
CREATE TABLE IF NOT EXISTS case_results (
    project LowCardinality(String),
    run_id String,
    number UInt32,
    session_id String,
    -- The hash of the session's id, as in `placements`.
    node UInt64,
    failed Bool,
    execution_time Float64,
    -- Per scorer: its value, null where it has none; and for those, the reason.
    scores Map(LowCardinality(String), Nullable(Float64)),
    missing Map(LowCardinality(String), String),
    document String
) ENGINE = ReplacingMergeTree ORDER BY (project, run_id, number)
SETTINGS index_granularity = 512;
