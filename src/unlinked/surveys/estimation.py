"""Weighted shares and their linearized variances, for all the values of a breakdown at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys import limits
from unlinked.surveys.figures import WHOLE, Figures
from unlinked.surveys.intervals import Floats, Integers
from unlinked.surveys.moments import Factor, Moments
from unlinked.surveys.questions import Question
from unlinked.surveys.sampling import SamplingDesign, sum_by


@dataclass(frozen=True)
class _Residuals:
    """Totals of the linearized estimate, for each pair of a unit (PSU or stratum) and a domain."""

    unit: Integers
    domain: Integers
    totals: Floats
    """A row per pair and a column per category."""
    factor: Floats
    """Each pair's factor in the variance."""

    def sum_squares(self, domain_count: int) -> Floats:
        return sum_by(self.domain, self.factor[:, None] * self.totals**2, domain_count)

    def sum_products(self, domain_count: int, reference: int) -> Floats:
        is_reference = self.domain == reference
        reference_totals = np.zeros((self.unit.max(initial=0) + 1, self.totals.shape[1]))
        reference_totals[self.unit[is_reference]] = self.totals[is_reference]
        products = self.factor[:, None] * self.totals * reference_totals[self.unit]
        return sum_by(self.domain, products, domain_count)


class Sample:
    """One wave of one question: its moments, and the sampling design of those who answered."""

    def __init__(self, question: Question, moments: Moments) -> None:
        self.question = question
        self.moments = moments
        self.is_answer = moments.category > 0
        # A one-bit report also draws the bit at random, and two groups have unknown noise. Neither
        # can be told apart from the differences between people, so no variance may be corrected.
        is_one_bit = question.least_private_design.value_range is not None
        self.design = SamplingDesign.from_groups(
            moments.stratum[self.is_answer],
            moments.cluster[self.is_answer] if question.is_clustered else None,
            moments.respondent_count[self.is_answer],
            moments.weight[self.is_answer],
            np.inf if is_one_bit or question.has_two_groups else question.population_size,
        )


