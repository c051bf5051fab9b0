"""Expands values that are constant within a series to one value per row."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unlinked.experiments.arrays import Floats, Ints


class RowLabels:
    """`items[indices[row]]` describes a row."""

    def __init__(self, items: Sequence[Any], indices: Ints) -> None:
        self.items, self.indices = items, indices

    def expand(self, values: Sequence[Any], dtype: DTypeLike = float) -> NDArray[Any]:
        """From one value per item. None becomes NaN in a float array, and NaT in a date array."""
        return np.asarray(np.array(values, dtype)[self.indices])

    def get_column(self, attribute: str, dtype: DTypeLike = object) -> NDArray[Any]:
        """An attribute of the items, such as `metric.name`."""
        return self.expand(list(map(attrgetter(attribute), self.items)), dtype)

    def get_numbers(self, attribute: str) -> Floats:
        return self.get_column(attribute, float)

    def get_dates(self, attribute: str) -> NDArray[np.datetime64]:
        return self.get_column(attribute, "datetime64[D]")
