"""Chooses cells of one batch such that every atom holds differing answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unlinked.surveys import limits
from unlinked.surveys.intervals import Floats, Integers
from unlinked.surveys.moments import Moments
from unlinked.surveys.sampling import sum_by

MIN_DISSENTERS = 2
"""Respondents who must differ from the most common answer. With 1, withholding a cell would show
that it is unanimous, and the one dissenter would know everybody else's answer."""

_BLANK, _CATEGORIES, _RANDOMIZED = 0, slice(1, -1), -1

type Cell = tuple[str, int]
"""A segment name and the code of one of its values."""


def combine_codes(columns: Iterable[Integers], size: int) -> Integers:
    """A code per distinct combination, built a column at a time so that it can't overflow."""
    codes = np.zeros(size, dtype=np.int64)
    for column in columns:
        codes = np.unique(codes * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return codes


@dataclass(frozen=True)
class AnswerTable:
    """A batch, with a row per combination of segment values."""

    codes: Mapping[str, Integers]
    counts: Floats
    """People with no answer, with each modal category, and with differing randomized answers."""
    min_group_size: int
    refused_size: int
    """The batch's size when it last failed for its answers, or 0."""

    @classmethod
    def from_moments(
        cls, moments: Moments, min_group_size: int, refused_size: int, *, is_randomized: bool
    ) -> Self:
        """`is_randomized` says that one answer's epsilon is low. A respondent whose repeated
        answers differ then has no one answer, and differs from everybody."""
        columns = {name: factor.codes for name, factor in moments.segments.items()}
        rows = combine_codes(columns.values(), len(moments.category))
        first_rows = np.unique(rows, return_index=True)[1]
        width = max(int(moments.category.max()), 1) + 2
        limits.validate_limit(
            len(first_rows) * width,
            limits.MAX_CLUSTER_CELLS,
            "combinations of segment values and category in one question",
            "Name fewer categories or segment values.",
        )
        is_open = moments.is_mixed & is_randomized & (moments.category > 0)
        positions = rows * width + np.where(is_open, width - 1, moments.category)
        counts = sum_by(positions, moments.person_count, len(first_rows) * width)
        codes = {name: column[first_rows] for name, column in columns.items()}
        return cls(codes, counts.reshape(-1, width), min_group_size, refused_size)

    def is_large(self, counts: Floats) -> bool:
        """Whether each non-empty row of `counts` has `min_group_size` respondents."""
        counts = counts[counts.any(axis=1)]
        return bool((counts.sum(axis=1) - counts[:, _BLANK] >= self.min_group_size).all())

    def is_diverse(self, counts: Floats) -> bool:
        """Whether each non-empty row of `counts` has `MIN_DISSENTERS`."""
        counts = counts[counts.any(axis=1)]
        dissenter_counts = counts[:, 1:].sum(axis=1) - counts[:, _CATEGORIES].max(axis=1)
        return bool((dissenter_counts >= MIN_DISSENTERS).all())

    def hides_refusal(self, counts: Floats) -> bool:
        """Whether the refusal, which showed that the first `refused_size` people nearly all
        agreed, fixes nobody's answer in any non-empty row of `counts`. It doesn't if they could
        all be in the row, with the batch's most common answer."""
        total = self.counts.sum(axis=0)
        if self.refused_size - total[_BLANK] < self.min_group_size:
            return True
        columns = [_BLANK, 1 + int(total[_CATEGORIES].argmax()), _RANDOMIZED]
        return bool((counts[counts.any(axis=1)][:, columns].sum(axis=1) >= self.refused_size).all())

    def select_cells(self, candidates: Iterable[Cell]) -> list[Cell]:
        """Adds each candidate, in order, unless it or its breakdown's remainder is small, or it
        splits an atom into a part that fails. The total must have passed."""
        atoms = np.zeros(len(self.counts), dtype=np.int64)
        # Every atom holds a row, so there are no more atoms than rows.
        atom_counts, atom_count = np.zeros_like(self.counts), 1
        atom_counts[0] = self.counts.sum(axis=0)
        remainders = dict.fromkeys(self.codes, atom_counts[0].copy())
        members = {name: _group_rows(codes) for name, codes in self.codes.items()}
        selected = []
        for name, code in candidates:
            rows = members[name][code]
            split_atoms, parts = np.unique(atoms[rows], return_inverse=True)
            inside = np.zeros((len(split_atoms), self.counts.shape[1]))
            np.add.at(inside, parts, self.counts[rows])
            outside = atom_counts[split_atoms] - inside
            remainder = remainders[name] - inside.sum(axis=0)
            is_large = self.is_large(np.array([inside.sum(axis=0), remainder]))
            if not (is_large and self._is_safe(np.concatenate([inside, outside]))):
                continue
            is_split = outside.any(axis=1)
            new_atoms = np.where(is_split, atom_count + is_split.cumsum() - 1, split_atoms)
            atom_counts[split_atoms], atom_counts[new_atoms] = outside, inside
            atom_count += int(is_split.sum())
            atoms[rows], remainders[name] = new_atoms[parts], remainder
            selected.append((name, code))
        return selected

    def allows_regression(self, cells: Sequence[Cell], covariate_names: Sequence[str]) -> bool:
        """Whether every combination of the covariates' values could be published beside `cells`."""
        covariates = [self.codes[name] for name in covariate_names]
        memberships = [
            np.isin(codes, [code for other, code in cells if other == name]) * (codes + 1)
            for name, codes in self.codes.items()
        ]
        return self.is_large(self._sum_rows(covariates)) and self._is_safe(
            self._sum_rows([*covariates, *memberships])
        )

    def _is_safe(self, atom_counts: Floats) -> bool:
        return self.is_diverse(atom_counts) and self.hides_refusal(atom_counts)

    def _sum_rows(self, columns: Sequence[Integers]) -> Floats:
        codes = combine_codes(columns, len(self.counts))
        return sum_by(codes, self.counts, int(codes.max()) + 1)


def _group_rows(codes: Integers) -> list[Integers]:
    """The indexes of each code's rows."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
