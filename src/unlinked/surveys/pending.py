"""The notes that say why a protected question's figures are not those of its current responses."""

from collections.abc import Iterator

import numpy as np

from unlinked.surveys.disclosure.batches import Outcome
from unlinked.surveys.disclosure.partitions import State
from unlinked.surveys.figures import TOTAL, WHOLE
from unlinked.surveys.moments import Factor
from unlinked.surveys.waves import Wave

STALE = (
    "suppressed: the question's definition changed after these figures were released, and the "
    "responses no longer give their counts, so restore the definition or run reset_survey_history"
)
_SUPPRESSED = "suppressed: it could reveal an answer or a small group, directly or by subtraction"
_NOT_REVISED = (
    "suppressed: the breakdown was added after these respondents were released, and covers only "
    "later ones, so wait for them or run reset_survey_history"
)
_TOO_FEW = "responses are pending: the new respondents are too few, or their answers too alike"
_SMALL_CELLS = (
    "responses are pending: the new respondents are too few for the breakdowns, clusters or "
    "regression, so wait for more or set is_closed in survey_questions"
)
_UNVERIFIED = (
    "responses are pending: released respondents were removed or the rows were reordered, so "
    "restore the order, give responded_at, or run skip_unverified_respondents"
)
_ANONYMOUS = (
    "responses are pending: rows without an id can't be told from those already released, so give "
    "every row a respondent_id or a response_id"
)
_MISSING_WAVE = (
    "responses are pending: a released wave is missing, and this one may be it, renamed, so "
    "restore that wave or run skip_unverified_respondents"
)
_PARTIAL = (
    "responses are pending for good: these figures cover only the batches that could publish them, "
    "with the respondents and segment values of that time"
)
_EDITED = (
    "responses are pending for good: released respondents' answers were edited or repeated, which "
    "is never counted, so give later answers a wave of their own or run reset_survey_history"
)


def describe_unreleased(wave: Wave, factor: Factor) -> list[list[str]]:
    """For each value of `factor`, why some of its respondents are in no batch."""
    if wave.may_be_renamed and wave.question.is_protected:
        return [[_MISSING_WAVE] for _ in factor.labels]
    is_anonymous = wave.responses.moments.state == State.ANONYMOUS
    is_unverified = wave.has_state(State.UNVERIFIED)
    new_note = _SMALL_CELLS if wave.outcome == Outcome.WAIT_FOR_CELLS else _TOO_FEW
    notes: list[list[str]] = [[] for _ in factor.labels]
    for note, is_affected in (
        (new_note, wave.has_state(State.NEW)),
        (_UNVERIFIED, is_unverified & ~is_anonymous),
        (_ANONYMOUS, is_unverified & is_anonymous),
    ):
        for code in np.unique(factor.codes[is_affected]).tolist():
            notes[code].append(note)
    return notes


def describe_gaps(wave: Wave, size: int, current_size: int, causes: list[str]) -> Iterator[str]:
    """For figures that cover `size` people. `causes` are from `describe_unreleased`."""
    yield from causes or [_PARTIAL] * (size != current_size)
    if wave.is_edited:
        yield _EDITED


def describe_suppression(wave: Wave, segment_name: str, causes: list[str]) -> str:
    if TOTAL in wave.history.cells and segment_name not in wave.history.segment_names:
        return _NOT_REVISED
    return "; ".join([_SUPPRESSED, *causes]) if segment_name == WHOLE else _SUPPRESSED
