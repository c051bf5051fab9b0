"""Every survey design as one matrix: the probability of each report, given each truth."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from unlinked.surveys import parsing
from unlinked.surveys.parsing import Row

DESIGNS = ("direct", "warner", "forced", "unrelated", "crosswise", "k_ary", "one_bit")
TWO_GROUP_DESIGNS = {
    "unrelated_two_group": "innocuous_yes",
    "cheating_detection": "cheater",
    "stochastic_lie_detector": "liar",
}
"""Each with the share that it estimates beside `yes`."""
YES_NO = ("yes", "no")
MAX_CATEGORIES = 1000

# Probabilities that differ by less than this are equal but for rounding, as 1 - 2/3 and 1/3 are.
_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Design:
    """A randomizer. For a yes/no question, the category of the two probabilities is `yes`."""

    name: str
    categories: tuple[str, ...]
    yes_if_true: float
    """The probability of reporting a category when it is the truth."""
    yes_if_false: float
    """The probability of reporting a category when it is not."""
    innocuous_is_known: bool = False
    """Whether somebody else could learn the answer to the innocuous question."""
    value_range: tuple[float, float] | None = None
    """The bounds of the values behind a `one_bit` report."""
    groups: tuple[Design, ...] = ()
    """What each of two groups is told to do. The probabilities above are then 1 and 0."""

    @property
    def estimated_categories(self) -> tuple[str, ...]:
        if self.groups:
            return YES_NO[0], TWO_GROUP_DESIGNS[self.name]
        return self.categories[:1] if self.is_binary else self.categories

    @property
    def group_equations(self) -> NDArray[np.float64]:
        """How each group's share of yes (a row) rises with each estimated category's share."""
        return np.array(
            [(group.slope, _get_second_slope(self.name, group)) for group in self.groups]
        )

    @property
    def group_baselines(self) -> list[float]:
        """Each group's share of yes if both estimated shares are 0."""
        is_unrelated = self.name == "unrelated_two_group"
        return [0.0 if is_unrelated else group.yes_if_false for group in self.groups]

    @property
    def is_binary(self) -> bool:
        return self.categories == YES_NO

    @property
    def slope(self) -> float:
        """How far the truth moves the probability of a report. Zero means no information."""
        slope = self.yes_if_true - self.yes_if_false
        return slope if abs(slope) > _TOLERANCE else 0.0

    @property
    def matrix(self) -> NDArray[np.float64]:
        """P(report | truth), with a row per report and a column per truth, as in `categories`."""
        size = len(self.categories)
        matrix = np.full((size, size), self.yes_if_false) + self.slope * np.eye(size)
        if size == 2:
            matrix[1] = 1 - matrix[0]
        return np.asarray(np.where(matrix > _TOLERANCE, matrix, 0.0))

    @property
    def epsilon(self) -> float:
        """The privacy loss of one answer: `math.inf` if it is unbounded."""
        if self.groups:
            return max(group.epsilon for group in self.groups)
        if self.innocuous_is_known:
            return math.inf
        # With more than two categories, every row of the matrix holds the same two values.
        rows = [(self.yes_if_false + self.slope, self.yes_if_false)]
        if len(self.categories) == 2:
            rows.append((1 - rows[0][0], 1 - rows[0][1]))
        return max(
            math.log(max(row) / min(row)) if min(row) > _TOLERANCE else math.inf
            for row in rows
            if max(row) > _TOLERANCE
        )

    @property
    def unbounded_reason(self) -> str | None:
        if math.isfinite(self.epsilon):
            return None
        if self.groups:
            return max(self.groups, key=lambda group: group.epsilon).unbounded_reason
        if self.innocuous_is_known:
            return "whoever knows the innocuous answer can learn the sensitive one"
        if self.name == "direct":
            return "the question is asked directly"
        return "one of the answers reveals the truth"


def parse_design(row: Row, label: str) -> Design:
    """The design in a row of `survey_questions`. A ValueError names `label` and the cause."""
    try:
        return _parse_design(row)
    except ValueError as error:
        raise ValueError(f"unlinked: {label}: {error}.") from None


def compute_truth_probability(epsilon: float, category_count: int = 2) -> float:
    """The highest probability of a truthful report that `epsilon` allows."""
    if not 0 <= epsilon < math.inf:
        raise ValueError(f"epsilon must be finite and >= 0, got {epsilon}")
    return 1 / (1 + (category_count - 1) * math.exp(-epsilon))


