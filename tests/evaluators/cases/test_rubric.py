import pytest

from steplens.evaluators.cases.rubric import binding_scale, scale_of
from steplens.schemas.evaluations import DEFAULT_RUBRIC


@pytest.mark.parametrize(
    ("rubric", "scale"),
    [
        (DEFAULT_RUBRIC, (0, 1)),
        ("Provide a total score in the range [0, 1] and explain your reasoning.", (0, 1)),
        ("Score 1 or 0 (pass/fail).", (0, 1)),
        ("Rate from 1 (poor) to 5 (great).", (1, 5)),
        ("Give a score out of 10.", (0, 10)),
        ("On a 0-100 scale.", (0, 100)),
        ("Score between -1 and 1.", (-1, 1)),
        ("Score higher for 2 to 3 sentences.", None),
        ("Score accuracy and tone 0-5 each.", None),
        ("Score 0 or 1 for a wrong answer, and 2 for a right one.", None),
        ("Be fair.", None),
    ],
)
def test_the_scale_of_a_rubric(rubric, scale):
    assert binding_scale(rubric) == scale


def test_an_unstated_scale_is_what_the_scores_show():
    found = [scale_of("Be fair.", values) for values in ([1], [0.5], [2, 4], [0, 80])]
    assert found == [(0, 1), (0, 1), (1, 4), (0, 80)]
