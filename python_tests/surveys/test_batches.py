"""A protected question over several runs: disjoint batches, which are never revised."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import binomtest
from surveys.in_process import InProcessSurvey
from surveys.survey_project import (
    DIRECT,
    FORCED,
    TableProject,
    add_ids,
    make_answers,
    make_groups,
)

TEAMS = {**DIRECT, "segment_by": "team"}
FIRST = add_ids(make_groups((7, 20, "a"), (9, 30, "b"), (20, 50, "c")), "first")
LATER = add_ids(make_groups((6, 20, "a"), (8, 20, "b"), (5, 20, "c")), "later")
BOTH = pd.concat([FIRST, LATER], ignore_index=True)
FIRST_SIZES = {"all": 100, "a": 20, "b": 30, "c": 50}
BOTH_SIZES = {"all": 160, "a": 40, "b": 50, "c": 70}
ONE_MORE = pd.concat([FIRST, LATER[:1]])
EDITED = FIRST.assign(answer=FIRST.answer.mask(FIRST.index == 0, "no"))
MOVED = FIRST.assign(team=FIRST.team.mask(FIRST.index == 0, "b"))
TIMED = BOTH.assign(responded_at=pd.date_range("2026-01-01", periods=160, freq="h").astype(str))
ANONYMOUS = BOTH.assign(respondent_id=None)
UNRELATED = {"design": "unrelated", "p_sensitive": "0.8", "p_innocuous": "0.1"}
SCATTERED = pd.concat([FIRST, LATER[::4]])


def draw_sample():
    rng = np.random.default_rng(0)
    age, village = rng.normal(size=1200), rng.integers(40, size=1200)
    is_yes = rng.logistic(size=1200) < age / 2 - village % 2
    weight = rng.uniform(1, 3, 1200) * np.where(np.arange(1200) < 500, 3, 1)
    columns = {"age": age, "village": village, "weight": weight}
    return add_ids(pd.DataFrame({"answer": np.where(is_yes, "yes", "no"), **columns}), "p")


SAMPLE = draw_sample()
WEIGHTED = {**DIRECT, "weight_column": "weight"}
CLUSTERED = {**DIRECT, "cluster_column": "village"}
WAVES = {**FORCED, "wave_column": "level"}
LEVELS = {**DIRECT, "wave_column": "level"}

# The responses of two runs, under one definition or under two.
CHANGES = {
    "none": (TEAMS, FIRST, FIRST),
    "one": (TEAMS, FIRST, ONE_MORE),
    "unanimous": (TEAMS, FIRST, pd.concat([FIRST, add_ids(make_groups((12, 12, "a")), "x")])),
    "erased": (TEAMS, FIRST, FIRST[1:]),
    "edited": (TEAMS, FIRST, EDITED),
    "moved": (TEAMS, FIRST, MOVED),
    "renamed": (TEAMS, FIRST, FIRST.replace({"team": {"a": "alpha"}})),
    "repeated": (TEAMS, FIRST, pd.concat([FIRST, FIRST])),
    "sorted": (TEAMS, FIRST, FIRST.sample(frac=1, random_state=0)),
    "scattered": (TEAMS, FIRST, SCATTERED),
    "closed": ({**TEAMS, "is_closed": "yes"}, FIRST, SCATTERED),
    "many": (TEAMS, FIRST, BOTH),
    "edited_and_many": (TEAMS, FIRST, pd.concat([EDITED, LATER])),
    "moved_and_many": (TEAMS, FIRST, pd.concat([MOVED, LATER])),
    "erased_and_many": (TEAMS, FIRST, BOTH[1:]),
    "newest_first": (TEAMS, FIRST, BOTH[::-1]),
    "shuffled": (TEAMS, FIRST, BOTH.sample(frac=1, random_state=0)),
    "shuffled_with_times": (TEAMS, TIMED[:100], TIMED.sample(frac=1, random_state=0)),
    "anonymous": (TEAMS, ANONYMOUS[:100], ANONYMOUS),
    "ids_added": (TEAMS, ANONYMOUS[:100], ANONYMOUS.assign(response_id=BOTH.respondent_id)),
    "breakdown_added": ((DIRECT, TEAMS), FIRST, FIRST),
    "breakdown_added_and_many": ((DIRECT, TEAMS), FIRST, BOTH),
    "low_epsilon": (FORCED, FIRST, ONE_MORE),
    "override": (
        FORCED,
        FIRST,
        pd.concat([FIRST, LATER[:1].assign(p_sensitive="1", p_forced_yes="0")]),
    ),
    "second_wave": (
        WAVES,
        FIRST.assign(level="1"),
        pd.concat([BOTH.assign(level="1"), FIRST.assign(level="2")]),
    ),
    "wave_renamed": (LEVELS, FIRST.assign(level="Jan"), ONE_MORE.assign(level="January")),
    "corrected": (({**UNRELATED, "p_innocuous": "0.5"}, UNRELATED), FIRST, FIRST),
    "corrected_and_edited": (({**UNRELATED, "p_innocuous": "0.5"}, UNRELATED), FIRST, EDITED),
    "weighted": (WEIGHTED, SAMPLE[:500], SAMPLE),
    "reweighted": (WEIGHTED, SAMPLE[:500], SAMPLE.assign(weight=SAMPLE.weight / 1200)),
    "clustered": (CLUSTERED, SAMPLE[:500], SAMPLE),
    "clustered_at_once": (CLUSTERED, SAMPLE, SAMPLE),
    "fit": ({**DIRECT, "covariates": "age"}, SAMPLE[:500], SAMPLE),
    "fit_and_one": ({**DIRECT, "covariates": "age"}, SAMPLE[:500], SAMPLE[:501]),
    "fit_added": ((DIRECT, {**DIRECT, "covariates": "age"}), SAMPLE, SAMPLE),
}


def get_cases(run):
    return {
        name: (definition[run] if isinstance(definition, tuple) else definition, responses[run])
        for name, (definition, *responses) in CHANGES.items()
    }


def read_everything(project):
    return project.sql("from unlinked_survey_estimates order by all")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = TableProject(tmp_path_factory.mktemp("batches"))
    project.run_cases(get_cases(0))
    project.first_results = project.get_results("none")
    project.run_cases(get_cases(1), "build", "--full-refresh")
    return project


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none", None),
        ("sorted", None),
        ("one", "too few"),
        ("unanimous", "too alike"),
        ("erased", "were removed"),
        ("edited", "edited or repeated"),
        ("repeated", "edited or repeated"),
        ("moved", "segment values of that time"),
        ("renamed", "segment values of that time"),
        ("scattered", "set is_closed"),
        ("shuffled", "give responded_at"),
        ("anonymous", "or a response_id"),
    ],
)
def test_an_unsafe_change_leaves_the_figures_and_names_its_cause(project, name, cause):
    results = project.get_results(name)
    for key, first in project.first_results.items():
        for column in ("respondents", "answers", "estimate_raw", "std_error", "ci_lower"):
            assert results[key][column] == first[column]
    statuses = " ".join(results[key]["status"] for key in project.first_results)
    assert cause in statuses if cause else "pending" not in statuses


@pytest.mark.parametrize(
    "name",
    [
        "many",
        "edited_and_many",
        "moved_and_many",
        "newest_first",
        "shuffled_with_times",
        "ids_added",
    ],
)
def test_new_respondents_are_added_to_the_released_ones(project, name):
    assert project.get_sizes(name) == BOTH_SIZES
    for (value, _), row in project.get_results(name).items():
        answers = BOTH.answer[(BOTH.team == value) | (value == "all")]
        expected = binomtest((answers == "yes").sum(), len(answers))
        assert (row["estimate"], row["ci_lower"], row["ci_upper"]) == pytest.approx(
            (expected.statistic, *expected.proportion_ci())
        )


def test_a_removed_respondent_holds_back_only_part_of_the_new_ones(project):
    assert 140 <= project.get_total("erased_and_many")["respondents"] < 160


def test_a_closed_survey_does_not_wait_for_its_breakdown(project):
    assert project.get_sizes("closed") == FIRST_SIZES | {"all": 115}


def test_a_breakdown_that_is_added_covers_only_later_respondents(project):
    assert project.get_sizes("breakdown_added") == {"all": 100}
    assert "was added after" in project.get_results("breakdown_added")["a", "yes"]["status"]
    assert project.get_sizes("breakdown_added_and_many") == {"all": 160, "a": 20, "b": 20, "c": 20}


def test_protection_starts_from_what_a_low_epsilon_published(project):
    assert project.get_sizes("low_epsilon") == {"all": 101}
    assert project.get_sizes("override") == {"all": 100}
    rows = project.get_rows("survey_results", "second_wave")
    assert [(row["respondents"], row["status"]) for row in rows] == [(160, "ok"), (100, "ok")]


def test_a_corrected_definition_applies_only_to_unchanged_responses(project):
    assert project.get_total("corrected")["estimate"] == pytest.approx((0.36 - 0.02) / 0.8)
    row = project.get_total("corrected_and_edited")
    assert row["estimate"] is None and "restore the definition" in row["status"]


@pytest.mark.parametrize("name", ["weighted", "reweighted"])
def test_weighted_batches_are_pooled_as_strata(project, name):
    is_yes, row = SAMPLE.answer == "yes", project.get_total(name)
    assert row["estimate"] == pytest.approx(np.average(is_yes, weights=SAMPLE.weight))
    variance = 0
    for rows in (slice(500), slice(500, None)):
        weights = SAMPLE.weight[rows] / SAMPLE.weight.sum()
        residuals = weights * (is_yes[rows] - np.average(is_yes[rows], weights=weights))
        variance += len(residuals) * residuals.var()
    assert row["std_error"] ** 2 == pytest.approx(variance)


def test_batches_that_share_clusters_get_an_upper_bound_on_the_error(project):
    pooled, exact = project.get_total("clustered"), project.get_total("clustered_at_once")
    assert pooled["estimate"] == pytest.approx(exact["estimate"])
    assert exact["std_error"] <= pooled["std_error"] < 2**0.5 * exact["std_error"]


def fit_logit(people):
    return sm.Logit((people.answer == "yes") * 1.0, sm.add_constant(people.age)).fit(disp=0)


def test_coefficients_are_pooled_by_precision(project):
    fits = [fit_logit(SAMPLE[:500]), fit_logit(SAMPLE[500:])]
    precision = sum(fit.bse**-2 for fit in fits)
    for name, expected in {
        "fit": (sum(fit.params / fit.bse**2 for fit in fits) / precision, precision**-0.5),
        "fit_and_one": (fits[0].params, fits[0].bse),
        "fit_added": (fit_logit(SAMPLE).params, fit_logit(SAMPLE).bse),
    }.items():
        rows = pd.DataFrame(project.get_rows("survey_coefficients", name))
        np.testing.assert_allclose([rows.coefficient, rows.std_error], expected, rtol=1e-6)
        assert rows.status.str.contains("pending").all() == (name == "fit_and_one")


def test_every_checksum_covers_a_minimum_group(project):
    rows = project.sql("select history from unlinked_survey_estimates where kind = 'history'")
    sizes = [size for row in rows for _, _, size, _ in json.loads(row["history"])["partitions"]]
    assert len(sizes) > 100 and min(sizes) >= 10


def test_a_renamed_wave_is_not_published_again(project):
    total = project.get_total("wave_renamed")
    assert total["respondents"] is None and "a released wave is missing" in total["status"]


def test_only_the_operations_change_what_is_pending(project):
    """It changes the warehouse, so it is the last test of `project`."""
    before = read_everything(project)
    # Neither an empty run nor a question's absence makes the package forget what it published.
    project.dbt("run", "--empty")
    project.dbt("run")
    assert read_everything(project) == before

    reset = ("run-operation", "unlinked.reset_survey_history", "--args")
    assert "confirm: true" in project.dbt(*reset, "{survey_id: one}", check=False).log
    project.dbt(*reset, "{survey_id: one, confirm: true}")
    skip = ("run-operation", "unlinked.skip_unverified_respondents", "--args")
    project.dbt(*skip, "{survey_id: shuffled, confirm: true}")
    project.dbt(*skip, "{survey_id: wave_renamed, confirm: true}")
    project.dbt("run")
    assert project.get_sizes("one")["all"] == project.get_sizes("wave_renamed")["all"] == 101
    assert project.get_sizes("shuffled") == project.get_sizes("erased") == FIRST_SIZES

    extended = pd.concat([CHANGES["shuffled"][2], add_ids(LATER, "last")])
    project.run_cases({"shuffled": (TEAMS, extended)})
    assert project.get_sizes("shuffled") == BOTH_SIZES


def test_a_backup_from_before_a_release_is_not_restored(tmp_path):
    project = TableProject(tmp_path)
    project.run_cases({"q": (TEAMS, FIRST)})
    project.dbt("run-operation", "unlinked.backup", "--args", "{path: backups}")
    project.run_cases({"q": (TEAMS, BOTH)})
    restore = ("run-operation", "unlinked.restore", "--args", "{path: backups, confirm: true}")
    assert "nothing was restored" in project.dbt(*restore, check=False).log
    assert project.get_sizes("q") == BOTH_SIZES


def publish_totals(*runs):
    """The total's respondents after each run, which adds its yes count and size."""
    survey, frames, totals = InProcessSurvey(), [], []
    for yes_count, size in runs:
        frames.append(make_answers(yes_count, size))
        totals.append(
            survey.run(DIRECT, add_ids(pd.concat(frames), "p").to_dict("records"))[0]["respondents"]
        )
    return totals


