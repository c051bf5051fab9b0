"""Decides whether the new respondents become a batch, and which of its cells are published."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from unlinked.surveys.disclosure.atoms import MIN_DISSENTERS, AnswerTable, Cell, combine_codes
from unlinked.surveys.disclosure.history import History
from unlinked.surveys.figures import TOTAL, Figures, get_cell_key
from unlinked.surveys.moments import Moments
from unlinked.surveys.questions import Question

_MIN_COVERED_SHARE = 0.75
"""Of a batch, in cells that are large enough to publish. Below it, the batch waits for more."""


class Outcome(Enum):
    WAIT_FOR_RESPONDENTS = auto()
    WAIT_FOR_CELLS = auto()
    REFUSE = auto()
    DISCARD = auto()
    RELEASE = auto()


class Decision(NamedTuple):
    outcome: Outcome
    cells: Sequence[Cell] = ()
    allows_regression: bool = False


def decide_batch(
    question: Question,
    history: History,
    moments: Moments,
    unestimable_keys: frozenset[tuple[str, str]] = frozenset(),
) -> Decision:
    """`moments` has the new respondents. Waiting depends on sizes and published figures only."""
    size = int(moments.person_count.sum())
    # A refusal says something about the answers. If the batch were tried again after each new
    # respondent, its release would give away the answer of the last one.
    if size < history.refused_size + question.min_group_size or TOTAL in unestimable_keys:
        return Decision(Outcome.WAIT_FOR_RESPONDENTS)
    table = AnswerTable.from_moments(
        moments,
        question.min_group_size,
        history.refused_size,
        is_randomized=not question.has_high_answer_epsilon,
    )
    cell_sizes = {}
    for name in question.segment_names:
        factor = moments.segments[name]
        for code, count in enumerate(np.bincount(factor.codes, moments.person_count).tolist()):
            key = get_cell_key(name, factor.labels[code])
            min_size = _get_min_cell_size(question, history.cells.get(key))
            if count >= min_size and key not in unestimable_keys:
                cell_sizes[name, code] = count
    if not (question.is_closed or size >= history.size or _is_ready(question, table, cell_sizes)):
        return Decision(Outcome.WAIT_FOR_CELLS)

    total = table.counts.sum(axis=0, keepdims=True)
    if not (table.is_large(total) and table.is_diverse(total)):
        return Decision(Outcome.REFUSE)
    if not table.hides_refusal(total):
        # Any later count that included these respondents could show what they answered.
        return Decision(Outcome.DISCARD)
    cells = table.select_cells(sorted(cell_sizes, key=lambda cell: -cell_sizes[cell]))
    known_covariates = [name for name in question.covariate_names if name in table.codes]
    return Decision(Outcome.RELEASE, cells, table.allows_regression(cells, known_covariates))


def _get_min_cell_size(question: Question, published: Figures | None) -> float:
    """A sum over only the batches in which a cell had dissenters would overstate them. So the cell
    must be large enough to expect ln(n) of them, which makes that bias fall faster than the
    standard error of its n published respondents."""
    if published is None or question.is_closed:
        return question.min_group_size
    size = published.respondents
    majority_count = max(count for name, count in published.answer_counts.items() if name)
    dissenter_count = max(size - majority_count, MIN_DISSENTERS)
    return max(question.min_group_size, size * math.log(size) / dissenter_count)


def _is_ready(question: Question, table: AnswerTable, cell_sizes: Mapping[Cell, float]) -> bool:
    """Whether a batch that is smaller than all earlier ones together is worth releasing."""
    if question.is_clustered or question.covariate_names:
        # Pooled cluster errors and coefficients get worse with the number of batches.
        return False
    sizes = table.counts.sum(axis=1)
    groups = combine_codes((table.codes[name] for name in question.segment_names), len(sizes))
    is_covered = np.bincount(groups, sizes)[groups] >= question.min_group_size
    for name in question.segment_names:
        large_codes = [code for other, code in cell_sizes if other == name]
        is_covered &= np.isin(table.codes[name], large_codes)
    return bool(sizes[is_covered].sum() >= _MIN_COVERED_SHARE * sizes.sum())
