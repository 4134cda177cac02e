import pytest

from steplens.evaluators.calls import argument_values, effect_of


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("get_order", "read"),
        ("getRefundStatus", "read"),
        ("order_lookup", "read"),
        ("mcp__book-store__list_titles", "read"),
        ("book-store-get_title", "read"),
        ("transfer_to_billing_agent", "read"),
        ("cancel_order", "write"),
        ("crm.contacts.update", "write"),
        ("add_to_cart", "write"),
        ("transfer_funds", "write"),
        ("add", "unknown"),
        ("bash", "unknown"),
        ("", "unknown"),
    ],
)
def test_a_tool_s_name_tells_its_effect(name, effect):
    assert effect_of(name) == effect


def test_argument_values_are_flat_and_bounded():
    assert argument_values({"a": "x", "b": [1, {"c": 2.5}], "d": None, "e": True}) == ["x", "1", "2.5"]
    assert len(argument_values({"rows": list(range(100_000))})) < 100