def _parse_design(row: Row) -> Design:
    name = "_".join(parsing.get_text(row, "design").lower().replace("-", " ").split())
    match name:
        case "direct":
            categories = _parse_categories(row) if parsing.get_text(row, "categories") else YES_NO
            return Design(name, categories, 1.0, 0.0)
        case "warner":
            p = parsing.parse_probability(row, "p_sensitive")
            return Design(name, YES_NO, p, 1 - p)
        case "forced":
            p = parsing.parse_probability(row, "p_sensitive")
            yes = parsing.parse_probability(row, "p_forced_yes")
            if p + yes > 1 + _TOLERANCE:
                raise ValueError(
                    "p_sensitive and p_forced_yes add up to more than 1. "
                    "Give each as a share of all draws"
                )
            return Design(name, YES_NO, min(p + yes, 1.0), yes)
        case "unrelated":
            p = parsing.parse_probability(row, "p_sensitive")
            yes = (1 - p) * parsing.parse_probability(row, "p_innocuous")
            known = not parsing.parse_boolean(row, "innocuous_is_secret") and p > 0
            return Design(name, YES_NO, p + yes, yes, known)
        case "crosswise":
            q = parsing.parse_probability(row, "p_innocuous")
            return Design(
                name, YES_NO, q, 1 - q, not parsing.parse_boolean(row, "innocuous_is_secret")
            )
        case "k_ary":
            p = parsing.parse_probability(row, "p_sensitive")
            categories = _parse_categories(row)
            return Design(name, categories, p, (1 - p) / (len(categories) - 1))
        case "one_bit":
            p = compute_truth_probability(parsing.parse_number(row, "epsilon"))
            low, high = (
                parsing.parse_number(row, "value_min", 0.0),
                parsing.parse_number(row, "value_max", 1.0),
            )
            if low >= high:
                raise ValueError("value_min must be below value_max")
            return Design(name, YES_NO, p, 1 - p, value_range=(low, high))
        case _ if name in TWO_GROUP_DESIGNS:
            design = Design(name, YES_NO, 1.0, 0.0, groups=_parse_groups(name, row))
            if abs(np.linalg.det(design.group_equations)) < 1e-9:
                raise ValueError(
                    "the two groups' probabilities can't tell the two unknown shares apart. "
                    "Make them differ, and not in proportion"
                )
            return design
    raise ValueError(f"design must be one of {', '.join([*DESIGNS, *TWO_GROUP_DESIGNS])}")


def _parse_groups(name: str, row: Row) -> tuple[Design, ...]:
    """Each group follows a one-group design."""
    if name == "stochastic_lie_detector":
        return tuple(Design(name, YES_NO, 1.0, 1 - p) for p in _parse_pair(row, "p_sensitive"))
    if name == "unrelated_two_group":
        # The innocuous rate is unknown. A declared lower bound on it only limits epsilon.
        bound = parsing.get_text(row, "p_innocuous") or 0
        shared = {**row, "design": "unrelated", "p_innocuous": bound}
        rows = [{**shared, "p_sensitive": p} for p in _parse_pair(row, "p_sensitive")]
    else:
        forced = _parse_pair(row, "p_forced_yes")
        is_symmetric = parsing.get_text(row, "p_sensitive")
        truthful = _parse_pair(row, "p_sensitive") if is_symmetric else [1 - p for p in forced]
        rows = [
            {"design": "forced", "p_sensitive": p, "p_forced_yes": yes}
            for p, yes in zip(truthful, forced, strict=True)
        ]
    return tuple(map(_parse_design, rows))


def _parse_pair(row: Row, column: str) -> list[float]:
    cells = parsing.get_text(row, column).split("|")
    if len(cells) != 2:
        raise ValueError(f"{column} needs a probability for each of two groups, such as 0.8|0.2")
    return [parsing.parse_probability({column: cell}, column) for cell in cells]


def _get_second_slope(name: str, group: Design) -> float:
    """A cheater says no even when told to say yes, and a liar is a true yes who says no."""
    return {
        "unrelated_two_group": 1 - group.slope,
        "cheating_detection": -group.yes_if_false,
        "stochastic_lie_detector": -1.0,
    }[name]


def _parse_categories(row: Row) -> tuple[str, ...]:
    return _split_categories(parsing.get_text(row, "categories"))


# Responses with their own probabilities each parse the question's categories again.
@lru_cache(maxsize=16)
def _split_categories(cell: str) -> tuple[str, ...]:
    categories = tuple(name.strip() for name in cell.split("|") if name.strip())
    if not 2 <= len(categories) <= MAX_CATEGORIES:
        raise ValueError(f"categories must list 2 to {MAX_CATEGORIES:,} answers, separated by |")
    if len({category.lower() for category in categories}) < len(categories):
        raise ValueError("categories lists an answer twice (letter case is ignored)")
    return categories
