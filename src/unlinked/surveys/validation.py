"""Refuses responses that can't be counted. No message quotes free text or an id."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from unlinked.surveys import limits
from unlinked.surveys.questions import Question, QuestionKey, describe_question

type Counts = Sequence[Mapping[str, Any]]
"""Rows of the step `unlinked__survey_counts`."""

_CODE = re.compile(r"-?\d")
_STANDARD_ANSWERS = (
    "yes", "no", "maybe", "other", "none", "na", "n/a", "nan", "unknown", "unsure", "not sure",
    "don't know", "refused", "skipped", "prefer not to say",
)  # fmt: skip


def validate_count_limits(counts: Counts) -> None:
    limits.validate_limit(
        len(counts),
        limits.MAX_COUNT_ROWS,
        "different combinations of question, wave, answer and probabilities",
        "Check that those columns hold no ids or free text, and round probabilities that vary.",
    )
    limits.validate_limit(
        sum(row["response_count"] for row in counts),
        limits.MAX_RESPONSES,
        "rows of responses",
        "Leave finished surveys out of survey_responses.",
    )
    if counts:
        # Halved, because it is a sketch. The exact count is checked later, at more cost.
        limits.validate_cell_count(counts[0]["approximate_combination_count"] // 2)


def validate_questions_defined(
    counts: Mapping[QuestionKey, Counts], defined: Collection[QuestionKey]
) -> None:
    undefined = sorted(set(counts).difference(defined))
    if not undefined:
        return
    # In a shifted row either name may be an id, so the hint quotes only definitions.
    row_count = sum(row["response_count"] for key in undefined for row in counts[key])
    names = {"/".join(key).lower(): key for key in defined}
    nearest = get_close_matches("/".join(undefined[0]).lower(), names, n=1)
    hint = f" The nearest defined is {describe_question(names[nearest[0]])}." if nearest else ""
    raise ValueError(
        f"unlinked: {row_count:,} row(s) of survey_responses belong to {len(undefined):,} pair(s) "
        f"of survey_id and question_id, which survey_questions does not define.{hint} Add the "
        "question, or correct the rows (letter case matters)."
    )


def get_answered_rows(question: Question, counts: Counts) -> Counts:
    """The rows that are not blank. The text `null` is blank unless it is a category."""
    categories = (question.definition["categories"] or "").lower().split("|")
    blanks = {""} if "null" in map(str.strip, categories) else {"", "null"}
    return [row for row in counts if (row["answer"] or "").lower() not in blanks]


def validate_answers(question: Question, answered: Counts) -> None:
    design = question.least_private_design
    if design.is_binary:
        unknown = [row for row in answered if not row["is_boolean"]]
        accepted = "yes, no, y, n, true, false, 1 or 0"
    else:
        categories = {category.lower() for category in design.categories}
        unknown = [row for row in answered if row["answer"].lower() not in categories]
        accepted = "one of the question's categories"
    if not unknown:
        return

    row_count = sum(row["response_count"] for row in unknown)
    quoted = sorted({repr(row["answer"]) for row in unknown if _is_quotable(row)})
    detail = (
        f": {', '.join(quoted[:10])}"
        if quoted
        else " (not quoted, since it may be an id or free text: are the columns in order?)"
    )
    raise ValueError(
        f"unlinked: {row_count:,} row(s) of survey_responses give {question.label} an unknown "
        f"answer{detail}. Use {accepted}, or leave the answer blank for non-response."
    )


def _is_quotable(row: Mapping[str, Any]) -> bool:
    """Only a one-digit code or a fixed phrase, which can't identify or describe anyone."""
    is_standard = row["answer"].lower() in _STANDARD_ANSWERS or _CODE.fullmatch(row["answer"])
    return bool(is_standard) and not row["is_respondent_id"]


def validate_sampling_design(question: Question, answered: Counts) -> None:
    for parameter, count_column, requirement in (
        ("weight_column", "invalid_weight_count", "a number, 0 or more, with a decimal point"),
        ("stratum_column", "blank_stratum_count", "a value"),
        ("cluster_column", "blank_cluster_count", "a value"),
        ("group_column", "invalid_group_count", "the group 1 or 2"),
    ):
        if row_count := sum(row[count_column] for row in answered):
            raise ValueError(
                f"unlinked: {row_count:,} answer(s) to {question.label} have a blank or invalid "
                f"{question.definition[parameter]}, its {parameter}. Give each {requirement}."
            )
    question.population_size, question.is_closed  # noqa: B018 (parsing validates them)
    if question.covariate_names and not question.least_private_design.is_binary:
        raise ValueError(
            f"unlinked: {question.label} has covariates and categories, but the regression needs "
            "a yes/no question. Remove covariates, or define a yes/no question per category."
        )
    limits.validate_limit(
        len({row["wave"] for row in answered}),
        limits.MAX_WAVES,
        f"waves in {question.label}",
        "Check that wave_column names the wave, and not a time or an id.",
    )


def validate_groups(question: Question) -> None:
    group_column = question.definition["group_column"]
    if not question.has_two_groups:
        cause = group_column and "a group_column, but its design has one group. Remove it"
    elif not group_column:
        cause = "two groups, but no group_column. Name the column that holds 1 or 2"
    elif group_column in question.segment_names:
        cause = "its group_column in segment_by, but an estimate needs both groups. Remove it there"
    elif question.covariate_names:
        cause = "covariates, but the regression needs a design with one group. Remove them"
    elif any(map(any, question.designs)):
        cause = "two groups, so responses can't give their own probabilities. Leave those blank"
    else:
        cause = None
    if cause:
        raise ValueError(f"unlinked: {question.label} has {cause}.")
