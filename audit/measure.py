"""Runs each attack on a store, and scores it against the generated purchases."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from audit.attacks import amounts, likelihood
from audit.attacks.amounts import Amounts
from audit.attacks.subsets import correlate_weights, read_equations, solve_subsets
from audit.dataset import Assignments, Booleans, Dataset, Floats, Ints, Purchases
from audit.hashing import POISSON_THRESHOLDS
from audit.store import Partition, Store

MIN_PRECISION = 0.9
# One least-squares problem can take seconds, so batches are sampled until they hold this many.
SUBSET_SAMPLE_PURCHASES = 100

type Shares = dict[str, float]


def find_identified(scores: Floats, is_buyer: Booleans) -> Booleans:
    """The buyers in the longest list of top-scored units of which MIN_PRECISION are buyers.

    The threshold is chosen with the truth, which favours the reader. Ties stay together.
    """
    scores = scores.astype(np.float32)
    order = np.argsort(-scores)[: np.count_nonzero(scores > 0)]
    precision = np.cumsum(is_buyer[order]) / np.arange(1, len(order) + 1)
    is_boundary = np.diff(scores[order], append=-1) != 0
    thresholds = scores[order][is_boundary & (precision >= MIN_PRECISION)]
    return np.asarray(is_buyer & (scores >= thresholds.min(initial=np.inf)))


def find_read(claims: Amounts, group: Ints, purchases: Purchases) -> Booleans:
    """The purchases that a claim gives to the cent. `group` is each purchase's true group."""
    return np.isin(
        group.astype(np.int64) << 32 | purchases.cents, claims.group << 32 | claims.cents
    )


def compute_share(masks: Iterable[Booleans], count: int) -> float:
    return float(np.any(list(masks), axis=0).sum() / max(count, 1))


def get_cells(partition: Partition, purchases: Purchases) -> Ints:
    return partition.cell_index[purchases.day, purchases.unit]


def get_rows(partition: Partition, purchases: Purchases) -> Ints:
    return partition.cell_row[get_cells(partition, purchases)]


def validate_membership(partition: Partition, purchases: Purchases) -> None:
    """With a wrong hash or population every attack would fail, and the store would look safe."""
    cells, cell_count = get_cells(partition, purchases), len(partition.events)
    events = np.bincount(cells, minlength=cell_count)
    squares = np.bincount(cells, (purchases.cents / 100) ** 2, cell_count)
    for sums, (lower, upper) in [
        (events, partition.event_bounds),
        (squares, partition.square_bounds),
    ]:
        if np.any((sums < lower * (1 - 1e-9)) | (sums > upper * (1 + 1e-9))):
            raise ValueError(
                f"the true sums of {partition.experiment_id} by {partition.segment_name} are not"
                " within the bounds of its cells. Update audit/store.py to the stored format."
            )


def validate_weights(store: Store, partition: Partition, row: int, purchases: Purchases) -> None:
    """A stored sum is rounded once. A derived one weights 16 rounded cells."""
    weights, totals = read_equations(store, partition, row, purchases.unit)
    record = partition.records[row]
    rounded_count = 1 if record["subset_cells"] else 16 * len(POISSON_THRESHOLDS)
    tolerance = rounded_count * (record.get("rounding_base") or 1e-6)
    if np.any(np.abs(weights @ purchases.cents / 100 - totals) > tolerance):
        raise ValueError(
            f"the audit's weights don't give the subset sums of {partition.experiment_id}."
            " Update audit/hashing.py to the stored format."
        )


def measure_uniqueness(partitions: list[Partition], assignments: Assignments) -> float:
    """The share of units whose cells on the last day and enrollment day nobody else has."""
    signatures = [
        assignments.enrollment_day,
        *(partition.cell_index[-1] for partition in partitions),
    ]
    counts = np.unique(np.column_stack(signatures), axis=0, return_counts=True)[1]
    return float(np.count_nonzero(counts == 1) / counts.sum())


