"""Reads the histograms of `event_quantile` metrics, and adds them up over batches."""

from functools import cached_property

import numpy as np
from duckdb import DuckDBPyConnection
from scipy import special

from unlinked.experiments.arrays import Bools, Floats, split_runs
from unlinked.experiments.domain.series import QuantileSeries
from unlinked.experiments.readers.inputs import Inputs, build_experiment_filter
from unlinked.experiments.readers.records import RecordSeries

_BUCKET_RATIO = 1.02
# An outer bucket's slope is taken over the buckets that hold this many times its events.
_SLOPE_SPAN = 4
_DEFAULT_OUTER_SCORE = 3.0
_MAX_SCORE_SPAN = 30.0
_POWERS = np.linspace(-0.5, 1, 13)
_MIN_FITTED_EDGES = 4
_RIVAL_POWER_SHIFT = 0.5
# A merged bucket with this many times the smallest bucket's events may hold one repeated value.
_REPEATED_VALUE_RATIO = 8

type Histograms = dict[int, Floats]
"""By day: the ascending buckets, as rows of lower edge, upper edge and event count."""


class HistogramReader:
    """Reads all histograms of a group of experiments, when the first is asked for."""

    def __init__(
        self, session: DuckDBPyConnection, inputs: Inputs, experiment_ids: list[str]
    ) -> None:
        self._session, self._inputs, self._experiment_ids = session, inputs, experiment_ids

    def get_histograms(self, series: RecordSeries | None) -> Histograms:
        if series is None:
            return {}
        moment_ids = series.table.moment_ids[series.span].tolist()
        buckets = self._buckets
        return {day: buckets[key] for day, key in enumerate(moment_ids) if key in buckets}

    @cached_property
    def _buckets(self) -> dict[int, Floats]:
        predicate, parameters = build_experiment_filter(self._experiment_ids)
        fetched = self._session.execute(
            f"""
            select moment_id, bucket.lower, bucket.upper, bucket.events::double as events
            from (
                select moment_id, unnest(histogram) as bucket
                from ({self._inputs.moments.sql_query()}) where {predicate}
            )
            order by all
            """,
            parameters,
        ).fetchnumpy()
        moment_ids, *columns = map(np.asarray, fetched.values())
        buckets = np.column_stack(columns)
        return {int(moment_ids[run.start]): buckets[run] for run in split_runs(moment_ids)}


def sum_histograms(histograms: Histograms, is_included: Bools, days: slice) -> QuantileSeries:
    """The distribution through each of `days`."""
    included = {
        day: rows for day, rows in histograms.items() if day < days.stop and is_included[day]
    }
    values = _list_points(np.concatenate([*included.values()]) if included else np.zeros((1, 3)))
    event_counts = np.zeros((2, days.stop - days.start, len(values)))
    for day, rows in included.items():
        event_counts[:, max(day - days.start, 0)] += _count_events_below(rows, values)
    fitted, rival = event_counts.cumsum(axis=1)
    return QuantileSeries(np.broadcast_to(values, fitted.shape), fitted, rival)


def _list_points(buckets: Floats) -> Floats:
    """The buckets' edges, and every edge that a positive merged bucket may have lost.

    The points between two edges don't depend on other batches, so later days change no earlier row.
    A bucket without width is a step, which takes two points at its value.
    """
    edges = [buckets[:, :2].ravel()]
    if len(positive := buckets[buckets[:, 0] > 0]):
        for base in (_BUCKET_RATIO, 2.0):
            first, last = np.log([positive[:, 0].min(), positive[:, 1].max()]) / np.log(base)
            edges.append(base ** np.arange(np.floor(first) + 1, last))
    steps = np.unique(buckets[buckets[:, 0] == buckets[:, 1], 0])
    return np.sort(np.concatenate([np.unique(np.concatenate(edges)), steps]))


