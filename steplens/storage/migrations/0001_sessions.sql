-- Raw records, in order of arrival: new work is one range at the end, and merges never reorder payloads.
CREATE TABLE IF NOT EXISTS records (
    revision UInt64 CODEC(Delta, ZSTD(1)),
    -- The first revision of the insert that wrote the record.
    batch UInt64,
    project LowCardinality(String),
    kind LowCardinality(String),
    key String,
    span_count UInt32,
    size UInt32,
    payload String
) ENGINE = MergeTree ORDER BY revision;

-- Batches whose sessions are derived. Every batch before a row's watermark is settled too.
CREATE TABLE IF NOT EXISTS settled (
    batch UInt64 CODEC(Delta, ZSTD(1)),
    watermark UInt64 CODEC(Delta, ZSTD(1))
) ENGINE = ReplacingMergeTree ORDER BY batch;

-- Which records bear on which trace and session ids (nodes, by hash), and which nodes share a record.
CREATE TABLE IF NOT EXISTS links (
    node UInt64,
    project LowCardinality(String),
    other UInt64,
    revision UInt64,
    size UInt32
) ENGINE = ReplacingMergeTree ORDER BY (node, project, other, revision)
SETTINGS index_granularity = 512;

-- Where a session's derived rows lie. A late span can move them, because it can change the start or the version.
CREATE TABLE IF NOT EXISTS placements (
    node UInt64,
    project LowCardinality(String),
    session_id String,
    version LowCardinality(String),
    recency Int64,
    view LowCardinality(String),
    size UInt32,
    derived_at UInt64,
    deleted UInt8
) ENGINE = ReplacingMergeTree(derived_at, deleted) ORDER BY (node, project, session_id, version, recency, view, size)
SETTINGS index_granularity = 512;

-- Rollups. `recency` is minus the start in nanoseconds, so that reading in key order gives the newest first.
-- There is a row for each view (a source of scores, or `best`); `shown` marks the default one.
CREATE TABLE IF NOT EXISTS sessions (
    recency Int64 CODEC(Delta, ZSTD(1)),
    project LowCardinality(String),
    session_id String,
    version LowCardinality(String),
    view LowCardinality(String),
    derived_at UInt64,
    deleted UInt8,
    shown Bool,
    revision UInt64 CODEC(Delta, ZSTD(1)),
    environment LowCardinality(String),
    metadata Map(String, String),
    verdict LowCardinality(String),
    score Nullable(Float64),
    -- Per property: the mean, how many interactions were scored, and how many it applies to.
    means Map(LowCardinality(String), Float64),
    scored Map(LowCardinality(String), UInt32),
    totals Map(LowCardinality(String), UInt32),
    tools Array(LowCardinality(String)),
    faults Array(LowCardinality(String)),
    diagnoses Array(LowCardinality(String)),
    interaction_count UInt32,
    span_count UInt32,
    input_tokens UInt64,
    output_tokens UInt64,
    cost Nullable(Float64),
    duration_ms Nullable(Float64),
    document String,
    INDEX by_project project TYPE set(0) GRANULARITY 1
) ENGINE = ReplacingMergeTree(derived_at, deleted) ORDER BY (recency, project, session_id, version, view)
SETTINGS index_granularity = 1024;

CREATE TABLE IF NOT EXISTS interactions (
    recency Int64 CODEC(Delta, ZSTD(1)),
    project LowCardinality(String),
    session_id String,
    version LowCardinality(String),
    view LowCardinality(String),
    position UInt32,
    derived_at UInt64,
    deleted UInt8,
    shown Bool,
    environment LowCardinality(String),
    id String,
    type LowCardinality(String),
    tool_name LowCardinality(String),
    error Bool,
    -- Milliseconds after the session's start.
    offset_ms Float32,
    duration_ms Nullable(Float32),
    verdict LowCardinality(String),
    score Nullable(Float64),
    -- Per property; null where it is not scored.
    values Map(LowCardinality(String), Nullable(Float64)),
    faults Array(Tuple(property LowCardinality(String), fault LowCardinality(String), argument String)),
    -- The texts share a column, since they repeat one another and compress together.
    texts Array(String),
    details String,
    INDEX by_project project TYPE set(0) GRANULARITY 1
) ENGINE = ReplacingMergeTree(derived_at, deleted) ORDER BY (recency, project, session_id, version, view, position)
SETTINGS index_granularity = 1024;

-- Small objects that change: project rules, evaluation sets, keys.
CREATE TABLE IF NOT EXISTS documents (
    kind LowCardinality(String),
    project LowCardinality(String),
    parent String,
    id String,
    changed_at UInt64,
    deleted UInt8,
    body String
) ENGINE = ReplacingMergeTree(changed_at, deleted) ORDER BY (kind, project, parent, id)
SETTINGS index_granularity = 512;
