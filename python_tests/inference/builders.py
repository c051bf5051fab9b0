"""Builds the estimators' input from unit totals, without noise."""

import numpy as np
import pandas as pd

from benchmarks.calibration.simulated_store import STARTS_ON, define_experiment
from unlinked.experiments.domain.definitions import (
    WHOLE_EXPERIMENT,
    MetricDefinition,
)
from unlinked.experiments.domain.series import (
    ClusterSeries,
    ComparisonSeries,
    CovariateSeries,
    PhaseSeries,
    PopulationSeries,
    SquareSeries,
)
from unlinked.experiments.tables import build_result_tables

FIRST_DATE = np.datetime64(STARTS_ON)


def sum_by_cluster(values, clusters):
    """(1, variables, clusters) from (variables, units)."""
    return np.array([[np.bincount(clusters, row) for row in np.atleast_2d(values)]], float)


def sum_squares(squares, clusters):
    return SquareSeries(sum_by_cluster(squares, clusters)[:, 0], np.zeros(1))


def build_population(values, clusters=None, covariates=(), covariate_squares=None, **fields):
    """`values` is (units,) or (parts, units). By default, each unit is a cluster."""
    values = np.atleast_2d(values).astype(float)
    part_count, unit_count = values.shape
    clusters = np.arange(unit_count) if clusters is None else clusters
    zeros, enrolled_days = np.zeros((1, part_count)), np.ones(unit_count)
    totals = sum_by_cluster(
        np.vstack([*np.reshape(covariates, (-1, unit_count)), enrolled_days]), clusters
    )
    no_noise = np.zeros(totals.shape[:2])
    squares = None if covariate_squares is None else sum_squares(covariate_squares, clusters)
    defaults = {
        "unit_counts": np.array([float(unit_count)]),
        "totals": values.sum(axis=1)[None],
        "total_noise_variances": zeros,
        "contributor_counts": (values != 0).sum(axis=1)[None].astype(float),
        "independent_variances": zeros,
        "variance_bounds": zeros * np.nan,
        "pooled_std_errors": zeros,
        "clusters": ClusterSeries(
            unit_counts=totals[:, -1],
            totals=sum_by_cluster(values, clusters),
            noise_variances=zeros,
            squares=sum_squares(values[0] ** 2, clusters),
        ),
        "covariates": None
        if "quantiles" in fields
        else CovariateSeries(totals, no_noise, no_noise, np.array([float(unit_count)]), squares),
    }
    return PopulationSeries(**defaults | fields)


def build_comparison(*pairs, experiment=None, metric=None, is_equal=True, day=0, **fields):
    """One day's series. Each of `pairs` is a phase's control and treatment."""
    covariates = pairs[0][0].covariates if pairs else None
    names = tuple(f"x{n}" for n in range(covariates.totals.shape[1] - 1 if covariates else 0))
    as_of_date = FIRST_DATE + np.timedelta64(day, "D")
    defaults = {
        "variant": "treatment",
        "segment": WHOLE_EXPERIMENT,
        "latest_as_of_date": as_of_date,
        "has_few_contributors": np.array([False]),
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
