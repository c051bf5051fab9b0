"""The rows of `unlinked_survey_estimates`. A null figure is None or NaN."""

from dataclasses import dataclass
from typing import ClassVar

NO_INFORMATION = "no information: the answers do not depend on the truth"
SMALL_CELLS = "(suppressed)"
"""Stands for all values below the minimum group size, since a rare value may be a name."""


@dataclass(kw_only=True)
class Row:
    kind: ClassVar[str]
    wave: str | None = None
    std_error: float | None = None
    ci_lower: float | None = None
    ci_upper: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(kw_only=True)
class ResultRow(Row):
    kind: ClassVar[str] = "result"
    category: str
    segment_name: str
    segment_value: str
    respondents: int | None = None
    answers: int | None = None
    blank_answers: int | None = None
    effective_sample_size: float | None = None
    degrees_of_freedom: float | None = None
    estimate_raw: float | None = None
    estimate: float | None = None
    interval_is_exact: bool | None = None
    value_estimate: float | None = None
    value_ci_lower: float | None = None
    value_ci_upper: float | None = None


@dataclass(kw_only=True)
class ComparisonRow(Row):
    kind: ClassVar[str] = "comparison"
    category: str
    segment_name: str
    segment_value: str
    reference_value: str
    difference: float | None = None
    p_value: float | None = None


@dataclass(kw_only=True)
class CoefficientRow(Row):
    kind: ClassVar[str] = "coefficient"
    term: str
    respondents: int | None = None
    coefficient: float | None = None
    p_value: float | None = None


SCHEMA = {
    **dict.fromkeys(
        (
            "kind", "survey_id", "question_id", "wave", "design", "category", "segment_name",
            "segment_value", "reference_value", "term", "status", "history",
        ),
        "varchar",
    ),
    **dict.fromkeys(("respondents", "answers", "blank_answers"), "bigint"),
    **dict.fromkeys(
        (
            "effective_sample_size", "estimate_raw", "estimate", "difference",
            "coefficient", "std_error", "ci_lower", "ci_upper", "p_value",
            "value_estimate", "value_ci_lower", "value_ci_upper",
            "epsilon", "epsilon_total", "survey_epsilon",
        ),
        "double",
    ),
    "interval_is_exact": "boolean",
}  # fmt: skip
