"""Array types, and the batching that bounds their sizes."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def batch_by_size[T](sized_items: Iterable[tuple[T, int]], max_size: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to `max_size` at most, or one larger item alone."""
    batch: list[T] = []
    batch_size = 0
    for item, size in sized_items:
        if batch and batch_size + size > max_size:
            yield batch
            batch, batch_size = [], 0
        batch.append(item)
        batch_size += size
    if batch:
        yield batch


def split_runs(values: NDArray[np.generic], offset: int = 0) -> list[slice]:
    """The runs of equal values along the last axis, with `offset` added to their indices."""
    values = np.atleast_2d(values)
    changes = (values[:, 1:] != values[:, :-1]).any(axis=0).nonzero()[0] + 1
    edges = [0, *changes.tolist(), values.shape[1]]
    return [slice(offset + start, offset + stop) for start, stop in pairwise(edges) if stop > start]


def find_first_index(flags: Bools) -> int:
    """The index of the first true flag, or the length of `flags` if there is none."""
    index = int(flags.argmax())
    return index if flags[index] else len(flags)
