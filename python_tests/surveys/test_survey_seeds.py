"""Seeds as people save them, in a project that configures nothing."""

import pytest
from surveys.survey_project import HEADER, QUESTION, SeedProject, format_responses

from unlinked.surveys import limits

ANSWERS = HEADER + format_responses(["yes"] * 11 + ["no"] * 9)
ESTIMATE = pytest.approx((11 / 20 - 0.2) / 0.7)
NUMBERED = HEADER + "".join(f"s,q,{n},1\ns,q,00{n},0\n" for n in range(10))
SWAPPED = ANSWERS.replace("survey_id,question_id", "question_id,survey_id").replace("s,q,", "q,s,")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return SeedProject(tmp_path_factory.mktemp("seeds"))


@pytest.fixture
def project(shared):
    shared.reset()
    return shared


def test_spellings_spaces_blanks_and_a_bom(project):
    yes = ["Yes", " yes ", "YES", "1", "TRUE", "true", "Y", "y", '"yes"', "1.0", "yes\u00a0"]
    rows = format_responses(
        [*yes, "no", "No ", "0", "FALSE", "n", "N", "false", "NO", "0", "", " "]
    )
    header = "\ufeffSurvey_ID, Question ID ,RESPONDENT_ID,answer \n"
    answers = (header + ",,,\n" + rows.replace("s,q", " s, q ") + "\n,,,\n").replace("\n", "\r\n")
    project.build_seeds("\ufeff" + QUESTION.replace("0.7,0.2", "7/10, 1/5") + ",,,,\n", answers)
    row = project.get_total()
    assert (row["respondents"], row["blank_answers"], row["estimate"]) == (20, 2, ESTIMATE)


def test_mixed_line_ends_a_line_of_spaces_and_a_category_named_null(tmp_path):
    project = SeedProject(tmp_path, config={"seeds": {"host": {"+fast": False}}})
    rows = format_responses(["Null"] * 12 + ["other"] * 8).splitlines()
    mixed = "".join(row + ("\r\n", "\n")[index % 2] for index, row in enumerate(rows))
    questions = "survey_id,question_id,design,categories\ns,q,direct,Null|other\n"
    project.build_seeds(questions, HEADER + mixed + "   \n" + "s,q,last,\n")
    row = project.get_results("q")["all", "Null"]
    assert (row["respondents"], row["blank_answers"], row["estimate"]) == (
        20,
        1,
        pytest.approx(0.6),
    )


def test_without_an_id_column_the_status_says_that_rows_are_people(project):
    project.build_seeds(QUESTION, ANSWERS.replace("respondent_id", "user_id") + "s,q,x,NULL\n")
    row = project.get_total()
    assert "each row is taken as a person" in row["status"]
    assert (row["respondents"], row["blank_answers"]) == (20, 1)


def test_leading_zeros_keep_respondents_apart(project):
    project.build_seeds(QUESTION, NUMBERED)
    assert project.get_total()["respondents"] == 20


def test_columns_reordered_on_a_reseed(project):
    project.build_seeds(QUESTION, ANSWERS)
    reordered = "survey_id,question_id,design,p_forced_yes,p_sensitive\ns,q,forced,0.2,0.7\n"
    project.build_seeds(reordered, SWAPPED)
    assert project.get_total()["estimate"] == ESTIMATE

    project.build_seeds(QUESTION, ANSWERS.replace("respondent_id", "note"), check=False)
    assert "dbt seed --full-refresh" in project.dbt("run", check=False).log


def test_no_responses_yet(project):
    project.build_seeds(QUESTION, HEADER)
    assert (project.get_total()["respondents"], project.get_total()["status"]) == (0, "no answers")
    project.dbt("run", "--empty")
    assert not project.get_results("q")


@pytest.mark.parametrize(
    ("questions", "answers", "cause"),
    [
        (QUESTION, ANSWERS + "s,q,x,Maybe\ns,q,y,2\n", "'s' an unknown answer: '2', 'Maybe'"),
        (QUESTION, ANSWERS + "s,q,personx,no\ns,q,y,personx\n", "not quoted"),
        (QUESTION, ANSWERS.replace("respondent_id,answer", "answer,respondent_id"), "in order?"),
        (QUESTION, ANSWERS.replace(",", ";"), "semicolon"),
        (QUESTION, ANSWERS + "s,qq,x,no\n", "nearest defined is question 'q' of survey 's'"),
        (QUESTION, ANSWERS + "s,person1,q,no\n", "1 pair(s)"),
        (QUESTION, ANSWERS + "s,q,x,my person lied\n", "not quoted"),
        (QUESTION.replace("0.2", "0.4"), ANSWERS, "question 'q' of survey 's': p_sensitive and"),
        (QUESTION + "s,q,direct,,\n", ANSWERS, "twice"),
        (
            "survey_id,question_id,design,segment_by\ns,q,direct,age\n",
            ANSWERS,
            "lacks the column age",
        ),
        (
            "survey_id,question_id,design,segment_by\ns,q,direct,Respondent ID\n",
            ANSWERS,
            "can't be a",
        ),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_refusals_name_the_cause_and_no_respondent(project, questions, answers, cause):
    log = project.get_error_log(questions, answers)
    assert cause in log
    assert "person" not in log + (project.directory / "target/run_results.json").read_text()


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("MAX_RESPONSES", "0 rows"),
        ("MAX_COUNT_ROWS", "0 different"),
        ("MAX_CELLS", "0 combinations"),
    ],
)
def test_limits(project, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 0)
    assert f"over {cause}" in project.get_error_log(QUESTION, ANSWERS)


def test_a_misloaded_seed_behind_a_model_is_refused(tmp_path):
    inputs = {"survey_questions": "my_survey_questions", "survey_responses": "cleaned"}
    seeds = {"host": {"my_survey_questions": {"+column_types": {"p_sensitive": "varchar"}}}}
    project = SeedProject(tmp_path, config={"vars": {"unlinked_inputs": inputs}, "seeds": seeds})
    project.write("models/cleaned.sql", "select * from {{ ref('my_survey_responses') }}")
    assert "leading zeros" in project.get_error_log(QUESTION, NUMBERED)
    project.reset()
    project.build_seeds(QUESTION.replace("0.7", "70%"), ANSWERS)
    assert project.get_total()["estimate"] == ESTIMATE
    assert "were reordered" in project.get_error_log(QUESTION, SWAPPED)


def test_a_profile_that_spills_to_disk_is_refused(tmp_path):
    project = SeedProject(tmp_path, settings={"temp_directory": str(tmp_path / "spill")})
    assert "temp_directory" in project.get_error_log(QUESTION, ANSWERS)
    assert not project.sql("from duckdb_tables() where table_name like 'unlinked%'")
