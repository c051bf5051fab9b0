"""Reads `unlinked_store`, of any format, into arrays, and maps units to its cells."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from audit.dataset import START_DATE, VARIANTS, Assignments, Booleans, Floats, Ints
from audit.hashing import UnitHashes, compute_rounding_offsets, compute_salt, hash_units

MIN_GROUP_SIZE = 10

type Record = dict[str, Any]
# With the key: the lowest and highest true sum of each cell.
type Bounds = tuple[Floats, Floats]


@dataclass(frozen=True)
class Partition:
    """One experiment's cells for the whole arms, or for one segment column.

    A row is a population on a day, and owns `cluster_count` consecutive cells. Without the key,
    a reader has the rows and cells. `cell_index`, `hashes` and the bounds need the key.
    """

    experiment_id: str
    segment_name: str
    population: Ints
    """By unit."""
    hashes: UnitHashes
    cell_index: Ints
    """By day and unit; -1 before the unit enrolls."""
    records: list[Record]
    """By row: its moments record, which is empty if none is stored."""
    enrollments: list[Record]
    """By row: its enrollment record."""
    row_day: Ints
    row_population: Ints
    cluster_count: Ints
    is_withheld: Booleans
    cell_row: Ints
    events: Floats
    total: Floats
    squares: Floats
    event_bounds: Bounds
    square_bounds: Bounds

    @cached_property
    def first_cell(self) -> Ints:
        return np.cumsum(self.cluster_count) - self.cluster_count

    @cached_property
    def cell_cluster(self) -> Ints:
        return np.arange(len(self.cell_row)) - self.first_cell[self.cell_row]


def fetch_records(
    connection: duckdb.DuckDBPyConnection, query: str, *values: object
) -> list[Record]:
    cursor = connection.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class Store:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, assignments: Assignments, key: str
    ) -> None:
        self.connection = connection
        self.assignments = assignments
        self.key = key
        self._hashes: dict[str, UnitHashes] = {}
        self._enrollments = {
            (experiment_id, segment_name): self._fetch_records(
                experiment_id, segment_name, "kind = 'enrolment'"
            )
            for experiment_id in assignments.arms
            for segment_name in ("all", *assignments.segments)
        }

    def read_partitions(self, metric: str, period: str) -> list[Partition]:
        return [self._read_partition(*names, metric, period) for names in self._enrollments]

    def _fetch_records(
        self, experiment_id: str, segment_name: str, condition: str, *values: str
    ) -> dict[tuple[int, str, str], Record]:
        records = fetch_records(
            self.connection,
            f"select *, batch_date - date '{START_DATE}' as day from unlinked_store"
            f" where experiment_id = ? and segment_name = ? and {condition} order by day",
            experiment_id,
            segment_name,
            *values,
        )
        return {(row["day"], row["variant"], row["segment_value"]): row for row in records}

    def _get_hashes(self, enrollment: Record) -> UnitHashes:
        parts = ["unit", self.key]
        if enrollment.get("hash_version", 1) == 1:
            parts += [enrollment["experiment_id"], enrollment["segment_name"]]
        salt = compute_salt(*parts)
        if salt not in self._hashes:
            self._hashes[salt] = hash_units(self.assignments.unit_ids, salt)
        return self._hashes[salt]

    def _assign_populations(
        self, experiment_id: str, segment_name: str, hashes: UnitHashes
    ) -> tuple[Ints, dict[tuple[str, str], int]]:
        """Each unit's population, and the populations' numbers by variant and segment value."""
        opening_days: dict[tuple[str, str], int] = {}
        for day, variant, value in self._enrollments[experiment_id, segment_name]:
            opening_days.setdefault((variant, value), day)
        numbers = {name: number for number, name in enumerate(opening_days)}
        arm, enrollment_day = self.assignments.arms[experiment_id], self.assignments.enrollment_day
        default_value = "all" if segment_name == "all" else "other"
        population = np.array([numbers[variant, default_value] for variant in VARIANTS])[arm]
        for index, variant in enumerate(VARIANTS if segment_name != "all" else ()):
            units = np.flatnonzero(arm == index)
            ranked = units[np.lexsort((hashes.rank_bits[units], enrollment_day[units]))]
            unreserved = ranked[MIN_GROUP_SIZE:]
            values = self.assignments.segments[segment_name][unreserved]
            for (name, value), opening_day in opening_days.items():
                if name == variant and value != "other":
                    is_member = (values == int(value)) & (enrollment_day[unreserved] >= opening_day)
                    population[unreserved[is_member]] = numbers[name, value]
        return population, numbers

    def _read_partition(
        self, experiment_id: str, segment_name: str, metric: str, period: str
    ) -> Partition:
        enrollments = self._enrollments[experiment_id, segment_name]
        hashes = self._get_hashes(next(iter(enrollments.values())))
        population, numbers = self._assign_populations(experiment_id, segment_name, hashes)
        moments = self._fetch_records(
            experiment_id, segment_name, "metric = ? and period = ?", metric, period
        )
        records = [moments.get(name, {}) for name in enrollments]
        cluster_count = np.array(
            list(map(get_cluster_count, records, enrollments.values(), strict=True)), dtype=np.int64
        )
        is_withheld = np.array(
            [
                not record.get("cluster_cells") and is_row_withheld(record, enrollment, period)
                for record, enrollment in zip(records, enrollments.values(), strict=True)
            ]
        )
        first_cell = np.cumsum(cluster_count) - cluster_count
        events, total, squares = np.zeros((3, cluster_count.sum()))
        event_bounds, square_bounds = np.zeros((2, 2, cluster_count.sum()))
        for row, record in enumerate(records):
            cells = slice(first_cell[row], first_cell[row] + cluster_count[row])
            for cell in record.get("cluster_cells") or ():
                index = cells.start + max(cell["cluster"], 0)
                events[index], total[index] = cell["events"], cell["total"]
                squares[index] = cell["day_squares"]
            event_bounds[:, cells], square_bounds[:, cells] = events[cells], squares[cells]
            if is_withheld[row]:
                event_bounds[1, cells] = square_bounds[1, cells] = np.inf
            elif record.get("rounding_base"):
                offsets = compute_rounding_offsets(
                    self.key, get_row_name(record), int(cluster_count[row])
                )
                square_bounds[:, cells] = invert_rounding(squares[cells], offsets[:, 2])
                # A unit buys at most once a day, so only a pre-period's counts are ever rounded.
                if period != "outcome":
                    lower, upper = np.ceil(invert_rounding(events[cells], offsets[:, 1]))
                    event_bounds[:, cells] = lower, upper - 1

        row_day = np.array([day for day, _, _ in enrollments])
        row_population = np.array([numbers[variant, value] for _, variant, value in enrollments])
        row_index = np.zeros((row_day.max() + 1, len(numbers)), dtype=np.int64)
        row_index[row_day, row_population] = np.arange(len(row_day))
        enrollment_day = self.assignments.enrollment_day
        days = np.arange(len(row_index))[:, None] if period == "outcome" else enrollment_day[None]
        rows = row_index[days, population]
        cell_index = first_cell[rows] + hashes.cluster_bits % cluster_count[rows]
        return Partition(
            experiment_id,
            segment_name,
            population,
            hashes,
            np.where(days >= enrollment_day, cell_index, -1).astype(np.int32),
            records,
            list(enrollments.values()),
            row_day if period == "outcome" else np.zeros_like(row_day),
            row_population,
            cluster_count,
            is_withheld,
            np.repeat(np.arange(len(records)), cluster_count),
            events,
            total,
            squares,
            (event_bounds[0], event_bounds[1]),
            (square_bounds[0], square_bounds[1]),
        )


def get_row_name(record: Record) -> tuple[object, ...]:
    """What a row's rounding offsets are hashed from."""
    batch_day = (record["batch_date"] - date(1970, 1, 1)).days
    names = ("period", "variant", "phase", "segment_name", "segment_value")
    return (record["experiment_id"], batch_day, *(record[name] for name in names))


def invert_rounding(values: Floats, offsets: Floats) -> Bounds:
    """The interval that rounds to each value. The base is at most the row's common power of two."""
    divisor = int(np.gcd.reduce(np.rint(values * 1024).astype(np.int64)))
    if not divisor:
        return np.zeros_like(values), np.full_like(values, np.inf)
    base = (divisor & -divisor) / 1024
    return np.maximum(values - offsets * base, 0), values + (1 - offsets) * base


def get_cluster_count(record: Record, enrollment: Record) -> int:
    """Format 1 has the count on the enrollment record only, and null there while pooled."""
    if not record.get("cluster_cells") or record["cluster_cells"][0]["cluster"] < 0:
        return 1
    return int(record["clusters"] or enrollment["clusters"])


def is_row_withheld(record: Record, enrollment: Record, period: str) -> bool:
    """Whether a row without cells is unknown, rather than zero."""
    if record.get("clusters") == 0:
        return True
    if period == "outcome":
        return bool(enrollment["units"] < MIN_GROUP_SIZE)
    return not enrollment["keeps_covariates"]
