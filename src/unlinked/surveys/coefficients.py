"""The rows of `survey_coefficients`."""

from collections.abc import Callable
from dataclasses import replace

from unlinked.surveys.intervals import compute_wald_test
from unlinked.surveys.moments import CovariateGroups
from unlinked.surveys.questions import Question
from unlinked.surveys.regression import FitError, ModelMatrix, fit_regression
from unlinked.surveys.rows import CoefficientRow
from unlinked.surveys.waves import WHOLE, Wave

_SUPPRESSED = (
    "suppressed: the fit could reveal an answer, by separation or by subtraction from other results"
)


def build_empty_coefficients(question: Question, note: str) -> list[CoefficientRow]:
    """A row per covariate, which names no level."""
    terms = ["intercept", *question.covariate_names] if question.covariate_names else []
    return [CoefficientRow(term=term, notes=(note,)) for term in terms]


def build_coefficients(
    wave: Wave, read_groups: Callable[[], CovariateGroups]
) -> list[CoefficientRow]:
    question = wave.question
    if not question.covariate_names:
        return []
    if wave.is_protected and not (
        wave.is_released() and wave.is_fully_released(wave.known_covariates)
    ):
        rows = wave.previous.coefficients or build_empty_coefficients(question, _SUPPRESSED)
    elif not question.informative_designs:
        rows = build_empty_coefficients(
            question, "no information: the answers do not depend on the truth"
        )
    else:
        rows = _fit_coefficients(wave, read_groups())
    return [replace(row, wave=wave.label) for row in rows]


def _fit_coefficients(wave: Wave, groups: CovariateGroups) -> list[CoefficientRow]:
    question, total = wave.question, wave.breakdowns[WHOLE]
    matrix = ModelMatrix(groups, question.min_group_size)
    if matrix.respondent_count < question.min_group_size:
        note = f"suppressed: fewer than {question.min_group_size} respondents have every covariate"
        return build_empty_coefficients(question, "; ".join([note, *matrix.notes]))
    rows = [
        CoefficientRow(term=term, respondents=matrix.respondent_count, notes=tuple(matrix.notes))
        for term in matrix.terms
    ]
    has_repeats = total.answer_count[0] > total.respondent_count[0]
    try:
        fit = fit_regression(
            groups,
            matrix,
            is_robust=question.has_sampling_design or has_repeats,
            is_clustered=question.is_clustered,
        )
    except FitError as error:
        return [replace(row, notes=(str(error), *row.notes)) for row in rows]
    for row, coefficient, std_error in zip(rows, fit.coefficients, fit.std_errors, strict=True):
        row.coefficient = coefficient
        vars(row).update(
            compute_wald_test(coefficient, std_error, fit.degrees_of_freedom, question.alpha)
        )
    return rows