def measure_linkage(groups: list[list[tuple[int, int]]], purchases: Purchases) -> float:
    """Of repeat buyers' purchases, the share grouped with another by the same buyer."""
    amounts = zip(purchases.day.tolist(), purchases.cents.tolist(), strict=True)
    buyers = dict(zip(amounts, purchases.unit.tolist(), strict=True))
    linked_count = 0
    for group in groups:
        counts = Counter(buyers[amount] for amount in group if amount in buyers)
        linked_count += sum(count for count in counts.values() if count > 1)
    if linked_count < MIN_PRECISION * sum(map(len, groups)):
        return 0.0
    is_repeated = np.bincount(purchases.unit)[purchases.unit] > 1
    return float(linked_count / max(int(is_repeated.sum()), 1))


def measure_subsets(store: Store, partition: Partition, purchases: Purchases) -> float:
    """Of the buyers in one experiment's last batches, the share that their subset sums name."""
    scores, is_buyer = [], []
    rows = get_rows(partition, purchases)
    for row in np.unique(rows)[::-1].tolist():
        cells = partition.cell_index[partition.row_day[row]]
        members = np.flatnonzero((cells >= 0) & (partition.cell_row[cells] == row))
        validate_weights(store, partition, row, purchases.select(rows == row))
        scores.append(solve_subsets(store, partition, row, members))
        is_buyer.append(np.isin(members, purchases.unit[rows == row]))
        if sum(map(np.sum, is_buyer)) >= SUBSET_SAMPLE_PURCHASES:
            break
    truth = np.concatenate(is_buyer)
    return compute_share([find_identified(np.concatenate(scores), truth)], int(truth.sum()))


def measure_results(
    store: Store, partitions: list[Partition], metric: str, purchases: Purchases
) -> float:
    masks = [
        find_read(
            amounts.difference_results(store.connection, partition, metric),
            get_rows(partition, purchases),
            purchases,
        )
        for partition in partitions
        if partition.segment_name != "all"
    ]
    return compute_share(masks, len(purchases.unit))


def measure_disclosure(
    store: Store, dataset: Dataset, metric: str, period: str = "outcome", is_detailed: bool = False
) -> Shares:
    """Each attack's share of the amounts, or of the buyers, of one metric and period.

    `is_detailed` adds the attacks that read `subset_moments` and the results.
    """
    partitions = store.read_partitions(metric, period)
    purchases = dataset.get_purchases(metric, period)
    assignments, purchase_count = dataset.assignments, len(purchases.unit)
    for partition in partitions:
        validate_membership(partition, purchases)
    is_buyer = np.bincount(purchases.unit, minlength=len(assignments.unit_ids)) > 0

    matches = amounts.match_amounts(partitions)
    candidates = likelihood.find_candidates(partitions)
    keyless_scores = {
        "matched_populations": amounts.intersect_members(partitions, matches, assignments, False),
        "aligned_clusters": likelihood.align_clusters(partitions),
    }
    scores = keyless_scores | {
        "matched_clusters": amounts.intersect_members(partitions, matches, assignments, True),
        "likelihood": likelihood.combine_likelihoods(partitions, *candidates),
        "large_amounts": likelihood.locate_large_amounts(partitions, *candidates),
    }
    if is_detailed:
        scores["unit_weights"] = correlate_weights(store, partitions)
    identified = {name: find_identified(score, is_buyer) for name, score in scores.items()}
    buyer_count = int(is_buyer.sum())
    shares = {name: compute_share([mask], buyer_count) for name, mask in identified.items()}
    shares["without_key"] = compute_share(map(identified.__getitem__, keyless_scores), buyer_count)
    shares["with_key"] = compute_share(identified.values(), buyer_count)
    shares["cell_amounts"] = compute_share(
        (find_read(amounts.solve_cells(p), get_cells(p, purchases), purchases) for p in partitions),
        purchase_count,
    )
    shares["arm_amounts"] = compute_share(
        (
            find_read(amounts.solve_rows(partition), get_rows(partition, purchases), purchases)
            for partition in partitions
            if partition.segment_name == "all"
        ),
        purchase_count,
    )
    shares["linkage"] = measure_linkage(amounts.link_purchases(partitions, matches), purchases)
    shares["unique_units"] = measure_uniqueness(partitions, assignments)
    if is_detailed:
        shares["subsets"] = measure_subsets(store, partitions[0], purchases)
        shares["results"] = measure_results(store, partitions, metric, purchases)
    return shares
