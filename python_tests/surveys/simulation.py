"""Coverage of the intervals, over samples whose sums are computed here in place of SQL."""

from collections import defaultdict

import numpy as np
from scipy.special import expit

from unlinked.surveys.coefficients import build_coefficients
from unlinked.surveys.comparisons import compare_segments, compare_waves
from unlinked.surveys.moments import CovariateGroups, Factor, Moments
from unlinked.surveys.previous import WaveState
from unlinked.surveys.questions import Question
from unlinked.surveys.results import build_results
from unlinked.surveys.waves import Wave

BASELINE, SLOPE = 0.1, 0.8
INTERCEPT, AGE_EFFECT, TEAM_EFFECT, WAVE_EFFECT = -1.0, 0.6, 0.5, -0.4
SIZE, CLUSTER_SIZE = 1200, 20
SCENARIOS = {
    "simple": {},
    "weighted": {"weight_column": "w"},
    "clustered": {"cluster_column": "c"},
    "weighted, stratified, clustered": {
        "weight_column": "w",
        "stratum_column": "s",
        "cluster_column": "c",
    },
}
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def compute_prevalence(team, wave):
    predictor = INTERCEPT + AGE_EFFECT * _NODES + TEAM_EFFECT * team + WAVE_EFFECT * wave
    return np.average(expit(predictor), weights=_NODE_WEIGHTS)


def make_question(columns):
    parameters = ("weight_column", "stratum_column", "cluster_column", "population_size")
    design = {"design": "forced", "p_sensitive": SLOPE, "p_forced_yes": BASELINE}
    settings = {
        "segment_by": ["team"],
        "covariates": ["age", "team"],
        "alpha": 0.05,
        "min_group_size": 10,
    }
    question = Question(dict.fromkeys(parameters) | design | settings | columns)
    question.register_design({})
    return question


def draw_waves(rng, columns):
    """Two waves of a panel. Weighted samples take too many people with the trait, and in clustered
    ones people often share their cluster's draw, which leaves the marginal model as it is."""
    cluster = np.arange(SIZE) // CLUSTER_SIZE
    stratum = cluster % 3 * ("stratum_column" in columns)
    uniform, weight = rng.random(SIZE), np.ones(SIZE)
    if "cluster_column" in columns:
        uniform = np.where(rng.random(SIZE) < 0.35, rng.random(cluster.max() + 1)[cluster], uniform)
    if "weight_column" in columns:
        # The density of the draw is now 2 below 1/4, and 2/3 above.
        weight = np.where(uniform < 0.5, 0.5, 1.5) * rng.lognormal(0, 0.3, SIZE) * (1 + stratum)
        uniform = np.interp(uniform, [0, 0.5, 1], [0, 0.25, 1])
    age, team = rng.normal(size=SIZE), (rng.random(SIZE) < 0.35) * 1
    design = {"stratum": stratum.astype(np.uint64), "cluster": cluster.astype(np.uint64)}
    for wave in (0, 1):
        truth = uniform < expit(
            INTERCEPT + AGE_EFFECT * age + TEAM_EFFECT * team + WAVE_EFFECT * wave
        )
        yield (
            rng.random(SIZE) < BASELINE + SLOPE * truth,
            age,
            Factor(team, ["a", "b"]),
            weight,
            design,
        )


def make_moments(is_yes, team, weight, design):
    ones, offset, score = np.ones(SIZE, dtype=int), BASELINE / SLOPE, 1 / SLOPE
    return Moments(
        {"team": team},
        **design,
        **dict.fromkeys(("row_count", "person_count", "report_count", "max_report_count"), ones),
        category=2 - is_yes,
        is_mixed=ones == 0,
        max_epsilon=ones * 1.0,
        weight=weight,
        weight_squared=weight**2,
        weighted_offset=weight * offset,
        square_weighted_offset=weight**2 * offset,
        square_weighted_offset_squared=(weight * offset) ** 2,
        weighted_score=weight * score,
        square_weighted_score=weight**2 * score,
        square_weighted_score_squared=(weight * score) ** 2,
        square_weighted_score_offset=weight**2 * score * offset,
    )


def make_wave_pairs(first_yes, later_yes, weight):
    first, later = (
        {"weight": weight, "score": weight * (yes - BASELINE) / SLOPE}
        for yes in (first_yes, later_yes)
    )
    sums = {"category": 1, "stratum": 0, "pair_count": SIZE}
    for name in first:
        sums |= {f"first_{name}": first[name].sum(), f"later_{name}": later[name].sum()}
        sums |= {f"{name}_by_{other}": first[name] @ later[other] for other in later}
    return {name: np.array([value]) for name, value in sums.items()}


@np.errstate(divide="ignore", invalid="ignore")
def simulate_coverage(columns, trial_count, seed=0):
    """The share of trials in which each kind of 95% interval holds the true value."""
    rng, question, outcomes = np.random.default_rng(seed), make_question(columns), defaultdict(list)
    totals = [
        0.65 * compute_prevalence(0, wave) + 0.35 * compute_prevalence(1, wave) for wave in (0, 1)
    ]
    team_prevalences = compute_prevalence(0, 0), compute_prevalence(1, 0)
    for _ in range(trial_count):
        (is_yes, age, team, weight, design), (later_yes, *_) = draw_waves(rng, columns)
        first, later = (
            Wave(question, None, make_moments(yes, team, weight, design), WaveState(), 1)
            for yes in (is_yes, later_yes)
        )
        results = build_results(first)
        [segment_difference] = compare_segments(first, results)
        pairs = make_wave_pairs(is_yes, later_yes, weight)
        [wave_difference] = compare_waves(later, build_results(later), first, results, pairs)
        groups = CovariateGroups(
            {"age": age, "team": np.full(SIZE, np.nan)},
            {"age": Factor(np.zeros(SIZE, dtype=int), ["(blank)"]), "team": team},
            **design,
            yes_share=is_yes * 1.0,
            mean_baseline=np.full(SIZE, BASELINE),
            mean_slope=np.full(SIZE, SLOPE),
            respondent_count=np.ones(SIZE, dtype=int),
            weight=weight,
            weight_squared=weight**2,
        )
        coefficients = build_coefficients(first, lambda groups=groups: groups)
        for name, row, expected in (
            ("share", results[0], totals[0]),
            ("segment", results[2], team_prevalences[1]),
            ("segment difference", segment_difference, team_prevalences[1] - team_prevalences[0]),
            ("wave difference", wave_difference, totals[1] - totals[0]),
            ("intercept", coefficients[0], INTERCEPT),
            ("numeric term", coefficients[1], AGE_EFFECT),
            ("categorical term", coefficients[2], TEAM_EFFECT),
        ):
            outcomes[name].append(row.ci_lower <= expected <= row.ci_upper)
    return {name: np.mean(values) for name, values in outcomes.items()}
