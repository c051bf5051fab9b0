"""What one wave of a question has published, and the segment values of who was in each release.

It holds no id, no segment value as text, and no answer count that was not published.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from unlinked.surveys.disclosure.tally import Tally
from unlinked.surveys.parsing import fold_text

type Columns = tuple[str, ...]
"""The columns that define a breakdown. The total has none."""

type Values = tuple[str, ...]
"""Digests of segment values."""

FORMAT_VERSION = 1
OPEN_END = 2**31
UNKNOWN = ""


class Cell(NamedTuple):
    columns: Columns
    values: Values


TOTAL = Cell((), ())


def digest_value(label: str) -> str:
    """Identifies a segment value between runs without storing it, since it may be a name."""
    return hashlib.blake2s(fold_text(label).encode(), digest_size=5).hexdigest()


def get_cell(columns: Columns, all_columns: Sequence[str], values: Values) -> Cell:
    return Cell(columns, tuple(values[all_columns.index(name)] for name in columns))


@dataclass(frozen=True)
class Snapshot:
    """The current people, by their values in `columns`."""

    columns: Columns
    groups: Mapping[Values, Tally]

    def tally_cells(self, breakdowns: Iterable[Columns]) -> dict[Cell, Tally]:
        tallies: dict[Cell, Tally] = defaultdict(Tally)
        for columns in breakdowns:
            for values, tally in self.groups.items():
                tallies[get_cell(columns, self.columns, values)].add(tally)
        return dict(tallies)

    @cached_property
    def sizes(self) -> list[tuple[Values, int]]:
        return [(values, tally.size) for values, tally in self.groups.items()]


class Cohort(NamedTuple):
    """People with the same segment values who were in releases `start` to `end` - 1."""

    values: Values
    size: int
    start: int
    end: int = OPEN_END
    is_exempt: bool = False
    """Whether their answers were published while epsilon alone protected them."""


class Publication(NamedTuple):
    release: int
    tally: Tally


@dataclass(frozen=True)
class History:
    columns: Columns = ()
    cohorts: Sequence[Cohort] = ()
    publications: Mapping[Cell, Sequence[Publication]] = field(default_factory=dict)
    refused_sizes: Mapping[Cell, int] = field(default_factory=dict)
    """The size at which a cell was last withheld because of its answers, if not published since."""
    release: int = 0
    settings: str = ""
    """The breakdowns and minimum group size of the last release."""
    protected_design: str | None = None
    """The question's declared design, if disclosure control applied to it."""

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, published: Mapping[Cell, Tally]) -> Self:
        """A release that needed no control, as the baseline in case a later one does."""
        return cls(
            snapshot.columns,
            [Cohort(values, size, 1, is_exempt=True) for values, size in snapshot.sizes],
            {cell: [Publication(1, tally)] for cell, tally in published.items()},
            release=1,
        )

    def get_last_tally(self, cell: Cell) -> Tally:
        return self.publications[cell][-1].tally if cell in self.publications else Tally()

    def compute_changes(self, snapshot: Snapshot, columns: Columns) -> Counter[Cell]:
        """The net change in people since the last release, by cell of a breakdown."""
        changes: Counter[Cell] = Counter()
        for values, size in snapshot.sizes:
            changes[get_cell(columns, snapshot.columns, values)] += size
        for cohort in self.cohorts:
            if cohort.end == OPEN_END:
                changes[get_cell(columns, self.columns, cohort.values)] -= cohort.size
        return changes

    def adopt_columns(self, snapshot: Snapshot) -> Self:
        """Takes on the snapshot's columns, if it is certain who was in the earlier releases."""
        if not self.publications:
            return replace(self, columns=snapshot.columns, cohorts=())
        used = tuple({name for cell in self.publications for name in cell.columns})
        if (
            self.columns == snapshot.columns
            or len({cohort[2:] for cohort in self.cohorts}) > 1
            or not set(used) <= set(snapshot.columns)
            or any(self.compute_changes(snapshot, used).values())
        ):
            return self
        cohorts = [self.cohorts[0]._replace(values=v, size=size) for v, size in snapshot.sizes]
        return replace(self, columns=snapshot.columns, cohorts=cohorts)

    def count_possible_movers(self, snapshot: Snapshot) -> dict[str, int]:
        """For each column that is known for everyone: how many may have changed their value."""
        counts = {}
        for name in set(self.columns) & set(snapshot.columns):
            changes = self.compute_changes(snapshot, (name,))
            if Cell((name,), (UNKNOWN,)) not in changes:
                counts[name] = min((+changes).total(), (-changes).total())
        return counts

    def advance(self, snapshot: Snapshot, matched_columns: Columns) -> Self:
        """The next release, with a cohort for each arrival and an end for each departure."""
        release = self.release + 1
        changes = self.compute_changes(snapshot, matched_columns)
        cohorts = []
        # Without ids it is unknown who left, so departures come from the latest cohorts.
        for cohort in reversed(self.cohorts):
            cell = get_cell(matched_columns, self.columns, cohort.values)
            departed = min(max(-changes[cell], 0), cohort.size) if cohort.end == OPEN_END else 0
            changes[cell] += departed
            parts = (
                cohort._replace(size=cohort.size - departed),
                cohort._replace(size=departed, end=release),
            )
            cohorts += [part for part in parts if part.size]
        cohorts.reverse()
        for cell, size in (+changes).items():
            values = dict(zip(cell.columns, cell.values, strict=True))
            cohorts.append(
                Cohort(tuple(values.get(name, UNKNOWN) for name in self.columns), size, release)
            )
        return replace(self, cohorts=cohorts, release=release)

    def list_attributions(self) -> list[Self]:
        """This history, and if it differs, the one in which the earliest arrivals left first."""
        groups: dict[Values, list[Cohort]] = defaultdict(list)
        for cohort in self.cohorts:
            groups[cohort.values].append(cohort)
        cohorts = []
        for group in groups.values():
            ends = sorted([cohort.end, cohort.size] for cohort in group)
            for cohort in sorted(group, key=lambda cohort: cohort.start):
                remaining = cohort.size
                while remaining:
                    size = min(remaining, ends[0][1])
                    cohorts.append(cohort._replace(size=size, end=ends[0][0]))
                    remaining -= size
                    ends[0][1] -= size
                    ends = ends if ends[0][1] else ends[1:]
        is_same = Counter(cohorts) == Counter(self.cohorts)
        return [self] if is_same else [self, replace(self, cohorts=cohorts)]

    def serialize(self) -> str:
        return json.dumps(
            {
                **vars(self),
                "format_version": FORMAT_VERSION,
                "publications": [
                    (cell, [(release, tally.classes, tally.row_counts) for release, tally in items])
                    for cell, items in self.publications.items()
                ],
                "refused_sizes": list(self.refused_sizes.items()),
            },
            separators=(",", ":"),
        )

    @classmethod
    def deserialize(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"unlinked: unlinked_survey_estimates is in format {stored['format_version']}, and "
                f"this release reads up to format {FORMAT_VERSION}. Upgrade the package."
            )
        return cls(
            tuple(stored["columns"]),
            [Cohort(tuple(values), *rest) for values, *rest in stored["cohorts"]],
            {
                Cell(*map(tuple, cell)): [
                    Publication(
                        release,
                        Tally(Counter(classes), Counter({int(k): n for k, n in rows.items()})),
                    )
                    for release, classes, rows in items
                ]
                for cell, items in stored["publications"]
            },
            {Cell(*map(tuple, cell)): size for cell, size in stored["refused_sizes"]},
            stored["release"],
            stored["settings"],
            stored["protected_design"],
        )
