"""Builds `unlinked_survey_estimates` from the sums in its pre-hook and its own previous build."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from unlinked.relations import from_rows, read_rows
from unlinked.surveys import caveats, limits
from unlinked.surveys.coefficients import build_coefficients, build_empty_coefficients
from unlinked.surveys.comparisons import compare_segments, compare_waves
from unlinked.surveys.moments import MomentReader
from unlinked.surveys.previous import States, read_states, serialize_histories
from unlinked.surveys.questions import (
    Question,
    QuestionKey,
    get_question_key,
    get_wave_sort_key,
    read_questions,
)
from unlinked.surveys.results import build_empty_rows, build_results
from unlinked.surveys.rows import PENDING, SCHEMA, Row
from unlinked.surveys.waves import Wave

type Record = Mapping[str, Any]

_WAVES_QUERY = """
    select
        question_index,
        wave,
        min(wave_label) as label,
        max(max_epsilon) as max_epsilon,
        min(category) < 0 as is_unscored
    from unlinked__survey_moments
    group by all
"""


# Empty and single-respondent cells divide by zero. Their NaNs become nulls, with a status.
@np.errstate(divide="ignore", invalid="ignore")
def build_estimates(
    session: DuckDBPyConnection,
    definitions: DuckDBPyRelation,
    designs: DuckDBPyRelation,
    table_name: str,
) -> DuckDBPyRelation:
    questions = read_questions(definitions)
    wave_records = read_rows(session.sql(_WAVES_QUERY))
    indexes = _register_designs(questions, read_rows(designs), wave_records)
    waves_by_index: dict[int, list[Record]] = defaultdict(list)
    for record in sorted(wave_records, key=lambda record: get_wave_sort_key(record["wave"])):
        waves_by_index[record["question_index"]].append(record)
    repeats = {
        row["question_index"]: row
        for row in read_rows(session.sql("from unlinked__survey_repeat_summary"))
    }
    [(has_id_column,)] = session.sql("select has_id_column from unlinked__survey_input").fetchall()

    epsilons = {
        key: _compute_epsilon_total(questions[key], [*waves_by_index[index], repeats.get(index)])
        for key, index in indexes.items()
    }
    survey_epsilons: dict[str, float] = defaultdict(float)
    for (survey_id, _), epsilon in epsilons.items():
        survey_epsilons[survey_id] += epsilon

    reader = MomentReader(
        session,
        sorted({name for question in questions.values() for name in question.segment_names}),
        sorted({name for question in questions.values() for name in question.covariate_names}),
    )
    states = read_states(session, table_name)
    output: list[dict[str, object]] = []
    for key, question in questions.items():
        index = indexes[key]
        waves = _read_waves(question, index, waves_by_index[index], reader, states, epsilons[key])
        notes = [
            *caveats.describe_id_caveats(repeats.get(index), has_id_column=has_id_column),
            *caveats.describe_design_caveats(question, list(waves.values())),
            *caveats.describe_budget_excess(question, epsilons[key], survey_epsilons[key[0]]),
        ]
        shared = {
            "survey_id": key[0],
            "question_id": key[1],
            "design": question.least_private_design.name,
            "epsilon": question.least_private_design.epsilon,
            "epsilon_total": epsilons[key],
            "survey_epsilon": survey_epsilons[key[0]],
        }
        for row in _build_rows(question, index, waves, reader):
            status = "; ".join([*[PENDING] * row.is_pending, *row.notes, *notes]) or "ok"
            output.append(
                {
                    **vars(row),
                    **shared,
                    "kind": row.kind,
                    "notes": "\n".join(row.notes),
                    "status": status,
                }
            )
        limits.validate_cell_count(len(output) // 2)
        for name, wave in waves.items():
            states[key, name].history = wave.release.history
    return from_rows(
        session, "unlinked_survey_estimate_rows", SCHEMA, [*output, *serialize_histories(states)]
    )


def _register_designs(
    questions: Mapping[QuestionKey, Question], designs: Sequence[Record], waves: Sequence[Record]
) -> dict[QuestionKey, int]:
    """Returns each question's index."""
    indexes = {get_question_key(row): row["question_index"] for row in designs}
    if set(indexes) != set(questions) or any(wave["is_unscored"] for wave in waves):
        raise ValueError(
            "unlinked: the survey inputs changed after unlinked_survey_designs was built. "
            "Run `dbt run --select +survey_results`."
        )
    for row in designs:
        questions[get_question_key(row)].register_design(row)
    return indexes


def _compute_epsilon_total(question: Question, records: Sequence[Record | None]) -> float:
    if question.least_private_design.unbounded_reason:
        return math.inf
    return max((float(record["max_epsilon"]) for record in records if record), default=0.0)


def _read_waves(
    question: Question,
    index: int,
    records: Sequence[Record],
    reader: MomentReader,
    states: States,
    epsilon_total: float,
) -> dict[str, Wave]:
    """By lower-case wave, in order."""
    known_covariates = set(question.covariate_names) & set(reader.segment_names)
    columns = sorted({*question.segment_names, *known_covariates})
    return {
        record["wave"]: Wave(
            question,
            record["label"] or None,
            reader.read_moments(index, record["wave"], columns),
            states[get_question_key(question.definition), record["wave"]],
            epsilon_total,
        )
        for record in records
    }


def _build_rows(
    question: Question, index: int, waves: Mapping[str, Wave], reader: MomentReader
) -> Iterator[Row]:
    if not waves:
        yield from build_empty_rows(question, "no answers", count=0)
        yield from build_empty_coefficients(question, "no answers")
    results = {name: build_results(wave) for name, wave in waves.items()}
    first = next(iter(waves), "")
    for name, wave in waves.items():
        yield from results[name]
        yield from compare_segments(wave, results[name])
        if name != first:
            pairs = reader.read_wave_pairs(index, name)
            yield from compare_waves(wave, results[name], waves[first], results[first], pairs)
        yield from build_coefficients(
            wave, partial(reader.read_covariate_groups, index, name, question.covariate_names)
        )
