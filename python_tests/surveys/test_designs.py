import math

import numpy as np
import pytest

from unlinked.surveys.designs import parse_design

BALLS = {"design": "forced", "p_sensitive": "0.7", "p_forced_yes": "0.2"}
UNRELATED = {"design": "unrelated", "p_sensitive": "1/2", "p_innocuous": "1/10"}
SECRET = {"innocuous_is_secret": "TRUE"}


@pytest.mark.parametrize(
    ("row", "matrix", "epsilon"),
    [
        (BALLS, [[0.9, 0.2], [0.1, 0.8]], math.log(8)),
        ({"design": "Warner", "p_sensitive": " 25 %"}, [[0.25, 0.75], [0.75, 0.25]], math.log(3)),
        ({**UNRELATED, **SECRET}, [[0.55, 0.05], [0.45, 0.95]], math.log(11)),
        (UNRELATED, [[0.55, 0.05], [0.45, 0.95]], math.inf),
        (
            {"design": "crosswise", "p_innocuous": 0.2, **SECRET},
            [[0.2, 0.8], [0.8, 0.2]],
            math.log(4),
        ),
        ({"design": "crosswise", "p_innocuous": 0.2}, [[0.2, 0.8], [0.8, 0.2]], math.inf),
        ({"design": "direct"}, np.eye(2), math.inf),
        ({"design": "direct", "categories": "a|b|c"}, np.eye(3), math.inf),
        ({**BALLS, "p_sensitive": 0, "p_forced_yes": "20/30"}, [[2 / 3] * 2, [1 / 3] * 2], 0),
        ({**BALLS, "p_sensitive": 0, "p_forced_yes": 1}, [[1, 1], [0, 0]], 0),
        (
            {**BALLS, "p_sensitive": 0.7, "p_forced_yes": 0.3 - 1e-16},
            [[1, 0.3], [0, 0.7]],
            math.inf,
        ),
        (
            {"design": "k-ary", "p_sensitive": "0.6", "categories": "a | b | c"},
            [[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]],
            math.log(3),
        ),
        ({"design": "one_bit", "epsilon": math.log(3)}, [[0.75, 0.25], [0.25, 0.75]], math.log(3)),
    ],
)
def test_matrix_and_epsilon(row, matrix, epsilon):
    design = parse_design(row, "q")
    np.testing.assert_allclose(design.matrix, matrix, atol=1e-12)
    assert design.epsilon == pytest.approx(epsilon)
    assert (design.unbounded_reason is None) == math.isfinite(epsilon)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({**BALLS, "p_forced_yes": "0.4"}, "add up to more than 1"),
        ({**BALLS, "p_sensitive": "70"}, "p_sensitive must be between 0 and 1"),
        ({**BALLS, "p_sensitive": "-0.1"}, "p_sensitive must be between 0 and 1"),
        ({**BALLS, "p_sensitive": "nan"}, "p_sensitive is not a number"),
        ({**BALLS, "p_sensitive": "1/0"}, "p_sensitive is not a number"),
        ({**BALLS, "p_forced_yes": None}, "p_forced_yes is blank"),
        ({**BALLS, "design": "balls"}, "design must be one of"),
        ({**UNRELATED, "innocuous_is_secret": "maybe"}, "must be true or false"),
        ({"design": "k_ary", "p_sensitive": 0.5, "categories": "a,b"}, "separated by"),
        ({"design": "k_ary", "p_sensitive": 0.5, "categories": "a|A"}, "twice"),
        ({"design": "one_bit", "epsilon": -1}, "epsilon must be"),
        ({"design": "one_bit", "epsilon": 1, "value_min": 3}, "value_min must be below"),
    ],
)
def test_an_impossible_design_is_refused_by_name(row, cause):
    with pytest.raises(ValueError, match=f"question 'drugs'.*{cause}"):
        parse_design(row, "question 'drugs'")
