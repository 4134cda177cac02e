# python examples/sql_agent/agent.py shop.db
# export STEPLENS_DATA_SOURCES='{"shop": "sqlite:///shop.db"}'
# steplens eval examples/sql_agent/set.yaml --save-baseline
# steplens eval examples/sql_agent/set.yaml                           passes
# steplens eval examples/sql_agent/set.yaml --agent agent:careless    fails
#
# The expected queries are written differently from the agent's. Only the tables that they return are compared.
name: shop
agent: agent:answer
data_source: shop
cases: cases.jsonl
