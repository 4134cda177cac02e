import re
import sys
from pathlib import Path

import pytest

from steplens.evaluators import registry
from steplens.schemas.scores import PROPERTIES
from steplens.schemas.session import Interaction
from tests.evaluators.ordinary_calls import call, session
from tests.support.plugins import install_evaluator
from tests.support.programs import run_program

SESSION = session(
    call("Weather in Oslo?", "get_forecast", {"city": "Oslo"}, "Oslo: snow"),
    Interaction(type="generation", input="Weather in Oslo?", output="Sorry, it is snowing."),
)
HEADER = "from steplens.evaluators.registry import Evaluator\nfrom steplens.schemas.scores import Score\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        install_evaluator(tmp_path, "acme_checks", source)
        monkeypatch.syspath_prepend(tmp_path)
        registry.evaluators.cache_clear()

    yield install
    sys.modules.pop("acme_checks", None)
    registry.evaluators.cache_clear()


def test_each_interaction_gets_the_properties_of_its_type():
    tool_use, generation = registry.score_interactions(SESSION)
    assert (*tool_use, *generation) == PROPERTIES == tuple(registry.evaluator_versions())
    assert all(score.state != "error" for score in (*tool_use.values(), *generation.values()))


def test_the_documented_plug_in_is_found_and_run(install):
    page = (Path(__file__).parents[2] / "docs/scores/plugins.md").read_text()
    install(re.search(r"```python\n(.*?)```", page, re.S)[1])
    tool_use, generation = registry.score_interactions(SESSION)
    assert "no_apologies" not in tool_use
    assert (generation["no_apologies"].value, generation["no_apologies"].fault) == (0.0, "apology")
    assert registry.evaluator_versions()["no_apologies"] == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("[]", "0 scores for 1"),
        ("[Score(7)]", "value 7"),
        ("[Score(float('nan'))]", "value nan"),
        ("[Score()]", "value None"),
        ("[0.5]", "AttributeError"),
    ],
)
def test_a_failing_evaluator_costs_only_its_own_property(install, body, cause):
    install(f"{HEADER}evaluator = Evaluator('acme', 'tool_use', 1, lambda session: {body})")
    scores = registry.score_interactions(SESSION)[0]
    assert (scores["acme"].state, scores["acme"].value) == ("error", None)
    assert cause in scores["acme"].reason
    assert scores["tool_calling"].value > 0.9


@pytest.mark.parametrize(
    "source",
    ["import not_installed", "evaluator = 3", f"{HEADER}evaluator = Evaluator('tool_calling', 'tool_use', 9, id)"],
)
def test_an_unusable_plug_in_is_logged_and_left_out(install, caplog, source):
    built_in = registry.evaluator_versions()
    install(source)
    assert registry.evaluator_versions() == built_in
    assert "acme_checks:evaluator" in caplog.text


def test_what_a_server_imports_loads_no_evaluator():
    program = """
import sys
from steplens.evaluators import cases, report
from steplens.evaluators.judge import questions
slow = ("numpy", "openai", "jsonschema_rs", "sqlite3", "steplens.evaluators.instruction_following")
assert not (loaded := sys.modules.keys() & slow), loaded
"""
    run_program(program)
