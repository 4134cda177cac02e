import pytest

from steplens.evaluators import text


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Hello, WORLD_42!", ("hello", "world", "42")),
        ("Zürich Straße", ("zurich", "strasse")),
        (r'{"city": "Z\u00fcrich\nnext"}', ("city", "zurich", "next")),
        (r"\u6771\u4eac \ud83d", ("東京",)),
        ("東京の天気", ("東京", "京の", "の天", "天気")),
        ("नमस्ते Москва 서울", ("नमस्ते", "москва", "서울")),
        ("see data:image/png;base64,AAAA+/== here", ("see", "here")),
    ],
)
def test_words(given, expected):
    assert text.words(given) == expected


def test_identifiers_split_at_humps_and_underscores():
    assert text.name_words("getUserID") == text.name_words("get_user_id") == ("get", "user", "id")


def test_stems_drop_function_words():
    assert text.stems("The flights were booked") == text.stems("booking a flight")


@pytest.mark.parametrize(
    ("given", "expected"),
    [("1,200.50", 1200.5), ("1.5 million", 1.5e6), ("40k", 40_000), ("twenty five", 25), ("3万", 30_000), ("-7", 7)],
)
def test_numbers(given, expected):
    assert expected in text.numbers(given)


def test_a_huge_text_is_read_at_both_ends_only():
    found = text.words("first " + "filler " * 400_000 + "middle " + "filler " * 400_000 + "last")
    assert (found[0], found[-1]) == ("first", "last")
    assert "middle" not in found


@pytest.mark.parametrize(
    ("given", "english"),
    [("Flights to Las Vegas", True), ("¿Qué tiempo hace en Madrid?", False), ("Какая погода?", False)],
)
def test_language(given, english):
    assert text.looks_english(given) is english


def test_a_cache_forgets_once_its_budget_is_spent():
    cache = text.Cache(str.upper, budget=1000)
    assert [cache[f"key {number}"] for number in range(5000)][-1] == "KEY 4999"
    assert len(cache) < 60


def test_a_quote_is_verbatim_and_finds_its_place():
    source = "x " * 500 + "Needle here"
    assert "Needle" in (excerpt := text.quote(source, "needle"))
    assert excerpt in source
