"""The effect relative to the absolute control mean."""

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.estimators.contrast import Contrast
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE


def get_lift_bases(contrast: Contrast) -> Floats:
    """The absolute control mean, or NaN where it is 0 but for floating-point error."""
    bases = np.abs(contrast.control_values)
    scales = np.fmax(np.sqrt(contrast.control_variances), np.abs(contrast.treatment_values))
    tolerances = RELATIVE_TOLERANCE * scales
    return np.where((bases == 0) | (bases <= tolerances), np.nan, bases)


def compute_lift_interval(contrast: Contrast, critical_values: Floats) -> tuple[Floats, Floats]:
    """Fieller's interval: the lifts that a t-test would not reject. NaN if it is unbounded."""
    bases, effects = get_lift_bases(contrast), contrast.effects
    ratios = 1 + effects / contrast.control_values
    scales = (critical_values / bases) ** 2
    control_variances, covariances = contrast.control_variances, contrast.covariances
    variances = (
        contrast.treatment_variances - 2 * ratios * covariances + ratios**2 * control_variances
    )
    # The roots of a * x^2 - 2 * b * x - c, for x the distance from the estimated ratio.
    a = 1 - scales * control_variances
    b = scales * (ratios * control_variances - covariances)
    radii = np.sqrt(np.where(a > 0, b**2 + a * scales * np.maximum(variances, 0), np.nan)) / a
    # A treatment with no events has no variance, which would make a lift of -1 certain.
    has_no_events = (contrast.treatment_values == 0) & (contrast.treatment_variances == 0)
    radii = np.where(has_no_events & (a > 0), np.sqrt(scales * control_variances), radii)
    centres = effects / bases + np.sign(contrast.control_values) * b / a
    return centres - radii, centres + radii
