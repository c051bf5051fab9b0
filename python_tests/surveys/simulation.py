"""Coverage of the intervals, over samples whose sums are computed here in place of SQL."""

from collections import defaultdict

import numpy as np
from scipy.special import expit

from unlinked.surveys.coefficients import build_coefficients
from unlinked.surveys.comparisons import compare_segments, compare_waves
from unlinked.surveys.disclosure.history import History
from unlinked.surveys.disclosure.partitions import State
from unlinked.surveys.moments import CovariateGroups, Factor, Moments
from unlinked.surveys.questions import Question
from unlinked.surveys.results import build_results
from unlinked.surveys.waves import Responses, Wave

BASELINE, SLOPE = 0.1, 0.8
INTERCEPT, AGE_EFFECT, TEAM_EFFECT, WAVE_EFFECT = -1.0, 0.6, 0.5, -0.4
QUESTION = {
    "design": "forced",
    "p_sensitive": SLOPE,
    "p_forced_yes": BASELINE,
    "segment_by": ["team"],
    "covariates": ["age", "team"],
}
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
    settings = {"segment_by": [], "covariates": [], "alpha": 0.05, "min_group_size": 10}
    question = Question(dict.fromkeys(parameters) | settings | columns)
    question.register_design({})
    question.is_protected = question.has_high_answer_epsilon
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


def make_moments(question, category, segments, weight=1.0, **columns):
    """A row per respondent, each with one answer. `category` is from 1, and 0 is a blank."""
    ones = np.ones(len(category), dtype=int)
    design, weight = question.least_private_design, weight * (category > 0)
    offset, score = design.yes_if_false / design.slope, 1 / design.slope
    defaults = {
        **dict.fromkeys(("stratum", "cluster"), ones.astype(np.uint64)),
        "state": ones * State.ANONYMOUS,
        "design_group": ones,
    }
    return Moments(
        segments,
        **defaults | columns,
        **dict.fromkeys(("person_count", "report_count", "max_report_count"), ones),
        category=category,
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


def make_covariate_groups(question, is_yes, age, team, weight, design):
    size, randomizer = len(is_yes), question.least_private_design
    return CovariateGroups(
        {"age": age, "team": np.full(size, np.nan)},
        {"age": Factor(np.zeros(size, dtype=int), ["(blank)"]), "team": team},
        **design,
        yes_share=is_yes * 1.0,
        mean_baseline=np.full(size, randomizer.yes_if_false),
        mean_slope=np.full(size, randomizer.slope),
        respondent_count=np.ones(size, dtype=int),
        weight=weight,
        weight_squared=weight**2,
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
    rng, outcomes = np.random.default_rng(seed), defaultdict(list)
    question = make_question(QUESTION | columns)
    totals = [
        0.65 * compute_prevalence(0, wave) + 0.35 * compute_prevalence(1, wave) for wave in (0, 1)
    ]
    team_prevalences = compute_prevalence(0, 0), compute_prevalence(1, 0)
    for _ in range(trial_count):
        (is_yes, age, team, weight, design), (later_yes, *_) = draw_waves(rng, columns)
        groups = make_covariate_groups(question, is_yes, age, team, weight, design)
        first, later = (
            Wave(question, None, Responses(moments, [], lambda _, groups=groups: groups), History())
            for moments in (
                make_moments(question, 2 - yes, {"team": team}, weight, **design)
                for yes in (is_yes, later_yes)
            )
        )
        results = build_results(first)
        [segment_difference] = compare_segments(first, results)
        pairs = make_wave_pairs(is_yes, later_yes, weight)
        [wave_difference] = compare_waves(later, build_results(later), first, results, pairs)
        coefficients = build_coefficients(first)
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


TWO_GROUP_SCENARIOS = {
    "unrelated_two_group": ({"p_sensitive": "0.8|0.3"}, 0.4),
    "cheating_detection": ({"p_forced_yes": "0.25|0.75"}, 0.15),
    "stochastic_lie_detector": ({"p_sensitive": "0.3|0.8"}, 0.06),
}
"""Each design's probabilities, and the true value of the share that it estimates beside `yes`."""
TWO_GROUP_PREVALENCE = 0.25


def draw_two_group_answers(rng, name, group):
    """Each respondent follows the design's instructions. `group` is 0 or 1."""
    columns, second_share = TWO_GROUP_SCENARIOS[name]
    [cell] = columns.values()
    is_drawn = rng.random(len(group)) < np.array(cell.split("|"), dtype=float)[group]
    rank = rng.random(len(group))
    truth = rank < TWO_GROUP_PREVALENCE
    match name:
        case "unrelated_two_group":
            return np.where(is_drawn, truth, rng.random(len(group)) < second_share)
        case "cheating_detection":
            is_cheater = rank > 1 - second_share
            return (is_drawn | truth) & ~is_cheater
        case "stochastic_lie_detector":
            is_liar = rank < second_share
            return np.where(truth, ~is_liar, ~is_drawn)


@np.errstate(divide="ignore", invalid="ignore")
def simulate_two_group_coverage(name, is_weighted, trial_count, seed=0):
    """Like `simulate_coverage`. Each trial is a segment of 500 people, 40% in group 2."""
    rng, outcomes = np.random.default_rng(seed), defaultdict(list)
    columns, second_share = TWO_GROUP_SCENARIOS[name]
    sampling = {"weight_column": "w" if is_weighted else None}
    question = make_question({"design": name, "segment_by": ["trial"], **columns, **sampling})
    size = 100 * 500
    trial = Factor(np.arange(size) // 500, [f"{index:02}" for index in range(100)])
    for _ in range(trial_count // 100):
        group = (rng.random(size) < 0.4) * 1
        moments = make_moments(
            question,
            2 - draw_two_group_answers(rng, name, group),
            {"trial": trial},
            rng.lognormal(0, 0.5, size) if is_weighted else 1.0,
            design_group=group + 1,
        )
        for row in build_results(Wave(question, None, Responses(moments, [], None), History()))[2:]:
            expected = TWO_GROUP_PREVALENCE if row.category == "yes" else second_share
            outcomes["yes" if row.category == "yes" else "second share"].append(
                row.ci_lower <= expected <= row.ci_upper
            )
    return {interval: np.mean(values) for interval, values in outcomes.items()}
