"""Above epsilon 3, nobody's answer follows from the results and the segment values."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from surveys.disclosure_solver import generate_survey, publish_surveys
from surveys.survey_project import DIRECT, FORCED, TableProject, make_answers

from unlinked.surveys.disclosure import cuts

TEAMS = {**DIRECT, "segment_by": "team"}
TEAMS_AND_SITES = {**DIRECT, "segment_by": "team|site"}


def make_groups(*groups, columns=("team", "site", "level")):
    """Each group is its yes count, its size and its segment values."""
    frames = (
        make_answers(yes, size, **dict(zip(columns, values, strict=False)))
        for yes, size, *values in groups
    )
    return pd.concat(frames, ignore_index=True)


def get_sizes(project, question):
    """The respondents in each row that has current figures."""
    rows = project.get_rows("survey_results", question)
    return {
        row["segment_value"]: row["respondents"]
        for row in rows
        if row["estimate"] is not None and "pending" not in row["status"]
    }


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
        ("small_corner", {"all", "a", "b", "x", "y"}),
        ("rare", {"all", "a", "b"}),
        ("regression", {"all", "a", "b"}),
    ],
)
def test_only_what_is_unsafe_is_suppressed(project, question, expected):
    assert set(get_sizes(project, question)) == expected


def test_breakdowns_that_are_unsafe_together_are_not_all_published(project):
    assert "all" in get_sizes(project, "forced_corner")
    assert not {"a", "x"} <= set(get_sizes(project, "forced_corner"))
    assert not {"X", "city"} <= set(get_sizes(project, "village"))
    assert "port" in get_sizes(project, "village")
    rows = project.get_rows("survey_results", "three_breakdowns")
    assert {row["segment_name"] for row in rows if row["estimate"] is not None} in (
        {"all", *pair} for pair in combinations(["team", "site", "level"], 2)
    )


def test_a_ring_of_overlapping_values_is_published(project):
    assert len(get_sizes(project, "ring")) == 501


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


def test_changes_are_published_only_when_they_are_safe(scratch_project):
    project, first = scratch_project, make_groups((7, 20, "a"), (9, 30, "b"), (20, 50, "c"))
    first["respondent_id"] = first.index.astype(str)
    arrivals = make_groups((4, 12, "a"), (5, 14, "b"), (5, 20, "c"))
    changes = {
        "none": first,
        "one": pd.concat([first, make_groups((1, 1, "a"))]),
        "unanimous": pd.concat([first, make_groups((12, 12, "a"))]),
        "erased": first[1:],
        "edited": first.assign(answer=first.answer.mask(first.index == 0, "no")),
        "duplicated": pd.concat([first, first, make_groups((1, 1, "a"))]),
        "renamed": pd.concat(
            [first.replace({"team": {"a": "alpha"}}), make_groups((1, 1, "alpha"))]
        ),
        "many": pd.concat([first, arrivals]),
        "one_team": pd.concat([first, make_groups((4, 12, "a"))]),
        "one_beside_many": pd.concat([first, arrivals[:26], make_groups((1, 1, "c"))]),
        "edited_beside_many": pd.concat(
            [first.assign(answer=first.answer.mask(first.index == 0)), arrivals]
        ),
    }
    cases = {name: (TEAMS, first) for name in changes}
    project.run_cases(
        cases
        | {
            "low_epsilon": (FORCED, first),
            "override": (FORCED, first),
            "added": (DIRECT, first),
            "fit": ({**DIRECT, "covariates": "team"}, first),
        }
    )
    before = project.get_total("one"), project.get_rows("survey_coefficients", "fit")

    direct_answer = pd.concat([first, make_answers(1, 1, p_sensitive="1", p_forced_yes="0")])
    cases = {name: (TEAMS, responses) for name, responses in changes.items()} | {
        "low_epsilon": (FORCED, changes["one"]),
        "override": (FORCED, direct_answer),
        "added": (TEAMS, first),
        "fit": ({**DIRECT, "covariates": "team"}, changes["one"]),
    }
    project.run_cases(cases, "build", "--full-refresh")
    for name in ("one", "unanimous", "erased", "edited", "duplicated", "renamed", "override"):
        assert get_sizes(project, name) == {}, name
        assert project.get_total(name)["respondents"] == 100
    assert project.get_total("one")["estimate"] == before[0]["estimate"]
    assert "pending" in project.get_total("one")["status"]
    for old, new in zip(before[1], project.get_rows("survey_coefficients", "fit"), strict=True):
        assert new["coefficient"] == old["coefficient"] and "pending" in new["status"]
    assert (
        get_sizes(project, "none")
        == get_sizes(project, "added")
        == {"all": 100, "a": 20, "b": 30, "c": 50}
    )
    assert get_sizes(project, "low_epsilon") == {"all": 101}
    assert get_sizes(project, "many") == {"all": 146, "a": 32, "b": 44, "c": 70}
    assert get_sizes(project, "one_team") == {"all": 112, "a": 32, "b": 30, "c": 50}
    assert get_sizes(project, "one_beside_many") == {"all": 127, "b": 44}
    assert get_sizes(project, "edited_beside_many") == {"all": 145, "a": 31, "b": 44, "c": 70}

    second = project.sql("from survey_results order by all")
    project.dbt("run")
    assert project.sql("from survey_results order by all") == second

    # Neither an empty run nor a question's absence makes the package forget what it published.
    project.dbt("run", "--empty")
    project.dbt("run")
    assert get_sizes(project, "one") == {}

    reset = ("run-operation", "unlinked.reset_survey_history", "--args")
    assert "confirm: true" in project.dbt(*reset, "{survey_id: one}", check=False).log
    project.dbt(*reset, "{survey_id: one, confirm: true}")
    project.dbt("run")
    assert get_sizes(project, "one")["all"] == 101
    assert get_sizes(project, "erased") == {}


def test_the_end_of_a_suppression_does_not_reveal_the_last_respondent(scratch_project):
    sizes = []
    for yes_count, size in ((1, 30), (2, 31), (5, 45)):
        scratch_project.run_cases({"q": (DIRECT, make_answers(yes_count, size))})
        sizes.append(scratch_project.get_total()["respondents"])
    assert sizes == [None, None, 45]


def test_no_answer_follows_from_several_runs(scratch_project):
    surveys = publish_surveys(
        scratch_project, seed=0, survey_count=60, run_count=5, min_group_size=4
    )
    assert {
        name: people
        for name, survey in surveys.items()
        if (people := survey.find_disclosed_people())
    } == {}
    assert sum(len(survey.equations) for survey in surveys.values()) > 60 * 15


def test_the_solver_finds_a_person_by_differencing():
    survey = generate_survey(np.random.default_rng(0), run_count=2)
    survey.arrived_count = 31
    for size in (30, 31):
        for index, category in enumerate(survey.categories):
            count = (survey.people.answer[:size] == category).sum()
            survey.equations.append((survey.people.index < size, index, count))
    assert survey.find_disclosed_people() == [30]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 3), st.integers(4, 7)),
        st.sampled_from([1, 3, 5, 6, 11]),
        min_size=1,
    )
)
def test_a_small_cut_is_found_if_and_only_if_one_exists(edges):
    def weigh_cut(side):
        return sum(
            weight for (left, right), weight in edges.items() if (left in side) != (right in side)
        )

    sides = cuts.find_small_cuts(edges, 10)
    all_sides = (side for size in range(1, 5) for side in combinations(range(8), size))
    assert bool(sides) == any(0 < weigh_cut(side) < 10 for side in all_sides)
    assert all(0 < weigh_cut(side) < 10 for side in sides)


def test_a_ring_is_contracted_in_logarithmically_many_rounds(monkeypatch):
    calls, original = Counter(), cuts.connected_components

    def count_round(*arguments, **options):
        calls["rounds"] += 1
        return original(*arguments, **options)

    monkeypatch.setattr(cuts, "connected_components", count_round)
    assert cuts.find_small_cuts({(node, (node + 1) % 5000): 6 for node in range(5000)}, 10) == []
    assert calls["rounds"] <= 20