def _count_events_below(buckets: Floats, values: Floats) -> Floats:
    """(2, points): one batch's events up to each of `values`, as fitted and under a rival shape.

    A merged bucket in a tail is wide, and most of its events lie at its inner end. So a positive
    bucket is filled as by a transformed normal curve through its edges, and any other evenly.
    """
    indices = np.maximum(buckets[:, 0].searchsorted(values, "right") - 1, 0)
    lower, upper, counts = buckets[indices].T
    fractions = np.clip((values - lower) / (upper - lower), 0, 1)
    # A step's first point is below its events, and its second above.
    is_second = np.concatenate([[False], values[1:] == values[:-1]])
    fractions = np.where(
        lower == upper, (values > lower) | is_second & (values == lower), fractions
    )

    is_curved = (lower > 0) & (fractions > 0) & (fractions < 1)
    curves = np.array([fractions, fractions])
    if is_curved.any():
        power = _fit_power(buckets)
        rival_power = power + (_RIVAL_POWER_SHIFT if power < 0.5 else -_RIVAL_POWER_SHIFT)
        points = np.array([lower, values, upper])[:, is_curved]
        for curve, curve_power in zip(curves, (power, rival_power), strict=True):
            first, last = _compute_edge_scores(buckets, curve_power)[:, indices[is_curved]]
            start, point, end = special.boxcox(points, curve_power)
            shares = special.ndtr(
                [first, first + (point - start) / (end - start) * (last - first), last]
            )
            curved = (shares[1] - shares[0]) / (shares[2] - shares[0])
            curve[is_curved] = np.where(np.isfinite(curved), curved, fractions[is_curved])
        is_repeated = counts > _REPEATED_VALUE_RATIO * buckets[:, 2].min()
        curves[1, is_curved & is_repeated & (upper > _BUCKET_RATIO**1.5 * lower)] = 0
    return np.asarray(buckets[:, 2].cumsum()[indices] - counts * (1 - curves))


def _describe_inner_edges(buckets: Floats) -> tuple[Floats, Floats]:
    """The values between neighbouring buckets, and the shares of events below them."""
    return (buckets[:-1, 1] + buckets[1:, 0]) / 2, buckets[:-1, 2].cumsum() / buckets[:, 2].sum()


def _fit_power(buckets: Floats) -> float:
    """The Box-Cox power that makes the batch's positive values most nearly normal."""
    edges, shares = _describe_inner_edges(buckets)
    if (is_positive := edges > 0).sum() < _MIN_FITTED_EDGES:
        return 0.0
    candidates = special.boxcox(edges[is_positive] / edges[-1], _POWERS[:, None])
    correlations = np.corrcoef(special.ndtri(shares[is_positive]), candidates)[0, 1:]
    return float(_POWERS[correlations.argmax()])


def _compute_edge_scores(buckets: Floats, power: float) -> Floats:
    """(2, buckets): the normal quantiles of the shares of events below each bucket's two edges.

    The outermost two would be infinite. Each continues the slope of the neighbouring buckets.
    """
    inner_edges, shares = _describe_inner_edges(buckets)
    inner_scores = special.ndtri(shares)
    lowest, highest = -_DEFAULT_OUTER_SCORE, _DEFAULT_OUTER_SCORE
    if len(shares):
        above = min(shares.searchsorted(_SLOPE_SPAN * shares[0]), len(shares) - 1)
        below = max(shares.searchsorted(1 - _SLOPE_SPAN * (1 - shares[-1])) - 1, 0)
        edges = special.boxcox(inner_edges, power)
        rises = inner_scores[[above, -1]] - inner_scores[[0, below]]
        widths = np.diff(special.boxcox(buckets[[0, -1], :2], power))[:, 0]
        spans = widths * rises / (edges[[above, -1]] - edges[[0, below]])
        spans = np.where(spans > 0, np.minimum(spans, _MAX_SCORE_SPAN), _DEFAULT_OUTER_SCORE)
        lowest, highest = inner_scores[0] - spans[0], inner_scores[-1] + spans[1]
    scores = np.concatenate([[lowest], inner_scores, [highest]])
    return np.array([scores[:-1], scores[1:]])
