"""P-values adjusted for the other tests of their family."""

import numpy as np

from unlinked.experiments.arrays import Floats, Ints


def adjust_p_values(p_values: Floats, families: Ints) -> tuple[Floats, Floats]:
    """Holm's and Benjamini and Hochberg's adjusted p-values. NaN is not counted as a test."""
    holm, false_discovery = np.full((2, len(p_values)), np.nan)
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.lexsort((p_values[tested], families[tested]))]
    _, starts, sizes = np.unique(families[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        ranks = np.arange(size)
        rows = order[starts[sizes == size, None] + ranks]
        holm[rows] = np.maximum.accumulate(p_values[rows] * (size - ranks), axis=1)
        stepped = p_values[rows] * size / (ranks + 1)
        false_discovery[rows[:, ::-1]] = np.minimum.accumulate(stepped[:, ::-1], axis=1)
    return np.minimum(holm, 1), np.minimum(false_discovery, 1)
