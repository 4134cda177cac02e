import pytest

from steplens.evaluators.tool_names import effect_of, own_name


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
def test_a_tools_name_tells_its_effect(name, effect):
    assert effect_of(name) == effect


@pytest.mark.parametrize("name", ["get_title", "functions.get_title", "mcp__shop__get_title", "book-store-get_title"])
def test_a_tools_own_name_has_no_namespace(name):
    assert own_name(name) == "get_title"
