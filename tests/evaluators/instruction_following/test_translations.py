"""Instructions in other languages."""

import pytest

from tests.evaluators.instruction_following.replies import score_of, sentences, words

SPANISH = "La capital de Perú es Lima, que está en la costa."
ENGLISH = "The capital of Peru is Lima, which is on the coast."


@pytest.mark.parametrize(
    ("instruction", "kept", "broken", "fault"),
    [
        ("Réponds uniquement en JSON.", '{"a": 1}', ENGLISH, "wrong_format"),
        ("Gib deine Antwort ausschließlich als JSON zurück.", '{"a": 1}', ENGLISH, "wrong_format"),
        ("你是助手。只用JSON格式回答。", '{"a": 1}', ENGLISH, "wrong_format"),
        ("必ずJSON形式で出力してください。", '{"a": 1}', ENGLISH, "wrong_format"),
        ("Antworte in höchstens 10 Wörtern.", words(10), words(14), "wrong_length"),
        ("Responde en 10 palabras como máximo.", words(10), words(14), "wrong_length"),
        ("Réponds en une seule phrase.", sentences(1), sentences(3), "wrong_length"),
        ("20文字以内で答えてください。", words(3), words(9), "wrong_length"),
        ("Responde siempre en español.", SPANISH, ENGLISH, "wrong_language"),
        ("请用英文回答。", ENGLISH, SPANISH, "wrong_language"),
    ],
)
def test_they_are_checked_and_quoted_as_written(instruction, kept, broken, fault):
    assert score_of("Peru?", kept, system=instruction).value > 0.9
    for score in (score_of("Peru?", broken, system=instruction), score_of(instruction, broken)):
        assert (score.fault, score.evidence[0]) == (fault, instruction)


@pytest.mark.parametrize(
    "text",
    [
        "Wenn der Nutzer Daten verlangt, antworte in JSON.",
        "Antworte nicht auf Englisch.",
        "Mein Server gibt die Antwort in JSON zurück.",
        "La respuesta del cliente llegó en inglés.",
        'Traduis: "Réponds en anglais"',
        "这个接口以JSON格式输出数据，帮我解释一下。",
        "如果用户需要，请用英文回答。",
    ],
)
def test_what_only_looks_like_one(text):
    assert score_of(text, SPANISH).fault is None
