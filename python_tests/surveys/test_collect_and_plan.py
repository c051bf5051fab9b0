import math
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

from unlinked.surveys.collect import one_bit_report, randomize
from unlinked.surveys.designs import parse_design
from unlinked.surveys.intervals import estimate_from_counts
from unlinked.surveys.plan import main, plan_survey

BALLS = parse_design({"design": "forced", "p_sensitive": 0.7, "p_forced_yes": 0.2}, "balls")
COLOURS = parse_design({"design": "k_ary", "p_sensitive": 0.6, "categories": "Red|green|blue"}, "k")


@pytest.mark.parametrize(
    ("design", "truth", "probabilities"),
    [(BALLS, True, [0.9, 0.1]), (BALLS, "No", [0.2, 0.8]), (COLOURS, "red", [0.6, 0.2, 0.2])],
)
def test_reports_follow_the_design(design, truth, probabilities):
    source = random.Random(3)
    reports = Counter(randomize(design, truth, source=source) for _ in range(5000))
    observed = [reports[category] for category in design.categories]
    assert chisquare(observed, np.multiply(probabilities, 5000)).pvalue > 0.001


def test_seeding_python_does_not_repeat_the_default_source():
    def reports():
        random.seed(0)
        return [(randomize(BALLS, False), one_bit_report([0.5], 1)) for _ in range(200)]

    first, second = np.array(reports()), np.array(reports())
    assert (first != second).any(axis=0).all()


def test_bad_truths_are_refused_without_quoting_them():
    with pytest.raises(ValueError, match="must be one of") as error:
        randomize(COLOURS, "mauve")
    assert "mauve" not in str(error.value)
    for values in ([], [math.nan]):
        with pytest.raises(ValueError, match="at least one value"):
            one_bit_report(values, 1)


@pytest.mark.parametrize(("values", "share"), [([-5], 0), ([99, 20], 1), ([12, 14, 99], 0.533333)])
def test_one_bit_is_unbiased_and_never_more_telling_than_epsilon(values, share):
    source = random.Random(4)
    yes = sum(
        one_bit_report(values, math.log(3), 10, 20, source=source) == "yes" for _ in range(5000)
    )
    assert yes / 5000 == pytest.approx(0.25 + 0.5 * share, abs=0.02)


@pytest.mark.parametrize("categories", [2, 4])
def test_the_planned_sample_gives_the_margin(categories):
    plan = plan_survey(1.0, 0.2, 0.02, categories=categories)
    row = {**plan.question, "categories": "a|b|c|d"}
    design = parse_design(row, "plan")
    truth = [0.2, 0.8] + [0] * (categories - 2)
    estimates = estimate_from_counts(
        design, design.matrix @ truth * plan.respondents, plan.respondents
    )
    assert design.epsilon == pytest.approx(1.0)
    assert (estimates.upper - estimates.lower)[0] / 2 == pytest.approx(0.02, rel=0.02)
    assert plan.direct_respondents == 1537


@pytest.mark.parametrize("prevalence", [0.01, 0.2, 0.5])
def test_no_design_within_the_epsilon_beats_the_plan(prevalence):
    a, b = np.random.default_rng(5).random((2, 200_000))
    allowed = np.maximum(abs(np.log(a / b)), abs(np.log((1 - a) / (1 - b)))) <= 1
    share = a * prevalence + b * (1 - prevalence)
    best = (share * (1 - share) / (a - b) ** 2)[allowed].min() / (prevalence * (1 - prevalence))
    assert best * 0.98 < plan_survey(1, prevalence, 0.02).price <= best


@pytest.mark.parametrize(
    "question",
    [
        {"design": "direct"},
        {"design": "warner", "p_sensitive": 0.2},
        {"design": "forced", "p_sensitive": "70%", "p_forced_yes": "1/5"},
        {"design": "unrelated", "p_sensitive": 0.7, "p_innocuous": "1/12"},
        {"design": "crosswise", "p_innocuous": 0.25},
        {"design": "k_ary", "p_sensitive": 0.6, "categories": "a|b|c"},
        {"design": "one_bit", "epsilon": 1},
    ],
    ids=lambda question: question["design"],
)
def test_the_planned_groups_have_the_power(question):
    size = plan_survey(prevalence=0.2, question=question, difference=0.05, power=0.9).respondents
    if_true, if_false = parse_design(question, "plan").matrix[0, :2]
    probabilities = if_false + (if_true - if_false) * np.array([0.2, 0.25])
    shares = np.random.default_rng(6).binomial(size, probabilities, (20_000, 2)) / size
    z = abs(shares[:, 1] - shares[:, 0]) / np.sqrt((shares * (1 - shares)).sum(axis=1) / size)
    assert (z > 1.96).mean() == pytest.approx(0.9, abs=0.01)


def test_a_finite_population_shrinks_only_the_sampling_variance():
    assert (
        plan_survey(
            None, 0.5, 0.05, question={"design": "direct"}, population_size=1000
        ).respondents
        == 278
    )
    size = plan_survey(2, 0.3, 0.04, population_size=1000).respondents
    variance = ((1 - size / 1000) * 0.21 + math.exp(2) / (math.exp(2) - 1) ** 2) / size
    assert 1.96 * math.sqrt(variance) == pytest.approx(0.04, rel=0.005)
    assert plan_survey(2, 0.3, 0.04, design_effect=2).respondents == pytest.approx(
        2 * plan_survey(2, 0.3, 0.04).respondents, abs=1
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilon": 1}, "exactly one of margin and difference"),
        ({"margin": 0.1}, "give a design, or an epsilon"),
        ({"epsilon": 1, "difference": 0.6}, "keep prevalence between"),
        ({"epsilon": 0.5, "margin": 0.01, "population_size": 500}, "even a census"),
        ({"margin": 0.1, "question": {"design": "warner"}}, "p_sensitive is blank"),
        ({"margin": 0.1, "question": {"design": "warner", "p_sensitive": 0.5}}, "do not depend"),
        ({"margin": 0.1, "epsilon": 1, "question": {"design": "direct"}}, "set its epsilon"),
    ],
)
def test_an_impossible_plan_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        plan_survey(**options)


def test_the_planner_runs_from_the_command_line(capsys):
    main(["--epsilon", "1", "--prevalence", "0.1", "--margin", "0.02"])
    expected = math.ceil((1.959964 / 0.02) ** 2 * (0.09 + math.e / (math.e - 1) ** 2))
    assert f"respondents: {expected:,}" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["--epsilon", "1", "--prevalence", "10", "--margin", "0.02"])
    assert "prevalence must be between 0 and 1" in capsys.readouterr().err


def test_the_documented_examples_run(capsys):
    page = (Path(__file__).parents[2] / "docs/survey-collection.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        names = {}
        exec(example, names)
        assert names["answer"] in ("yes", "no")
    commands = re.findall(r"surveys.plan (--.*?)\n(.*?)```", page, re.DOTALL)
    assert len(commands) == 2
    for arguments, output in commands:
        main(arguments.split())
        assert capsys.readouterr().out.splitlines()[-2:] == output.splitlines()[-2:]
