"""The effect that the data could detect, and the units that a target effect needs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.estimators.contrast import Contrast
from unlinked.experiments.estimators.inference import compute_critical_values

POWER = 0.8


@dataclass(frozen=True)
class PowerCurve:
    """The variance of an estimate, if the true effect has size d, is `variances` + d * `slopes`."""

    variances: Floats
    slopes: Floats
    multipliers: Floats
    """The standard errors that an effect must span to be found with the probability `POWER`."""
    degrees_of_freedom: Floats

    def compute_detectable_effects(self) -> Floats:
        half_slopes = self.multipliers**2 * self.slopes / 2
        return half_slopes + np.sqrt(half_slopes**2 + self.multipliers**2 * self.variances)

    def compute_sample_size_factors(self, effects: Floats) -> Floats:
        """The multiple of today's units at which `effects` would be detectable."""
        variances = np.maximum(self.variances + effects * self.slopes, self.variances / 2)
        return variances * (self.multipliers / effects) ** 2

    def compute_powers(self, effects: Floats) -> Floats:
        """The probability of finding `effects`."""
        excess = self.multipliers * (self.compute_sample_size_factors(effects) ** -0.5 - 1)
        quantiles = special.stdtrit(self.degrees_of_freedom, POWER)
        return np.asarray(special.stdtr(self.degrees_of_freedom, quantiles + excess))


def fit_power_curve(
    contrast: Contrast,
    critical_values: Floats,
    unit_counts: Floats,
    directions: Floats,
    is_per_unit: Bools,
    is_binary: Bools,
) -> PowerCurve:
    """For an effect in `directions` (1 or -1). `unit_counts` is the control's, then the variant's.

    A positive mean per unit is taken to grow through more events, so that the unit variance grows
    in proportion. That is exact for a rare count, and negligible where lifts are small.
    """
    variances = np.where(contrast.effect_variances > 0, contrast.effect_variances, np.nan)
    treatment_shares = unit_counts[1] / (unit_counts[0] + unit_counts[1])
    # The mean at which today's variance was measured.
    means = contrast.control_values + np.maximum(
        contrast.effects * treatment_shares, contrast.effects * (1 - treatment_shares)
    )
    is_positive = is_per_unit & (contrast.control_values > 2 * np.sqrt(contrast.control_variances))
    relative_slopes = directions * np.where(
        is_binary,
        (1 - 2 * means) / (means * (1 - means)),
        np.where(is_positive & (means > 0), 1 / means, 0),
    )
    relative_slopes[~np.isfinite(relative_slopes)] = 0
    # The test takes the larger of Welch's and Student's variances, which weight the arms inversely.
    slopes = variances * np.maximum(
        relative_slopes * treatment_shares, relative_slopes * (1 - treatment_shares)
    )
    power_quantiles = compute_critical_values(contrast.degrees_of_freedom, 2 * (1 - POWER))
    return PowerCurve(
        variances, slopes, critical_values + power_quantiles, contrast.degrees_of_freedom
    )
