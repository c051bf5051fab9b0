"""Projects with only surveys: one whose inputs are seeds with no config, and one over tables."""

import pandas as pd
from support.project import SURVEY_ROLES, Project

QUESTION = "survey_id,question_id,design,p_sensitive,p_forced_yes\ns,q,forced,0.7,0.2\n"
HEADER = "survey_id,question_id,respondent_id,answer\n"
FORCED = {"design": "forced", "p_sensitive": "70%", "p_forced_yes": "1/5"}
DIRECT = {"design": "direct"}


def format_responses(answers):
    return "".join(f"s,q,person{index},{answer}\n" for index, answer in enumerate(answers))


def make_answers(yes_count, total, **columns):
    return pd.DataFrame({"answer": ["yes"] * yes_count + ["no"] * (total - yes_count), **columns})


def make_groups(*groups, columns=("team", "site", "level")):
    """Each group is its yes count, its size and its segment values."""
    frames = (
        make_answers(yes, size, **dict(zip(columns, values, strict=False)))
        for yes, size, *values in groups
    )
    return pd.concat(frames, ignore_index=True)


def add_ids(responses, prefix):
    return responses.assign(respondent_id=[f"{prefix}{index}" for index in range(len(responses))])


def stack_cases(cases):
    """The two inputs for `{name: (definition, responses)}`. Each case is a survey of its own."""
    questions = pd.DataFrame([{"question_id": name, **case[0]} for name, case in cases.items()])
    responses = pd.concat([case[1].assign(question_id=name) for name, case in cases.items()])
    return [frame.assign(survey_id=frame.question_id) for frame in (questions, responses)]


class SurveyProject(Project):
    def get_rows(self, relation, question):
        return self.sql(f"from {relation} where question_id = ?", [question])

    def get_results(self, question):
        """A question's rows, by segment value and category."""
        rows = self.get_rows("survey_results", question)
        return {(row["segment_value"], row["category"]): row for row in rows}

    def get_sizes(self, question):
        """The respondents in each row that has figures."""
        rows = self.get_rows("survey_results", question)
        return {row["segment_value"]: row["respondents"] for row in rows if row["respondents"]}

    def get_total(self, question="q"):
        return self.get_results(question)["all", "yes"]


class TableProject(SurveyProject):
    def __init__(self, directory, **options):
        super().__init__(directory, views=SURVEY_ROLES, **options)

    def run_cases(self, cases, *arguments, **options):
        questions, responses = stack_cases(cases)
        if "respondent_id" not in responses:
            responses["respondent_id"] = None
        self.load(survey_questions=questions, survey_responses=responses)
        return self.dbt(*(arguments or ["run"]), **options)


class SeedProject(SurveyProject):
    def __init__(self, directory, **options):
        super().__init__(directory, views=(), seeds=SURVEY_ROLES, **options)
        self.directory = directory
        self.writes_artifacts = True
        self.write("seeds/my_survey_questions.csv", QUESTION)
        self.write("seeds/my_survey_responses.csv", HEADER)

    def build_seeds(self, questions, responses, check=True, **settings):
        """Saves the files, which needs no new parse, and builds."""
        for role, content in zip(SURVEY_ROLES, (questions, responses), strict=True):
            (self.directory / f"seeds/my_{role}.csv").write_bytes(content.encode())
        return self.dbt("build", check=check, **settings)

    def get_error_log(self, questions, responses):
        outcome = self.build_seeds(questions, responses, check=False)
        assert not outcome.success
        return outcome.log
