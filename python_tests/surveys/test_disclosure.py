"""Above epsilon 3, nobody's answer follows from the results and the segment values."""

import numpy as np
import pandas as pd
import pytest
from surveys.disclosure_solver import attack_survey, find_disclosed
from surveys.drawn_surveys import draw_survey
from surveys.survey_project import DIRECT, FORCED, TableProject, make_groups

TEAMS = {**DIRECT, "segment_by": "team"}
TEAMS_AND_SITES = {**DIRECT, "segment_by": "team|site"}


UNANIMOUS = make_groups((12, 12, "a"), (7, 20, "b"), (15, 40, "c"))
RING = make_groups(
    *((2, 6, f"t{index // 2}", f"s{(index + 1) // 2 % 250}") for index in range(500))
)
PAIRS = np.array([(1, 1)] * 30 + [(0, 0)] * 60 + [(1, 0)] * 5)
CASES = {
    "unanimous": (TEAMS, UNANIMOUS),
    "unanimous_warner": ({**TEAMS, "design": "warner", "p_sensitive": "0.99"}, UNANIMOUS),
    "unanimous_low_epsilon": ({**TEAMS, **FORCED}, UNANIMOUS),
    "unanimous_remainder": (
        TEAMS,
        make_groups((6, 6, "a"), (6, 6, "b"), (7, 20, "c"), (15, 40, "d")),
    ),
    "only_yes": (
        TEAMS_AND_SITES,
        make_groups((1, 1, "a", "x"), (0, 19, "a", "y"), (0, 19, "b", "x"), (0, 19, "b", "y")),
    ),
    "forced_corner": (
        TEAMS_AND_SITES,
        make_groups((10, 10, "a", "x"), (0, 10, "a", "y"), (5, 20, "b", "y"), (5, 20, "c", "z")),
    ),
    "three_breakdowns": (
        {**DIRECT, "segment_by": "team|site|level"},
        make_groups(
            (4, 10, "a", "x", None),
            (4, 10, "a", None, "p"),
            (4, 10, None, "x", "p"),
            (1, 1, None, None, None),
        ),
    ),
    "lone_blank": (
        TEAMS,
        pd.concat(
            [
                make_groups((7, 20, "a"), (9, 30, "b")),
                pd.DataFrame({"answer": [None], "team": "solo"}),
            ]
        ),
    ),
    "small_corner": (
        TEAMS_AND_SITES,
        make_groups((1, 1, "a", "x"), (9, 30, "a", "y"), (9, 30, "b", "x"), (9, 30, "b", "y")),
    ),
    "rare": (TEAMS, make_groups((2, 400, "a"), (3, 500, "b"))),
    "village": (
        TEAMS_AND_SITES,
        make_groups(
            (20, 50, "X", "city"),
            (1, 3, "X", "hamlet"),
            (8, 20, "Y", "town"),
            (30, 90, "Y", "port"),
        ),
    ),
    "only_blanks": (
        {**TEAMS, "cluster_column": "site", "covariates": "team"},
        pd.DataFrame({"answer": [None] * 12, "team": "a", "site": "x"}),
    ),
    "ring": (TEAMS_AND_SITES, RING),
    "regression": ({**TEAMS, "covariates": "team"}, make_groups((7, 20, "a"), (9, 30, "b"))),
    "exposed_regression": (
        {**TEAMS, "covariates": "team"},
        make_groups((11, 12, "a"), (7, 20, "b"), (15, 40, "c")),
    ),
    "clusters": ({**TEAMS, "cluster_column": "team"}, UNANIMOUS),
    "dropout": (
        {**DIRECT, "wave_column": "level"},
        pd.concat(
            pd.DataFrame(
                {
                    "answer": np.where(PAIRS[:, index], "yes", "no"),
                    "level": str(index),
                    "respondent_id": np.arange(95).astype(str),
                }
            )[index:]
            for index in range(2)
        ),
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = TableProject(
        tmp_path_factory.mktemp("disclosure"), config={"models": {"+materialized": "table"}}
    )
    project.run_cases(CASES, "build")
    return project


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("unanimous", {"all", "c"}),
        ("unanimous_warner", {"all", "c"}),
        ("unanimous_low_epsilon", {"all", "a", "b", "c"}),
        ("unanimous_remainder", {"all", "d"}),
        ("only_yes", set()),
        ("lone_blank", {"all", "b"}),
        ("small_corner", {"all", "x", "y"}),
        ("only_blanks", set()),
        ("rare", {"all", "a", "b"}),
        ("regression", {"all", "a", "b"}),
    ],
)
def test_only_what_is_unsafe_is_suppressed(project, question, expected):
    assert set(project.get_sizes(question)) == expected


