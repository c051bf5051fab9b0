"""Builds `unlinked_survey_estimates` from the sums in its pre-hook and its own previous build."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from duckdb import CatalogException, DuckDBPyConnection, DuckDBPyRelation

from unlinked.relations import from_rows, read_rows
from unlinked.surveys import caveats, limits
from unlinked.surveys.coefficients import build_coefficients, build_empty_coefficients
from unlinked.surveys.comparisons import compare_segments, compare_waves
from unlinked.surveys.disclosure import MAX_UNPROTECTED_EPSILON
from unlinked.surveys.disclosure.history import Histories, History, serialize_histories
from unlinked.surveys.disclosure.migration import migrate_history
from unlinked.surveys.disclosure.partitions import SLOT_COUNT
from unlinked.surveys.moments import MomentReader
from unlinked.surveys.questions import Question, QuestionKey, get_question_key, read_questions
from unlinked.surveys.results import build_empty_rows, build_results
from unlinked.surveys.rows import SCHEMA, Row
from unlinked.surveys.waves import Responses, Wave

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
_PARTITION_SCHEMA = {
    "question_index": "integer",
    "wave": "varchar",
    **dict.fromkeys(("first_slot", "end_slot", "size"), "bigint"),
    "checksum": "varchar",
}
_STALE_DESIGNS = (
    "unlinked: the survey inputs changed after unlinked_survey_designs was built. "
    "Run `dbt run --select +survey_results`."
)


# Empty and single-respondent cells divide by zero. Their NaNs become nulls, with a status.
@np.errstate(divide="ignore", invalid="ignore")
def build_estimates(
    session: DuckDBPyConnection,
    definitions: DuckDBPyRelation,
    designs: DuckDBPyRelation,
    table_name: str,
) -> DuckDBPyRelation:
    questions = read_questions(definitions)
    indexes = _register_designs(questions, read_rows(designs))
    repeats = {
        row["question_index"]: row
        for row in read_rows(session.sql("from unlinked__survey_repeat_summary"))
    }
    histories = _read_histories(session, table_name, questions)
    # Protection outlasts the answers that caused it, or their removal would reveal them.
    protected_designs = {(key, each.protected_design) for (key, _), each in histories.items()}
    for key, question in questions.items():
        question.is_protected = (
            question.has_high_answer_epsilon
            or repeats.get(indexes[key], {}).get("max_epsilon", 0) > MAX_UNPROTECTED_EPSILON
            or (key, question.declared_design) in protected_designs
        )
    _create_sums(
        session, {k: i for k, i in indexes.items() if questions[k].is_protected}, histories
    )
    waves_by_index: dict[int, list[Record]] = defaultdict(list)
    for record in read_rows(session.sql(_WAVES_QUERY)):
        if record["is_unscored"]:
            raise ValueError(_STALE_DESIGNS)
        waves_by_index[record["question_index"]].append(record)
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
    output: list[dict[str, object]] = []
    for key, question in questions.items():
        index = indexes[key]
        waves = _read_waves(question, index, waves_by_index[index], reader, histories)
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
            status = "; ".join([*row.notes, *notes]) or "ok"
            output.append({**vars(row), **shared, "kind": row.kind, "status": status})
        limits.validate_cell_count(len(output) // 2)
        for name, wave in waves.items():
            histories[key, name] = wave.history
    output += serialize_histories(histories)
    return from_rows(session, "unlinked_survey_estimate_rows", SCHEMA, output)


def _register_designs(
    questions: Mapping[QuestionKey, Question], designs: Sequence[Record]
) -> dict[QuestionKey, int]:
    """Returns each question's index."""
    indexes = {get_question_key(row): row["question_index"] for row in designs}
    if set(indexes) != set(questions):
        raise ValueError(_STALE_DESIGNS)
    for row in designs:
        question = questions[get_question_key(row)]
        question.register_design(row)
        question.has_conflicting_copies = row["has_conflicting_copies"]
    return indexes


def _read_histories(
    session: DuckDBPyConnection, table_name: str, questions: Mapping[QuestionKey, Question]
) -> Histories:
    histories: Histories = defaultdict(History)
    try:
        table = session.sql(f"from {table_name}")
    except CatalogException:
        return histories
    waves: dict[tuple[QuestionKey, str], list[Record]] = defaultdict(list)
    # Release 0.1.0 kept no history.
    for row in read_rows(table) if "kind" in table.columns else []:
        waves[get_question_key(row), (row["wave"] or "").lower()].append(row)
    for (key, wave), rows in waves.items():
        for stored in (json.loads(row["history"]) for row in rows if row["kind"] == "history"):
            histories[key, wave] = (
                migrate_history(stored, rows, questions.get(key))
                if stored["format_version"] == 1
                else History.deserialize(stored)
            )
    return histories


def _create_sums(
    session: DuckDBPyConnection, protected: Mapping[QuestionKey, int], histories: Histories
) -> None:
    """Gives SQL the protected questions' partitions, and runs the steps that depend on them."""
    rows: list[Record] = [{"question_index": i, "end_slot": SLOT_COUNT} for i in protected.values()]
    rows += [
        {"question_index": protected[key], "wave": wave, **partition._asdict()}
        for (key, wave), history in histories.items()
        if key in protected
        for partition in history.list_partitions()
    ]
    partitions = from_rows(session, "unlinked_survey_partition_rows", _PARTITION_SCHEMA, rows)
    partitions.insert_into("unlinked__survey_partitions")
    for name in ("arrivals", "id_sums", "moments", "covariate_groups"):
        session.execute(f"insert into unlinked__survey_{name} from unlinked__survey_{name}_query")


def _compute_epsilon_total(question: Question, records: Sequence[Record | None]) -> float:
    if question.least_private_design.unbounded_reason:
        return math.inf
    return max((float(record["max_epsilon"]) for record in records if record), default=0.0)


def _read_waves(
    question: Question,
    index: int,
    records: Sequence[Record],
    reader: MomentReader,
    histories: Histories,
) -> dict[str, Wave]:
    """By lower-case wave, in order."""
    known_covariates = set(question.covariate_names) & set(reader.segment_names)
    columns = sorted({*question.segment_names, *known_covariates})
    labels = {record["wave"]: record["label"] or None for record in records}
    key = get_question_key(question.definition)
    has_missing_wave = any(
        other == key and name not in labels and history.size and not history.skips_unverified
        for (other, name), history in histories.items()
    )
    waves = {}
    for name in question.sort_waves(labels):
        responses = Responses(
            reader.read_moments(index, name, columns),
            reader.read_id_sums(index, name) if question.is_protected else [],
            partial(reader.read_covariate_groups, index, name, question.covariate_names),
        )
        waves[name] = Wave(
            question, labels[name], responses, histories[key, name], has_missing_wave
        )
    return waves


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
        yield from build_coefficients(wave)
