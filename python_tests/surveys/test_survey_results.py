"""One build of many questions, checked against published figures and respondent-level numpy."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from surveys.survey_project import FORCED, SeedProject, add_ids, make_answers, stack_cases

MARKUP = "<b>\"x'</b>"

# Cobo, Rueda and Arcos (the RRTCS vignette): 710 students, unrelated question with p = 1/2.
STUDENTS = {
    "copied": (328, "1/12", 0.8406103),
    "fought": (180, "1/10", 0.4070423),
    "bullied": (280, "20/30", 0.1220657),
    "bullying": (81, "1/10", 0.128169),
    "drug": (164, "10/30", 0.1286385),
    "sex": (53, "1/12", 0.06596244),
}
# As a sample from 10,777.
STUDENT_VARIANCES = [0.001389716, 0.001045196, 0.001337415, 0.0005597858, 0.000991658, 0.000383954]


def generate_panel(seed, answers):
    """Some people answer once and some often, a few have no id, and probabilities vary."""
    rng = np.random.default_rng(seed)
    person = rng.integers(400, size=900)
    return pd.DataFrame(
        {
            "respondent_id": np.where(person < 30, None, person.astype(str)),
            "answer": rng.choice([*answers, None], size=900),
            "p_sensitive": rng.choice(["0.6", "0.1", None], size=900),
            "Age Band": np.array(["young", "old", None])[person % 3],
        }
    )


SENT = add_ids(make_answers(30, 100, response_id=[f"0{n}" for n in range(100)]), "r")
PANEL = {"segment_by": " age band "}
CASES = {
    **{
        name: (
            {
                "design": "unrelated",
                "p_sensitive": "0.5",
                "p_innocuous": rate,
                "population_size": "10777",
            },
            make_answers(yes, 710),
        )
        for name, (yes, rate, _) in STUDENTS.items()
    },
    "nigeria": (
        {"design": "forced", "p_sensitive": "2/3", "p_forced_yes": "1/6"},
        pd.concat([make_answers(831, 2435), pd.DataFrame({"answer": [None] * 22})]),
    ),
    "marital_status": (
        {"design": "forced", "p_sensitive": "2/3", "p_forced_yes": "1/6", "segment_by": "married"},
        make_answers(831, 2435, married=["0", "1"] * 1179 + ["1"] * 73 + [None] * 4),
    ),
    "misfit": (FORCED, make_answers(29, 200)),
    "case_variants": (
        FORCED,
        make_answers(5, 12, respondent_id=[f"{a}nn{n}@" for a in "Aa" for n in range(6)]),
    ),
    "placeholder": (
        FORCED,
        make_answers(100, 300, respondent_id=["anonymous", "anonymous", *map(str, range(298))]),
    ),
    "shared_id": (
        FORCED,
        make_answers(100, 300, respondent_id=["x"] * 270 + [*map(str, range(30))]),
    ),
    "multi_select": (
        {"design": "direct", "categories": "a|b|c"},
        pd.DataFrame(
            {
                "answer": ["a"] * 40 + ["b"] * 20 + ["c"] * 10,
                "respondent_id": [*range(40), *range(20), *range(10)],
            }
        ),
    ),
    "fifty": (
        {
            "design": "k_ary",
            "p_sensitive": math.e / (49 + math.e),
            "categories": "|".join(f"c{n}" for n in range(50)),
        },
        pd.DataFrame(
            {"answer": [f"c{n}" for n in np.random.default_rng(3).integers(50, size=1000)]}
        ),
    ),
    "spellings": (
        {**FORCED, "segment_by": "town"},
        make_answers(9, 21, town=["Payments", "payments", "Payments "] * 7),
    ),
    "negative": (
        {"design": "forced", "p_sensitive": "3/4", "p_forced_yes": "1/6"},
        make_answers(117, 769),
    ),
    "balls": (FORCED, make_answers(30, 100)),
    "repeated": (FORCED, make_answers(40, 140, respondent_id=[f"r{n % 20}" for n in range(140)])),
    "resent": (FORCED, pd.concat([SENT, SENT[:40], SENT[:5]])),
    "resent_without_respondents": (FORCED, pd.concat([SENT, SENT]).assign(respondent_id=None)),
    "resent_with_changes": (FORCED, pd.concat([SENT, SENT[:5].assign(answer="no")])),
    "collapsed": (FORCED, make_answers(0, 200)),
    "few": (FORCED, make_answers(4, 9)),
    "unasked": (FORCED, make_answers(0, 0)),
    "useless": ({**FORCED, "p_sensitive": "0", "p_forced_yes": "20/30"}, make_answers(20, 30)),
    "partly_useless": (FORCED, make_answers(20, 50, p_sensitive=[None] * 40 + ["0"] * 10)),
    "one_bit": (
        {"design": "one_bit", "epsilon": math.log(3), "value_min": 10, "value_max": 30},
        make_answers(40, 100),
    ),
    "binary_panel": (
        {"design": "warner", "p_sensitive": "0.8", **PANEL},
        generate_panel(1, ["yes", "no"]),
    ),
    "k_ary_panel": (
        {"design": "k_ary", "p_sensitive": "0.8", "categories": "a|B|c", **PANEL},
        generate_panel(2, ["a", "b", "c"]),
    ),
    "towns": (
        {**FORCED, "segment_by": "town"},
        make_answers(
            30,
            68,
            town=[MARKUP] * 50
            + ["the village", "the\u00a0village", "the village"] * 5
            + ["hamlet"] * 3,
        ),
    ),
    "movers": (
        {**FORCED, "segment_by": "town"},
        make_answers(9, 40, respondent_id=[*range(20)] * 2, town=["a"] * 20 + ["b", None] * 10),
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = SeedProject(tmp_path_factory.mktemp("results"))
    files = stack_cases(CASES)
    project.write("seeds/budgets.yml", BUDGETS)
    project.outcome = project.build_seeds(*(frame.to_csv(index=False) for frame in files))
    return project


BUDGETS = """
seeds:
  - name: my_survey_questions
    data_tests:
