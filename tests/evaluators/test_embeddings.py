from steplens.evaluators import embeddings
from steplens.evaluators.registry import score_interactions
from tests.evaluators.ordinary_calls import call, session
from tests.support.programs import run_program


def test_related_texts_are_closer():
    assert embeddings.similarity("weather", "rain forecast") > 0.4 > embeddings.similarity("weather", "tax invoice")
    assert embeddings.similarity("", "weather") == 0


def test_the_model_loads_lazily_and_without_the_network():
    program = """
import sys
from steplens.evaluators import embeddings
assert "tokenizers" not in sys.modules
assert embeddings.similarity("cat", "kitten") > 0.3
assert "wordllama" not in sys.modules
"""
    run_program(program)


def test_a_model_that_cannot_be_loaded_is_a_visible_error(monkeypatch):
    monkeypatch.setattr(embeddings, "_WEIGHTS", "wordllama/missing.safetensors")
    embeddings.load_model.cache_clear()
    [scores] = score_interactions(session(call("What is the weather in Qwzrtopolis?", "get_forecast", {"city": "x"})))
    assert (scores["tool_calling"].state, scores["tool_calling"].value) == ("error", None)
    assert "embedding model cannot be loaded" in scores["tool_calling"].reason
