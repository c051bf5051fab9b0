"""Weights, strata, clusters, waves, comparisons and regression, against row-level formulas."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from rich.console import Console
from scipy import optimize, stats
from scipy.special import expit
from surveys.survey_project import DIRECT, FORCED, TableProject, make_answers

from unlinked.report.source import select_results_schema
from unlinked.report.surveys import print_surveys

SIZE = 1800
DESIGNS = {
    "forced": (FORCED, 0.9, 0.2),
    "warner": ({"design": "warner", "p_sensitive": "0.15"}, 0.15, 0.85),
    "unrelated": ({"design": "unrelated", "p_sensitive": "0.8", "p_innocuous": "0.25"}, 0.85, 0.05),
    "crosswise": ({"design": "crosswise", "p_innocuous": "0.1"}, 0.1, 0.9),
    "one_bit": ({"design": "one_bit", "epsilon": math.log(9)}, 0.9, 0.1),
    "direct": (DIRECT, 1, 0),
}
SAMPLING = {
    "weighted": {"weight_column": "Sample Weight"},
    "stratified": {"weight_column": "sample weight", "stratum_column": "region"},
    "clustered": {"cluster_column": "village"},
    "complex": {
        "weight_column": "sample weight",
        "stratum_column": "region",
        "cluster_column": "village",
    },
    "finite": {
        "weight_column": "sample weight",
        "stratum_column": "region",
        "population_size": "9,000",
    },
}
COVARIATES = {"covariates": "age | team"}


def generate_sample(seed, if_true=0.9, if_false=0.2):
    """The same people for every seed. Village numbers repeat in each region."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "respondent_id": [f"p{index}" for index in range(SIZE)],
            "region": rng.choice(["north", "south", "west"], SIZE),
            "village": rng.integers(15, size=SIZE),
            "team": rng.choice(["red", "green", "blue"], SIZE, p=[0.5, 0.3, 0.2]),
            "age": rng.uniform(18, 70, SIZE),
        }
    )
    people["Sample Weight"] = rng.uniform(1, 3, SIZE) * np.where(people.region == "west", 2, 1)
    truth = rng.random(SIZE) < expit(
        0.03 * people.age - 2 + (people.team == "blue") + people.village % 2
    )
    is_yes = np.random.default_rng(seed).random(SIZE) < np.where(truth, if_true, if_false)
    return people.assign(answer=np.where(is_yes, "yes", "no"))


