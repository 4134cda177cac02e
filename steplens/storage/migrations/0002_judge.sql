-- What the judge was asked and what it said. `key` stands for the content, the prompt version and the model.
-- A session's prompts overlap, so they lie together to compress well.
CREATE TABLE IF NOT EXISTS judge_calls (
    project LowCardinality(String),
    session_id String,
    version LowCardinality(String),
    -- Empty for the call about the whole session.
    interaction_id String,
    key UInt64,
    stored_at UInt64,
    failed Bool,
    document String,
    INDEX by_key key TYPE bloom_filter(0.0001) GRANULARITY 1
) ENGINE = MergeTree ORDER BY (project, session_id, version, interaction_id, stored_at)
SETTINGS index_granularity = 512;

-- Sessions that the judge owes a look. Those that it skips get no row, and finished ones expire.
CREATE TABLE IF NOT EXISTS judge_work (
    project LowCardinality(String),
    session_id String,
    version LowCardinality(String),
    changed_at UInt64,
    due_at UInt64,
    requested Bool,
    forced Bool,
    attempts UInt32,
    cause LowCardinality(String),
    reason String,
    done Bool
) ENGINE = ReplacingMergeTree(changed_at) ORDER BY (project, session_id, version)
TTL toDateTime(intDiv(due_at, 1000000000)) + INTERVAL 1 DAY DELETE WHERE done
SETTINGS index_granularity = 1024;

-- The budget's ledger. All projects share one budget, and deleting sessions refunds nothing.
CREATE TABLE IF NOT EXISTS judge_spending (
    day Date,
    -- Makes each insert unique, because a replicated table drops one that repeats another.
    entry String,
    calls Int64,
    input_tokens Int64,
    output_tokens Int64,
    nanodollars Int64
) ENGINE = SummingMergeTree ORDER BY day;
