"""The same analysis on linked rows, as the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.calibration.populations import LinkedArm


def analyze_linked_rows(
    outcomes: Sequence[np.ndarray], covariates: Sequence[np.ndarray] | None = None
) -> dict[str, float]:
    """The effect and its variance from each arm's unit totals: plain, and by CUPED."""
    answers = _compute_difference("linked", outcomes)
    if covariates is not None:
        centred = np.concatenate([covariate - covariate.mean() for covariate in covariates])
        slope = centred @ np.concatenate(outcomes) / (centred @ centred) if centred.any() else 0
        residuals = [y - slope * x for y, x in zip(outcomes, covariates, strict=True)]
        answers |= _compute_difference("cuped", residuals)
    return answers


def analyze_linked_arms(arms: Sequence[LinkedArm], is_segment: bool) -> dict[str, float]:
    outcomes, covariates = [], []
    for arm in arms:
        members = arm.is_in_segment if is_segment else slice(None)
        outcomes.append(arm.outcome.sum_by_unit(len(arm.enrollment_days))[members])
        covariates.append(arm.pre_period.sum_by_unit(len(arm.enrollment_days))[members])
    return analyze_linked_rows(outcomes, covariates)


def compare_with_cuped(rows: pd.DataFrame) -> dict[str, object]:
    plain, cuped = rows.linked_variance.mean(), rows.cuped_variance.mean()
    # CUPED's slope is the efficient one, so the gap to its estimate is all the added variance. That
    # does not hold where days enrolled is a covariate too, since CUPED lacks it.
    comparable = rows[~rows.covariates.fillna("").str.contains("days enrolled")]
    kept = 1 - ((comparable.effect - comparable.cuped_effect) ** 2).mean() / (plain - cuped)
    reported = (plain - (rows.std_error**2).mean()) / (plain - cuped)
    return {
        "CUPED's reduction": f"{1 - cuped / plain:.1%}",
        "Kept by the estimate": f"{kept:.1%}",
        "Kept by the reported variance": f"{reported:.1%}",
        "Tests": f"{len(rows):,}",
    }


def _compute_difference(name: str, arms: Sequence[np.ndarray]) -> dict[str, float]:
    return {
        f"{name}_effect": arms[1].mean() - arms[0].mean(),
        f"{name}_variance": sum(arm.var(ddof=1) / len(arm) for arm in arms),
    }
