"""Builds the estimators' input from unit totals, without rounding or pooling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.calibration.simulated_store import STARTS_ON, define_experiment
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    MetricDefinition,
    PopulationKey,
)
from unlinked.experiments.domain.series import (
    ClusterSeries,
    ComparisonSeries,
    PhaseSeries,
    PopulationSeries,
)
from unlinked.experiments.tables import build_result_tables

FIRST_DATE = np.datetime64(STARTS_ON)


def sum_by_cluster(values, clusters):
    """(1, variables, clusters) from (variables, units)."""
    return np.array([[np.bincount(clusters, row) for row in np.atleast_2d(values)]], float)


def build_population(values, clusters=None, covariates=None, covariate_squares=None, **fields):
    """`values` is (units,) or (parts, units). By default, each unit is a cluster."""
    values = np.atleast_2d(values).astype(float)
    unit_count = values.shape[1]
    clusters = np.arange(unit_count) if clusters is None else clusters
    cells = ClusterSeries(
        unit_counts=sum_by_cluster(np.ones(unit_count), clusters)[:, 0],
        totals=sum_by_cluster(values, clusters),
        day_squares=sum_by_cluster(values[0] ** 2, clusters)[:, 0],
        covariate_totals=None if covariates is None else sum_by_cluster(covariates, clusters),
    )
    if covariate_squares is not None:
        cells = replace(
            cells, covariate_day_squares=sum_by_cluster(covariate_squares, clusters)[:, 0]
        )
    return PopulationSeries(
        key=PopulationKey("", 0),
        unit_counts=np.array([float(unit_count)]),
        totals=values.sum(axis=1)[None],
        contributor_counts=(values != 0).sum(axis=1)[None].astype(float),
        clusters=cells,
        **fields,
    )


def build_comparison(*pairs, experiment=None, metric=None, is_equal=True, day=0, **fields):
    """One day's series. Each of `pairs` is a phase's control and treatment."""
    clusters = pairs[0][0].clusters if pairs else None
    has_covariates = clusters is not None and clusters.covariate_totals is not None
    names = tuple(
        f"x{n}" for n in range(clusters.covariate_totals.shape[1] if has_covariates else 0)
    )
    as_of_date = FIRST_DATE + np.timedelta64(day, "D")
    defaults = {
        "variant": "treatment",
        "segment": WHOLE_EXPERIMENT,
        "latest_as_of_date": as_of_date,
        "covariate_names": names,
        "own_covariate_count": min(len(names), 1),
    }
    return ComparisonSeries(
        experiment=experiment or define_experiment("test"),
        metric=metric or MetricDefinition("revenue"),
        as_of_dates=np.array([as_of_date]),
        measured_from=FIRST_DATE,
        phases=tuple(PhaseSeries(*pair, is_equal, np.ones(1)) for pair in pairs),
        **defaults | fields,
    )


def build_frame(series, kind="result"):
    return pd.DataFrame(build_result_tables(series)[kind].get_columns())


def estimate(*pairs, method="cluster", **fields):
    """One comparison's row under `method`."""
    return build_frame([build_comparison(*pairs, **fields)]).set_index("method").loc[method]
