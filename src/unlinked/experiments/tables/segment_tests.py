"""Builds the rows of `experiment_segment_tests` from the latest primary results."""

from collections.abc import Hashable, Iterable

import numpy as np

from unlinked.experiments.arrays import Ints
from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT
from unlinked.experiments.domain.rows import ResultRows, SegmentTestRows
from unlinked.experiments.estimators.heterogeneity import compute_welch_anova
from unlinked.experiments.estimators.multiplicity import adjust_p_values


def build_segment_test_rows(results: ResultRows) -> SegmentTestRows | None:
    """A column's values hold different units, so their effects are independent."""
    rows = np.flatnonzero(results.is_latest & results.is_primary)
    whole_name, whole_value = WHOLE_EXPERIMENT
    rows = rows[
        (results.segment_name[rows] != whole_name) | (results.segment_value[rows] != whole_value)
    ]
    if not len(rows):
        return None
    key_columns = results.experiment_id, results.metric, results.variant, results.segment_name
    groups = _number_keys(zip(*(column[rows] for column in key_columns), strict=True))
    first_rows = rows[np.unique(groups, return_index=True)[1]]

    # A row with no decision interval has too few contributors for its standard error to hold.
    is_compared = (results.std_error[rows] > 0) & np.isfinite(results.decision_ci_lower[rows])
    compared, compared_groups = rows[is_compared], groups[is_compared]
    statistics, p_values = compute_welch_anova(
        results.effect[compared],
        results.std_error[compared] ** 2,
        results.degrees_of_freedom[compared],
        compared_groups,
        len(first_rows),
    )
    adjusted, _ = adjust_p_values(p_values, _number_keys(results.experiment_id[first_rows]))
    segment_counts = np.bincount(compared_groups, minlength=len(first_rows))
    statuses = np.full(len(first_rows), "ok", object)
    is_suspect = results.status_severity[compared] == "error"
    statuses[compared_groups[is_suspect]] = "a compared segment is suspect: see its status"
    statuses[segment_counts < 2] = "fewer than two segments have an estimate, so no test"
    return SegmentTestRows(
        experiment_id=results.experiment_id[first_rows],
        metric=results.metric[first_rows],
        variant=results.variant[first_rows],
        segment_name=results.segment_name[first_rows],
        as_of_date=results.as_of_date[first_rows],
        status=statuses,
        segment_count=segment_counts.astype(float),
        statistic=statistics,
        p_value=p_values,
        p_value_adjusted=adjusted,
        is_significant=adjusted < results.alpha[first_rows],
    )


def _number_keys(keys: Iterable[Hashable]) -> Ints:
    ids: dict[Hashable, int] = {}
    return np.array([ids.setdefault(key, len(ids)) for key in keys])
