import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steplens.evaluators.cases.sql.sources import Table
from steplens.evaluators.cases.sql.tables import comparable, difference


def table(*rows):
    return Table([f"c{n}" for n in range(len(rows[0]))], [tuple(map(comparable, row)) for row in rows])


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (0.1 + 0.2, 0.3, True),
        (1, 1.0, True),
        (1 / 3, 0.33333334, True),
        (0.0, 0.1 + 0.2 - 0.3, True),
        (float("nan"), float("nan"), True),
        (float("inf"), 1e308, False),
        (1_234_567.89, 1_234_567.88, False),
        (0.00001, 0.00002, False),
        (2**64 + 1, 2**64, False),
        (10**400, 1.0, False),
        (None, 0, False),
        (None, "", False),
        ("1", 1, False),
    ],
)
def test_cells(first, second, same):
    assert (difference(table([first]), table([second])) is None) == same


def test_duplicates_are_counted():
    assert difference(table([1], [1], [2]), table([1], [2], [2]))


def test_values_must_stand_in_the_same_rows():
    assert "different rows" in difference(table([1, "a"], [2, "b"]), table([1, "b"], [2, "a"]))


def test_close_numbers_do_not_upset_the_pairing_of_rows():
    assert difference(table([0.3, "b"], [0.1 + 0.2, "a"]), table([0.1 + 0.2, "b"], [0.3, "a"])) is None


def test_a_chain_of_close_numbers_does_not_make_its_ends_equal():
    steps = [[1 + n * 9e-7, n] for n in range(100)]
    assert difference(table(*steps), table(*([value, 99 - n] for value, n in steps)))


ROWS = st.lists(st.tuples(*[st.sampled_from([0, 1, None])] * 3), min_size=3, max_size=3)


@given(ROWS, ROWS, st.permutations(range(3)))
def test_it_agrees_with_trying_every_order_of_columns(first, second, order):
    def arranged(rows, order):
        return [tuple(row[column] for column in order) for row in rows]

    same = any(Counter(first) == Counter(arranged(second, each)) for each in itertools.permutations(range(3)))
    assert (difference(table(*first), table(*second)) is None) == same
    assert difference(table(*first), table(*reversed(arranged(first, order)))) is None


def test_many_identical_columns_are_no_search():
    assert difference(table([0] * 60 + [1, 2], [0] * 60 + [2, 1]), table([0] * 60 + [1, 1], [0] * 60 + [2, 2]))
