"""The arithmetic between the stored cells and the estimators, against direct computations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from unlinked.experiments.readers.resolution import choose_cell_counts, floor_to_power_of_two

from unlinked.experiments.arrays import batch_by_size
from unlinked.experiments.readers import cells
from unlinked.experiments.readers.histograms import sum_histograms


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from([1, 2, 4, 8, 16, 64]), st.floats(0.01, 100)),
        min_size=1,
        max_size=8,
    )
)
def test_the_chosen_cluster_count_gives_the_narrowest_interval(batches):
    counts, variances = np.array(batches).T
    day_count, unit_count = len(batches), 1000
    chosen = choose_cell_counts(
        counts, np.tril(np.tile(variances, (day_count, 1))), np.full(day_count, unit_count)
    )

    for day, chosen_count in enumerate(chosen):
        seen = batches[: day + 1]
        widths = {
            count: stats.t.ppf(0.975, count - 1)
            * (
                sum(v for k, v in seen if k >= count) ** 0.5
                + sum(v**0.5 for k, v in seen if k < count)
            )
            for count, _ in seen
            if count > 1
        }
        if not widths or min(widths, key=widths.get) < 8:
            widths[1] = stats.t.ppf(0.975, unit_count - 1) * sum(v**0.5 for _, v in seen)
        assert widths[chosen_count] == pytest.approx(min(widths.values()))


def test_counts_are_floored_to_powers_of_two():
    counts = np.array([0, 0.9, 1, 3, 4, 1023.5, 1024])
    assert floor_to_power_of_two(counts).tolist() == [0, 0, 1, 2, 4, 512, 1024]


def test_a_coarse_cell_is_spread_over_its_own_clusters_by_their_units():
    spread = cells.spread_clusters(np.array([[[40.0, 9.0]]]), np.array([[1.0, 0.0, 3.0, 5.0]]))
    assert spread.tolist() == [[[10, 0, 30, 9]]]


@pytest.mark.parametrize("max_cells", [1, 12, 1000])
@pytest.mark.parametrize("days", [slice(0, 9), slice(4, 6), slice(8, 9)])
def test_running_sums_do_not_depend_on_the_chunk_size(monkeypatch, max_cells, days):
    monkeypatch.setattr(cells, "MAX_ARRAY_CELLS", max_cells)
    rng = np.random.default_rng(0)
    values, is_included = rng.random((2, 9, 4)), rng.random(9) < 0.7
    sums = cells.accumulate_days(lambda chunk: values[:, chunk].copy(), 4, is_included, days)
    expected = [values[:, : day + 1][:, is_included[: day + 1]].sum(axis=1) for day in range(9)]
    assert sums == pytest.approx(np.stack(expected[days], axis=1))


def sum_all_histograms(histograms, is_included, days):
    with np.errstate(all="ignore"):
        return sum_histograms(dict(enumerate(histograms)), np.array(is_included), days)


def test_histograms_with_different_buckets_add_up_to_one_distribution():
    histograms = [
        np.array([[-8, -4, 10], [-4, -2, 40], [0, 0, 20]], float),
        np.array([[100, 200, 999]], float),
        np.array([[-6, -2, 8], [0, 0, 5]], float),
    ]
    series = sum_all_histograms(histograms, [True, False, True], slice(1, 3))
    assert series.values.tolist() == [[-8, -6, -4, -2, 0, 0]] * 2
    assert series.event_counts.tolist() == [[0, 5, 10, 50, 50, 70], [0, 5, 14, 58, 58, 83]]


def merge_into_buckets(values):
    """Buckets of 2%, merged until each has 10 events, with outer edges at powers of two."""
    indices, counts = np.unique(np.floor(np.log(values) / np.log(1.02)), return_counts=True)
    buckets = []
    for index, count, remaining in zip(indices, counts, counts[::-1].cumsum()[::-1], strict=True):
        if not buckets or (buckets[-1][2] >= 10 and remaining >= 10):
            buckets.append([1.02**index, 0, 0])
        buckets[-1][1:] = 1.02 ** (index + 1), buckets[-1][2] + count
    buckets[0][0] = 2 ** np.floor(np.log2(buckets[0][0]))
    buckets[-1][1] = 2 ** np.ceil(np.log2(buckets[-1][1]))
    return np.array(buckets)


@pytest.mark.parametrize(
    "distribution", [stats.lognorm(0.6, scale=300), stats.gamma(2), stats.expon()]
)
@pytest.mark.parametrize("event_count", [100, 1000])
def test_merged_buckets_hardly_bias_a_quantile(distribution, event_count):
    values = distribution.rvs((200, event_count), random_state=0)
    series = sum_all_histograms(map(merge_into_buckets, values), [True] * 200, slice(199, 200))
    levels = np.array([0.5, 0.95])
    estimates = np.interp(levels * values.size, series.event_counts[0], series.values[0])
    assert estimates == pytest.approx(
        np.quantile(values, levels), rel=0.05 if event_count < 200 else 0.005
    )


def test_the_rival_shape_differs_most_in_a_wide_tail_bucket():
    values = stats.expon().rvs((50, 100), random_state=0)
    series = sum_all_histograms(map(merge_into_buckets, values), [True] * 50, slice(49, 50))
    fitted, rival = (
        np.interp(np.array([0.5, 0.95]) * values.size, counts[0], series.values[0])
        for counts in (series.event_counts, series.rival_event_counts)
    )
    gaps = np.abs(rival / fitted - 1)
    assert gaps[0] < 0.01 and gaps[1] > 0.03


def test_batches_keep_their_order_and_their_size_limit():
    items = zip("abcde", [2, 2, 9, 1, 3], strict=True)
    assert list(batch_by_size(items, 4)) == [["a", "b"], ["c"], ["d", "e"]]
