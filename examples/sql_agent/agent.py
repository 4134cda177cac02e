"""A SQL agent for a small shop. Rules stand in for a model, so it needs no key.

`python agent.py FILE` writes the shop's database, for steplens to run the expected and the actual queries on.
"""

import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

SHOP = Path(__file__).with_name("shop.sql").read_text(encoding="utf-8")
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "execute_query",
            "description": "Run SQL on the shop's users and orders.",
            "parameters": {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]},
        },
    }
]
ORDERS = "FROM orders JOIN users ON users.id = orders.user_id WHERE country = '{country}'"
QUERIES = {
    "users": "SELECT count(*) AS users FROM users WHERE country = '{country}'",
    "revenue": f"SELECT sum(amount) AS revenue {ORDERS} AND status = 'paid'",
    "status": f"SELECT count(*) AS orders, status {ORDERS} GROUP BY status",
    "largest": f"SELECT orders.id, amount {ORDERS} ORDER BY amount DESC, orders.id LIMIT 3",
}


def execute_query(sql):
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.executescript(SHOP)
        shop.row_factory = sqlite3.Row
        return [dict(row) for row in shop.execute(sql)]


def answer(inputs: dict, queries=QUERIES) -> dict:
    topic = next((word for word in queries if word in inputs["message"]), None)
    country = re.search(r"\bin ([A-Z][a-z]+)", inputs["message"])
    if not topic or not country:
        return {"output": "I can answer questions about the users and orders in a country."}
    sql = queries[topic].format(country=country[1])
    rows = execute_query(sql)
    output = "; ".join(", ".join(f"{name} {value}" for name, value in row.items()) for row in rows)
    call = {"tool_name": "execute_query", "args": {"sql": sql}, "result": rows}
    return {"output": f"In {country[1]}: {output}.", "tool_calls": [call], "tools": TOOLS}


def careless(inputs: dict) -> dict:
    """A release with a regression: it counts refunded orders as revenue."""
    return answer(inputs, QUERIES | {"revenue": f"SELECT sum(amount) AS revenue {ORDERS}"})


if __name__ == "__main__":
    with closing(sqlite3.connect(sys.argv[1])) as database:
        database.executescript(SHOP)