SAMPLE = generate_sample(1)
ATTRITION = pd.concat(
    [SAMPLE[:1500].assign(round="9"), generate_sample(2)[200:].assign(round="10")]
)
PANEL = pd.concat(
    make_answers(
        yes_count,
        1000,
        respondent_id=np.random.default_rng(seed).permutation(1000).astype(str),
        round=name,
    )
    for seed, (name, yes_count) in enumerate({"Wave 1": 390, "wave 2": 325, "wave 3": 260}.items())
)
REPEATED = pd.concat([SAMPLE, generate_sample(2)[:900], generate_sample(3)[:300]])
COLOURS = REPEATED.assign(answer=np.random.default_rng(4).choice(["a", "b", "c"], len(REPEATED)))
CASES = {
    **{
        name: ({**FORCED, **columns, **COVARIATES, "segment_by": "team"}, SAMPLE)
        for name, columns in SAMPLING.items()
    },
    **{
        name: ({**row, **COVARIATES}, generate_sample(1, *ends))
        for name, (row, *ends) in DESIGNS.items()
    },
    "simple": ({**FORCED, "segment_by": "team"}, SAMPLE),
    "repeated": ({**FORCED, **COVARIATES}, REPEATED),
    "k_ary": (
        {
            "design": "k_ary",
            "p_sensitive": "0.6",
            "categories": "a|b|c",
            "segment_by": "team",
            **SAMPLING["complex"],
        },
        COLOURS,
    ),
    "oversampled": (
        {**FORCED, "weight_column": "sample weight"},
        pd.concat(
            [
                make_answers(135, 500, **{"Sample Weight": 6.0}),
                make_answers(275, 500, **{"Sample Weight": 1.0}),
            ]
        ),
    ),
    "panel": ({**FORCED, "wave_column": "round"}, PANEL),
    "dates": (
        {**FORCED, "wave_column": "round"},
        ATTRITION.replace({"round": {"9": "4 Mar 2026", "10": "2 Nov 2026"}}),
    ),
    "attrition": ({**FORCED, "wave_column": "round", **SAMPLING["stratified"]}, ATTRITION),
    "cluster_panel": ({**FORCED, "wave_column": "round", **SAMPLING["complex"]}, ATTRITION),
    "one_cluster": ({**FORCED, "cluster_column": "team", "segment_by": "team"}, SAMPLE),
    "separated": (
        {**DIRECT, "covariates": "age"},
        SAMPLE.assign(answer=np.where(SAMPLE.age > 40, "yes", "no")),
    ),
    "below_the_noise": (
        {**FORCED, "covariates": "team"},
        pd.concat([make_answers(50, 100, team="red"), make_answers(12, 90, team="blue")]),
    ),
    "collinear": ({**FORCED, "covariates": "age|village"}, SAMPLE.assign(age=2.0 * SAMPLE.village)),
    "incomplete": (
        {**FORCED, **COVARIATES},
        SAMPLE.assign(
            age=SAMPLE.age.mask(SAMPLE.index < 7),
            team=SAMPLE.team.mask(SAMPLE.index > SIZE - 4, "rare"),
        ),
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = TableProject(tmp_path_factory.mktemp("designs"))
    project.run_cases(CASES, "build")
    return project


def get_weights(people, columns):
    return people["Sample Weight"] if "weight_column" in columns else pd.Series(1.0, people.index)


def compute_total_covariance(values, people, columns):
    """The with-replacement covariance of the column totals of `values`, from PSU totals."""
    stratum = people.region if "stratum_column" in columns else np.zeros(len(people))
    psu = people.village if "cluster_column" in columns else people.respondent_id
    totals = pd.DataFrame(np.asarray(values)).groupby([np.asarray(stratum), np.asarray(psu)]).sum()
    return sum(len(group) * np.atleast_2d(np.cov(group.T)) for _, group in totals.groupby(level=0))


def linearize_mean(scores, weights):
    mean = np.average(scores, weights=weights)
    return mean, weights * (scores - mean) / weights.sum()


def get_scores(people):
    return ((people.answer == "yes") - 0.2) / 0.7


@pytest.mark.parametrize("name", ["weighted", "stratified", "clustered", "complex"])
def test_estimates_and_differences_have_design_based_errors(project, name):
    columns, results = SAMPLING[name], project.get_results(name)
    weights, linearized = get_weights(SAMPLE, columns), {}
    for value in ("all", "red", "green", "blue"):
        domain_weights = weights * ((SAMPLE.team == value) | (value == "all"))
        mean, linearized[value] = linearize_mean(get_scores(SAMPLE), domain_weights)
        row = results[value, "yes"]
        variance = compute_total_covariance(linearized[value], SAMPLE, columns).item()
        assert (row["estimate_raw"], row["std_error"] ** 2) == pytest.approx((mean, variance))
        assert (row["status"], row["interval_is_exact"]) == ("ok", False)
        kish_size = domain_weights.sum() ** 2 / (domain_weights**2).sum()
        cluster_effect = (
            variance / (linearized[value] ** 2).sum() if "cluster_column" in columns else 1
        )
        assert row["effective_sample_size"] == pytest.approx(kish_size / cluster_effect)

    comparisons = project.get_rows("survey_comparisons", name)
    assert sorted((row["segment_value"], row["reference_value"]) for row in comparisons) == [
        ("blue", "red"),
        ("green", "red"),
    ]
    for row in comparisons:
        difference = linearized[row["segment_value"]] - linearized["red"]
        assert row["std_error"] ** 2 == pytest.approx(
            compute_total_covariance(difference, SAMPLE, columns).item()
        )


def test_repeated_categorical_answers_in_a_complex_sample(project):
    weights = SAMPLE["Sample Weight"] * (SAMPLE.team == "green")
    for category in "abc":
        scores = (((COLOURS.answer == category) - 0.2) / 0.4).groupby(level=0).mean()
        mean, linearized = linearize_mean(scores, weights)
        variance = compute_total_covariance(linearized, SAMPLE, SAMPLING["complex"]).item()
        row = project.get_results("k_ary")["green", category]
        assert (row["estimate_raw"], row["std_error"] ** 2) == pytest.approx((mean, variance))


def test_each_stratum_has_its_own_sampling_fraction(project):
    weights, scores = SAMPLE["Sample Weight"], get_scores(SAMPLE)
    _, linearized = linearize_mean(scores, weights)
    expected = 0
    for rows in SAMPLE.groupby("region").groups.values():
        share = weights[rows] / weights.sum()
        fraction = len(rows) / (9000 * share.sum())
        noise = (share**2 * scores[rows] * (scores[rows] - 1)).sum()
        expected += (1 - fraction) * len(rows) * linearized[rows].var() + fraction * noise
    assert project.get_total("finite")["std_error"] ** 2 == pytest.approx(expected)


def test_weights_undo_an_oversampled_stratum(project):
    assert project.get_total("oversampled")["estimate"] == pytest.approx(0.157, abs=5e-4)


def test_a_simple_comparison_is_a_two_sample_test(project):
    rows = {row["segment_value"]: row for row in project.get_rows("survey_comparisons", "simple")}
    blue, red = (get_scores(SAMPLE)[SAMPLE.team == team] for team in ("blue", "red"))
    expected = stats.ttest_ind(blue, red, equal_var=False)
    assert rows["blue"]["difference"] == pytest.approx(blue.mean() - red.mean())
    assert (rows["blue"]["ci_lower"], rows["blue"]["ci_upper"]) == pytest.approx(
        expected.confidence_interval(), abs=2e-4
    )
    assert rows["blue"]["p_value"] == pytest.approx(expected.pvalue, abs=1e-4)
    assert project.get_total("simple")["effective_sample_size"] == SIZE


def test_a_panel_is_estimated_by_wave_and_compared_in_pairs(project):
    rows = sorted(project.get_rows("survey_results", "panel"), key=lambda row: row["wave"])
    assert [row["estimate"] for row in rows] == pytest.approx([0.272, 0.179, 0.086], abs=6e-4)
    assert {row["status"] for row in rows} == {"ok"}
    assert rows[0]["epsilon_total"] == pytest.approx(3 * math.log(8))
    scores = PANEL.assign(score=get_scores(PANEL)).pivot(
        index="respondent_id", columns="round", values="score"
    )
    comparisons = project.get_rows("survey_comparisons", "panel")
    assert [(row["segment_name"], row["reference_value"]) for row in comparisons] == [
        ("wave", "Wave 1")
    ] * 2
    for row in comparisons:
        changes = scores[row["segment_value"]] - scores["Wave 1"]
        assert (row["difference"], row["std_error"]) == pytest.approx(
            (changes.mean(), changes.std(ddof=0) / 1000**0.5)
        )


@pytest.mark.parametrize(
    ("name", "sampling", "tolerance"),
    [("attrition", "stratified", 2e-3), ("cluster_panel", "complex", 1e-9)],
)
def test_waves_that_share_some_respondents(project, name, sampling, tolerance):
    means, linearized = zip(
        *(
            linearize_mean(get_scores(wave), wave["Sample Weight"])
            for _, wave in ATTRITION.groupby("round", sort=False)
        ),
        strict=True,
    )
    variance = compute_total_covariance(
        pd.concat([-linearized[0], linearized[1]]), ATTRITION, SAMPLING[sampling]
    )
    [row] = project.get_rows("survey_comparisons", name)
    assert (row["segment_value"], row["reference_value"]) == ("10", "9")
    assert row["difference"] == pytest.approx(means[1] - means[0])
    assert row["std_error"] == pytest.approx(variance.item() ** 0.5, rel=tolerance)


def test_the_earliest_date_is_the_reference(project):
    [row] = project.get_rows("survey_comparisons", "dates")
    means = get_scores(ATTRITION).groupby(ATTRITION["round"].to_numpy()).mean()
    assert row["reference_value"] == "4 Mar 2026"
    assert row["difference"] == pytest.approx(means["10"] - means["9"])


def test_a_segment_that_is_one_cluster_has_no_interval(project):
    row = project.get_results("one_cluster")["red", "yes"]
    assert (row["ci_lower"], row["status"]) == (None, "no interval: one cluster")


def get_model_matrix(people):
    return np.column_stack(
        [np.ones(len(people)), people.age, people.team == "blue", people.team == "green"]
    )


def maximize_likelihood(people, if_true, if_false, weights):
    """The coefficients, the expected information, and each row's score."""
    matrix, is_yes = get_model_matrix(people), (people.answer == "yes").to_numpy()

    def differentiate(coefficients):
        prevalence = expit(matrix @ coefficients)
        probability = if_false + (if_true - if_false) * prevalence
        gradient = matrix * ((if_true - if_false) * prevalence * (1 - prevalence))[:, None]
        scaled = gradient * (np.asarray(weights) / (probability * (1 - probability)))[:, None]
        return scaled.T @ gradient, scaled * (is_yes - probability)[:, None]

    solution = optimize.root(lambda b: differentiate(b)[1].sum(axis=0), np.zeros(4), tol=1e-12).x
    return solution, *differentiate(solution)


def get_fit(project, name):
    rows = pd.DataFrame(project.get_rows("survey_coefficients", name)).set_index("term")
    assert set(rows.index) == {"intercept", "age", "team=blue", "team=green"}
    return rows.loc[["intercept", "age", "team=blue", "team=green"]]


@pytest.mark.parametrize("name", DESIGNS)
def test_the_regression_maximizes_the_likelihood_of_every_design(project, name):
    coefficients, information, _ = maximize_likelihood(
        CASES[name][1], *DESIGNS[name][1:], np.ones(SIZE)
    )
    fit = get_fit(project, name)
    np.testing.assert_allclose(fit.coefficient, coefficients, rtol=1e-6)
    np.testing.assert_allclose(fit.std_error, np.diag(np.linalg.inv(information)) ** 0.5, rtol=1e-6)


def test_a_direct_question_gives_ordinary_logistic_regression(project):
    people = CASES["direct"][1]
    expected = sm.Logit((people.answer == "yes").to_numpy() * 1.0, get_model_matrix(people)).fit(
        disp=0
    )
    fit = get_fit(project, "direct")
    np.testing.assert_allclose(fit[["ci_lower", "ci_upper"]], expected.conf_int(), rtol=1e-6)
    np.testing.assert_allclose(fit.p_value, expected.pvalues, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "design_degrees"),
    [("weighted", SIZE - 1), ("stratified", SIZE - 3), ("complex", 42), ("repeated", SIZE - 1)],
)
def test_the_regression_has_sandwich_errors(project, name, design_degrees):
    columns, people = SAMPLING.get(name, {}), CASES[name][1]
    weights = (
        get_weights(people, columns)
        / people.groupby("respondent_id").answer.transform("size").to_numpy()
    )
    coefficients, information, scores = maximize_likelihood(people, 0.9, 0.2, weights)
    bread = np.linalg.inv(information)
    covariance = bread @ compute_total_covariance(scores, people, columns) @ bread
    fit = get_fit(project, name)
    np.testing.assert_allclose(fit.coefficient, coefficients, rtol=1e-6)
    np.testing.assert_allclose(
        fit.std_error**2, np.diag(covariance) * design_degrees / (design_degrees - 3), rtol=1e-5
    )


def test_the_regression_leaves_out_blanks_and_rare_levels(project):
    people = SAMPLE[7:-3]
    fit = get_fit(project, "incomplete")
    np.testing.assert_allclose(
        fit.coefficient, maximize_likelihood(people, 0.9, 0.2, np.ones(len(people)))[0], rtol=1e-6
    )
    assert set(fit.respondents) == {SIZE - 10}
    assert set(fit.status) == {"values of team with fewer than 10 respondents are left out"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("separated", "separation"),
        ("below_the_noise", "separation"),
        ("collinear", "follows from the others"),
    ],
)
def test_a_failed_fit_has_a_status_and_no_figures(project, name, cause):
    rows = pd.DataFrame(project.get_rows("survey_coefficients", name))
    assert rows.status.str.contains(cause).all()
    assert (
        rows[["coefficient", "std_error", "ci_lower", "ci_upper", "p_value"]].isna().all(axis=None)
    )