def test_the_end_of_a_suppression_does_not_reveal_the_last_respondents():
    assert publish_totals((1, 30), (1, 1), (3, 14)) == [None, None, 45]
    # 11 of 40 would show that all of the second 10 said yes, and so might any later count.
    assert publish_totals((1, 30), (10, 10), (5, 12)) == [None, None, 12]


def test_a_removed_respondent_who_returns_is_not_counted_again():
    survey, people = InProcessSurvey(), BOTH.to_dict("records")
    survey.run(DIRECT, people[:100])
    size = survey.run(DIRECT, people[1:])[0]["respondents"]
    assert survey.run(DIRECT, people[1:] + people[:1])[0]["respondents"] == size


def test_daily_runs_do_not_bias_a_rare_answer_in_small_cells():
    """Summing only the batches in which a team has two dissenters would give about 10%."""
    rng, survey = np.random.default_rng(0), InProcessSurvey()
    answers = np.where(rng.random(6000) < 0.05, "yes", "no")
    people = add_ids(pd.DataFrame({"answer": answers, "team": rng.choice(list("abcd"), 6000)}), "p")
    people = people.to_dict("records")
    for size in range(100, 6001, 100):
        total, *teams = survey.run(TEAMS, people[:size])
    counted = sum(row["respondents"] for row in teams)
    share = sum(row["estimate"] * row["respondents"] for row in teams) / counted
    assert counted > 3000 and total["respondents"] > 5000
    assert share == pytest.approx(total["estimate"], abs=0.005)
