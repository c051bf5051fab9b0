"""The rows of `survey_coefficients`."""

import math
from dataclasses import replace

from unlinked.surveys import pending
from unlinked.surveys.figures import WHOLE
from unlinked.surveys.intervals import compute_wald_test
from unlinked.surveys.questions import Question
from unlinked.surveys.rows import CoefficientRow
from unlinked.surveys.waves import Wave

_SUPPRESSED = (
    "suppressed: the fit could reveal an answer, by separation or by subtraction from other results"
)


def build_empty_coefficients(question: Question, note: str) -> list[CoefficientRow]:
    """A row per covariate, which names no level."""
    terms = ["intercept", *question.covariate_names] if question.covariate_names else []
    return [CoefficientRow(term=term, notes=(note,)) for term in terms]


def build_coefficients(wave: Wave) -> list[CoefficientRow]:
    return [replace(row, wave=wave.label) for row in _build_wave_rows(wave)]


def _build_wave_rows(wave: Wave) -> list[CoefficientRow]:
    question, fit = wave.question, wave.history.regression
    if fit is None:
        too_few = f"suppressed: fewer than {question.min_group_size} respondents"
        return build_empty_coefficients(question, _SUPPRESSED if question.is_protected else too_few)
    if fit.settings != question.regression_settings:
        return build_empty_coefficients(question, pending.STALE)
    [causes] = pending.describe_unreleased(wave, wave.current.breakdowns[WHOLE].factor)
    notes = (*pending.describe_gaps(wave, fit.size, wave.current.size, causes), *fit.notes)
    rows = [
        CoefficientRow(term=term, respondents=fit.respondents, notes=notes) for term in fit.terms
    ]
    for row, coefficient, variance in zip(rows, fit.coefficients, fit.variances, strict=False):
        test = compute_wald_test(
            coefficient, math.sqrt(variance), fit.degrees_of_freedom, question.alpha
        )
        vars(row).update(test, coefficient=coefficient)
    return rows
