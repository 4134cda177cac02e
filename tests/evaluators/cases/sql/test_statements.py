import pytest

from steplens.evaluators.cases.sql.statements import is_ordered


@pytest.mark.parametrize(
    ("sql", "ordered"),
    [
        ("SELECT a FROM t ORDER BY a", True),
        ("(SELECT a FROM t ORDER BY a)", True),
        ("SELECT a FROM t UNION SELECT b FROM u ORDER BY 1", True),
        ("SELECT rank() OVER (ORDER BY a) FROM t", False),
        ("WITH s AS (SELECT a FROM t ORDER BY a LIMIT 3) SELECT a FROM s", False),
        ("SELECT 'order by' FROM t -- order by a", False),
    ],
)
def test_only_the_outermost_order_counts(sql, ordered):
    assert is_ordered(sql, "postgres") == ordered
