"""One wave of one question: what this run adds to its history."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys.disclosure.batches import Outcome, decide_batch
from unlinked.surveys.disclosure.history import History
from unlinked.surveys.disclosure.partitions import IdSum, State, update_partitions
from unlinked.surveys.estimation import Breakdown, Sample
from unlinked.surveys.figures import (
    TOTAL,
    WHOLE,
    CellKey,
    Figures,
    RegressionFigures,
    get_cell_key,
)
from unlinked.surveys.moments import CovariateGroups, Moments
from unlinked.surveys.questions import Question
from unlinked.surveys.regression import fit_regression
from unlinked.surveys.two_groups import TwoGroupBreakdown

_WEIGHT_TOLERANCE = 0.1
"""The change in the log of the released respondents' mean weight that means a new scale."""


class Responses(NamedTuple):
    """The sums of a wave's current responses, each by `State`."""

    moments: Moments
    id_sums: list[IdSum]
    read_covariate_groups: Callable[[Collection[int]], CovariateGroups]
    """Takes the states to read."""


class Subset:
    """The respondents in some states, estimated as a survey of their own."""

    def __init__(self, question: Question, responses: Responses, states: Collection[int]) -> None:
        self.question, self.responses, self.states = question, responses, list(states)
        self.moments = responses.moments.select(np.isin(responses.moments.state, self.states))
        self.size = int(self.moments.person_count.sum())

    @cached_property
    def breakdowns(self) -> dict[str, Breakdown]:
        sample = Sample(self.question, self.moments)
        create = TwoGroupBreakdown if self.question.has_two_groups else Breakdown
        segments = {name: self.moments.segments[name] for name in self.question.segment_names}
        return {name: create(sample, factor) for name, factor in {WHOLE: None, **segments}.items()}

    @cached_property
    def cells(self) -> dict[CellKey, Figures]:
        """Those with at least `min_group_size` people."""
        if self.size < self.question.min_group_size:
            return {}
        return {
            get_cell_key(name, breakdown.factor.labels[index]): breakdown.get_figures(index)
            for name, breakdown in self.breakdowns.items()
            for index in np.flatnonzero(
                breakdown.person_count >= self.question.min_group_size
            ).tolist()
        }

    def get_publishable_cells(self, keys: Collection[CellKey]) -> dict[CellKey, Figures]:
        """Rounded if a design column is also a segment with withheld cells, which exact weighted
        estimates and design-based errors would help to solve for."""
        exposed = [
            name for name in self.question.design_segment_names if not self.covers(name, keys)
        ]
        note = f"rounded: exact figures would reveal suppressed values of {', '.join(exposed)}"
        return {key: self.cells[key].round(note) if exposed else self.cells[key] for key in keys}

    def covers(self, segment_name: str, keys: Iterable[CellKey]) -> bool:
        return sum(self.cells[key].size for key in keys if key[0] == segment_name) == self.size

    def fit_regression(self) -> RegressionFigures:
        total = self.cells[TOTAL]
        fit = fit_regression(
            self.question,
            self.responses.read_covariate_groups(self.states),
            has_repeats=total.answers > total.respondents,
        )
        return replace(fit, size=self.size, settings=self.question.regression_settings)


