"""The notes that apply to every row of a question."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unlinked.surveys.figures import TOTAL
from unlinked.surveys.questions import Question
from unlinked.surveys.waves import Wave

_PLACEHOLDER_MIN_ROWS = 10
_PLACEHOLDER_RATIO = 5


def describe_design_caveats(question: Question, waves: Sequence[Wave]) -> Iterator[str]:
    design = question.least_private_design
    if question.informative_designs and not all(each.slope for each in question.designs.values()):
        yield "answers whose probabilities carry no information count as blank"
    if not design.is_binary and any(map(_is_multi_select, waves)):
        yield (
            "some respondents gave several different answers, which are averaged: for a "
            "multi-select question, define a yes/no question per option"
        )
    if question.has_conflicting_copies:
        yield "some rows share a response_id but differ, and only the first of them counts"
    if design.unbounded_reason:
        yield f"epsilon is unbounded: {design.unbounded_reason}"


def _is_multi_select(wave: Wave) -> bool:
    """Randomized repeats also differ, but then some people repeat a category."""
    # The published figures if there are any, so that the note doesn't follow pending responses.
    total, moments = wave.history.cells.get(TOTAL), wave.responses.moments
    has_mixed = total.has_mixed_answers if total else moments.is_mixed.any()
    return bool(has_mixed) and (
        wave.question.least_private_design.name == "direct"
        or moments.max_report_count[moments.category > 0].max(initial=0) == 1
    )


def describe_id_caveats(
    repeat_summary: Mapping[str, Any] | None, *, has_id_column: bool
) -> Iterator[str]:
    """`repeat_summary` is the question's row of `select_survey_repeat_summary`, if it has one."""
    if not has_id_column:
        yield "each row is taken as a person, since the responses have no respondent_id column"
    if not repeat_summary:
        return
    if repeat_summary["has_case_variants"]:
        yield "some ids in respondent_id differ only in letter case, and count as different people"
    largest, second = [*repeat_summary["largest_row_counts"], 1][:2]
    is_outlier = largest >= max(_PLACEHOLDER_MIN_ROWS, _PLACEHOLDER_RATIO * second)
    if repeat_summary["has_placeholder"] or is_outlier:
        yield (
            "many rows share one respondent_id, and count as one person: if it is a placeholder, "
            "leave it blank"
        )


def describe_budget_excess(
    question: Question, epsilon_total: float, survey_epsilon: float
) -> Iterator[str]:
    for scope, epsilon in (("survey", survey_epsilon), ("question", epsilon_total)):
        budget = question.definition[f"{scope}_epsilon_budget"]
        # The tolerance lets a design that was made for a budget meet it.
        if budget is not None and epsilon > budget + 1e-9:
            yield f"the {scope}'s epsilon budget of {budget:g} is exceeded"
