"""A small audit passes under the default budget, and fails without noise or with a wrong key."""

import numpy as np
import pytest
from support.project import NOISELESS_RHO

from audit.attack.prior import Prior
from audit.attack.sums import BlockLikelihood, Sums, build_blocks
from audit.cases import CONTROL_MINIMUM, POOLED_LIMIT
from audit.dataset import Purchases, Scenario, Stream, generate_dataset
from audit.measure import count_identified, measure_store
from audit.populations import Populations, fetch_records
from audit.store import Source, Store
from audit.warehouse import KEY, build_store, load_dataset, validate_copies

STREAM = Stream(0.004)
DAYS = range(7)


@pytest.fixture(scope="module")
def dataset():
    return generate_dataset(Scenario(4000, 8, 2), [STREAM])


def test_few_buyers_are_identified_under_the_default_budget(project, dataset):
    load_dataset(project, dataset)
    store = build_store(project, dataset, len(DAYS))
    count = measure_store(store, dataset, STREAM, DAYS, Source)
    assert count.total > 80
    assert count.share < POOLED_LIMIT

    with project.connect() as connection:
        connection.execute("update unlinked_store set total = total + 1")
        with pytest.raises(ValueError, match="backed-up records that the store lacks"):
            validate_copies(connection, project.directory)


def test_most_buyers_are_identified_without_noise_and_a_wrong_key_is_detected(project, dataset):
    load_dataset(project, dataset)
    store = build_store(project, dataset, len(DAYS), privacy_rho=NOISELESS_RHO)
    assert measure_store(store, dataset, STREAM, DAYS, Source).share > CONTROL_MINIMUM

    with project.connect() as connection:
        store = Store(
            Populations(connection, dataset.assignments, KEY + "-wrong"),
            fetch_records(connection, "from unlinked_store where kind = 'moments'"),
        )
    with pytest.raises(ValueError, match="differ from the true sums"):
        measure_store(store, dataset, STREAM, DAYS, Source)


def test_gradients_equal_those_of_the_full_gaussian_likelihood():
    generator = np.random.default_rng(0)
    sum_index = generator.integers(3, size=(4, 50)) + 3 * np.arange(4)[:, None]
    weights = (sum_index == np.arange(12)[:, None, None]).any(axis=1).astype(float)
    values, noise = generator.uniform(1, 2, (2, 12))
    mean, variance = generator.uniform(0.05, 0.1, (2, 50)).astype(np.float32)
    (block,) = build_blocks(sum_index, np.zeros(50, int))
    assert len(block.basis) == 9

    likelihood = BlockLikelihood(block, Sums([block], 0, values, noise))
    likelihood.set_variances(variance)
    slope, curvature = likelihood.compute_gradients(mean)
    solved = np.linalg.solve(weights * variance @ weights.T + np.diag(noise), weights)
    assert slope == pytest.approx((values - weights @ mean) @ solved, abs=1e-4)
    assert curvature == pytest.approx((weights * solved).sum(axis=0), abs=1e-4)


def test_the_prior_has_the_moments_of_the_generated_purchases():
    stream = Stream(0.02)
    purchases = generate_dataset(Scenario(100_000, 1, 0), [stream]).purchases[stream]
    prior = Prior(stream.purchase_rate, np.array([28]))
    odds = np.exp(prior.log_odds[:, 0])
    expected = [len(purchases.unit) / 100_000, purchases.cents.sum() / 100 / 100_000]
    assert prior.means[:2] @ odds / (1 + odds.sum()) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("scores", "buyers", "expected_count"),
    [
        ([3, 2, 1], [0, 1], 2),
        ([3, 2, 2], [0, 1], 1),
        ([0, 0, 0], [0, 1], 0),
        (range(11, 0, -1), range(1, 11), 10),
    ],
)
def test_buyers_are_identified_at_90_percent_precision_with_ties_together(
    scores, buyers, expected_count
):
    purchases = Purchases(*[np.array(buyers)] * 3)
    assert count_identified(np.array(scores, float), purchases) == (expected_count, len(buyers))