class Breakdown:
    """The domains that `factor` divides a sample into. Two-dimensional arrays are by category."""

    def __init__(self, sample: Sample, factor: Factor | None = None) -> None:
        self.sample = sample
        self.question, self.moments, self.design = sample.question, sample.moments, sample.design
        self.factor = factor or Factor(np.zeros(len(sample.is_answer), dtype=np.int64), [WHOLE])
        self.domain_count = len(self.factor.labels)
        design = self.question.least_private_design
        self.category_count = 1 if design.is_binary else len(design.categories)
        limits.validate_cell_count(self.domain_count * self.category_count)
        self._domain = self.factor.codes[sample.is_answer]
        self._category = self.moments.category[sample.is_answer] - 1

        self.person_count = sum_by(self.factor.codes, self.moments.person_count, self.domain_count)
        self.respondent_count = self._sum(self.moments.person_count)
        self.answer_count = self._sum(self.moments.report_count)
        row_count = sum_by(self.factor.codes, self.moments.report_count, self.domain_count)
        self.blank_count = row_count - self.answer_count
        self._weight = self._sum(self.moments.weight)
        scores = self._sum_by_category(self.moments.weighted_score)
        offsets = self._sum(self.moments.weighted_offset)
        self.raw = (scores - offsets[:, None]) / self._weight[:, None]

    def _sum(self, values: NDArray[np.number], factor: Floats | float = 1.0) -> Floats:
        return sum_by(self._domain, values[self.sample.is_answer] * factor, self.domain_count)

    def _sum_by_category(
        self,
        values: NDArray[np.number],
        factor: Floats | float = 1.0,
        index: Integers | None = None,
    ) -> Floats:
        """Sums by domain, or else by `index`. A yes/no question keeps only its first category."""
        size = self.domain_count if index is None else int(index.max(initial=-1)) + 1
        width = len(self.question.least_private_design.categories)
        cells = (self._domain if index is None else index) * width + self._category
        sums = sum_by(cells, values[self.sample.is_answer] * factor, size * width)
        return sums.reshape(size, width)[:, : self.category_count]

    def _sum_respondent_squares(self, factor: Floats) -> tuple[Floats, Floats]:
        """Sums of factor · w² · (r - estimate)², and of factor · w² · r(r - 1), for scores r."""
        moments = self.moments
        scores = self._sum_by_category(moments.square_weighted_score, factor)
        scores -= self._sum(moments.square_weighted_offset, factor)[:, None]
        squares = self._sum_by_category(
            moments.square_weighted_score_squared - 2 * moments.square_weighted_score_offset, factor
        )
        squares += self._sum(moments.square_weighted_offset_squared, factor)[:, None]
        weights = self._sum(moments.weight_squared, factor)[:, None]
        total_squared = self._weight[:, None] ** 2
        deviations = squares - 2 * self.raw * scores + self.raw**2 * weights
        return deviations / total_squared, (squares - scores) / total_squared

    def _compute_residuals(self, unit_index: Integers, unit_factor: Floats) -> _Residuals:
        pairs, index = np.unique(unit_index * self.domain_count + self._domain, return_inverse=True)
        limits.validate_limit(
            len(pairs) * self.category_count,
            limits.MAX_CLUSTER_CELLS,
            f"combinations of cluster, segment value and category in {self.question.label}",
            "Name fewer categories or segment values.",
        )
        unit, domain = np.divmod(pairs, self.domain_count)
        offsets, weights = (
            sum_by(index, values[self.sample.is_answer], len(pairs))[:, None]
            for values in (self.moments.weighted_offset, self.moments.weight)
        )
        scores = self._sum_by_category(self.moments.weighted_score, index=index)
        totals = (scores - offsets - self.raw[domain] * weights) / self._weight[domain, None]
        return _Residuals(unit, domain, totals, unit_factor[unit])

    @cached_property
    def _stratum_residuals(self) -> _Residuals:
        return self._compute_residuals(self.design.stratum_index, self.design.centering)

    @cached_property
    def _cluster_residuals(self) -> _Residuals:
        design = self.design
        return self._compute_residuals(design.psu_index, design.scale[design.psu_stratum])

    @cached_property
    def variance(self) -> Floats:
        design = self.design
        if design.is_clustered:
            squares = self._cluster_residuals.sum_squares(self.domain_count)
        else:
            squares, _ = self._sum_respondent_squares(design.scale[design.stratum_index])
        sampling = squares - self._stratum_residuals.sum_squares(self.domain_count)
        if not self.question.has_sampling_design:
            # Each domain of a simple random sample is one itself, with its own Bessel correction.
            sampling *= (self.respondent_count / (self.respondent_count - 1) / design.scale.sum())[
                :, None
            ]
        # The finite-population correction must not shrink the randomizer's noise, so the part that
        # it took out is added back.
        _, noise = self._sum_respondent_squares(design.sampling_fraction[design.stratum_index])
        variance = np.maximum(sampling, 0) + np.maximum(noise, 0)
        return np.where(np.isnan(self.degrees_of_freedom)[:, None], np.nan, variance)

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        strata = self._stratum_residuals
        is_centered = self.design.psu_count[strata.unit] > 1
        psu_count = self.respondent_count
        if self.design.is_clustered:
            psu_count = (
                np.bincount(self._cluster_residuals.domain, minlength=self.domain_count) * 1.0
            )
        return self.design.get_degrees_of_freedom(
            psu_count, sum_by(strata.domain, is_centered * 1.0, self.domain_count)
        )

    @cached_property
    def effective_sample_size(self) -> Floats:
        """Kish's size for the weights, divided by the design effect of the clusters."""
        kish_size = self._weight**2 / self._sum(self.moments.weight_squared)
        sizes = np.repeat(kish_size[:, None], self.category_count, axis=1)
        if not self.design.is_clustered:
            return sizes
        fraction = self.design.sampling_fraction[self.design.stratum_index]
        unclustered = self._sum_respondent_squares(1 - fraction)[0]
        unclustered += self._sum_respondent_squares(fraction)[1]
        return np.where(self.variance < 1e-15, sizes, sizes * unclustered / self.variance)

    @cached_property
    def _interval_size(self) -> Floats:
        fraction = self.design.sampling_fraction[self.design.stratum_index]
        unsampled = 1 - self._sum(self.moments.weight, fraction) / self._weight
        return self.effective_sample_size / np.maximum(unsampled, 1e-6)[:, None]

    @cached_property
    def _answer_counts(self) -> Floats:
        """People by domain and modal category, with non-response first."""
        width = len(self.question.least_private_design.categories) + 1
        cells = self.factor.codes * width + self.moments.category
        counts = sum_by(cells, self.moments.person_count, self.domain_count * width)
        return counts.reshape(-1, width)

    @cached_property
    def _mixed_count(self) -> Floats:
        return self._sum(self.moments.is_mixed * 1)

    def get_figures(self, domain: int) -> Figures:
        design = self.question.least_private_design
        names = ["", *(category.lower() for category in design.categories)]
        counts = zip(names, self._answer_counts[domain].tolist(), strict=True)
        is_binomial = self.answer_count[domain] == self.respondent_count[domain]
        is_informative = bool(self.question.informative_designs)
        return Figures(
            label=self.factor.labels[domain],
            answer_counts={name: int(count) for name, count in counts if count},
            has_mixed_answers=bool(self._mixed_count[domain]),
            respondents=int(self.respondent_count[domain]),
            answers=int(self.answer_count[domain]),
            blank_answers=int(self.blank_count[domain]),
            weight=self._weight[domain],
            categories=list(design.estimated_categories),
            raw=np.where(is_informative, self.raw[domain], np.nan).tolist(),
            variance=self.variance[domain].tolist(),
            effective_size=self.effective_sample_size[domain].tolist(),
            interval_size=self._interval_size[domain].tolist(),
            degrees_of_freedom=self.degrees_of_freedom[domain],
            report_rates=self.question.report_rates if is_binomial else None,
            notes=[],
            settings=self.question.estimation_settings,
        )

    def compute_correlations(self, reference: int) -> Floats:
        """Between each domain's estimate and `reference`'s, from shared clusters and strata."""
        covariance = -self._stratum_residuals.sum_products(self.domain_count, reference)
        if self.design.is_clustered:
            covariance += self._cluster_residuals.sum_products(self.domain_count, reference)
        return _to_correlation(covariance, self.variance * self.variance[reference])

    def compute_wave_correlations(
        self, first: Breakdown, pairs: dict[str, NDArray[np.number]]
    ) -> Floats:
        """Between this wave's total and that of `first`, from shared clusters or respondents."""
        if self.design.is_clustered:
            _, indexes, first_indexes = np.intersect1d(
                self.design.psu_keys, first.design.psu_keys, return_indices=True
            )
            products = self._center_clusters()[indexes] * first._center_clusters()[first_indexes]
            covariance = products.sum(axis=0)
        else:
            category = pairs["category"].astype(np.int64) - 1
            first_raw, later_raw = first.raw[0, category], self.raw[0, category]
            products = (
                pairs["score_by_score"]
                - later_raw * pairs["score_by_weight"]
                - first_raw * pairs["weight_by_score"]
                + first_raw * later_raw * pairs["weight_by_weight"]
            )
            first_total = pairs["first_score"] - first_raw * pairs["first_weight"]
            later_total = pairs["later_score"] - later_raw * pairs["later_weight"]
            count = pairs["pair_count"]
            centered = (
                (products - first_total * later_total / count) * count / np.maximum(count - 1, 1)
            )
            strata = np.unique(self.moments.stratum[self.sample.is_answer])
            fraction = self.design.sampling_fraction[np.searchsorted(strata, pairs["stratum"])]
            covariance = sum_by(category, centered * (1 - fraction), self.category_count)
            covariance /= self._weight[0] * first._weight[0]
        return _to_correlation(covariance, self.variance[0] * first.variance[0])

    def _center_clusters(self) -> Floats:
        """For a single domain: scaled cluster totals whose squares sum to the sampling variance."""
        design, clusters = self.design, self._cluster_residuals
        means = self._stratum_residuals.totals / design.psu_count[:, None]
        means *= (design.psu_count > 1)[:, None]
        return np.sqrt(clusters.factor)[:, None] * (clusters.totals - means[design.psu_stratum])


def _to_correlation(covariance: Floats, variance_product: Floats) -> Floats:
    return np.where(variance_product > 0, covariance / np.sqrt(variance_product), 0).clip(-1, 1)
