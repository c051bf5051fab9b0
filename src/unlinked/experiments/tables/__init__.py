"""Builds the rows of the result relations from the readers' series."""

from collections.abc import Iterable

import numpy as np

from unlinked.experiments.domain.rows import Rows
from unlinked.experiments.domain.series import ArmSummary, ComparisonSeries
from unlinked.experiments.tables.comparisons import ComparisonCollector
from unlinked.experiments.tables.moments import MomentCollector
from unlinked.experiments.tables.results import build_result_rows
from unlinked.experiments.tables.segment_tests import build_segment_test_rows


def build_result_tables(series: Iterable[ComparisonSeries | ArmSummary]) -> dict[str, Rows]:
    """The rows of each kind in `ROW_TYPES`. A kind with no rows is absent.

    `series` must hold every series of the experiments that it has any of, because p-values are
    adjusted within an experiment. Series of one shape are estimated together, so one call for many
    experiments is much faster than a call for each.
    """
    comparisons, moments = ComparisonCollector(), MomentCollector()
    tables: dict[str, Rows] = {}
    with np.errstate(all="ignore"):
        for item in series:
            if isinstance(item, ArmSummary):
                moments.add(item)
            elif len(item.as_of_dates):
                comparisons.add(item)
        if comparisons.row_count:
            tables["result"] = results = build_result_rows(comparisons.finish())
            if (segment_tests := build_segment_test_rows(results)) is not None:
                tables["segment_test"] = segment_tests
        if moments.summaries:
            tables["moments"] = moments.finish()
    return tables
