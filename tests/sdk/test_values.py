from dataclasses import dataclass, field

from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from steplens.schemas.jsontext import as_text, loads
from steplens.sdk.losses import report_losses
from steplens.sdk.values import CUT, MAX_CHARACTERS, snapshot


def test_hidden_fields_stay_hidden_and_iterators_unread():
    @dataclass
    class Login:
        user: str
        pin: SecretStr
        password: str = field(repr=False)

    numbers = iter([1, 2])
    assert snapshot([Login("u", SecretStr("1234"), "p"), numbers])[0] == {"user": "u", "pin": "**********"}
    assert list(numbers) == [1, 2]


def test_a_value_that_unfolds_without_end_is_bounded(caplog):
    value = "leaf"
    for _ in range(300):
        value = [value, value]
    text = as_text(snapshot(value))
    assert CUT in text and len(text) < 2 * MAX_CHARACTERS
    assert loads(text)
    report_losses()
    assert "shortened 1 values" in caplog.text


_LEAVES = st.none() | st.integers() | st.floats() | st.binary() | st.text(st.characters(categories=["Cs", "L"]))


@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_LEAVES, inner), max_leaves=8))
def test_any_snapshot_survives_json(value):
    assert loads(as_text([snapshot(value)])) == [snapshot(value)]
