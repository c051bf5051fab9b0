"""The same analysis on linked rows, as the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.calibration.bench import Bench


def analyze_linked_rows(
    outcomes: Sequence[np.ndarray], covariates: Sequence[np.ndarray] | None = None
) -> dict[str, float]:
    """The effect and its variance from each arm's unit totals: plain, and by CUPED."""
    answers = _compute_difference("linked", outcomes)
    if covariates is not None:
        centre = np.concatenate(covariates).mean()
        residuals = []
        for outcome, covariate in zip(outcomes, covariates, strict=True):
            centred = covariate - covariate.mean()
            slope = centred @ outcome / (centred @ centred) if centred.any() else 0
            residuals.append(outcome - slope * (covariate - centre))
        answers |= _compute_difference("cuped", residuals)
    return answers


def compare_with_cuped(bench: Bench, rows: pd.DataFrame, target: float) -> dict[str, object]:
    plain, cuped = rows.linked_variance.mean(), rows.cuped_variance.mean()
    # CUPED's slope is the efficient one, so the gap to its estimate is all the added variance. That
    # does not hold where days enrolled is a covariate too, since CUPED lacks it.
    comparable = rows[~rows.covariates.fillna("").str.contains("days enrolled")]
    kept = 1 - ((comparable.effect - comparable.cuped_effect) ** 2).mean() / (plain - cuped)
    reported = (plain - (rows.std_error**2).mean()) / (plain - cuped)
    return {
        "CUPED's reduction": f"{1 - cuped / plain:.1%}",
        "Kept by the estimate": bench.check_target(f"{kept:.1%}", kept >= target, "adjustment"),
        "Kept by the reported variance": f"{reported:.1%}",
        "Coverage": bench.check_coverage(rows, 0, "adjustment"),
        "Tests": f"{len(rows):,}",
    }


def _compute_difference(name: str, arms: Sequence[np.ndarray]) -> dict[str, float]:
    return {
        f"{name}_effect": arms[1].mean() - arms[0].mean(),
        f"{name}_variance": sum(arm.var(ddof=1) / len(arm) for arm in arms),
    }
