"""Questions, each with the designs under which it was answered."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyRelation

from unlinked.relations import read_rows
from unlinked.surveys.designs import Design, parse_design
from unlinked.surveys.parsing import Row, get_text
from unlinked.version import require_version

OVERRIDE_COLUMNS = ("p_sensitive", "p_forced_yes", "p_innocuous")
"""The probabilities that a response may set for itself."""

type QuestionKey = tuple[str, str]
"""A survey_id and a question_id."""

_BASELINE_WAVES = ("baseline", "before", "pre")


@dataclass
class Question:
    definition: Mapping[str, Any]
    """The row of `unlinked_survey_questions`."""
    designs: dict[tuple[str, ...], Design] = field(default_factory=dict)
    """The designs in use, by the responses' own probabilities (empty text if they give none)."""

    @property
    def label(self) -> str:
        return describe_question(get_question_key(self.definition))

    @property
    def alpha(self) -> float:
        return float(self.definition["alpha"])

    @property
    def min_group_size(self) -> int:
        return int(self.definition["min_group_size"])

    @property
    def segment_names(self) -> list[str]:
        return sorted(set(self.definition["segment_by"]))

    @property
    def covariate_names(self) -> list[str]:
        return list(dict.fromkeys(self.definition["covariates"]))

    @property
    def is_clustered(self) -> bool:
        return self.definition["cluster_column"] is not None

    @property
    def has_sampling_design(self) -> bool:
        parameters = ("weight_column", "stratum_column", "cluster_column", "population_size")
        return any(self.definition[name] is not None for name in parameters)

    @cached_property
    def population_size(self) -> float:
        """`math.inf` if the question gives none."""
        cell = get_text(self.definition, "population_size")
        if not cell:
            return math.inf
        if not re.fullmatch(
            r"[1-9]\d*(\.0{1,2})?|[1-9]\d{0,2}([,_\s]\d{3})+|[1-9](\.\d+)?[eE]\+?\d+", cell
        ):
            raise ValueError(
                f"unlinked: {self.label}: population_size must be a whole number of people, such "
                "as 10777."
            )
        return float(re.sub(r"[,_\s]", "", cell))

    def register_design(self, response: Row) -> None:
        """Adds the design that `response` was given under to `designs`."""
        cells = tuple(get_text(response, column) for column in OVERRIDE_COLUMNS)
        if cells not in self.designs:
            overrides = {
                name: cell for name, cell in zip(OVERRIDE_COLUMNS, cells, strict=True) if cell
            }
            label = self.label + (" (with a response's own probabilities)" if overrides else "")
            self.designs[cells] = parse_design({**self.definition, **overrides}, label)

    @cached_property
    def least_private_design(self) -> Design:
        return max(self.designs.values(), key=lambda design: design.epsilon)

    @cached_property
    def informative_designs(self) -> list[Design]:
        """The distinct designs whose answers depend on the truth."""
        designs = {(d.yes_if_false, d.slope): d for d in self.designs.values() if d.slope}
        return list(designs.values())

    @property
    def estimated_categories(self) -> tuple[str, ...]:
        design = self.least_private_design
        return design.categories[:1] if design.is_binary else design.categories


def get_question_key(row: Row) -> QuestionKey:
    return get_text(row, "survey_id"), get_text(row, "question_id")


def describe_question(key: QuestionKey) -> str:
    return f"question '{key[1]}' of survey '{key[0]}'"


def get_wave_sort_key(wave: str) -> tuple[int, list[tuple[float, str]]]:
    """Orders lower-case waves, with the numbers in them compared as numbers and blank last."""
    rank = 0 if wave in _BASELINE_WAVES else 2 if wave == "(blank)" else 1
    parts = re.findall(r"(\d+)|(\D+)", wave)
    return rank, [(float(digits or math.inf), digits or text) for digits, text in parts]


def read_questions(definitions: DuckDBPyRelation) -> dict[QuestionKey, Question]:
    questions: dict[QuestionKey, Question] = {}
    for definition in read_rows(definitions):
        require_version(definition["package_version"])
        key = get_question_key(definition)
        if not all(key):
            raise ValueError(
                f"unlinked: in survey_questions, {describe_question(key)} has a blank survey_id "
                "or question_id. Fill it in, or delete the row."
            )
        if key in questions:
            raise ValueError(
                f"unlinked: survey_questions defines {describe_question(key)} twice. Keep one row."
            )
        questions[key] = Question(definition)
    return dict(sorted(questions.items()))
