"""Designs with two groups, whose estimates are linear in the groups' shares of yes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys.estimation import Breakdown, Sample
from unlinked.surveys.intervals import Floats
from unlinked.surveys.moments import Factor
from unlinked.surveys.sampling import sum_by


class TwoGroupBreakdown(Breakdown):
    """SQL scores a yes as 1 and a no as 0. Each estimate is then the mean of another score, which
    is the estimate plus the respondent's linearized effect on it, so `Breakdown` has its variance.
    It is NaN where a group has fewer than two respondents."""

    def __init__(self, sample: Sample, factor: Factor | None = None) -> None:
        super().__init__(sample, factor)
        moments, domain = self.moments, self.factor.codes
        if (moments.design_group[sample.is_answer] == 0).any():
            raise ValueError(
                f"unlinked: a respondent to {self.question.label} has answers in both groups of "
                f"{self.question.definition['group_column']}. Keep each in one group per wave."
            )
        group = (moments.design_group == 2) * 1
        counts, weights, yes_weights = (
            sum_by(2 * domain + group, values, 2 * self.domain_count).reshape(-1, 2)
            for values in (
                moments.respondent_count,
                moments.weight,
                moments.weighted_score * (moments.category == 1),
            )
        )
        shares = np.where(counts >= 2, yes_weights / weights, np.nan)
        factors = weights.sum(axis=1, keepdims=True) / weights
        if not self.question.has_sampling_design:
            # Each group has its own Bessel correction, in place of the domain's.
            sizes = counts.sum(axis=1, keepdims=True)
            factors *= np.sqrt(counts / (counts - 1) * (sizes - 1) / sizes)
        design = self.question.least_private_design
        baselines = design.group_baselines
        self._parts = []
        for contrast in np.linalg.inv(design.group_equations):
            slope = (contrast * factors)[domain, group]
            offset = slope * shares[domain, group] - ((shares - baselines) @ contrast)[domain]
            rescored = replace(
                moments,
                weighted_offset=offset * moments.weight,
                square_weighted_offset=offset * moments.weight_squared,
                square_weighted_offset_squared=offset**2 * moments.weight_squared,
                weighted_score=slope * moments.weighted_score,
                square_weighted_score=slope * moments.square_weighted_score,
                square_weighted_score_squared=slope**2 * moments.square_weighted_score_squared,
                square_weighted_score_offset=slope * offset * moments.square_weighted_score,
            )
            self._parts.append(Breakdown(Sample(self.question, rescored), self.factor))
        self.raw = np.hstack([part.raw for part in self._parts])

    @cached_property
    def variance(self) -> Floats:
        return np.hstack([part.variance for part in self._parts])

    @cached_property
    def effective_sample_size(self) -> Floats:
        return np.hstack([part.effective_sample_size for part in self._parts])

    def compute_correlations(self, reference: int) -> Floats:
        return np.hstack([part.compute_correlations(reference) for part in self._parts])

    def compute_wave_correlations(
        self, first: Breakdown, pairs: dict[str, NDArray[np.number]]
    ) -> Floats:
        """From shared clusters only: `pairs` doesn't tell the groups apart."""
        if not (self.design.is_clustered and isinstance(first, TwoGroupBreakdown)):
            return np.zeros(len(self._parts))
        parts = zip(self._parts, first._parts, strict=True)
        return np.hstack([part.compute_wave_correlations(other, pairs) for part, other in parts])
