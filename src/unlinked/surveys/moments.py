"""Reads the temporary tables of sums that the pre-hook of `unlinked_survey_estimates` builds."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from unlinked.surveys import limits
from unlinked.surveys.disclosure.partitions import IdSum
from unlinked.surveys.intervals import Floats, Integers
from unlinked.surveys.parsing import fold_text

BLANK = "(blank)"
MIXED = "(mixed)"


@dataclass(frozen=True)
class Factor:
    """A text column: an index into `labels` for each row. Labels are sorted and distinct."""

    codes: Integers
    labels: Sequence[str]


@dataclass(frozen=True)
class Moments:
    """One wave of one question. Each array has an entry per row of `select_survey_moments`."""

    segments: Mapping[str, Factor]
    stratum: NDArray[np.uint64]
    cluster: NDArray[np.uint64]
    state: Integers
    """A `State`. It means nothing unless the question is protected."""
    design_group: Integers
    """1 or 2. It is 0 for people with answers in both."""
    category: Integers
    """From 1. Non-response is 0."""
    is_mixed: NDArray[np.bool_]
    person_count: Integers
    """People whose modal category this is."""
    report_count: Integers
    max_report_count: Integers
    max_epsilon: Floats
    weight: Floats
    weight_squared: Floats
    weighted_offset: Floats
    square_weighted_offset: Floats
    square_weighted_offset_squared: Floats
    weighted_score: Floats
    square_weighted_score: Floats
    square_weighted_score_squared: Floats
    square_weighted_score_offset: Floats

    @property
    def respondent_count(self) -> Integers:
        return self.person_count * (self.category > 0)

    def select(self, is_selected: NDArray[np.bool_]) -> Self:
        """Some of the rows, with the same labels."""
        if is_selected.all():
            return self
        return type(self)(
            {name: Factor(f.codes[is_selected], f.labels) for name, f in self.segments.items()},
            **{name: getattr(self, name)[is_selected] for name in _get_array_fields(Moments)},
        )


@dataclass(frozen=True)
class CovariateGroups:
    """One wave of one question, by row of `select_survey_covariate_groups`."""

    numbers: Mapping[str, Floats]
    """Each covariate's value, or NaN if it is not a number."""
    texts: Mapping[str, Factor]
    """Each covariate's value if it is not a number, and otherwise blank."""
    stratum: NDArray[np.uint64]
    cluster: NDArray[np.uint64]
    yes_share: Floats
    mean_baseline: Floats
    mean_slope: Floats
    respondent_count: Integers
    weight: Floats
    weight_squared: Floats


class _Table:
    """A temporary table, read by question and then by wave."""

    def __init__(self, session: DuckDBPyConnection, name: str, fix: str) -> None:
        self.session = session
        self.name = f"unlinked__survey_{name}"
        [(row_count,)] = session.sql(f"select count(*) from {self.name}").fetchall()
        limits.validate_limit(row_count, limits.MAX_GROUPS, "distinct groups of respondents", fix)

    def read_wave(
        self,
        question_index: int,
        wave: str,
        columns: Sequence[str],
        text_columns: Sequence[str],
        count_column: str,
        condition: str = "true",
    ) -> tuple[dict[str, NDArray[Any]], list[Factor]]:
        source = f"from {self.name} where question_index = ? and wave = ? and {condition}"
        parameters = [question_index, wave]
        # Text is fetched as hashes, which spares a Python object for each row.
        selects = [*columns, *(f"hash({name}) as {name}" for name in text_columns)]
        arrays = self.session.execute(
            f"select {', '.join(selects)} {source}", parameters
        ).fetchnumpy()
        factors = []
        for name in text_columns:
            spellings = self.session.execute(
                f"select hash({name}), {name}, sum({count_column}) {source} "
                "group by all order by 1",
                parameters,
            ).fetchall()
            factors.append(_encode_factor(np.asarray(arrays.pop(name)), spellings))
        return {name: np.asarray(array) for name, array in arrays.items()}, factors


def _encode_factor(hashes: NDArray[np.uint64], spellings: Sequence[tuple[Any, ...]]) -> Factor:
    """Merges the spellings that fold to the same text, under the most frequent one."""
    keys = [fold_text(text or BLANK) for _, text, _ in spellings]
    counts: dict[str, Counter[str]] = {key: Counter() for key in sorted(keys)}
    for key, (_, text, count) in zip(keys, spellings, strict=True):
        counts[key][(text or BLANK).replace("\u00a0", " ")] += count
    indexes = {key: index for index, key in enumerate(counts)}
    codes = np.array([indexes[key] for key in keys], dtype=np.int64)
    known_hashes = np.array([row[0] for row in spellings], dtype=np.uint64)
    labels = [max(sorted(count), key=count.__getitem__) for count in counts.values()]
    return Factor(codes[np.searchsorted(known_hashes, hashes)], labels)


def _get_array_fields(record: type) -> Iterator[str]:
    return (f.name for f in fields(record) if f.name not in ("segments", "numbers", "texts"))


class MomentReader:
    """`segment_names` and `covariate_names` are those of all questions, sorted as in SQL."""

    def __init__(
        self, session: DuckDBPyConnection, segment_names: list[str], covariate_names: list[str]
    ) -> None:
        self.session = session
        self.segment_names = segment_names
        self.covariate_names = covariate_names
        self.moments = _Table(session, "moments", "Name fewer columns in segment_by.")
        self.covariate_groups = _Table(session, "covariate_groups", "Round the covariates.")

    def read_moments(self, question_index: int, wave: str, names: Sequence[str]) -> Moments:
        arrays, factors = self.moments.read_wave(
            question_index,
            wave,
            list(_get_array_fields(Moments)),
            [f"segment_{self.segment_names.index(name) + 1}" for name in names],
            "report_count",
        )
        return Moments(dict(zip(names, factors, strict=True)), **arrays)

    def read_covariate_groups(
        self, question_index: int, wave: str, names: Sequence[str], states: Collection[int]
    ) -> CovariateGroups:
        indexes = [self.covariate_names.index(name) + 1 for name in names]
        numbers = [f"coalesce(covariate_number_{i}, 'nan'::double) as number_{i}" for i in indexes]
        arrays, factors = self.covariate_groups.read_wave(
            question_index,
            wave,
            [*_get_array_fields(CovariateGroups), *numbers],
            [f"covariate_text_{index}" for index in indexes],
            "respondent_count",
            f"state in ({', '.join(str(int(state)) for state in states)})",
        )
        return CovariateGroups(
            {name: arrays.pop(f"number_{i}") for name, i in zip(names, indexes, strict=True)},
            dict(zip(names, factors, strict=True)),
            **arrays,
        )

    def read_id_sums(self, question_index: int, wave: str) -> list[IdSum]:
        rows = self.session.execute(
            f"select {', '.join(IdSum._fields)} from unlinked__survey_id_sums "
            "where question_index = ? and wave = ?",
            [question_index, wave],
        ).fetchall()
        return [IdSum(*row) for row in rows]

    def read_wave_pairs(self, question_index: int, wave: str) -> dict[str, NDArray[Any]]:
        """The columns of `select_survey_wave_pairs`, with an entry per category and stratum."""
        arrays = self.session.execute(
            "select * exclude (wave) from unlinked__survey_wave_pairs "
            "where question_index = ? and wave = ?",
            [question_index, wave],
        ).fetchnumpy()
        return {name: np.asarray(array) for name, array in arrays.items()}