class Wave:
    """`label` is None if the question has no waves. `history` is updated in place if the question
    is protected, and replaced if it is not. With `may_be_renamed`, a released wave is missing from
    the responses, so a new wave may hold its respondents."""

    def __init__(
        self,
        question: Question,
        label: str | None,
        responses: Responses,
        history: History,
        may_be_renamed: bool = False,
    ) -> None:
        self.question, self.label, self.responses = question, label, responses
        self.history, self.may_be_renamed = history, may_be_renamed and not history.size
        self.current = Subset(question, responses, list(State))
        question.validate_respondent_count(int(responses.moments.respondent_count.sum()))
        self.states = dict(zip(State, State, strict=True))
        """What each state that SQL gave turned out to be."""
        self.outcome: Outcome | None = None
        self.has_changed = False
        """Whether this run changed any published figure."""
        self.is_complete = False
        """Whether this run published all current respondents at once, without rounding."""
        self.is_edited = False
        if question.is_protected:
            self._update_history()
        else:
            self._replace_history()
        self.previous_correlations, self.history.correlations = self.history.correlations, {}

    def is_current(self, figures: Figures) -> bool:
        return figures.settings == self.question.estimation_settings

    def has_state(self, state: State) -> NDArray[np.bool_]:
        return np.isin(self.responses.moments.state, self._list_states(state))

    def _list_states(self, state: State) -> list[State]:
        return [given for given, resolved in self.states.items() if resolved == state]

    def _select(self, state: State) -> Subset:
        return Subset(self.question, self.responses, self._list_states(state))

    def _relabel(self, old: State, new: State) -> None:
        self.states |= dict.fromkeys(self._list_states(old), new)

    def _replace_history(self) -> None:
        """Publishes everything, as the first batch in case the question is protected later."""
        min_size = self.question.min_group_size
        cells = {key: c for key, c in self.current.cells.items() if c.respondents >= min_size}
        for name, breakdown in self.current.breakdowns.items():
            # Whether to answer is not randomized, so a small remainder's blanks must not follow.
            if 0 < breakdown.person_count[breakdown.respondent_count < min_size].sum() < min_size:
                cells |= {
                    k: replace(c, blank_answers=None) for k, c in cells.items() if k[0] == name
                }
        self.history = History(self.current.size, cells=cells) if cells else History()
        self.history.segment_names = self.question.segment_names
        if cells and self.question.covariate_names:
            self.history.regression = self.current.fit_regression()
        self.states = dict.fromkeys(State, State.RELEASED)
        self.has_changed = self.is_complete = True

    def _update_history(self) -> None:
        history, question = self.history, self.question
        history.protected_design = question.declared_design
        history.cells = {
            key: figures
            for key, figures in history.cells.items()
            if key == TOTAL or figures.respondents >= question.min_group_size
        }
        self._resolve_states()
        released, total = self._select(State.RELEASED), history.cells.get(TOTAL)
        if total and total.size == history.size == released.size:
            # Only here does no exchange of two respondents' responses change the comparison.
            self.is_edited = not _is_same(total, released.cells.get(TOTAL))
        self._restate(released)
        total = history.cells.get(TOTAL)
        if total is None or self.is_current(total):
            self._release(self._select(State.NEW), released)
        states = self._list_states(State.RELEASED)
        if State.RELEASED in states:
            id_sums = [each for each in self.responses.id_sums if each.state in states]
            history.partitions = update_partitions(
                history.partitions, id_sums, question.min_group_size
            )
        if State.ANONYMOUS in states:
            history.anonymous_size = self._count_people(State.ANONYMOUS)

    def _count_people(self, given_state: State) -> int:
        moments = self.responses.moments
        return int(moments.person_count[moments.state == given_state].sum())

    def _resolve_states(self) -> None:
        """Decides what the checksums can't: rows without ids, and releases without checksums."""
        history, anonymous_size = self.history, self._count_people(State.ANONYMOUS)
        skips_unverified = history.skips_unverified
        if self.may_be_renamed:
            self.states = dict.fromkeys(State, State.UNVERIFIED)
        elif not history.size:
            self.states[State.ANONYMOUS] = State.NEW
        elif not history.partitions:
            self.states[State.ANONYMOUS] = State.RELEASED
            if not self._matches_release(has_ids=anonymous_size < self.current.size):
                self.states = dict.fromkeys(State, State.UNVERIFIED)
                # No later run could do better, unless rows get ids or missing rows come back.
                skips_unverified |= not anonymous_size and self.current.size >= history.size
        elif anonymous_size < history.anonymous_size:
            # The new ids may belong to rows that were released without them.
            self.states[State.ANONYMOUS] = self.states[State.NEW] = State.UNVERIFIED
        elif anonymous_size == history.anonymous_size:
            self.states[State.ANONYMOUS] = State.RELEASED
        else:
            is_new = self._count_people(State.RELEASED) == history.size
            self.states[State.ANONYMOUS] = State.NEW if is_new else State.UNVERIFIED
        if skips_unverified:
            self._relabel(State.UNVERIFIED, State.RELEASED)
            history.size = int(self.responses.moments.person_count @ self.has_state(State.RELEASED))
            history.partitions, history.skips_unverified = [], False

    def _matches_release(self, *, has_ids: bool) -> bool:
        """Without checksums: whether the first respondents give the published total and sizes."""
        history, released = self.history, self._select(State.RELEASED)
        if released.size != history.size or not has_ids:
            return released.size == history.size
        return (
            TOTAL in history.cells
            and _is_same(history.cells[TOTAL], released.cells.get(TOTAL))
            and all(
                key in released.cells and released.cells[key].size == figures.size
                for key, figures in history.cells.items()
                if key[0] in self.question.segment_names
            )
        )

    def _restate(self, released: Subset) -> None:
        """After a change of definition, estimates again each cell that has its published counts."""
        history, question = self.history, self.question
        fit = history.regression
        is_fit_stale = bool(question.covariate_names and history.cells) and (
            fit is None or fit.settings != question.regression_settings
        )
        stale_keys = [key for key, cell in history.cells.items() if not self.is_current(cell)]
        if not (stale_keys or is_fit_stale):
            return
        keys = [
            key for key, cell in history.cells.items() if _is_same(cell, released.cells.get(key))
        ]
        restated = released.get_publishable_cells(keys)
        if any(history.cells[key].settings for key in stale_keys if key in restated):
            self.has_changed = True
            self.is_complete = len(keys) == len(history.cells) and self._is_exact(
                released, restated
            )
        for key in stale_keys:
            figures = history.cells[key] = restated.get(key, history.cells[key])
            # A migrated cell is taken to have the current definition.
            figures.settings = figures.settings or question.estimation_settings
        if fit and fit.settings is None:
            fit.settings = question.regression_settings
        elif is_fit_stale and TOTAL in keys:
            known = [name for name in question.covariate_names if name in released.moments.segments]
            if len(known) <= 1 and all(released.covers(name, keys) for name in known):
                history.regression = released.fit_regression()

    def _release(self, batch: Subset, released: Subset) -> None:
        history, question = self.history, self.question
        unestimable_keys = frozenset(
            key
            for key in ([TOTAL, *batch.cells] if question.has_two_groups else [])
            if key not in batch.cells or math.isnan(batch.cells[key].raw[0])
        )
        decision = decide_batch(question, history, batch.moments, unestimable_keys)
        self.outcome = decision.outcome
        if decision.outcome == Outcome.REFUSE:
            history.refused_size = batch.size
        if decision.outcome == Outcome.RELEASE:
            segments = batch.moments.segments
            keys = [
                get_cell_key(name, segments[name].labels[code]) for name, code in decision.cells
            ]
            cells = batch.get_publishable_cells([TOTAL, *keys])
            history.segment_names = sorted({*history.segment_names, *question.segment_names})
            self._rescale_weights(released.moments)
            for key, figures in cells.items():
                earlier = history.cells.get(key)
                if earlier and self.is_current(earlier):
                    figures = earlier.pool(figures, is_clustered=question.is_clustered)
                history.cells[key] = figures
            if question.covariate_names and decision.allows_regression:
                fit, earlier_fit = batch.fit_regression(), history.regression
                if earlier_fit and earlier_fit.settings == fit.settings:
                    fit = earlier_fit.pool(fit, is_clustered=question.is_clustered)
                history.regression = fit
            self.has_changed = True
            self.is_complete = not history.size and self._is_exact(batch, cells)
        if decision.outcome in (Outcome.RELEASE, Outcome.DISCARD):
            history.size, history.refused_size = history.size + batch.size, 0
            self._relabel(State.NEW, State.RELEASED)

    def _is_exact(self, subset: Subset, cells: Mapping[CellKey, Figures]) -> bool:
        return subset.size == self.current.size and not any(cell.notes for cell in cells.values())

    def _rescale_weights(self, released: Moments) -> None:
        """Weights are often normalized over all rows, and so change scale as rows are added."""
        total = self.history.cells.get(TOTAL)
        if total and released.weight.any():
            mean_weight = released.weight.sum() / released.respondent_count.sum()
            ratio = mean_weight / (total.weight / total.respondents)
            if abs(math.log(ratio)) > _WEIGHT_TOLERANCE:
                for figures in self.history.cells.values():
                    figures.weight *= ratio


def _is_same(published: Figures, current: Figures | None) -> bool:
    """Whether the current responses give the counts that were published."""
    return current is not None and (
        (current.answer_counts, current.answers) == (published.answer_counts, published.answers)
    )
