"""One wave of one question: its estimates, and which of them this run may publish."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from unlinked.surveys.designs import parse_design
from unlinked.surveys.disclosure.history import TOTAL, Cell, History, Snapshot, Values, digest_value
from unlinked.surveys.disclosure.release import MAX_UNPROTECTED_EPSILON, Release, select_release
from unlinked.surveys.disclosure.tally import BLANK_CLASS, RANDOMIZED_CLASS, Tally, get_answer_class
from unlinked.surveys.estimation import Breakdown, Sample
from unlinked.surveys.moments import Moments
from unlinked.surveys.previous import WaveState
from unlinked.surveys.questions import Question

WHOLE = "all"


class Wave:
    """`label` is None if the question has no waves. `epsilon_total` is the question's."""

    def __init__(
        self,
        question: Question,
        label: str | None,
        moments: Moments,
        previous: WaveState,
        epsilon_total: float,
    ) -> None:
        self.question, self.label, self.moments, self.previous = question, label, moments, previous
        sample = Sample(question, moments)
        self.breakdowns = {
            WHOLE: Breakdown(sample),
            **{name: Breakdown(sample, moments.segments[name]) for name in question.segment_names},
        }
        # Protection outlasts the answers that caused it, or their removal would reveal them.
        design = _describe_declared_design(question)
        self.is_protected = (
            epsilon_total > MAX_UNPROTECTED_EPSILON + 1e-9
            or previous.history.protected_design == design
        )
        self.known_covariates = tuple(sorted(set(question.covariate_names) & set(moments.segments)))
        """The covariates that are segments of some question, which readers are taken to know."""
        self.snapshot = _take_snapshot(question, moments, self.has_high_answer_epsilon)
        if self.is_protected:
            self.release = select_release(
                replace(previous.history, protected_design=design),
                self.snapshot,
                question.segment_names,
                question.min_group_size,
                self.known_covariates,
            )
        else:
            tallies = self.snapshot.tally_cells([(), *((name,) for name in question.segment_names)])
            published = {
                cell: tally
                for cell, tally in tallies.items()
                if tally.respondent_count >= question.min_group_size
            }
            self.release = Release(published, History.from_snapshot(self.snapshot, published))

    def is_released(self, segment_name: str = WHOLE, segment_value: str = WHOLE) -> bool:
        cell = (
            TOTAL
            if segment_name == WHOLE
            else Cell((segment_name,), (digest_value(segment_value),))
        )
        return cell in self.release.cells

    def is_fully_released(self, columns: tuple[str, ...]) -> bool:
        return all(cell in self.release.cells for cell in self.snapshot.tally_cells([columns]))

    def get_exposed_design_columns(self) -> Collection[str]:
        """Strata or clusters that are also segments with withheld cells, which exact weighted
        estimates and design-based errors would help to solve for."""
        names = {self.question.definition[name] for name in ("stratum_column", "cluster_column")}
        segments = sorted(names & set(self.question.segment_names)) if self.is_protected else []
        return [name for name in segments if not self.is_fully_released((name,))]

    @property
    def has_high_answer_epsilon(self) -> bool:
        """Whether even a single answer, rather than their sum over repeats, needs protection."""
        epsilon = self.question.least_private_design.epsilon
        return self.is_protected and epsilon > MAX_UNPROTECTED_EPSILON + 1e-9


def _describe_declared_design(question: Question) -> str:
    try:
        design = parse_design(question.definition, question.label)
    except ValueError:
        # Only the responses give the probabilities.
        return question.least_private_design.name
    return f"{design.name} {design.epsilon:.6g}"


def _take_snapshot(question: Question, moments: Moments, has_high_answer_epsilon: bool) -> Snapshot:
    factors = list(moments.segments.values())
    columns = [
        *(factor.codes for factor in factors),
        moments.category,
        moments.is_mixed,
        moments.row_count,
    ]
    # One code per distinct combination, built a column at a time so that it can't overflow.
    codes = np.zeros(len(moments.category), dtype=np.int64)
    for column in columns:
        _, first_rows, codes = np.unique(
            codes * (int(column.max()) + 1) + column, return_index=True, return_inverse=True
        )
    counts = np.bincount(codes, moments.person_count).astype(np.int64)
    digests = [[digest_value(label) for label in factor.labels] for factor in factors]
    categories = question.least_private_design.categories
    groups: dict[Values, Tally] = defaultdict(Tally)
    table = np.column_stack([counts, *(column[first_rows] for column in columns)])
    for count, *value_codes, category, is_mixed, row_count in table[counts > 0].tolist():
        tally = groups[
            tuple(digest[code] for digest, code in zip(digests, value_codes, strict=True))
        ]
        if not category:
            answer_class = BLANK_CLASS
        elif is_mixed and not has_high_answer_epsilon:
            answer_class = RANDOMIZED_CLASS
        else:
            answer_class = get_answer_class(categories[category - 1], is_mixed=is_mixed)
        tally.classes[answer_class] += count
        tally.row_counts[row_count] += count
    return Snapshot(tuple(moments.segments), dict(groups))
