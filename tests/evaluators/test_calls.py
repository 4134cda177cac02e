from steplens.evaluators.calls import argument_values


def test_argument_values_are_flat_and_bounded():
    assert argument_values({"a": "x", "b": [1, {"c": 2.5}], "d": None, "e": True}) == ["x", "1", "2.5"]
    assert len(argument_values({"rows": list(range(100_000))})) < 100
