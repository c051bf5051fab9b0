"""Validates the responses against their questions, and tells SQL how to score each answer."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from unlinked.relations import from_rows, read_rows
from unlinked.surveys import limits, validation
from unlinked.surveys.questions import (
    OVERRIDE_COLUMNS,
    QuestionKey,
    get_question_key,
    read_questions,
)

SCHEMA = {
    **dict.fromkeys(
        ("survey_id", "question_id", *OVERRIDE_COLUMNS, "categories", "first_wave"), "varchar"
    ),
    **dict.fromkeys(("baseline", "slope", "epsilon"), "double"),
    **dict.fromkeys(("is_counted", "has_covariates", "has_conflicting_copies"), "boolean"),
    "question_index": "integer",
}


def build_designs(session: DuckDBPyConnection, definitions: DuckDBPyRelation) -> DuckDBPyRelation:
    """A row per question and set of probabilities in use."""
    questions = read_questions(definitions)
    count_rows = read_rows(
        session.sql("from unlinked__survey_counts").limit(limits.MAX_COUNT_ROWS + 1)
    )
    validation.validate_count_limits(count_rows)
    counts: dict[QuestionKey, list[Mapping[str, Any]]] = defaultdict(list)
    for row in count_rows:
        counts[get_question_key(row)].append(row)
    validation.validate_questions_defined(counts, questions)

    rows: list[dict[str, object]] = []
    for index, (key, question) in enumerate(questions.items()):
        answered = validation.get_answered_rows(question, counts[key])
        for response in answered or [{}]:
            question.register_design(response)
        validation.validate_answers(question, answered)
        validation.validate_sampling_design(question, answered)
        validation.validate_groups(question)
        design = question.least_private_design
        shared = {
            "survey_id": key[0],
            "question_id": key[1],
            "question_index": index,
            "categories": None if design.is_binary else "|".join(design.categories),
            "first_wave": question.sort_waves([row["wave"] for row in counts[key]] or [""])[0],
            "has_conflicting_copies": any(row["has_conflicting_copies"] for row in counts[key]),
            "has_covariates": bool(question.covariate_names),
        }
        rows.extend(
            {
                **shared,
                **dict(zip(OVERRIDE_COLUMNS, cells, strict=True)),
                "baseline": design.yes_if_false,
                "slope": design.slope,
                "epsilon": design.epsilon,
                # An answer that carries no information is non-response, unless all are like that.
                "is_counted": bool(design.slope) or not question.informative_designs,
            }
            for cells, design in question.designs.items()
        )
    return from_rows(session, "unlinked_survey_design_rows", SCHEMA, rows)