def test_breakdowns_that_are_unsafe_together_are_not_all_published(project):
    assert "all" in project.get_sizes("forced_corner")
    assert not {"a", "x"} <= set(project.get_sizes("forced_corner"))
    assert not {"X", "city"} <= set(project.get_sizes("village"))
    assert "port" in project.get_sizes("village")
    assert not {"a", "x", "p"} <= set(project.get_sizes("three_breakdowns"))


def test_a_ring_of_overlapping_values_is_published(project):
    assert len(project.get_sizes("ring")) == 501


def test_comparisons_and_coefficients_are_suppressed_with_their_cells(project):
    assert [row["difference"] for row in project.get_rows("survey_comparisons", "unanimous")] == [
        None,
        None,
    ]
    assert [
        row["coefficient"] for row in project.get_rows("survey_coefficients", "exposed_regression")
    ] == [None, None]
    rows = {
        row["term"]: row["coefficient"]
        for row in project.get_rows("survey_coefficients", "regression")
    }
    assert rows == pytest.approx({"intercept": np.log(9 / 21), "team=a": np.log(7 / 13 / (9 / 21))})


def test_errors_that_would_reveal_suppressed_people_are_rounded(project):
    row = project.get_total("clusters")
    assert "rounded" in row["status"] and (row["std_error"] * 64).is_integer()
    first, second = (row["std_error"] for row in project.get_rows("survey_results", "dropout"))
    [comparison] = project.get_rows("survey_comparisons", "dropout")
    correlation = (first**2 + second**2 - comparison["std_error"] ** 2) / (2 * first * second)
    assert correlation == pytest.approx(4 * 20 / 94)


def test_no_relation_shows_a_small_group(project):
    names = [
        row["table_name"]
        for row in project.sql("from information_schema.tables")
        if row["table_schema"] != "raw"
    ]
    contents = str([project.sql(f"from {name}") for name in names if not name.startswith("my_")])
    assert "port" in contents and "hamlet" not in contents and "solo" not in contents
    assert not project.sql("from unlinked_survey_estimates where respondents between 1 and 9")


@pytest.mark.parametrize("min_group_size", [4, 10])
def test_no_answer_follows_from_drawn_surveys(min_group_size):
    """`python -m benchmarks.surveys disclosure` draws 2,000."""
    attacks = [attack_survey(seed, 6, min_group_size) for seed in range(30)]
    assert [attack.disclosed for attack in attacks] == [[]] * 30
    assert sum(attack.equation_count for attack in attacks) > 30 * 12


def test_dbt_publishes_what_the_attacked_library_does(scratch_project):
    surveys = {f"q{seed}": draw_survey(seed, 6) for seed in range(16)}
    attacks = [attack_survey(seed, 6, 4) for seed in range(16)]
    for run in range(6):
        inputs = {name: survey.advance() for name, survey in surveys.items()}
        cases = {name: (row, pd.DataFrame(responses)) for name, (row, responses) in inputs.items()}
        scratch_project.run_cases(cases, min_group_size=4)
        rows = scratch_project.sql("from survey_results")
        for name, attack in zip(surveys, attacks, strict=True):
            actual = [row for row in rows if row["question_id"] == name]
            for row, expected in zip(actual, attack.results[run], strict=True):
                for column in ("segment_value", "respondents", "estimate_raw", "ci_upper"):
                    assert row[column] == pytest.approx(expected[column]), (name, run)
                assert row["status"].startswith("; ".join(expected["notes"])), (name, run)


def test_the_solver_finds_a_person_by_differencing():
    answers = {f"p{index}": "yes" if index % 3 else "no" for index in range(31)}
    equations = [(list(answers)[:30], "yes", 20), (list(answers)[1:], "yes", 20)]
    assert find_disclosed(equations, answers) == []
    equations += [(list(answers), "yes", 20), (list(answers), "no", 11)]
    assert find_disclosed(equations, answers) == ["p0", "p30"]
