"""The designs with two groups, against their closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from surveys.simulation import (
    TWO_GROUP_SCENARIOS,
    draw_two_group_answers,
    simulate_two_group_coverage,
)
from surveys.survey_project import FORCED, TableProject, add_ids

from unlinked.surveys.collect import randomize
from unlinked.surveys.designs import parse_design
from unlinked.surveys.plan import plan_survey
from unlinked.surveys.questions import Question
from unlinked.surveys.validation import validate_groups

# Each estimate as a constant plus a multiple of each group's share of yes, for the probabilities
# p and q of groups 1 and 2.
CLOSED_FORMS = {
    ("unrelated_two_group", "yes"): lambda p, q: np.array([0, 1 - q, p - 1]) / (p - q),
    ("unrelated_two_group", "innocuous_yes"): lambda p, q: np.array([0, q, -p]) / (q - p),
    ("cheating_detection", "yes"): lambda p, q: np.array([0, q, -p]) / (q - p),
    ("cheating_detection", "cheater"): lambda p, q: np.array([p - q, q - 1, 1 - p]) / (p - q),
    ("stochastic_lie_detector", "yes"): lambda p, q: np.array([q - p, -1, 1]) / (q - p),
    ("stochastic_lie_detector", "liar"): lambda p, q: np.array([q - p, -q, p]) / (q - p),
}
SYMMETRIC = {"design": "cheating_detection", "p_sensitive": "0.7|0.7", "p_forced_yes": "0.1|0.2"}
UNRELATED = {"design": "unrelated_two_group", "p_sensitive": "0.8|0.3"}


def draw_case(name, **columns):
    rng = np.random.default_rng(1)
    group = (rng.random(2000) < 0.4) * 1
    people = pd.DataFrame(
        {
            "answer": np.where(draw_two_group_answers(rng, name, group), "yes", "no"),
            "Arm": group + 1,
            "team": rng.choice(["a", "b"], 2000),
            "village": rng.integers(30, size=2000),
            "weight": rng.uniform(1, 3, 2000),
        }
    )
    definition = {"design": name, "group_column": "arm", "segment_by": "team"}
    return definition | TWO_GROUP_SCENARIOS[name][0] | columns, add_ids(people, "p")


CASES = {name: draw_case(name) for name in TWO_GROUP_SCENARIOS}
CASES["complex"] = draw_case("cheating_detection", weight_column="weight", cluster_column="village")
DEFINITION, PEOPLE = CASES["cheating_detection"]
CASES["symmetric"] = (DEFINITION | SYMMETRIC, PEOPLE)
CASES["one_group"] = (DEFINITION | SYMMETRIC, PEOPLE.assign(Arm=1))
CASES["waves"] = (
    DEFINITION | {"wave_column": "round"},
    pd.concat([PEOPLE.assign(round=1), PEOPLE[:1000].assign(round=2)]),
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = TableProject(tmp_path_factory.mktemp("two_groups"))
    project.run_cases(CASES, "build")
    return project


@pytest.mark.parametrize(("name", "category"), CLOSED_FORMS)
def test_estimates_and_errors_equal_the_closed_forms(project, name, category):
    [cell] = TWO_GROUP_SCENARIOS[name][0].values()
    constant, *multiples = CLOSED_FORMS[name, category](*map(float, cell.split("|")))
    people = CASES[name][1]
    for value in ("all", "a"):
        members = people[(people.team == value) | (value == "all")]
        groups = (members.answer == "yes").groupby(members.Arm)
        row = project.get_results(name)[value, category]
        assert row["estimate_raw"] == pytest.approx(constant + groups.mean() @ multiples)
        assert row["std_error"] == pytest.approx(np.hypot(*groups.sem() * multiples))
        assert row["epsilon"] is None and "epsilon is unbounded" in row["status"]


def test_the_groups_share_clusters(project):
    linearized = pd.Series(0.0, PEOPLE.index)
    _, *multiples = CLOSED_FORMS["cheating_detection", "yes"](0.25, 0.75)
    estimate = 0
    for multiple, (_, group) in zip(multiples, PEOPLE.groupby("Arm"), strict=True):
        is_yes, weights = group.answer == "yes", group.weight / group.weight.sum()
        estimate += multiple * (is_yes @ weights)
        linearized[group.index] = multiple * weights * (is_yes - is_yes @ weights)
    variance = 30 * linearized.groupby(PEOPLE.village).sum().var()
    row = project.get_total("complex")
    assert (row["estimate_raw"], row["std_error"] ** 2) == pytest.approx((estimate, variance))


def test_symmetric_cheating_detection_has_a_finite_epsilon(project):
    first, second = (PEOPLE.answer == "yes").groupby(PEOPLE.Arm).mean()
    row = project.get_total("symmetric")
    assert row["estimate_raw"] == pytest.approx((0.2 * first - 0.1 * second) / (0.16 - 0.09))
    assert row["epsilon"] == pytest.approx(math.log(8))


def test_one_group_alone_gives_no_estimate(project):
    row = project.get_total("one_group")
    assert row["estimate"] is None and "a group has fewer than 2" in row["status"]


def test_both_shares_are_compared(project):
    rows = project.get_rows("survey_comparisons", "waves")
    assert len(rows) == 6 and all(row["std_error"] > 0 for row in rows)


def test_a_bound_on_a_secret_innocuous_rate_bounds_epsilon():
    secret = UNRELATED | {"innocuous_is_secret": "true"}
    assert parse_design(secret, "q").epsilon == math.inf
    bounded = parse_design(secret | {"p_innocuous": "0.25"}, "q")
    assert bounded.epsilon == pytest.approx(math.log((0.8 + 0.05) / 0.05))
    assert bounded.group_baselines == [0, 0]


def test_intervals_cover():
    """Within 3 standard errors. `python -m benchmarks.surveys two-groups` is more precise."""
    coverage = simulate_two_group_coverage("cheating_detection", True, trial_count=300)
    assert len(coverage) == 2 and all(0.912 <= share <= 0.988 for share in coverage.values())


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"p_sensitive": "0.8"}, "a probability for each of two groups"),
        ({"p_sensitive": "0.8|80%"}, "Make them differ"),
        ({"p_sensitive": "0.8|3"}, "between 0 and 1"),
        ({"group_column": None}, "no group_column"),
        ({"segment_by": ["arm"]}, "needs both groups"),
        ({"covariates": ["age"]}, "needs a design with one group"),
        (FORCED, "its design has one group"),
    ],
)
def test_an_invalid_definition_is_refused(columns, cause):
    defaults = {"group_column": "arm", "segment_by": [], "covariates": []}
    question = Question(UNRELATED | defaults | columns)
    with pytest.raises(ValueError, match=cause):
        question.register_design({})
        validate_groups(question)


@pytest.mark.parametrize(
    ("responses", "cause"),
    [
        (PEOPLE.assign(Arm=PEOPLE.Arm - 1), "Give each the group 1 or 2"),
        (pd.concat([PEOPLE, PEOPLE[:1].assign(Arm=3 - PEOPLE.Arm)]), "in both groups of arm"),
    ],
    ids=["unknown", "both"],
)
def test_an_invalid_group_is_refused(scratch_project, responses, cause):
    assert cause in scratch_project.run_cases({"q": (DEFINITION, responses)}, check=False).log


def test_randomizing_and_planning_need_one_group():
    design = parse_design(SYMMETRIC, "q")
    assert randomize(design.groups[0], True) in ("yes", "no")
    with pytest.raises(ValueError, match=r"design\.groups"):
        randomize(design, True)
    with pytest.raises(ValueError, match="two groups"):
        plan_survey(question=SYMMETRIC, margin=0.05)
