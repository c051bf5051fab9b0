"""Questions, each with the designs under which it was answered."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyRelation

from unlinked.relations import read_rows
from unlinked.surveys.designs import Design, parse_design
from unlinked.surveys.disclosure import MAX_UNPROTECTED_EPSILON
from unlinked.surveys.parsing import Row, get_text, parse_boolean
from unlinked.surveys.wave_order import sort_waves
from unlinked.version import require_version

OVERRIDE_COLUMNS = ("p_sensitive", "p_forced_yes", "p_innocuous")
"""The probabilities that a response may set for itself."""

type QuestionKey = tuple[str, str]
"""A survey_id and a question_id."""

_SAMPLING_COLUMNS = ("weight_column", "stratum_column", "cluster_column")


@dataclass
class Question:
    definition: Mapping[str, Any]
    """The row of `unlinked_survey_questions`."""
    designs: dict[tuple[str, ...], Design] = field(default_factory=dict)
    """The designs in use, by the responses' own probabilities (empty text if they give none)."""
    has_conflicting_copies: bool = False
    """Whether some rows share a response_id but differ."""
    is_protected: bool = False
    """Whether disclosure control applies."""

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
        parameters = (*_SAMPLING_COLUMNS, "population_size")
        return any(self.definition[name] is not None for name in parameters)

    @property
    def design_segment_names(self) -> list[str]:
        """The sampling design's columns that are also breakdowns."""
        names = [self.definition[parameter] for parameter in _SAMPLING_COLUMNS]
        return [name for name in self.segment_names if name in names]

    @property
    def has_two_groups(self) -> bool:
        return bool(self.least_private_design.groups)

    @property
    def has_high_answer_epsilon(self) -> bool:
        """Whether even a single answer, rather than their sum over repeats, needs protection."""
        return self.least_private_design.epsilon > MAX_UNPROTECTED_EPSILON

    @cached_property
    def is_closed(self) -> bool:
        try:
            return parse_boolean(self.definition, "is_closed")
        except ValueError as error:
            raise ValueError(f"unlinked: {self.label}: {error}.") from None

    @cached_property
    def declared_design(self) -> str:
        """The design's name and epsilon, whatever probabilities the responses give."""
        try:
            design = parse_design(self.definition, self.label)
        except ValueError:
            return self.least_private_design.name
        return f"{design.name} {design.epsilon:.6g}"

    @cached_property
    def estimation_settings(self) -> str:
        """The definition's cells that a cell's figures depend on."""
        names = (
            "design", *OVERRIDE_COLUMNS, "categories", "epsilon", "group_column",
            *_SAMPLING_COLUMNS, "population_size",
        )  # fmt: skip
        return ",".join(get_text(self.definition, name) for name in names)

    @property
    def regression_settings(self) -> str:
        return ",".join([self.estimation_settings, *self.covariate_names])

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

    def validate_respondent_count(self, respondent_count: int) -> None:
        if respondent_count > self.population_size:
            raise ValueError(
                f"unlinked: {self.label} has more respondents than its population_size of "
                f"{self.population_size:,.0f}. Correct it, or remove duplicate responses."
            )

    def sort_waves(self, waves: Iterable[str]) -> list[str]:
        try:
            return sort_waves(waves)
        except ValueError as error:
            column = self.definition["wave_column"]
            raise ValueError(
                f"unlinked: {self.label} has the wave_column {column}, but {error}."
            ) from None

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
    def report_rates(self) -> list[float] | None:
        """`yes_if_true` and `yes_if_false`, if all counted answers share them."""
        if len(self.informative_designs) != 1 or self.has_two_groups:
            return None
        return [self.informative_designs[0].yes_if_true, self.informative_designs[0].yes_if_false]


def get_question_key(row: Row) -> QuestionKey:
    return get_text(row, "survey_id"), get_text(row, "question_id")


def describe_question(key: QuestionKey) -> str:
    return f"question '{key[1]}' of survey '{key[0]}'"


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
