"""Combines two arms' estimates into a contrast whose test holds its level at any split."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE


@dataclass(frozen=True)
class ArmEstimate:
    """(rows,): one arm under one method."""

    values: Floats
    unit_counts: Floats
    variances: Floats
    degrees_of_freedom: Floats
    privacy_variances: Floats
    """An estimate of the part of `variances` that linked rows would not have."""


@dataclass(frozen=True)
class Contrast:
    """Both arms under one method. The arrays have one shape, whose last axis is the rows."""

    control_values: Floats
    treatment_values: Floats
    control_variances: Floats
    treatment_variances: Floats
    covariances: Floats
    degrees_of_freedom: Floats
    privacy_variances: Floats
    """An estimate of the part of the effect's variance that linked rows would not have."""

    @cached_property
    def effect_variances(self) -> Floats:
        """0 where the terms cancel but for floating-point error."""
        total = self.control_variances + self.treatment_variances
        variances = total - 2 * self.covariances
        return np.where(variances < RELATIVE_TOLERANCE * total, 0.0, variances)

    @cached_property
    def effects(self) -> Floats:
        effects = self.treatment_values - self.control_values
        is_negligible = np.abs(effects) <= 100 * RELATIVE_TOLERANCE * np.abs(self.control_values)
        return np.where(is_negligible & (self.effect_variances == 0), 0.0, effects)

    def select(self, condition: Bools, otherwise: Self) -> Self:
        """This contrast where `condition` holds, and `otherwise` elsewhere."""
        return type(self)(
            *(
                np.where(condition, getattr(self, field.name), getattr(otherwise, field.name))
                for field in fields(self)
            )
        )


def contrast_arms(
    control: ArmEstimate, treatment: ArmEstimate, has_equal_allocation: Bools
) -> Contrast:
    """Welch's contrast, or Student's where the split is unequal and its variance is the larger."""
    variances = np.array([control.variances, treatment.variances])
    arm_degrees = np.array([control.degrees_of_freedom, treatment.degrees_of_freedom])
    total = variances.sum(axis=0)
    welch_degrees = total**2 / (variances**2 / arm_degrees).sum(axis=0)
    welch = Contrast(
        control_values=control.values,
        treatment_values=treatment.values,
        control_variances=variances[0],
        treatment_variances=variances[1],
        covariances=np.zeros_like(total),
        degrees_of_freedom=np.where(total > 0, welch_degrees, arm_degrees.sum(axis=0)),
        privacy_variances=control.privacy_variances + treatment.privacy_variances,
    )
    excess = compute_student_excess(control, treatment, has_equal_allocation)
    student = replace(
        inflate_smaller_arm(welch, excess, control.unit_counts < treatment.unit_counts),
        degrees_of_freedom=arm_degrees.sum(axis=0),
    )
    return student.select(excess > 0, welch)


def compute_student_excess(
    control: ArmEstimate, treatment: ArmEstimate, has_equal_allocation: Bools
) -> Floats:
    """The share by which Student's common-variance formula exceeds Welch's, or 0.

    With a rare or heavy-tailed outcome, the smaller arm usually lacks the large values. Its mean
    and its variance are then both low, and only the larger arm shows the true variance.
    """
    size_ratios = treatment.unit_counts / control.unit_counts
    student = treatment.variances * size_ratios + control.variances / size_ratios
    excess = student / (control.variances + treatment.variances) - 1
    return np.where((excess > 0) & ~has_equal_allocation, excess, 0.0)


def inflate_smaller_arm(contrast: Contrast, excess: Floats, is_control_smaller: Bools) -> Contrast:
    """Raise the smaller arm's variance until the effect's has grown by the share `excess`."""
    increments = excess * contrast.effect_variances
    return replace(
        contrast,
        control_variances=contrast.control_variances + increments * is_control_smaller,
        treatment_variances=contrast.treatment_variances + increments * ~is_control_smaller,
        privacy_variances=contrast.privacy_variances * (1 + excess),
    )
