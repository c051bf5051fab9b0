"""Which units each stored sum covers, from the assignments, the key and the enrollment records."""

from collections import defaultdict
from functools import cache
from typing import Any

import duckdb
import numpy as np

from audit.attack.sums import Block, build_blocks
from audit.dataset import START_DATE, VARIANTS, Assignments, Ints
from audit.hashing import compute_unit_weights, hash_units

type Record = dict[str, Any]

FORMAT_2_RESERVE = 10
POPULATIONS = f"""
    select
        experiment_id, segment_name, variant, segment_value,
        min(batch_date) - date '{START_DATE}' as first_day,
        max(batch_date) - date '{START_DATE}' as last_day,
        max(format_version) as format_version
    from unlinked_store
    where kind in ('enrollment', 'enrolment')
    group by 1, 2, 3, 4
    order by segment_name <> 'all', segment_value <> 'other', 1, 2, 3, 4
"""


def fetch_records(connection: duckdb.DuckDBPyConnection, query: str) -> list[Record]:
    cursor = connection.execute(query)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def get_population(record: Record) -> tuple[str, ...]:
    names = ("experiment_id", "segment_name", "variant", "segment_value")
    return tuple(record[name] for name in names)


class Populations:
    """Populations are numbered with the whole arms first, by experiment and variant."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, assignments: Assignments, key: str
    ) -> None:
        records = fetch_records(connection, POPULATIONS)
        self.numbers = {get_population(record): number for number, record in enumerate(records)}
        self.experiment_count = len(assignments.arms)
        self.unit_count = int(np.sum(assignments.enrollment_day <= records[0]["last_day"]))
        self._key = key
        self._hashes = hash_units(assignments.unit_ids[: self.unit_count], key)
        self._membership = self._assign_units(records, assignments)
        # All metrics share the blocks, which are slow to build.
        self.get_cell_blocks = cache(self._build_cell_blocks)
        self.get_subset_blocks = cache(self._build_subset_blocks)
        self.get_history_blocks = cache(self._build_history_blocks)

    def _assign_units(self, records: list[Record], assignments: Assignments) -> Ints:
        """By partition (an experiment's arms, or one of its columns) and unit: the population."""
        partitions: dict[tuple[str, str], Ints] = defaultdict(lambda: np.full(self.unit_count, -1))
        for number, record in enumerate(records):
            experiment_id, column, variant, value = get_population(record)
            arm = assignments.arms[experiment_id][: self.unit_count]
            units = np.flatnonzero(arm == VARIANTS.index(variant))
            # `other` precedes the values in `records`, and so keeps the units that they don't take.
            if value not in ("all", "other"):
                if record["format_version"] == 2:
                    units = units[np.argsort(self._hashes.rank_bits[units])[FORMAT_2_RESERVE:]]
                units = units[assignments.segments[column][units] == int(value)]
                units = units[assignments.enrollment_day[units] >= record["first_day"]]
            partitions[experiment_id, column][units] = number
        return np.array(list(partitions.values()))

    def compute_sum_index(self, cluster_counts: tuple[int, ...]) -> Ints:
        """By partition and unit: the index of its sum, among those of all populations.

        Population p has `cluster_counts[p]` sums: 1 for its total, or 0 if it is left out.
        """
        counts, bits = np.array(cluster_counts), self._hashes.cluster_bits
        membership = self._membership[counts[self._membership[:, 0]] > 0]
        return np.asarray((np.cumsum(counts) - counts)[membership] + bits % counts[membership])

    def _build_cell_blocks(self, cluster_counts: tuple[int, ...]) -> list[Block]:
        groups = self._hashes.cluster_bits % min(filter(None, cluster_counts))
        return build_blocks(self.compute_sum_index(cluster_counts), groups)

    def _build_subset_blocks(self, subset_counts: tuple[int, ...]) -> list[Block]:
        """One block for each population that has subsets. The first has all the declared ones."""
        weights = compute_unit_weights(self._key, self._hashes.digests, subset_counts[0])
        blocks = []
        for number, count in enumerate(subset_counts):
            if count:
                units = np.flatnonzero((self._membership == number).any(axis=0))
                sum_index = sum(subset_counts[:number]) + np.arange(count)
                blocks.append(Block(units, sum_index, weights[:count, units].astype(np.float32)))
        return blocks

    def _build_history_blocks(self, start: int, stop: int) -> list[Block]:
        """For units `start:stop`: each experiment's control, and its treatment less its control."""
        is_treated = self._membership[: self.experiment_count, start:stop] % 2
        weights = np.stack([1 - is_treated, 2 * is_treated - 1], axis=1).reshape(-1, stop - start)
        return [Block(np.arange(stop - start), np.arange(len(weights)), weights.astype(np.float32))]