def test_the_report_prints_all_three_relations(project):
    console = Console(width=200, color_system=None)
    with project.connect() as connection, console.capture() as capture:
        select_results_schema(connection, None)
        print_surveys(connection, console)
    panel, direct = (
        capture.get().split(f"Survey {name}\n")[1].split("Survey ")[0]
        for name in ("panel", "direct")
    )
    assert "27.1%" in panel and "wave: wave 3 vs Wave 1" in panel and "-18.6%" in panel
    assert f"{get_fit(project, 'direct').coefficient['team=blue']:+.3g}" in direct


@pytest.mark.parametrize(
    ("definition", "responses", "cause"),
    [
        (
            SAMPLING["weighted"],
            {"Sample Weight": ["1", "-2", "1,5", None] * 5},
            "15 answer(s) to question 'q' of survey 'q' have a blank or invalid sample_weight",
        ),
        (SAMPLING["clustered"], {"village": ["a", None] * 10}, "village, its cluster_column"),
        (
            {"wave_column": "day"},
            {"day": ["04/03/2026", "02/11/2026"] * 10},
            "wave_column day, but its dates are ambiguous",
        ),
        ({"population_size": "19"}, {}, "more respondents than its population_size"),
        ({"population_size": "10.777"}, {}, "population_size must be a whole number"),
        (
            {"categories": "yes|no|maybe", "covariates": "age", **DIRECT},
            {"age": 1},
            "needs a yes/no question",
        ),
    ],
    ids=["weight", "cluster", "dates", "population", "decimal_point", "categories"],
)
def test_an_invalid_design_is_refused(scratch_project, definition, responses, cause):
    cases = {"q": ({**FORCED, **definition}, make_answers(8, 20, **responses))}
    assert cause in scratch_project.run_cases(cases, check=False).log