""" + "".join(
    f"""
      - unlinked.epsilon_budget:
          name: {name}
          arguments: {{{arguments}}}
          config: {{severity: warn}}"""
    for name, arguments in {
        "met": f"survey_id: balls, budget: {math.log(8)}",
        "exceeded": "survey_id: repeated, budget: 14, per: question",
        "unbounded": "survey_id: copied, budget: 100",
        "misspelt": "survey_id: bals, budget: 100",
        "everywhere": "budget: 100",
    }.items()
)


def test_published_estimates(project):
    for name, (_, _, published) in STUDENTS.items():
        assert project.get_total(name)["estimate"] == pytest.approx(published, abs=5e-7)
    # Blair, Imai and Zhou (2015), and R Journal RJ-2021-104.
    nigeria, negative = project.get_total("nigeria"), project.get_total("negative")
    assert (nigeria["respondents"], nigeria["blank_answers"]) == (2435, 22)
    assert (nigeria["estimate"], nigeria["std_error"]) == pytest.approx(
        (0.261910, 0.014413), abs=5e-7
    )
    assert (negative["estimate_raw"], negative["estimate"]) == pytest.approx(
        (-0.019361, 0), abs=5e-7
    )


def test_published_finite_population_variances(project):
    variances = [project.get_total(name)["std_error"] ** 2 for name in STUDENTS]
    assert variances == pytest.approx(STUDENT_VARIANCES, rel=1e-6)


def test_a_few_blank_segment_values_hide_no_other_group(project):
    rows = {value: row for (value, _), row in project.get_results("marital_status").items()}
    assert {value: row["respondents"] for value, row in rows.items()} == {
        "all": 2435,
        "0": 1179,
        "1": 1252,
        "(suppressed)": None,
    }
    assert rows["0"]["blank_answers"] is None and rows["0"]["status"] == "ok"


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("misfit", "hardly fit the design"),
        ("case_variants", "differ only in letter case"),
        ("placeholder", "placeholder"),
        ("shared_id", "placeholder"),
        ("multi_select", "multi-select"),
        ("repeated", "question's epsilon budget of 14 is exceeded"),
        ("copied", "survey's epsilon budget of 100 is exceeded"),
    ],
)
def test_a_doubtful_estimate_is_not_ok(project, question, cause):
    statuses = [row["status"] for row in project.get_results(question).values()]
    assert statuses and all(cause in status for status in statuses)


def test_the_estimates_of_many_categories_sum_to_one(project):
    rows = pd.DataFrame(project.get_results("fifty").values())
    assert rows.estimate_raw.clip(0, 1).sum() > 2
    assert (rows.estimate.sum(), rows.estimate_raw.sum()) == pytest.approx((1, 1))
    assert rows.estimate.between(rows.ci_lower, rows.ci_upper).all()
    assert rows.sort_values("estimate_raw").estimate.is_monotonic_increasing


def test_segment_values_ignore_letter_case(project):
    results = project.get_results("spellings")
    assert {value: row["respondents"] for (value, _), row in results.items()} == {
        "all": 21,
        "Payments": 21,
    }


def test_the_balls_cost_ln_8_an_answer(project):
    once, repeated = project.get_total("balls"), project.get_total("repeated")
    assert once["epsilon"] == once["epsilon_total"] == pytest.approx(math.log(8))
    assert (repeated["respondents"], repeated["answers"]) == (20, 140)
    assert repeated["epsilon_total"] == repeated["survey_epsilon"] == pytest.approx(7 * math.log(8))
    ends = [(end - 0.2) / 0.7 for end in binomtest(30, 100).proportion_ci()]
    assert [once["ci_lower"], once["ci_upper"]] == pytest.approx(ends)
    assert (once["status"], once["interval_is_exact"]) == ("ok", True)


@pytest.mark.parametrize(
    ("question", "null", "reason"),
    [
        ("copied", ["epsilon", "epsilon_total", "survey_epsilon"], "unbounded: whoever knows"),
        ("useless", ["estimate", "std_error", "ci_lower"], "no information"),
        ("unasked", ["estimate"], "no answers"),
        ("few", ["estimate", "respondents"], "fewer than 10"),
        ("collapsed", [], "collapsed to a point"),
    ],
)
def test_what_cannot_be_had_is_null_with_a_reason(project, question, null, reason):
    row = project.get_total(question)
    assert [row[column] for column in null] == [None] * len(null)
    assert reason in row["status"]


@pytest.mark.parametrize(
    "question", ["resent", "resent_without_respondents", "resent_with_changes"]
)
def test_a_response_id_counts_once(project, question):
    row, expected = project.get_total(question), project.get_total("balls")
    for column in ("respondents", "answers", "estimate", "ci_lower", "epsilon_total"):
        assert row[column] == pytest.approx(expected[column])
    assert ("share a response_id" in row["status"]) == (question == "resent_with_changes")


def test_answers_without_information_are_left_out(project):
    row = project.get_total("partly_useless")
    assert (row["respondents"], row["estimate"]) == (40, pytest.approx((0.5 - 0.2) / 0.7))
    assert "count as blank" in row["status"]


def test_one_bit_reports_give_a_mean_on_their_own_scale(project):
    row = project.get_total("one_bit")
    assert row["value_estimate"] == pytest.approx(10 + 20 * 0.3)
    assert row["value_ci_upper"] == pytest.approx(10 + 20 * row["ci_upper"])


@pytest.mark.parametrize(("question", "size"), [("binary_panel", 2), ("k_ary_panel", 3)])
def test_the_respondent_is_the_unit(project, question, size):
    answers = CASES[question][1].dropna(subset="answer")
    person = answers.respondent_id.fillna("row" + answers.index.to_series().astype(str))
    a = answers.p_sensitive.fillna("0.8").astype(float)
    b = (1 - a) / (size - 1)
    results = project.get_results(question)
    assert {value for value, _ in results} == {"all", "young", "old", "(blank)"}
    for (value, category), row in results.items():
        inside = (answers["Age Band"].fillna("(blank)") == value) | (value == "all")
        means = (
            (((answers.answer == category.lower()) - b) / (a - b))[inside].groupby(person).mean()
        )
        assert (row["respondents"], row["answers"]) == (len(means), inside.sum())
        assert (row["estimate_raw"], row["std_error"]) == pytest.approx((means.mean(), means.sem()))
        assert row["epsilon_total"] == pytest.approx(abs(np.log(a / b)).groupby(person).sum().max())


def test_a_low_epsilon_suppresses_only_small_cells(project):
    published = {
        value: row["respondents"] for (value, _), row in project.get_results("towns").items()
    }
    assert published == {"all": 68, MARKUP: 50, "the village": 15, "(suppressed)": None}


def test_a_respondent_is_in_one_cell(project):
    published = {
        value: row["respondents"] for (value, _), row in project.get_results("movers").items()
    }
    assert published == {"all": 20, "a": 10, "(mixed)": 10}


def test_the_budget_test(project):
    statuses = project.outcome.statuses
    assert statuses["met"] == "pass"
    assert {statuses[name] for name in ("exceeded", "unbounded", "misspelt", "everywhere")} == {
        "warn"
    }


def test_a_surveys_only_project_stores_no_demo_id_or_rare_value(project):
    relations = project.sql("select table_name, table_type from information_schema.tables")
    names = {row["table_name"]: row["table_type"] for row in relations}
    assert all("survey" in name and "demo" not in name for name in names)
    stored = [name for name, kind in names.items() if kind != "VIEW" and "my_" not in name]
    contents = str([project.sql(f"from {name}") for name in stored])
    assert "village" in contents
    assert "hamlet" not in contents and "r19" not in contents


def test_the_trade_off_stays_under_its_bound(project):
    project.dbt("compile", "--select", "survey_privacy_tradeoff")
    query = next(
        project.directory.glob("target/compiled/**/survey_privacy_tradeoff.sql")
    ).read_text()
    rows = project.frame(query).query("question_id == 'nigeria'")
    assert rows.best_std_error.is_monotonic_decreasing
    assert rows.best_std_error.between(rows.direct_std_error, rows.bound_std_error).all()
    # Nigeria's design is symmetric, so it is the best one at its own epsilon.
    [spent] = rows.dropna(subset="observed_std_error").itertuples()
    assert spent.best_std_error == pytest.approx(spent.observed_std_error)
