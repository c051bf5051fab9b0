"""What is kept of a published cell or regression, and how two batches' figures are pooled."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unlinked.surveys.intervals import Floats
from unlinked.surveys.parsing import fold_text

WHOLE = "all"

type CellKey = tuple[str, str]

TOTAL: CellKey = (WHOLE, WHOLE)

_MAX_SHARE_VARIANCE = 0.25


def get_cell_key(segment_name: str, label: str) -> CellKey:
    return segment_name, fold_text(label)


@dataclass
class Figures:
    """One cell. Each list has an entry per category, and an unknown number is NaN."""

    label: str
    answer_counts: dict[str, int]
    """People by lower-case modal category, which is empty text for non-response."""
    has_mixed_answers: bool
    respondents: int
    answers: int
    blank_answers: int | None
    weight: float
    categories: list[str]
    raw: list[float]
    variance: list[float]
    effective_size: list[float]
    interval_size: list[float]
    """The size of a sample from an infinite population that is as precise."""
    degrees_of_freedom: float
    report_rates: list[float] | None
    """`yes_if_true` and `yes_if_false`, if each respondent gave one answer under them."""
    notes: list[str]
    settings: str | None
    """`Question.estimation_settings` at the time. None if migrated."""

    @property
    def size(self) -> int:
        return sum(self.answer_counts.values())

    def pool(self, other: Figures, *, is_clustered: bool) -> Self:
        """The figures of two disjoint batches together."""
        share = other.weight / (self.weight + other.weight)

        def pool_sizes(first: list[float], second: list[float]) -> list[float]:
            inverses = (1 / np.array(sizes) for sizes in (first, second))
            return list(1 / _pool_variances(*inverses, share=share, is_clustered=is_clustered))

        variances = np.array([self.variance, other.variance])
        if not np.isnan(variances).all():
            # A batch within one cluster has no variance of its own.
            variances = np.nan_to_num(variances, nan=_MAX_SHARE_VARIANCE)
        degrees = np.nan_to_num([self.degrees_of_freedom, other.degrees_of_freedom])
        return replace(
            self,
            answer_counts=dict(Counter(self.answer_counts) + Counter(other.answer_counts)),
            has_mixed_answers=self.has_mixed_answers or other.has_mixed_answers,
            respondents=self.respondents + other.respondents,
            answers=self.answers + other.answers,
            blank_answers=(
                None
                if self.blank_answers is None or other.blank_answers is None
                else self.blank_answers + other.blank_answers
            ),
            weight=self.weight + other.weight,
            raw=list((1 - share) * np.array(self.raw) + share * np.array(other.raw)),
            variance=list(_pool_variances(*variances, share=share, is_clustered=is_clustered)),
            effective_size=pool_sizes(self.effective_size, other.effective_size),
            interval_size=pool_sizes(self.interval_size, other.interval_size),
            degrees_of_freedom=(degrees.max() if is_clustered else degrees.sum()) or math.nan,
            report_rates=self.report_rates if self.report_rates == other.report_rates else None,
            notes=list(dict.fromkeys(self.notes + other.notes)),
        )

    def round(self, note: str) -> Self:
        """Rounds to the nearest power of two below half the standard error, and errors upwards."""
        std_errors = np.sqrt(self.variance)
        scales = np.where(std_errors > 0, std_errors, self.respondents**-0.5)
        steps = 2 ** np.floor(np.log2(scales / 2))
        return replace(
            self,
            raw=list(np.round(self.raw / steps) * steps),
            variance=list((np.ceil(std_errors / steps) * steps) ** 2),
            effective_size=[math.nan] * len(steps),
            interval_size=[self.respondents] * len(steps),
            notes=[note],
        )


@dataclass
class RegressionFigures:
    """`coefficients` and `variances` are empty if there is no fit, and `notes` says why."""

    terms: list[str]
    respondents: int | None
    notes: list[str]
    coefficients: list[float]
    variances: list[float]
    degrees_of_freedom: float = math.inf
    size: int = 0
    """The people in the batches that it covers."""
    settings: str | None = None
    """`Question.regression_settings` at the time. None if migrated."""

    def pool(self, other: RegressionFigures, *, is_clustered: bool) -> RegressionFigures:
        """Two disjoint batches' fits, weighted by precision. If their terms differ, the larger."""
        if not (self.coefficients and other.coefficients and self.terms == other.terms):
            return max(other, self, key=lambda fit: (bool(fit.coefficients), fit.size))
        first, second = np.array(self.variances), np.array(other.variances)
        share = first / (first + second)
        degrees = self.degrees_of_freedom, other.degrees_of_freedom
        return replace(
            self,
            respondents=(self.respondents or 0) + (other.respondents or 0),
            notes=list(dict.fromkeys(self.notes + other.notes)),
            coefficients=list((1 - share) * self.coefficients + share * other.coefficients),
            variances=list(_pool_variances(first, second, share=share, is_clustered=is_clustered)),
            degrees_of_freedom=max(degrees) if is_clustered else sum(degrees),
            size=self.size + other.size,
        )


def _pool_variances(*variances: Floats, share: Floats | float, is_clustered: bool) -> Floats:
    """Of (1 - `share`) times one estimate plus `share` times another. Batches may share clusters,
    whose sums are not kept, so with clusters this is the bound for perfect correlation."""
    first, second = (1 - share) * np.sqrt(variances[0]), share * np.sqrt(variances[1])
    return np.asarray((first + second) ** 2 if is_clustered else first**2 + second**2)
