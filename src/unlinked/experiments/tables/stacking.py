"""Stacks series of one shape along their rows, so that one numpy call estimates them all."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Any, cast

import numpy as np

from unlinked.experiments.domain import series as series_types

# Bounds the memory of the series that wait for others of their shape.
_MAX_PENDING_CELLS = 2**20
_NESTED_TYPES = frozenset(filter(is_dataclass, vars(series_types).values()))


class StackingQueue[Series, Label]:
    """Groups series by shape, and passes each group to `process`, stacked, with its labels."""

    def __init__(self, process: Callable[[Series, list[Label]], None]) -> None:
        self._process = process
        self._groups: dict[Hashable, list[tuple[Series, Label]]] = {}
        self._cell_count = 0

    def add(self, series: Series, label: Label) -> None:
        self._groups.setdefault(self._get_shape(series), []).append((series, label))
        if self._cell_count > _MAX_PENDING_CELLS:
            self.flush()

    def flush(self) -> None:
        for group in self._groups.values():
            series, labels = zip(*group, strict=True)
            self._process(concatenate_fields(series, axis=0), list(labels))
        self._groups.clear()
        self._cell_count = 0

    def _get_shape(self, series: Any) -> Hashable:
        """What must be equal for two series to stack: every size but the rows, and the flags."""
        shape: list[Hashable] = []
        cell_count, series_type = 0, cast("Any", type(series))
        for value in _get_field_reader(series_type)(series):
            if type(value) is np.ndarray:
                cell_count += value.size
                shape.append(value.shape[1:])
            elif type(value) in _NESTED_TYPES:
                shape.append(self._get_shape(value))
            else:
                shape.append(value)
        self._cell_count += cell_count
        return tuple(shape)


def concatenate_fields[Item](items: Sequence[Item], axis: int) -> Item:
    """Concatenate the arrays of nested dataclasses. Other fields take the first item's value."""
    first: Any = items[0]
    if len(items) == 1:
        return items[0]
    if isinstance(first, np.ndarray):
        first = np.concatenate(items, axis=axis)  # type: ignore[arg-type]
    elif is_dataclass(first):
        item_type: Any = type(first)
        columns = zip(*map(_get_field_reader(item_type), items), strict=True)
        first = item_type(*(concatenate_fields(column, axis) for column in columns))
    result: Item = first
    return result


@cache
def _get_field_reader(item_type: Any) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*(field.name for field in fields(item_type)))
