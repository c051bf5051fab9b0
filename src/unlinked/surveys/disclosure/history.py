"""What one wave of a question has released. It holds no id, and nothing about a withheld cell."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from unlinked.surveys.disclosure.partitions import SLOT_COUNT, Partition
from unlinked.surveys.figures import CellKey, Figures, RegressionFigures
from unlinked.surveys.questions import QuestionKey

FORMAT_VERSION = 2


@dataclass
class History:
    size: int = 0
    """The people in all batches."""
    anonymous_size: int = 0
    """Those of them who had no id."""
    partitions: list[Partition] = field(default_factory=list)
    """Empty if the released ids are unknown: they were too few, absent, or never recorded."""
    refused_size: int = 0
    """The size at which the next batch last failed for its answers, or 0."""
    skips_unverified: bool = False
    """Set by `skip_unverified_respondents`, for one run."""
    protected_design: str | None = None
    """The question's declared design, if disclosure control applied to it."""
    segment_names: list[str] = field(default_factory=list)
    """The breakdowns that any batch had."""
    cells: dict[CellKey, Figures] = field(default_factory=dict)
    regression: RegressionFigures | None = None
    correlations: dict[str, float] = field(default_factory=dict)
    """Between the estimates of each published comparison."""

    def list_partitions(self) -> list[Partition]:
        """For SQL. Without a checksum, it takes the first `size` respondents as released."""
        return self.partitions or [Partition(0, SLOT_COUNT, self.size, None)]

    def serialize(self) -> str:
        cells = list(self.cells.items())
        stored = {**vars(self), "format_version": FORMAT_VERSION, "cells": cells}
        return json.dumps(stored, separators=(",", ":"), default=vars)

    @classmethod
    def deserialize(cls, stored: Mapping[str, Any]) -> Self:
        fields = dict(stored)
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"unlinked: unlinked_survey_estimates is in format {version}, and this release "
                f"reads up to format {FORMAT_VERSION}. Upgrade the package."
            )
        fields["partitions"] = [Partition(*values) for values in stored["partitions"]]
        fields["cells"] = {tuple(key): Figures(**values) for key, values in stored["cells"]}
        fields["regression"] = stored["regression"] and RegressionFigures(**stored["regression"])
        return cls(**fields)


type Histories = defaultdict[tuple[QuestionKey, str], History]
"""By question and lower-case wave, which is empty text without waves."""


def serialize_histories(histories: Histories) -> Iterator[dict[str, object]]:
    """Those of questions that are no longer defined are kept, in case they come back."""
    for ((survey_id, question_id), wave), history in histories.items():
        if history.size or history.refused_size:
            yield {
                "kind": "history",
                "survey_id": survey_id,
                "question_id": question_id,
                "wave": wave or None,
                "history": history.serialize(),
            }
